"""Finds which characters of a text are markup. In doubt, a character is prose.

CommonMark would drop `<sighs>` and `[OOC]: hi`, renumber `1984.` and read `2*3*4` as 234, so this
dialect has no HTML, lists, rules or indented code, and a marker inside a word is part of the word.
"""

import re
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Final, NamedTuple


class Style(StrEnum):
    """From outermost to innermost, where two styles cover the same text."""

    QUOTE = "quote"
    PRE = "pre"
    SPOILER = "spoiler"
    STRIKE = "strike"
    UNDERLINE = "underline"
    BOLD = "bold"
    ITALIC = "italic"
    LINK = "link"
    CODE = "code"


class Pair(NamedTuple):
    """Styled text at `[inner_start:inner_end]`, with its markers at `[start:end]`."""

    start: int
    inner_start: int
    inner_end: int
    end: int
    style: Style
    opener: str
    closer: str
    """With `opener`, what puts another text in this style. The source may not have it yet."""
    detail: str = ""


@dataclass(slots=True)
class Markers:
    pairs: list[Pair] = field(default_factory=list)
    """By position. Two pairs are either apart or one inside the other."""
    escapes: list[tuple[int, int]] = field(default_factory=list)
    """Each run of backslashes before a marker, with that marker if it is escaped."""
    prefixes: list[tuple[int, int]] = field(default_factory=list)
    """The `> ` of each line of a quote but its first."""
    addresses: list[tuple[int, int]] = field(default_factory=list)


ESCAPABLE: Final = r"[*_~|`\[\]>#]"
ADDRESS: Final = r"https?://(?:[^\s<>|`\\*\u3000-\u303f\uff00-\uffef]|(?<=/)\*(?=/))++"
EMPHASIS: Final = {
    "*": Style.ITALIC,
    "**": Style.BOLD,
    "_": Style.ITALIC,
    "__": Style.UNDERLINE,
    "~~": Style.STRIKE,
    "||": Style.SPOILER,
}

_BLOCK: Final = re.compile(
    r"""^(?:
        [ \t]*+(?P<fence>`{3,8}+)(?:(?P<language>[A-Za-z0-9+\#._-]{0,32}+)[ \t\r]*+\n|(?![^`\n]*+`))
      | (?P<quote>>[ ](?=[ \t]*+\S).*+(?:\n>(?:[ ].*+|\r?$))*+)
      | (?P<heading>\#{1,6}[ ]++)\S.*+
    )""",
    re.MULTILINE | re.VERBOSE,
)
_PREFIX: Final = re.compile(r"(?<=\n)> ?")
_INLINE: Final = re.compile(
    rf"""(?=[\\*_~|`\[h\n])(?:
        (?P<face>\\_\(.{{1,3}}\)_/|\*[-_.^]\*(?!\*))
      | (?P<backslashes>\\++)(?P<escaped>{ESCAPABLE})?
      | (?P<run>\*++|_++|~++|\|++)
      | (?P<ticks>`++)
      | \[(?=[ ]*+[^\s\]])(?P<label>[^\[\]\n]++)(?<!\\)\]
        \((?P<target>https?://(?:[^\s()]|\([^\s()]*+\))++)\)
      | (?P<address>{ADDRESS})
      | (?P<gap>\n>?[ \t\r]*+(?=\n))
    )""",
    re.VERBOSE,
)
_CODE_END: Final = {size: re.compile(rf"(?<!`)`{{{size}}}(?!`)|\n") for size in (1, 2, 3)}
# In these scripts a marker between two letters is still at the edge of a word.
_UNSPACED: Final = re.compile(
    r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\uff66-\uff9f"
    r"\U00020000-\U0003ffff]"
)
_MEMBER: Final = re.compile(r"\(|\.[a-z]")
_DEEPEST: Final = 6
"""Older openers are given up, which keeps the search for a partner constant in time."""


def find(text: str, streaming: bool = False) -> Markers:
    """Read `text` once. With `streaming`, what is open in the last paragraph counts as closed."""
    scanner = _Scanner(text, streaming)
    scanner.read_blocks()
    scanner.found.pairs.sort()
    return scanner.found


@dataclass(slots=True)
class _Opener:
    char: str
    start: int
    size: int


class _Scanner:
    def __init__(self, text: str, streaming: bool) -> None:
        self.text = text
        self.found = Markers()
        self._growing_end = len(text.rstrip()) if streaming else -1

    def read_blocks(self) -> None:
        position = 0
        while block := _BLOCK.search(self.text, position):
            self._read_prose(position, block.start())
            if block["fence"]:
                position = self._read_fence(block)
            else:
                self._read_lines(block)
                position = block.end()
        self._read_prose(position, len(self.text))

    def _read_fence(self, block: re.Match[str]) -> int:
        fence, language = block["fence"], block["language"] or ""
        closing = re.compile(rf"(?<!`){fence}`*+(?=[ \t\r]*+$)", re.MULTILINE).search(self.text, block.end())
        stop, end = closing.span() if closing else (len(self.text), len(self.text))
        inner_end = self._trimmed(block.end(), stop)
        # An empty block stays as it was written, or a post could end up with no text at all.
        if inner_end > block.end():
            opener, closer = f"{fence}{language}\n", f"\n{fence}"
            end = end if closing else inner_end
            self._add(Pair(block.start(), block.end(), inner_end, end, Style.PRE, opener, closer, language))
        return end

    def _read_lines(self, block: re.Match[str]) -> None:
        start, end = block.start(), self._trimmed(*block.span())
        style, opener = (Style.QUOTE, "> ") if block["quote"] else (Style.BOLD, block["heading"])
        inner_start = start + len(opener)
        self._add(Pair(start, inner_start, end, end, style, opener.rstrip() + " ", ""))
        self.found.prefixes += (prefix.span() for prefix in _PREFIX.finditer(self.text, inner_start, end))
        self._read_prose(inner_start, end)

    def _read_prose(self, position: int, end: int) -> None:
        end = self._trimmed(position, end)
        waiting: list[_Opener] = []
        while token := _INLINE.search(self.text, position, end):
            start, position = token.span()
            match token.lastgroup:
                case "run":
                    self._read_run(start, position, waiting)
                case "ticks":
                    position = self._read_code(start, position, end)
                case "escaped":
                    position = position if len(token["backslashes"]) % 2 else position - 1
                    self.found.escapes.append((start, position))
                case "target":
                    address = token["target"]
                    self._add(Pair(start, *token.span("label"), position, Style.LINK, "", "", address))
                    self._read_prose(*token.span("label"))
                case "address":
                    position = self._address_end(start, position, waiting)
                    self.found.addresses.append((start, position))
                case "gap":
                    # A stray asterisk must not reach into the next paragraph; a secret has to.
                    waiting = [opener for opener in waiting if opener.char == "|"]
        if end == self._growing_end:
            for opener in waiting:
                while opener.size:
                    self._close(opener, min(2, opener.size), end, end)

    def _read_run(self, start: int, end: int, waiting: list[_Opener]) -> None:
        char, size = self.text[start], end - start
        if size > 3 or (char in "~|" and size != 2):
            return
        opens, closes = _roles(self.text, start, end)
        while closes and start < end and (depth := _partner(waiting, char, end - start, opens)) is not None:
            opener = waiting[depth]
            used = min(2, opener.size, end - start)
            self._close(opener, used, start, start + used)
            start += used
            del waiting[depth + 1 if opener.size else depth :]
        if opens and start < end:
            waiting.append(_Opener(char, start, end - start))
            del waiting[:-_DEEPEST]

    def _close(self, opener: _Opener, size: int, inner_end: int, end: int) -> None:
        opener.size -= size
        start, marker = opener.start + opener.size, opener.char * size
        self._add(Pair(start, start + size, inner_end, end, EMPHASIS[marker], marker, marker))

    def _read_code(self, start: int, inner_start: int, limit: int) -> int:
        text, ticks = self.text, self.text[start:inner_start]
        if len(ticks) not in _CODE_END or _is_letter(text[start - 1 : start], "`"):
            return inner_start
        closing = _CODE_END[len(ticks)].search(text, inner_start, limit)
        if closing and closing[0] == ticks:
            inner_end, end = closing.span()
        elif not closing and limit == self._growing_end:
            inner_end = end = limit
        else:
            return inner_start
        code = text[inner_start:inner_end]
        if code.strip():
            padding = " " if code[0] == code[-1] == " " else ""
            inner_start, inner_end = inner_start + len(padding), inner_end - len(padding)
            self._add(Pair(start, inner_start, inner_end, end, Style.CODE, ticks + padding, padding + ticks))
        return end

    def _address_end(self, start: int, end: int, waiting: list[_Opener]) -> int:
        """An address may end in `_` or `~`, unless one of them is waiting to be closed."""
        chars = "".join(opener.char for opener in waiting if opener.char in "_~")
        return start + len(self.text[start:end].rstrip(chars + ".,;:!?)\"'")) if chars else end

    def _trimmed(self, start: int, end: int) -> int:
        return start + len(self.text[start:end].rstrip())

    def _add(self, pair: Pair) -> None:
        self.found.pairs.append(pair)


def _is_letter(char: str, marker: str) -> bool:
    # Tildes draw out a vowel and underscores join names in every script.
    return char.isalnum() and (marker in "_~" or not _UNSPACED.match(char))


def _roles(text: str, start: int, end: int) -> tuple[bool, bool]:
    """Whether the run of markers at `[start:end]` can open a style, and whether it can close one."""
    char, before, after = text[start], text[start - 1 : start] or " ", text[end : end + 1] or " "
    product = before in ")]" and (after in "([" or after.isdigit())
    pattern = before == "/" and after in "./"
    face = char == "_" and (before == after or before + after == "><")
    if product or pattern or face:
        return False, False
    opens = not after.isspace() and not _is_letter(before, char)
    if before.isspace() or (char == "_" and _MEMBER.match(text, end)):
        return opens, False
    if _is_letter(after, char):
        return opens, char != "_" and not _is_letter(before, char) and before not in "([{“‘\"'—–-/*_~|"
    return opens, True


def _partner(waiting: list[_Opener], char: str, size: int, may_open: bool) -> int | None:
    """The depth of the opener that a run closes: the nearest of its own size, else the nearest."""
    depths = [depth for depth in reversed(range(len(waiting))) if waiting[depth].char == char]
    for depth in depths:
        if size == 3 or waiting[depth].size in (size, 3):
            return depth
    return depths[0] if depths and not may_open else None
