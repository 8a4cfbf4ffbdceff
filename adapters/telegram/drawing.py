"""A view as Telegram's text, entities and keyboard. Entities have no syntax that prose could break."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from telegram.constants import InlineKeyboardMarkupLimit, MessageLimit

from bot.delivery import markup, names
from bot.delivery.markup import Span, Style
from bot.delivery.platform import Button, View

ENTITY_TYPES = {
    Style.BOLD: "bold",
    Style.ITALIC: "italic",
    Style.UNDERLINE: "underline",
    Style.STRIKE: "strikethrough",
    Style.SPOILER: "spoiler",
    Style.CODE: "code",
    Style.PRE: "pre",
    Style.LINK: "text_link",
    Style.QUOTE: "blockquote",
}
MAX_TEXT = int(MessageLimit.MAX_TEXT_LENGTH)
MAX_SPANS = int(MessageLimit.MESSAGE_ENTITIES) - 1  # One is kept for the note.
NOTE_LENGTH = 200
NOTE_GAP = "\n\n"
ROW_WIDTH = int(InlineKeyboardMarkupLimit.BUTTONS_PER_ROW)
ROW_LETTERS = 32  # What a phone shows across a row before it shortens the labels.

# Telegram makes a mention of any @name outside code and addresses. An invisible joiner stops that.
_JOINER = "\u2060"
_ADDRESS_OR_MENTION = re.compile(
    r"(?<!\S)https?://(?:[a-z0-9]+\.)+[a-z]{2,}/[A-Za-z0-9/]*@|(?<![A-Za-z0-9])(@)(?=[A-Za-z0-9_]{2})"
)


def units(text: str) -> int:
    """The length in UTF-16 units, which is how Telegram counts."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "replace")) // 2


def fits(prose: str) -> bool:
    styled = markup.parse(prose)
    length = units(styled.text) + styled.text.count("@")
    # A preview may close one more span than the finished text has, and a name takes another.
    room = MAX_TEXT - len(NOTE_GAP) - 2 * (NOTE_LENGTH + names.ROOM)
    return length <= room and len(styled.spans) < MAX_SPANS - 1


def draw(view: View, plain: bool = False) -> dict[str, Any]:
    """The parameters that a send and an edit share."""
    text, spans = _compose(names.headed(view))
    spans = [] if plain else spans
    code = [span for span in spans if span.style in (Style.CODE, Style.PRE)]
    joins = [
        match.end()
        for match in (_ADDRESS_OR_MENTION.finditer(text) if "@" in text else ())
        if match[1] and not any(span.start <= match.start() < span.end for span in code)
    ]

    def offset(index: int) -> int:
        return units(text[:index]) + sum(join <= index for join in joins)

    shown = _JOINER.join(text[start:end] for start, end in zip([0, *joins], [*joins, None], strict=True))
    return {
        "text": encodable(shown),
        "entities": [_entity(span, offset) for span in spans] or None,
        "reply_markup": {"inline_keyboard": _rows(view.buttons)} if view.buttons else None,
        "link_preview_options": {"is_disabled": True},
    }


def encodable(text: str) -> str:
    """A model can emit half of a surrogate pair, which no JSON encoder will take."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _compose(view: View) -> tuple[str, list[Span]]:
    styled = markup.parse(view.text, streaming=view.streaming)
    # Telegram trims the end anyway, and would refuse an edit that adds only what it trims.
    text = styled.text.rstrip()
    spans = [
        Span(span.style, span.start, min(span.end, len(text)), span.detail)
        for span in styled.spans
        if span.start < min(span.end, len(text))
    ][:MAX_SPANS]
    if note := view.note.strip()[:NOTE_LENGTH]:
        text += NOTE_GAP if text else ""
        spans.append(Span(Style.ITALIC, len(text), len(text) + len(note)))
        text += note
    return text or "…", spans  # Markers alone, such as a fence that has just opened, leave no text.


def _entity(span: Span, offset: Callable[[int], int]) -> dict[str, str | int]:
    start = offset(span.start)
    entity: dict[str, str | int] = {
        "type": ENTITY_TYPES[span.style],
        "offset": start,
        "length": offset(span.end) - start,
    }
    if span.detail:
        entity["url" if span.style is Style.LINK else "language"] = encodable(span.detail)
    return entity


def _rows(buttons: Sequence[Button]) -> list[list[dict[str, str]]]:
    rows: list[list[dict[str, str]]] = []
    longest = 0
    for button in buttons[: InlineKeyboardMarkupLimit.TOTAL_BUTTON_NUMBER]:
        # The buttons of a row are equally wide, so the longest label decides how many fit.
        longest = max(longest, len(button.label))
        if (
            not rows
            or len(rows[-1]) == ROW_WIDTH
            or (longest > 5 and longest * (len(rows[-1]) + 1) > ROW_LETTERS)
        ):
            rows.append([])
            longest = len(button.label)
        rows[-1].append({"text": encodable(button.label), "callback_data": button.action})
    return rows
