"""Tools that search the workspace and the story."""

import asyncio
import fnmatch
import posixpath
import re
import time
from collections import Counter, defaultdict
from typing import TYPE_CHECKING

from pydantic import Field

from bot.agent.leaf import Bench, Leaf, Result
from bot.agent.workspace import ToolError, lines_of
from bot.cast import patterns
from bot.context import indexing
from bot.context.terms import terms
from storage import search
from storage.database import Db
from storage.tree import END, Tree

if TYPE_CHECKING:
    import regex

GREP_SECONDS = 2
_MOST_MATCHES = 2000
_AROUND_MATCH = 100
_PASSAGES = 8
_MOST_TERMS = 10
_MOST_POSTINGS = 2000


class GrepSearch(Leaf):
    """Find the lines of workspace files that match a regular expression."""

    tool = "grep_search"
    pattern: str = Field(min_length=1, max_length=patterns.MAX_LENGTH // 2)
    path: str = Field(default="", description="A file, a folder or a glob such as *.md")
    ignore_case: bool = False

    def describe(self) -> str:
        return f"Searching the files for {self.pattern}"

    async def run(self, bench: Bench) -> Result:
        pattern, workspace = self._compile(), bench.workspace
        if "*" in self.path:
            glob = self.path.removeprefix("./").replace("**/", "*")
            entries = [
                entry
                for path, entry in (await workspace.listing()).items()
                if fnmatch.fnmatchcase(path, glob) or fnmatch.fnmatchcase(posixpath.basename(path), glob)
            ]
        else:
            entries = await workspace.under(self.path)
        lines, total, files, seconds = list[str](), 0, 0, float(GREP_SECONDS)
        for entry in entries:
            try:
                text = await workspace.text(entry)
            except ToolError:
                continue  # A picture, or other data with no text.
            began = time.monotonic()
            found = await asyncio.to_thread(_matches, pattern, text, began + seconds, _MOST_MATCHES - total)
            seconds -= time.monotonic() - began
            if found:
                lines += [entry.path, *(f"  {','.join(map(str, at))}: {line}" for line, at in found.items())]
                total, files = total + sum(map(len, found.values())), files + 1
            if total >= _MOST_MATCHES:
                break
        if not total:
            return Result(f"No match. Files searched: {len(entries)}.")
        stopped = ", where the search stopped" * (total >= _MOST_MATCHES)
        return Result("\n".join([f"Matching lines: {total}{stopped}. Files: {files}.", *lines]))

    def _compile(self) -> "regex.Pattern[str]":
        import regex

        # `regex` compiles with no time limit, so the lore keys' parser measures the pattern first.
        body = re.sub(r"\\.|/", lambda found: found[0].rjust(2, "\\"), self.pattern.removeprefix("(?i)"))
        problem = "it is malformed, too large, or has inline flags"
        if patterns.translate(f"/{body}/u"):
            try:
                return regex.compile(self.pattern, regex.IGNORECASE * self.ignore_case, cache_pattern=False)
            except regex.error as error:
                problem = str(error)
        raise ToolError(f"The pattern cannot be used: {problem}. Escape literal ( [ * + ? with a backslash.")


def _matches(pattern: "regex.Pattern[str]", text: str, deadline: float, limit: int) -> dict[str, list[int]]:
    """Each distinct excerpt, with the numbers of its lines."""
    found: defaultdict[str, list[int]] = defaultdict(list)
    try:
        for number, line in enumerate(lines_of(text), 1):
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError
            if match := pattern.search(line.removesuffix("\r"), timeout=left, concurrent=True):
                start = max(0, match.start() - _AROUND_MATCH)
                end = min(match.end(), match.start() + _AROUND_MATCH) + _AROUND_MATCH
                found["…" * (start > 0) + line[start:end].strip() + "…" * (end < len(line))].append(number)
                if not (limit := limit - 1):
                    break
    except (TimeoutError, MemoryError):
        raise ToolError(f"The search took over {GREP_SECONDS} seconds; simplify the pattern.") from None
    return found


class SearchStory(Leaf):
    """Search this conversation and its attachments by keyword, including what has left your context."""

    tool = "search_story"
    query: str

    def describe(self) -> str:
        return f"Searching the story for {self.query}"

    async def run(self, bench: Bench) -> Result:
        database, topic_id = bench.workspace.database, bench.workspace.topic_id
        if not (wanted := terms(self.query[:400])):
            raise ToolError("Give a name or a rarer word; the commonest words are not searched.")
        unfinished = True
        while unfinished:
            async with database.transaction() as db:
                unfinished = await indexing.index_some(Tree(db, topic_id))
        async with database.transaction() as db:
            ids = await search.holding_all(db, topic_id, wanted, _MOST_POSTINGS)
            header = f"Passages with all the words: {len(ids)}."
            if len(ids) > _PASSAGES:
                header += f" Here are the first and last {_PASSAGES // 2}; add a word to narrow it."
                ids = ids[: _PASSAGES // 2] + ids[-_PASSAGES // 2 :]
            elif not ids:
                header = "No passage has all the words. These have some."
                ids = await _closest(db, topic_id, wanted)
            found = await search.read(db, ids)
        lines = [f"- {each.source or name or 'You'}: {' '.join(each.text.split())}" for each, name in found]
        return Result("\n".join([header, *lines]) if lines else "Nothing in the story has those words.")


async def _closest(db: Db, topic_id: int, wanted: set[str]) -> list[int]:
    _, counts = await search.counts(db, topic_id, wanted)
    rare = [term for term in sorted(counts, key=lambda t: (counts[t], t)) if counts[term] <= _MOST_POSTINGS]
    scores: Counter[int] = Counter()
    for term, key in await search.postings(db, topic_id, rare[:_MOST_TERMS], END, ()) if rare else ():
        scores[key] += (_MOST_POSTINGS // counts[term]).bit_length()
    return [key for key, _ in scores.most_common(_PASSAGES)]
