"""Tools that read the workspace."""

import asyncio
import difflib
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

from pydantic import Field

from bot.agent.leaf import Bench, Leaf, Result
from bot.agent.shortening import DELEGATE, most
from bot.agent.workspace import ToolError, clean, line_count, lines_of, size_text
from bot.context.tokens import count
from storage.records import ToolUse

_PAGE = re.compile(
    r"(?P<start>.+, lines (?P<first>\d+))-(?P<last>\d+) of (?P<total>\d+)(?P<column>, from column \d+)?:\n"
    r"(?P<body>(?s:.*?))(?P<footer>\n\[Go on with .*\](\n\[For heavy .*\])?)?"
)
_MOST_CHARACTERS_A_TOKEN = 8
_LONGEST_DIFF_LINES = 3000


class ReadFile(Leaf):
    """Read a workspace file as text, DOCX and PDF too. A large file comes in pages."""

    tool = "read_file"
    path: str
    offset: int = Field(default=1, ge=0, description="First line, from 1")
    limit: int = Field(default=0, ge=0, description="Most lines")
    column: int = Field(default=1, ge=0, description="Where to start in the first line")

    def describe(self) -> str:
        return f"Reading {self.path}" + (f" from line {self.offset}" if self.offset > 1 else "")

    async def run(self, bench: Bench) -> Result:
        entry = await bench.workspace.find(self.path)
        if not (text := await bench.workspace.text(entry)):
            return Result(f"{entry.path} is empty.")
        page = await asyncio.to_thread(self._page, entry.path, text, bench)
        return Result(await asyncio.to_thread(_against_earlier, page, bench.visible))

    def _page(self, path: str, text: str, bench: Bench) -> str:
        first, column, total = self.offset or 1, self.column or 1, line_count(text)
        if first > total:
            raise ToolError(f"{path} has only {total} lines.")
        # Any more than these could not fit, even if they were all empty.
        enough = min(self.limit or total, bench.tokens * _MOST_CHARACTERS_A_TOKEN + 2)
        lines = list(islice(lines_of(text), first - 1, first - 1 + enough))
        if column > len(lines[0]) + 1:
            raise ToolError(f"Line {first} of {path} has only {len(lines[0])} characters.")
        wanted = "\n".join(lines)[column - 1 :]
        room = min(len(wanted), bench.tokens * _MOST_CHARACTERS_A_TOKEN)
        heavy = bench.can_delegate and first == column == 1 and len(wanted) > room

        def page(size: int) -> str:
            last = first + wanted.count("\n", 0, size)
            header = f"{path}, lines {first}-{last} of {total}" + f", from column {column}" * (column > 1)
            if size < len(wanted) and wanted[size] != "\n":
                onward = f"offset={last}, column={column + size}"
            else:
                onward = f"offset={last + 1}" * (last < total)
            footer = f"\n[Go on with {onward}.]" if onward else ""
            return f"{header}:\n{wanted[:size]}{footer}" + f"\n{DELEGATE}" * heavy

        if room == len(wanted) and count(page(room)) <= bench.tokens:
            return page(room)
        # Only a line that is longer than a page is parted.
        ends = [found.start() for found in re.finditer("\n", wanted[:room])]
        if whole := most(len(ends), lambda number: count(page(ends[number - 1])) <= bench.tokens):
            return page(ends[whole - 1])
        line = ends[0] if ends else room
        return page(most(line, lambda size: count(page(size)) <= bench.tokens) or min(1, line))


def _against_earlier(page: str, visible: Sequence[ToolUse]) -> str:
    """A reference or a diff, where the prompt holds the same page and that is much shorter."""
    new = _PAGE.fullmatch(page)
    for use in reversed(visible):
        if not new or use["name"] != ReadFile.tool or not use["result"].startswith(f"{new['start']}-"):
            continue
        old = _PAGE.fullmatch(use["result"])
        if not old or old["column"] != new["column"]:
            continue
        both_end = old["last"] == old["total"] and new["last"] == new["total"]
        before, after = old["body"].split("\n"), new["body"].split("\n")
        if not both_end:
            before = before[: len(after)]
        header = page.partition(":\n")[0]
        if before == after:
            brief = f"{header}, is unchanged since you read it above. If that is cut short, read it again."
        elif (both_end or len(before) == len(after)) and max(len(before), len(after)) <= _LONGEST_DIFF_LINES:
            changes = _diff(before, after, int(new["first"]))
            brief = "\n".join([f"{header}, differs from your last full read of it above:", *changes])
        else:
            return page
        brief += new["footer"] or ""
        return brief if 2 * len(brief) < len(page) else page
    return page


def _diff(before: list[str], after: list[str], first: int) -> list[str]:
    """Numbered as the file is, where both start at line `first`."""
    return [
        re.sub(r"(?<=[-+])\d+", lambda found: str(int(found[0]) + first - 1), line)
        if line.startswith("@@")
        else line
        for line in difflib.unified_diff(before, after, lineterm="", n=1)
    ][2:]


class ListDir(Leaf):
    """List the workspace, or one folder, with all that is below. It holds the chat's attachments too."""

    tool = "list_dir"
    path: str = ""

    def describe(self) -> str:
        return f"Listing {self.path.strip('./') or 'the files'}"

    async def run(self, bench: Bench) -> Result:
        folder, entries = clean(self.path), await bench.workspace.under(self.path)
        if not entries:
            return Result("The workspace is empty.")
        sizes = {tuple(e.path.removeprefix(f"{folder}/").split("/")): e.size or 0 for e in entries}
        inside = Counter(parts[:depth] for parts in sizes for depth in range(1, len(parts)))
        lines = [f"{folder or 'The workspace'}: {_files(len(sizes))}, {size_text(sum(sizes.values()))}"]
        for parts in sorted({*sizes, *inside}):
            detail = f"/ ({_files(inside[parts])})" if parts in inside else f" ({size_text(sizes[parts])})"
            lines.append(f"{'  ' * (len(parts) - 1)}{parts[-1]}{detail}")
        return Result("\n".join(lines))


def _files(number: int) -> str:
    return f"{number} file{'s' * (number != 1)}"
