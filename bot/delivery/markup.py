"""Converts between the Markdown of role-play prose and plain text with styled spans."""

import heapq
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Final
from urllib.parse import quote

from bot.delivery import markers
from bot.delivery.markers import ADDRESS, EMPHASIS, ESCAPABLE, Pair, Style

__all__ = ["Span", "Style", "Styled", "escape", "parse", "protect", "write"]


@dataclass(frozen=True, slots=True)
class Span:
    """Offsets count code points."""

    style: Style
    start: int
    end: int
    detail: str = ""
    """The language of a code block, or the http(s) address of a link."""


@dataclass(frozen=True, slots=True)
class Styled:
    text: str
    spans: tuple[Span, ...] = ()


_ANY_MARKER: Final = re.compile(r"[*_~|`\[>#\\]")
_LOOSE_MARKER: Final = r"[*`]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|~(?=~)|(?<=~)~|\|(?=\|)|(?<=\|)\|"
_TO_ESCAPE: Final = re.compile(
    rf"(?P<address>{ADDRESS})|(?P<backslashes>\\++)(?P<marker>{ESCAPABLE})?"
    rf"|{_LOOSE_MARKER}|\[(?=[^\[\]\n]*+\]\()|^(?:>(?= )|#(?=#{{0,5}} ))",
    re.MULTILINE,
)
# Each match ends in the character that needs a backslash. Discord also has lists and small print.
_TO_PROTECT: Final = re.compile(
    rf"{_LOOSE_MARKER}|\\(?![0-9A-Za-z\s])"
    r"|(?:^|(?<=^> ))[ \t]*+(?:-(?=#? )|\d++\.(?= )|>(?=(?:>>)? )|#(?=#{0,2} ))",
    re.MULTILINE,
)
_LINE: Final = re.compile(r"\S(?:.*\S)?")
_MARKER_OF: Final = {style: marker for marker, style in reversed(EMPHASIS.items())}
_DEPTH_OF: Final = {style: depth for depth, style in enumerate(Style)}
_BLOCKS: Final = (Style.QUOTE, Style.PRE)


def parse(text: str, streaming: bool = False) -> Styled:
    """Take the markers out of `text`. With `streaming`, a still-open `*action` is styled already.

    Spans are never empty and are ordered by start, outer first. They nest, but not in their own style.
    """
    if not _ANY_MARKER.search(text):
        return Styled(text)
    found = markers.find(text, streaming)
    hidden = [*found.prefixes, *((start, start + (end - start) // 2) for start, end in found.escapes)]
    for pair in found.pairs:
        hidden += (pair.start, pair.inner_start), (pair.inner_end, pair.end)
    pieces: list[str] = []
    offsets: dict[int, int] = {}
    position = length = 0
    for start, end in sorted(hidden):
        pieces.append(text[position:start])
        length += start - position
        offsets[start] = offsets[end] = length
        position = end
    spans = tuple(
        Span(pair.style, offsets[pair.inner_start], offsets[pair.inner_end], pair.detail)
        for pair, repeated in _with_repeats(found.pairs)
        if not repeated
    )
    return Styled("".join(pieces) + text[position:], spans)


def escape(plain: str) -> str:
    """Return Markdown that `parse` turns back into `plain`, with no spans."""
    return _TO_ESCAPE.sub(_escaped, plain)


def _escaped(match: re.Match[str]) -> str:
    if match["marker"]:
        return f"{match['backslashes'] * 2}\\{match['marker']}"
    return match[0] if match["address"] or match["backslashes"] else f"\\{match[0]}"


def protect(text: str, streaming: bool = False) -> str:
    """Rewrite `text` so that a client with Discord's Markdown shows what `parse` would."""
    if not _ANY_MARKER.search(text):
        return _protected(text, 0, len(text))
    found = markers.find(text, streaming)
    edits = [(start, end, "> ") for start, end in found.prefixes]
    edits += ((start, end, text[start:end]) for start, end in (*found.escapes, *found.addresses))
    closers: list[tuple[int, int, str]] = []
    for pair, repeated in _with_repeats(found.pairs):
        opener, closer = ("", "") if repeated else _client_markers(text, pair)
        if pair.style in (Style.CODE, Style.PRE):
            edits.append((pair.start, pair.end, opener + text[pair.inner_start : pair.inner_end] + closer))
        else:
            edits.append((pair.start, pair.inner_start, opener))
            closers.append((pair.inner_end, pair.end, closer))
    pieces: list[str] = []
    position = 0
    # Closers that are still to come share one position, where the innermost has to go first.
    for start, end, replacement in sorted([*edits, *reversed(closers)], key=lambda edit: edit[:2]):
        pieces += _protected(text, position, start), replacement
        position = end
    return "".join(pieces) + _protected(text, position, len(text))


def _client_markers(text: str, pair: Pair) -> tuple[str, str]:
    if pair.style is Style.LINK:
        return "[", text[pair.inner_end : pair.end]
    return ("**", "**") if pair.style is Style.BOLD else (pair.opener, pair.closer)


def _protected(text: str, start: int, end: int) -> str:
    pieces = []
    for match in _TO_PROTECT.finditer(text, start, end):
        pieces.append(text[start : match.end() - 1])
        start = match.end() - 1
    return "\\".join([*pieces, text[start:end]])


def _with_repeats(pairs: list[Pair]) -> Iterator[tuple[Pair, bool]]:
    """Each pair, and whether an outer one has its style already."""
    reach = dict.fromkeys(Style, 0)
    for pair in pairs:
        yield pair, pair.start < reach[pair.style]
        reach[pair.style] = max(reach[pair.style], pair.end)


def write(styled: Styled) -> str:
    """Put markers around the spans of someone's post, which may overlap.

    The text itself is not escaped: whoever types `*waves*` by hand means an action too.
    """
    text = styled.text
    pieces: list[str] = []
    position = 0
    quoting = False
    for offset, span, opens in _edges(text, styled.spans):
        opener, closer = _markers_for(text, span)
        piece = text[position:offset] + (opener if opens else closer)
        if span.style is Style.QUOTE:
            quoting = opens
            piece = piece if opens else text[position:offset].replace("\n", "\n> ") + closer
        elif quoting:
            piece = piece.replace("\n", "\n> ")
        pieces.append(piece)
        position = offset
    return "".join(pieces) + text[position:]


def _edges(text: str, spans: tuple[Span, ...]) -> Iterator[tuple[int, Span, bool]]:
    """Where each span opens and closes, in order. One that outlasts its outer span is cut in two."""
    queue: list[tuple[int, int, int, str, Style]] = []

    def enqueue(span: Span) -> None:
        for start, end in _stretches(text, span):
            heapq.heappush(queue, (start, -end, _DEPTH_OF[span.style], span.detail, span.style))

    for span in _merged(spans):
        if span.style is not Style.LINK or span.detail.startswith(("http://", "https://")):
            enqueue(span)
    outer: list[Span] = []
    while queue or outer:
        if outer and (not queue or outer[-1].end <= queue[0][0]):
            yield outer[-1].end, outer.pop(), False
            continue
        start, negated_end, _, detail, style = heapq.heappop(queue)
        span = Span(style, start, -negated_end, detail)
        if outer and span.end > outer[-1].end:
            enqueue(replace(span, end=outer[-1].end))
            enqueue(replace(span, start=outer[-1].end))
        elif not outer or outer[-1].style not in (Style.CODE, Style.PRE):
            outer.append(span)
            yield start, span, True


def _merged(spans: tuple[Span, ...]) -> list[Span]:
    """Telegram cuts a span wherever another begins inside it."""
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.style, span.detail, span.start)):
        last = merged[-1] if merged else None
        if last and (last.style, last.detail) == (span.style, span.detail) and span.start <= last.end:
            merged[-1] = replace(last, end=max(last.end, span.end))
        else:
            merged.append(span)
    return merged


def _stretches(text: str, span: Span) -> list[tuple[int, int]]:
    """Markers count only where they touch a word, so each line gets its own, inside its spaces."""
    lines = [line.span() for line in _LINE.finditer(text, span.start, span.end)]
    if lines and span.style in _BLOCKS:
        return [(max(span.start, text.rfind("\n", span.start, lines[0][0]) + 1), lines[-1][1])]
    return lines


def _markers_for(text: str, span: Span) -> tuple[str, str]:
    if span.style in _MARKER_OF:
        return _MARKER_OF[span.style], _MARKER_OF[span.style]
    if span.style is Style.LINK:
        return "[", f"]({quote(span.detail, safe=':/?#@!$&*+,;=%')})"
    ticks = "`" * (1 + max(map(len, re.findall("`+", text[span.start : span.end])), default=0))
    if span.style is Style.CODE:
        return (ticks, ticks) if ticks == "`" else (f"{ticks} ", f" {ticks}")
    before = "" if text[span.start - 1 : span.start] in ("", "\n") else "\n"
    after = "" if text[span.end : span.end + 1] in ("", "\n") else "\n"
    if span.style is Style.QUOTE:
        return f"{before}> ", after
    fence = ticks.ljust(3, "`")
    return f"{before}{fence}{span.detail}\n", f"\n{fence}{after}"
