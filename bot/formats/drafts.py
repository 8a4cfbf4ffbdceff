"""Split Markdown or plain text into a title and chapters."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Final, NamedTuple

from bot.formats.imported import Chapter, Draft
from bot.formats.limits import MAX_CHAPTERS, UnreadableError, require_count

_FRONT_MATTER: Final = re.compile(r"---\n((?:\w[\w-]*:.*\n(?:[ \t-].*\n)*?){1,50})---\n")
_FENCE: Final = re.compile(r" {0,3}(`{3,}(?!.*`)|~{3,}(?=\w*$))")
_HASHES: Final = re.compile(r" {0,3}(#{1,6})[ \t]+(.*\w.*)")
_NUMBER_WORD: Final = (
    r"(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|hundred"
    r"|(?:thir|four|fif|six|seven|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty)"
)
_LABEL: Final = re.compile(
    rf"""(?: (?:chapter|chapitre|cap[ií]tulo|capitolo|kapitel|hoofdstuk|rozdział|глава|розділ)\s+
             (?:\d+(?:\.\d+)?|[ivxlc]+|{_NUMBER_WORD}(?:[-\s]{_NUMBER_WORD})*)
           | prologue | epilogue | пролог | эпилог
           | 第\s*[\d〇零一二两三四五六七八九十百千]+\s*[章回話话] | 제\s*\d+\s*[장화] )(?!\w)""",
    re.IGNORECASE | re.VERBOSE,
)
_LONGEST_TITLE: Final = 200
# Below every Markdown level.
_PLAIN: Final = 7


class _Heading(NamedTuple):
    start: int
    end: int
    level: int
    title: str


def draft_from(text: str, title: str) -> Draft:
    """`title` is for a draft that does not state its own."""
    text = re.sub(r"[\x1a\ufeff]", "", text)
    stated = ""
    if matter := _FRONT_MATTER.match(text):
        text = text[matter.end() :]
        if field := re.search(r"^title:(.*)", matter[1], re.MULTILINE | re.IGNORECASE):
            stated = field[1].strip().strip("\"'")
    lines = text.split("\n")
    headings = list(_headings(lines))
    start = 0
    if headings and _is_title(headings, lines) and stated in ("", headings[0].title):
        _, start, _, stated = headings.pop(0)
    breaks = _chapter_breaks(headings, lines)
    require_count(len(breaks), MAX_CHAPTERS, "chapters")
    edges = [_Heading(start, start, 0, ""), *breaks, _Heading(len(lines), len(lines), 0, "")]
    chapters = [
        Chapter(title=heading.title, text=body)
        for heading, following in pairwise(edges)
        if (body := _between(lines, heading.end, following.start)) or heading.title
    ]
    if not chapters:
        raise UnreadableError("it has a title and no text" if stated else "it is empty")
    return Draft(title=stated or title, chapters=chapters)


def _headings(lines: list[str]) -> Iterator[_Heading]:
    fence = ""
    for index, line in enumerate(lines):
        if fence:
            fence = "" if line.strip().startswith(fence) else fence
        elif len(line) > _LONGEST_TITLE or not line.strip():
            continue
        elif opening := _FENCE.match(line):
            # Writers also use a row of tildes as a scene break, which must not hide the rest.
            fence = opening[1] if opening[1][0] == "`" or line.strip("~ ") else ""
        elif hashes := _HASHES.match(line):
            title = _bare(re.sub(r"\s#+\s*$", "", hashes[2]))
            yield _Heading(index, index + 1, len(hashes[1]), title)
        elif level := _underline(lines, index):
            yield _Heading(index, index + 2, level, _bare(line))
        elif _is_chapter_line(_bare(line), after_gap=not index or not lines[index - 1].strip()):
            yield _Heading(index, index + 1, _PLAIN, _bare(line))


def _bare(line: str) -> str:
    """Drop emphasis that covers the whole line."""
    line = " ".join(line.split())
    wrapped = re.fullmatch(r"(\*{1,3}|_{1,3})([^*_]+)\1", line)
    return wrapped[2].strip() if wrapped else line


def _underline(lines: list[str], index: int) -> int:
    below = lines[index + 1].strip() if index + 1 < len(lines) else ""
    if len(below) < 3 or (index and lines[index - 1].strip()):
        return 0
    if not below.strip("="):
        return 1
    # Dashes under a sentence are a scene break.
    return 2 if not below.strip("-") and _bare(lines[index])[-1:].isalnum() else 0


def _is_chapter_line(line: str, *, after_gap: bool) -> bool:
    """Tell "Chapter 2: Rain" from a sentence such as "Chapter two was the hardest." """
    label = _LABEL.match(line)
    if label is None:
        return False
    rest = line[label.end() :].strip()
    if rest in ("", "."):
        return after_gap or line[0].isupper() or not line[0].isascii()
    if rest[0] in ":：-–—(":
        return True
    if rest[0] == ".":
        return after_gap or rest.isupper()
    return rest[0].isalnum() and not rest[0].islower() and rest[-1] not in ".,。"


def _is_title(headings: list[_Heading], lines: list[str]) -> bool:
    top, *rest = headings
    if _between(lines, 0, top.start) or _LABEL.match(top.title) or top.level == _PLAIN:
        return False
    if all(heading.level > top.level for heading in rest):
        return top.level == 1 or bool(rest)
    # Word's Title and Heading 1 arrive at one level, but a title has at most a byline under it.
    under = _between(lines, top.end, rest[0].start)
    byline = len(under) < 80 and bool(_LABEL.match(rest[0].title)) and under[-1:].isalnum()
    return rest[0].level <= top.level and (not under or byline)


def _chapter_breaks(headings: list[_Heading], lines: list[str]) -> list[_Heading]:
    """The highest headings are chapters, and so are lower ones that say they are."""
    top = min((heading.level for heading in headings), default=_PLAIN)
    breaks = [heading for heading in headings if heading.level == top or _LABEL.match(heading.title)]
    last = {_label(heading): heading for heading in breaks}
    ends = [heading.start for heading in breaks[1:]] + [len(lines)]
    listed = [
        heading.level == _PLAIN and last[_label(heading)] != heading and not _between(lines, heading.end, end)
        for heading, end in zip(breaks, ends, strict=False)
    ]
    # A table of contents is a run of lines with nothing under them, all of which come again.
    # Its last line may have a preface under it.
    return [
        heading
        for index, heading in enumerate(breaks)
        if not listed[index] and not (index and listed[index - 1] and last[_label(heading)] != heading)
    ]


def _label(heading: _Heading) -> str:
    label = _LABEL.match(heading.title)
    return (label[0] if label else heading.title).casefold()


def _between(lines: list[str], start: int, end: int) -> str:
    """The first line keeps its indent."""
    while start < end and not lines[start].strip():
        start += 1
    return "\n".join(lines[start:end]).rstrip()
