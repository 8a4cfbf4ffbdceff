"""A story as CommonMark, which gives meaning to more characters than the chat's own Markdown does."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from bot.delivery.markup import Span, Style
from bot.formats.writers.book import Block, Story, blocks, nesting

_MARKERS = {Style.ITALIC: "*", Style.BOLD: "**", Style.STRIKE: "~~"}
# Each match ends in the character that needs a backslash.
_INLINE = re.compile(r"[\\`*\[\]<~|]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)")
_OPENING = re.compile(r"^(?:[#>+=-]|\d{1,9}[.)](?=\s|$))")
_LINE_BREAK = re.compile(r"[^\S\n]*\n\s*")


def write(story: Story) -> bytes:
    return ("\n\n".join(_paragraphs(story)) + "\n").encode()


def _paragraphs(story: Story) -> Iterator[str]:
    yield _heading("#", story.title)
    for part in story.parts:
        if part.title:
            yield _heading("##", part.title)
        yield from map(_block, blocks(part))
    yield "## Credits"
    yield from map(_escaped, story.credits)


def _heading(level: str, title: str) -> str:
    return f"{level} " + _escaped(title).replace("#", r"\#")


def _block(block: Block) -> str:
    match block.shape:
        case "break":
            return "* * *"
        case "speaker":
            return f"**{_escaped(block.text)}:**"
        case "code":
            fence = _ticks(block.text).ljust(3, "`")
            return f"{fence}\n{block.text}\n{fence}"
    lines = [_OPENING.sub(_before_last, line) for line in _LINE_BREAK.split(_inline(block))]
    return "  \n".join(f"> {line}" if block.shape == "quote" else line for line in lines)


def _inline(block: Block) -> str:
    written = [""]
    for closing, opening, text in nesting(block.pieces):
        if any(span.style is Style.LINK for span in opening) and written[-1].endswith("!"):
            written[-1] = written[-1][:-1] + r"\!"  # Or it would be a picture.
        written += map(_closer, closing)
        written += ("[" if span.style is Style.LINK else _MARKERS.get(span.style, "") for span in opening)
        if any(span.style in (Style.CODE, Style.PRE) for span in opening):
            ticks, gap = _ticks(text), " " * ("`" in text)
            written.append(ticks + gap + text.replace("\n", " ") + gap + ticks)
        else:
            written.append(_escaped(text))
    return "".join(written)


def _closer(span: Span) -> str:
    if span.style is Style.LINK:
        return f"]({quote(span.detail, safe=':/?#@!$&*+,;=%')})"
    return _MARKERS.get(span.style, "")


def _ticks(code: str) -> str:
    return "`" * (1 + max(map(len, re.findall("`+", code)), default=0))


def _escaped(text: str) -> str:
    return _INLINE.sub(_before_last, text)


def _before_last(match: re.Match[str]) -> str:
    return f"{match[0][:-1]}\\{match[0][-1]}"
