"""The channels of sessions that the API made. Their readers follow the tree itself, so posts go nowhere."""

import sys
import time

from bot.atlas.acting import new_place
from bot.atlas.visits import PLATFORM
from bot.delivery.platform import Abilities, File, Pace, View
from bot.events import Opening, Place, PostId

_NO_PREVIEWS = 3600


class Web:
    name = PLATFORM
    abilities = Abilities(
        keeps_drafts=True, trusted=True, private_answers=True, form_length=sys.maxsize, file_bytes=sys.maxsize
    )

    def __init__(self) -> None:
        self._last_post = 0

    def pace(self, place: Place) -> Pace:
        return Pace(place.channel, rates=(), preview_seconds=_NO_PREVIEWS)

    def split(self, text: str) -> list[str]:
        return [text] if text.strip() else []

    def link(self, place: Place, post: PostId) -> str | None:
        return None

    async def post(self, place: Place, view: View, key: str) -> PostId:
        # From the clock, because ids must go on rising after a restart.
        self._last_post = max(self._last_post + 1, time.time_ns() // 1000)
        return self._last_post

    async def post_file(self, place: Place, file: File) -> PostId:
        """It stays in the workspace, where /files fetches it."""
        return await self.post(place, View("", file.name), "")

    async def revise(self, place: Place, post: PostId, view: View) -> None:
        pass

    async def remove(self, place: Place, post: PostId) -> None:
        pass

    async def typing(self, place: Place) -> None:
        pass

    async def opening(self, place: Place) -> Opening | None:
        return None

    async def open_thread(self, place: Place, title: str) -> Place | None:
        return new_place()
