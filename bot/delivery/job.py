"""One slot on its way to the screen: what it should show, what it shows, and the next call to make."""

import asyncio
import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import IntEnum

from bot.delivery.platform import Platform, View
from bot.events import Place
from storage.records import Post, Slot

BLANK_SECONDS = 0.6
"""How long a reply may have no text before people are shown that it is coming."""


class Urgency(IntEnum):
    OWED = 0
    FIRST_TEXT = 1
    PREVIEW = 2


def digest(content: object) -> str:
    return hashlib.blake2b(repr(content).encode(errors="replace"), digest_size=8).hexdigest()


@dataclass(eq=False)
class Job:
    place: Place
    slot: Slot
    version: int
    view: View
    text: Callable[[], str] | None
    """While the view streams, its newest text."""
    parts: list[Post] | None
    """The posts on screen, once they are known."""
    recovered: bool = False
    """A post may have been sent or changed just before a crash, so nothing on record is trusted."""
    progress: Callable[[], str] = str
    """While the view streams, a line on what its tools are doing."""
    sent: int = 0
    voice: str | None = None
    """For the speaker's next post: None until it is chosen, and "" where there is none."""
    unsure: bool = False
    """A post through a voice got no answer, and may be on screen all the same."""
    unsaved: list[Post] = field(default_factory=list)
    dirty: bool = True
    text_shown: bool = False
    not_before: float = 0
    done: asyncio.Event = field(default_factory=asyncio.Event)
    _split: tuple[str, list[str]] = ("", [])

    def aim(self, slot: Slot, version: int, view: View, text: Callable[[], str] | None) -> None:
        if view.speaker != self.view.speaker:
            self.voice = None
        self.slot, self.version, self.view, self.text = slot, version, view, text
        self.dirty, self.text_shown = True, False
        self.not_before = time.monotonic() + BLANK_SECONDS if self.waiting_for_text else 0

    @property
    def waiting_for_text(self) -> bool:
        return self.text is not None and not self.text().strip() and not self.progress()

    @property
    def speaker(self) -> str:
        return self.view.speaker.name if self.view.speaker else ""

    def needs_voice(self, platform: Platform) -> bool:
        """A stream's voice is found while the model thinks, so that its first text need not wait."""
        if self.voice is not None or not (self.text and self.view.speaker and platform.abilities.voices):
            return False
        return all(part.speaker != self.speaker for part in self.parts or ())

    def sorted_parts(self, platform: Platform) -> tuple[list[Post], list[Post]]:
        """The posts that an edit can bring up to date, and those that are stuck with another's name."""
        parts, voices = self.parts or [], platform.abilities.voices
        if voices is None or (self.slot.marked and not self.text):
            return parts, []
        stuck = [
            part
            for part in parts
            if part.speaker != self.speaker and (part.voice or (self.speaker and voices.possible(self.place)))
        ]
        return [part for part in parts if part not in stuck], stuck

    @property
    def urgency(self) -> Urgency:
        if self.text is None:
            return Urgency.OWED
        return Urgency.PREVIEW if self.text_shown or self.waiting_for_text else Urgency.FIRST_TEXT

    def wanted(self, platform: Platform) -> list[View]:
        """One view for each post. The first carries the quote, and the last the note and buttons."""
        view = self.view
        text = self.text() if self.text else view.text
        if text != self._split[0]:
            self._split = text, platform.split(text)
        *earlier, last = self._split[1] or [""]
        if not last and not view.note and not view.streaming:
            return []
        note = view.note or (self.progress() if self.text else "") or ("" if last else "Writing…")
        views = [
            *(View(part, speaker=view.speaker, continued=True) for part in earlier),
            replace(view, text=last, note=note, quote=None, continued=True),
        ]
        views[0] = replace(views[0], quote=view.quote, continued=False)
        return views
