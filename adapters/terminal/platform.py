"""The terminal as the core sees it: one private room, with the person who runs the program."""

import sys
import time
from collections.abc import Awaitable, Callable
from typing import Final

from bot.delivery import names
from bot.delivery.platform import Abilities, File, Pace, View
from bot.events import Opening, Place, PostId

PLACE: Final = Place(space="terminal:local", channel="terminal:local", private=True)


class Terminal:
    name = "terminal"

    def __init__(self, show: Callable[[PostId, View | None], Awaitable[None]], *, live: bool) -> None:
        """`show` gets None for a removed post. Only a `live` terminal has forms and wants previews."""
        self.abilities = Abilities(
            keeps_drafts=True,
            trusted=True,
            private_answers=True,
            form_length=1_000_000 if live else 0,
            file_bytes=sys.maxsize,
        )
        self._pace = Pace(PLACE.channel, rates=(), preview_seconds=0.05 if live else 60)
        self._show = show
        self._last_post = 0

    def next_post(self) -> PostId:
        # From the clock, because ids must go on rising after a restart.
        self._last_post = max(self._last_post + 1, time.time_ns() // 1000)
        return self._last_post

    def pace(self, place: Place) -> Pace:
        return self._pace

    def split(self, text: str) -> list[str]:
        return [text] if text.strip() else []

    def link(self, place: Place, post: PostId) -> str | None:
        return None

    async def post(self, place: Place, view: View, key: str) -> PostId:
        post = self.next_post()
        await self._show(post, names.headed(view))
        return post

    async def post_file(self, place: Place, file: File) -> PostId:
        # Not saved unasked: under a name such as config.toml, it would take effect at the next start.
        return await self.post(place, View("", f"A file is ready. To save it here: /files {file.name}"), "")

    async def revise(self, place: Place, post: PostId, view: View) -> None:
        await self._show(post, names.headed(view))

    async def remove(self, place: Place, post: PostId) -> None:
        await self._show(post, None)

    async def typing(self, place: Place) -> None:
        """The prompt shows by itself that the core is at work."""

    async def opening(self, place: Place) -> Opening | None:
        return None

    async def open_thread(self, place: Place, title: str) -> Place | None:
        return None
