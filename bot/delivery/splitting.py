"""Cuts long prose into parts that each fit one post and each stand alone as Markdown."""

import re
from bisect import bisect_left
from collections.abc import Callable
from typing import Final

from bot.delivery import markers
from bot.delivery.markers import Pair, Style

_AFTER_STOP: Final = r"""["'”’»)\]」』）】*_~|]{0,8}"""
# Best first: what ends a part, and how full the part must be for that to be worth it.
_BREAKS: Final = (
    (re.compile(r"\S(?=[ \t\r]*+\n[ \t\r]*+\n)"), 0.5),
    (re.compile(r"\S(?=[ \t\r]*+\n)"), 0.5),
    (re.compile(rf"[.!?…؟।]{_AFTER_STOP}(?=\s)|[。！？]{_AFTER_STOP}(?![。！？」』）”])"), 0.5),
    (re.compile(r"\S(?=\s)|[，、；：]"), 0.0),
)
_LOOKAHEAD: Final = 16
_SPACE: Final = re.compile(r"\s*+")
_FIRST_GUESS: Final = 1792


def split(text: str, fits: Callable[[str], bool]) -> list[str]:
    """Return the parts of `text` in order: none if it is blank, and never a blank one.

    Only white space at the cuts is left out. A style that is open at a cut is closed there and
    opened again. A part depends on little beyond its own end, so it stays as a streamed text
    grows, unless a marker in it turns out never to be closed.
    """
    text = text.rstrip()
    text = text[_next_start(text, 0) :]
    if not text:
        return []
    return [text] if fits(text) else _Splitter(text, fits).parts()


def _next_start(text: str, position: int) -> int:
    """Skip white space, but keep the indent of a new line."""
    word = _next_word(text, position)
    line = text.rfind("\n", position, word) + 1
    return line if line or not position else word


def _next_word(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


class _Splitter:
    def __init__(self, text: str, fits: Callable[[str], bool]) -> None:
        self._text = text
        self._fits = fits
        # Nothing says whether the text is complete, and an unfinished spoiler must stay hidden.
        found = markers.find(text, streaming=True)
        self._pairs = found.pairs
        self._shape = _blanked(text, found.prefixes)
        self._glued = _glued(self._shape, found)
        self._start = 0
        self._carried: list[Pair] = []

    def parts(self) -> list[str]:
        parts = []
        room = _FIRST_GUESS
        while self._start < len(self._text):
            room = self._room(room)
            end, part = self._cut(room)
            if part:
                parts.append(part)
            self._carried = self._open_at(end)
            styles = {pair.style for pair in self._carried}
            indented = part and styles <= {Style.PRE}
            self._start = (_next_start if indented else _next_word)(self._shape, end)
        return parts

    def _room(self, guess: int) -> int:
        """How many more characters fit, to within a sixteenth.

        The probes do not depend on where the text ends, so the answer holds while it grows.
        """
        low, high, size, step = 0, 0, guess, max(1, guess // 16)
        while not high or high - low > max(1, low // 16):
            if not self._fits(self._part(self._start + size)):
                high = size
            elif self._start + size >= len(self._text):
                return size
            else:
                low = size
            size = (low + high) // 2 if high else low + step
            step *= 2
        return max(1, low)

    def _cut(self, room: int) -> tuple[int, str]:
        if self._start + room >= len(self._text):
            return len(self._text), self._part(len(self._text))
        while True:
            end = self._best_end(room)
            part = self._part(end)
            # A shorter text can be the larger post, for instance by its closing markers.
            if room == 1 or not part or self._fits(part):
                return end, part
            room = max(1, (end - self._start) * 7 // 8)

    def _best_end(self, room: int) -> int:
        start, limit = self._start, self._start + room
        for pattern, fullness in _BREAKS:
            matches = pattern.finditer(self._shape, start + int(room * fullness), limit + _LOOKAHEAD)
            ends = [match.end() for match in matches if match.end() <= limit and not self._glued[match.end()]]
            if ends:
                return ends[-1]
        # Its Unicode tables are slow to load, and only a text with no spaces gets this far.
        from wcwidth import grapheme_boundary_before

        end = self._glued.rfind(0, start + 1, limit + 1)
        end = limit if end < 0 else end
        return start + (grapheme_boundary_before(self._text[start : end + 1], end + 1 - start) or end - start)

    def _part(self, end: int) -> str:
        end = self._start + len(self._shape[self._start : end].rstrip())
        if end == self._start:
            return ""
        opening = "".join(pair.opener for pair in self._carried)
        closing = "".join(pair.closer for pair in reversed(self._open_at(end)))
        return opening + self._text[self._start : end] + closing

    def _open_at(self, position: int) -> list[Pair]:
        begun = self._pairs[bisect_left(self._pairs, (self._start,)) : bisect_left(self._pairs, (position,))]
        return [pair for pair in self._carried + begun if pair.inner_start <= position < pair.inner_end]


def _blanked(text: str, ranges: list[tuple[int, int]]) -> str:
    """`text` with spaces for the `>` of quoted lines, which then break like any others."""
    pieces: list[str] = []
    position = 0
    for start, end in ranges:
        pieces += text[position:start], " " * (end - start)
        position = end
    return "".join(pieces) + text[position:]


def _glued(shape: str, found: markers.Markers) -> bytearray:
    """A 1 for each position where a cut would break a link or part a marker from its word."""
    glued = bytearray(len(shape) + 1)
    ranges = [(start + 1, end) for start, end in (*found.escapes, *found.addresses)]
    for pair in found.pairs:
        if pair.style is Style.LINK:
            ranges.append((pair.start + 1, pair.end))
        else:
            ranges += (pair.start + 1, _next_word(shape, pair.inner_start) + 1), (pair.inner_end, pair.end)
    for start, end in ranges:
        glued[start:end] = b"\1" * (end - start)
    return glued
