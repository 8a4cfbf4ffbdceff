"""A terminal can only append, so this remembers what it has printed and works out what is news."""

import re
from dataclasses import dataclass
from typing import Final

from bot.delivery import markup
from bot.delivery.platform import Button, View
from bot.events import PostId

_UNPRINTABLE: Final = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_MEANINGS: Final = {"🔄": "regenerate", "⬇": "reply below", "⋯": "more"}


@dataclass(frozen=True, slots=True)
class News:
    text: str = ""
    note: str = ""
    known: str = ""
    """What was printed of this take before. A continued reply starts with it."""


class Transcript:
    def __init__(self) -> None:
        self.streams: dict[PostId, View] = {}
        self.asked: tuple[Button, ...] = ()
        """The buttons of the latest answer, which stand until the next line."""
        self._printed: dict[PostId, View] = {}

    @property
    def buttons(self) -> tuple[Button, ...]:
        """What `/1`, `/2` and so on press. They belong to the last thing on screen, never to one above."""
        if self.asked or self.streams or not self._printed:
            return self.asked
        return next(reversed(self._printed.values())).buttons

    def update(self, post: PostId, view: View | None) -> News | None:
        """Take the new state of a post, and return what to print for it."""
        if view and view.streaming:
            self.streams[post] = view
            return None
        streamed = self.streams.pop(post, None)
        old = self._printed.get(post, View(""))
        if view is None:
            self._printed.pop(post, None)
            return _remark(old, "Removed.") if old.text else None
        # A post may be handed to another take, with the same words even. All its buttons change then.
        same_take = not old.buttons or not set(old.buttons).isdisjoint(view.buttons)
        if (
            view.text == old.text
            and not streamed
            and (same_take or view.note != old.note or not view.buttons)
        ):
            self._printed[post] = view
            return _remark(old, view.note) if view.note and view.note != old.note else None
        self._printed.pop(post, None)
        self._printed[post] = view
        return News(view.text, view.note, known=old.text if same_take else "")


def _remark(view: View, note: str) -> News:
    """A note about a post that is further up, which its first words point out."""
    opening = " ".join(markup.parse(view.text).text.split())
    opening = opening if len(opening) <= 30 else f"{opening[:29]}…"
    return News(note=f"“{opening}” {note}" if opening else note)


def hint(buttons: tuple[Button, ...]) -> str:
    labels = (_MEANINGS.get(button.label, button.label) for button in buttons)
    return "   ".join(f"/{number} {label}" for number, label in enumerate(labels, 1))


def printable(text: str) -> str:
    """Without control characters, by which a model could move the cursor or write to the clipboard."""
    return _UNPRINTABLE.sub("", text)
