"""One platform's screen. The core says what each slot should show, and the lanes get it there."""

import asyncio
import contextlib
from collections.abc import Callable, Collection
from dataclasses import asdict, replace
from typing import Any

from bot import metrics
from bot.delivery.calls import Calls, Outlet
from bot.delivery.job import Job
from bot.delivery.lane import Lane
from bot.delivery.platform import (
    Button,
    File,
    FloodWaitError,
    Platform,
    RejectedError,
    Speaker,
    UnreachableError,
    View,
)
from bot.events import Place, PostId
from bot.workers.share import Share
from storage import posts
from storage.database import Database
from storage.ids import new_id
from storage.records import Channel, Slot


def place_of(channel: Channel) -> Place:
    return Place(channel.space_id, channel.id, channel.parent_id, channel.private)


def stored(view: View) -> dict[str, Any] | None:
    """What to keep until it is delivered. Previews are not owed."""
    return None if view.streaming else asdict(view)


class Board:
    def __init__(self, platform: Platform, database: Database, share: Share | None = None) -> None:
        self._share = share or Share()
        overall = platform.abilities.overall
        self.platform = platform
        self.recovering = self._closed = False
        self._outlet = Outlet(platform, database, self._share.meter(overall) if overall else None)
        self._lanes: dict[str, tuple[Lane, asyncio.Task[None]]] = {}
        metrics.sink.watch_queue(f"{platform.name}_deliveries", lambda: len(self.pending()))

    def show(
        self,
        place: Place,
        slot: Slot,
        version: int,
        view: View,
        text: Callable[[], str] | None = None,
        *,
        new: bool = False,
        progress: Callable[[], str] = str,
    ) -> Callable[[], None]:
        """Returns what to call whenever `text` or `progress` has more to give."""
        if self._closed:
            return lambda: None  # It stays owed, for the next start.
        lane = self._lane(place)
        fresh = Job(place, slot, version, view, text, [] if new else None, self.recovering)
        job = lane.jobs.setdefault(slot.id, fresh)
        job.progress = progress
        job.aim(slot, version, view, text)
        lane.wake.set()
        first = True

        def grew() -> None:
            nonlocal first
            if (first or not job.dirty) and job.version == version:
                job.dirty, first = True, False
                lane.wake.set()

        return grew

    async def post_file(self, place: Place, file: File) -> PostId:
        """Now, and never owed: the caller hears how it went. Raises the platform's errors."""
        return await self._lane(place).post_file(place, file)

    async def resume(self) -> None:
        """Deliver what was still owed when the last process ended."""
        async with self._outlet.database.transaction() as db:
            owed = await posts.owed(db, self.platform.name)
        for slot, channel, fields, version in owed:
            if not self._share.owns(channel.space_id, channel.private):
                continue
            buttons = tuple(Button(**button) for button in fields["buttons"])
            view = replace(
                View(**fields), buttons=buttons, speaker=fields["speaker"] and Speaker(**fields["speaker"])
            )
            if slot.id not in self._lane(place_of(channel)).jobs:
                self.show(place_of(channel), slot, version, view)

    async def post_unrecorded(self, place: Place, note: str) -> None:
        """One try at a notice, for when the database cannot record it."""
        if self._share.may_be_replaced():
            return
        calls = Calls(self._outlet, [])
        await calls.overall_turn()
        with contextlib.suppress(FloodWaitError, RejectedError, UnreachableError):
            async with calls.spending(regardless=True):
                await self.platform.post(place, View("", note=note), f"{new_id():x}-x")

    def backlog(self, place: Place) -> int:
        """How many slots are waiting for the budget that this place draws on."""
        running = self._lanes.get(self.platform.pace(place).key)
        return len(running[0].jobs) if running else 0

    async def spare_turn(self) -> None:
        if overall := self._outlet.overall:
            while (wait := overall.wait(overall.calls // 4)) > 0:  # noqa: ASYNC110
                await asyncio.sleep(wait)
            overall.begin()
            overall.end()

    def is_removing(self, place: Place, post: PostId) -> bool:
        return (place.space, post) in self._outlet.removing

    def pending(self, channel: str | None = None, but: Collection[int] = ()) -> list[asyncio.Event]:
        """`but` has the messages to leave out."""
        lanes = self._lanes.values()
        jobs = (job for lane, _ in lanes for job in lane.jobs.values() if job.slot.message_id not in but)
        return [job.done for job in jobs if channel in (None, job.place.channel)]

    async def close(self) -> None:
        self._closed = True
        tasks = [task for _, task in self._lanes.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _lane(self, place: Place) -> Lane:
        pace = self.platform.pace(place)
        if pace.key not in self._lanes:
            lane = Lane(self._outlet, pace)
            self._lanes[pace.key] = lane, asyncio.create_task(self._run(pace.key, lane))
        return self._lanes[pace.key][0]

    async def _run(self, key: str, lane: Lane) -> None:
        try:
            await lane.run()
        finally:
            del self._lanes[key]
