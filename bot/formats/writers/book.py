"""A story as something to read, and its prose as the blocks that every book format draws."""

import bisect
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from bot.delivery import markup
from bot.delivery.markup import Span, Style, Styled

_LINE_END = re.compile(r"\r\n?|[\v\f\x85\u2028\u2029]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_LINE = re.compile(r"\S(?:.*\S)?")
_SCENE_BREAK = re.compile(r"(?:[*\-_~=—•·] *){3,}|[⁂#§]")


class Passage(NamedTuple):
    text: str
    """In the Markdown of `bot.delivery.markup`."""
    speaker: str = ""


@dataclass(frozen=True, slots=True)
class Part:
    title: str
    """Empty for what stands before the first chapter."""
    passages: list[Passage] = field(default_factory=list)


@dataclass(frozen=True, slots=True, kw_only=True)
class Story:
    """Titles and names have been through `one_line`."""

    title: str
    parts: Sequence[Part]
    people: Sequence[str]
    model_wrote: bool
    transcript: bool

    @property
    def credits(self) -> list[str]:
        *others, last = self.people or [""]
        names = f"{', '.join(others)} and {last}" if others else last
        lines = [f"Written by {names}." if names else ""]
        if self.model_wrote:
            lines.append("Parts of this text were written by an AI language model.")
        return [line for line in lines if line]


class Piece(NamedTuple):
    """Plain text. A line break stands in it as `\\n`."""

    text: str
    spans: tuple[Span, ...] = ()
    """The styles that cover it, outermost first."""


Shape: TypeAlias = Literal["paragraph", "quote", "code", "break", "speaker"]


class Block(NamedTuple):
    shape: Shape
    pieces: Sequence[Piece] = ()

    @property
    def text(self) -> str:
        return "".join(piece.text for piece in self.pieces)


def printable(text: str) -> str:
    return _CONTROL.sub("", _LINE_END.sub("\n", text))


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def blocks(part: Part) -> Iterator[Block]:
    speaking = ""
    for text, speaker in part.passages:
        if speaker and speaker != speaking:
            yield Block("speaker", [Piece(speaker)])
        speaking = speaker
        yield from _blocks_of(markup.parse(printable(text)))


def nesting(pieces: Sequence[Piece]) -> Iterator[tuple[Sequence[Span], Sequence[Span], str]]:
    """For formats that nest: the spans to close, those to open, and the text that follows."""
    before: tuple[Span, ...] = ()
    for text, spans in [*pieces, Piece("")]:
        shared = sum(old == new for old, new in zip(before, spans, strict=False))
        yield before[shared:][::-1], spans[shared:], text
        before = spans


def _blocks_of(styled: Styled) -> Iterator[Block]:
    text, covering = styled.text, _Covering(styled)
    stretches: list[tuple[Shape, int, int]] = []
    for line in _LINE.finditer(text):
        start, end = line.span()
        around = {span.style: span for span in covering.at(start)}
        shape: Shape = "quote" if Style.QUOTE in around else "paragraph"
        if (code := around.get(Style.PRE)) and code.end >= end:
            shape, start = "code", max(code.start, text.rfind("\n", 0, start) + 1)
        elif _SCENE_BREAK.fullmatch(line[0]):
            shape = "break"
        if stretches and stretches[-1][0] == shape:
            _, first, last = stretches[-1]
            if text.count("\n", last, start) == 1 or (code and code.start <= first):
                stretches[-1] = shape, first, end
                continue
        stretches.append((shape, start, end))
    for shape, start, end in stretches:
        yield Block(shape, () if shape == "break" else covering.pieces(start, end))


class _Covering:
    """Which spans cover each offset of a text."""

    def __init__(self, styled: Styled) -> None:
        self._text = styled.text
        self._edges = sorted({0, *(edge for span in styled.spans for edge in (span.start, span.end))})
        self._spans: list[tuple[Span, ...]] = []
        waiting, active = list(reversed(styled.spans)), list[Span]()
        for edge in self._edges:
            active = [span for span in active if span.end > edge]
            while waiting and waiting[-1].start == edge:
                active.append(waiting.pop())
            self._spans.append(tuple(active))

    def at(self, offset: int) -> tuple[Span, ...]:
        return self._spans[bisect.bisect_right(self._edges, offset) - 1]

    def pieces(self, start: int, end: int) -> list[Piece]:
        inner = self._edges[bisect.bisect_right(self._edges, start) : bisect.bisect_left(self._edges, end)]
        return [
            Piece(self._text[left:right], tuple(s for s in self.at(left) if s.style is not Style.QUOTE))
            for left, right in itertools.pairwise([start, *inner, end])
        ]
