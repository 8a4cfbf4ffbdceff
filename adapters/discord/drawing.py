"""How the core's views and answers look on Discord."""

from collections.abc import Sequence
from typing import Any

import discord

from bot.delivery import markup, names, splitting
from bot.delivery.platform import Button, Form, View

CONTENT_LENGTH = 2000
FORM_LENGTH = 4000
ROW_WIDTH = 5
MOST_BUTTONS = 5 * ROW_WIDTH
# A link preview that resolves late can undo the edits made meanwhile. Our edits leave flags alone.
FLAGS = discord.MessageFlags(suppress_embeds=True).value

_LABEL_LENGTH = 80
_TITLE_LENGTH = 45
_NOTE = "\n-# "
# A name, a 200-character note, and room for its escapes and for the closers of a streaming text.
_PROSE_LENGTH = CONTENT_LENGTH - names.ROOM - 240


def split(text: str) -> list[str]:
    return splitting.split(text, _fits)


def _fits(part: str) -> bool:
    # Protection adds backslashes, which count. The first test spares long texts the second.
    return len(part) <= _PROSE_LENGTH and len(markup.protect(part)) <= _PROSE_LENGTH


def content(view: View) -> str:
    shown = markup.protect(view.text, view.streaming)
    if note := " ".join(view.note.split()):
        shown += _NOTE + markup.protect(markup.escape(note))
    return shown.strip()[:CONTENT_LENGTH]


def message_body(view: View) -> dict[str, Any]:
    """What a send and an edit have in common, as JSON: a preview is too frequent for `discord.ui`."""
    buttons = [
        {"type": 2, "style": 2, "label": _shorten(button.label, _LABEL_LENGTH), "custom_id": button.action}
        for button in view.buttons[:MOST_BUTTONS]
    ]
    return {
        "content": content(view),
        "components": [
            {"type": 1, "components": buttons[start : start + ROW_WIDTH]}
            for start in range(0, len(buttons), ROW_WIDTH)
        ],
        "allowed_mentions": {"parse": [], "replied_user": False},
    }


def button_rows(buttons: Sequence[Button]) -> discord.ui.View:
    rows = discord.ui.View(timeout=None)
    for button in buttons:
        rows.add_item(discord.ui.Button(label=_shorten(button.label, _LABEL_LENGTH), custom_id=button.action))
    # The library keeps no stopped view in memory. Presses are routed by `custom_id` alone.
    rows.stop()
    return rows


def modal(form: Form) -> discord.ui.Modal:
    dialog = discord.ui.Modal(title=_shorten(form.title, _TITLE_LENGTH), custom_id=form.action)
    box: discord.ui.TextInput[discord.ui.Modal] = discord.ui.TextInput(
        custom_id="text",
        style=discord.TextStyle.paragraph,
        default=form.text or None,
        max_length=FORM_LENGTH,
        required=False,  # The core says what an empty text means.
    )
    dialog.add_item(discord.ui.Label(text="Text", component=box))
    dialog.stop()
    return dialog


def _shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
