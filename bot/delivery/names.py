"""A speaker's name as a bold first line, where a post cannot be made under that name."""

from dataclasses import replace

from bot.delivery.markup import escape
from bot.delivery.platform import View

_LONGEST = 80
ROOM = len("****\n") + _LONGEST
"""What `Platform.split` leaves for the line."""


def headed(view: View) -> View:
    """The view with its speaker's name in its text."""
    if view.speaker is None or view.continued:
        return view
    name = " ".join(view.speaker.name.split())[:_LONGEST]
    while len(escape(name)) > _LONGEST:
        name = name[:-2] + "…"
    return replace(view, text=f"**{escape(name.strip())}**\n{view.text}") if name else view
