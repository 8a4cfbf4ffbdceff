"""The delivery loop of one budget: one call at a time, what is owed before previews, newest text wins."""

import asyncio
import contextlib
import logging
import math
import random
import time

from bot import metrics
from bot.delivery.calls import Calls, Outlet
from bot.delivery.job import Job, Urgency, digest
from bot.delivery.pacing import Meter
from bot.delivery.platform import (
    File,
    FloodWaitError,
    Pace,
    PostGoneError,
    RejectedError,
    UnreachableError,
    View,
    VoiceLostError,
)
from bot.events import Place, PostId
from storage import posts
from storage.database import UnavailableError
from storage.records import Post

log = logging.getLogger(__name__)

_TYPING_SECONDS = 4.5
_CAUTION_SECONDS = 600
_LONGEST_BACKOFF = 60
_OUTAGE_SECONDS = 2
_FILE_TRIES = 3
# The share of the whole bot's budget that each kind of call must leave for more urgent ones.
_OVERALL_SPARE = {Urgency.OWED: 0, Urgency.FIRST_TEXT: 0.15, Urgency.PREVIEW: 0.4}


class Lane:
    def __init__(self, outlet: Outlet, pace: Pace) -> None:
        self.jobs: dict[int, Job] = {}
        self.wake = asyncio.Event()
        self._outlet, self._platform, self._pace = outlet, outlet.platform, pace
        self._meters = [Meter(rate) for rate in pace.rates]
        self._calls = Calls(outlet, self._meters)
        self._cautious_until = 0.0
        self._backoff = 0.0

    async def run(self) -> None:
        """Returns when there has been nothing to do for so long that the budget is whole again."""
        linger = max((rate.seconds for rate in self._pace.rates), default=0)
        while True:
            self.wake.clear()
            job, wait = self._choose()
            if job:
                await self._attempt(job)
                continue
            if not self.jobs:
                wait = max(linger, self._cautious_until - time.monotonic())
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(None if wait == math.inf else wait):
                    await self.wake.wait()
            if not self.jobs and not self.wake.is_set():
                return

    async def post_file(self, place: Place, file: File) -> PostId:
        """Within the budget, but beside the loop, so that an upload holds up no text."""
        tries = 0
        while True:
            await asyncio.sleep(self._channel_wait(0))
            await self._calls.overall_turn()
            try:
                async with self._calls.spending():
                    return await self._platform.post_file(place, file)
            except FloodWaitError as flood:
                metrics.sink.flood_wait(self._platform.name)
                if (tries := tries + 1) == _FILE_TRIES:
                    raise
                self._cautious_until = time.monotonic() + flood.seconds + _CAUTION_SECONDS
                await asyncio.sleep(flood.seconds)

    def _choose(self) -> tuple[Job | None, float]:
        """The job to work on, or else how long until one may be ready."""
        soonest = math.inf
        for job in sorted(
            (j for j in self.jobs.values() if j.dirty), key=lambda j: (j.urgency, j.not_before)
        ):
            wait = self._wait_for(job)
            if wait <= 0:
                return job, 0
            soonest = min(soonest, wait)
        return None, soonest

    def _wait_for(self, job: Job) -> float:
        urgency, now = job.urgency, time.monotonic()
        if job.needs_voice(self._platform):
            return 0
        if urgency is Urgency.OWED:
            # Published channel rates are rough, so owed text keeps to them only once told off.
            return self._channel_wait(0) if now < self._cautious_until else 0
        streams = sum(other.text is not None for other in self.jobs.values())
        wait = self._channel_wait(streams, share=0.2 if urgency is Urgency.PREVIEW else 0)
        if urgency is Urgency.PREVIEW:
            wait = max(wait, job.not_before - now)
        overall = self._outlet.overall
        if wait <= 0 and overall:
            wait = overall.wait(int(overall.calls * _OVERALL_SPARE[urgency]))
            if wait > 0 or self._outlet.queue.locked():
                # At random, so that every waiting channel has the same chance at what is spare.
                return wait + random.uniform(0.05, 0.5)
        return wait

    def _channel_wait(self, spare: int, share: float = 0) -> float:
        return max((meter.wait(max(spare, int(meter.calls * share))) for meter in self._meters), default=0)

    async def _attempt(self, job: Job) -> None:
        version = job.version
        try:
            await self._step(job)
            self._backoff = 0
        except FloodWaitError as flood:
            metrics.sink.flood_wait(self._platform.name)
            job.dirty = True
            self._cautious_until = time.monotonic() + flood.seconds + _CAUTION_SECONDS
            await asyncio.sleep(flood.seconds)
        except RejectedError as error:
            await self._give_up(job, version, error)
        except UnavailableError:
            job.dirty = True
            await asyncio.sleep(_OUTAGE_SECONDS)
        except Exception as error:
            expected = isinstance(error, UnreachableError)
            log.warning("Delivery to %s will be retried: %s", job.place.channel, error, exc_info=not expected)
            job.dirty = True
            self._backoff = min(_LONGEST_BACKOFF, self._backoff * 2 or 0.5)
            await asyncio.sleep(self._backoff)

    async def _step(self, job: Job) -> None:
        """Make one call towards what the job wants, and settle it if that was the last."""
        if job.parts is None:
            async with self._outlet.database.transaction() as db:
                parts, job.sent = await posts.parts_of(db, job.slot.id)
            job.parts = [part._replace(digest="") for part in parts] if job.recovered else parts
            return
        if job.needs_voice(self._platform):
            await self._calls.choose_voice(job)
            return
        if job.waiting_for_text and not job.parts:
            job.not_before = time.monotonic() + _TYPING_SECONDS
            with contextlib.suppress(RejectedError):
                async with self._calls.spending(channel=False):
                    await self._platform.typing(job.place)
            return
        if job.urgency is Urgency.OWED:
            await self._calls.overall_turn()

        job.dirty, version, blank = False, job.version, job.waiting_for_text
        wanted = job.wanted(self._platform)
        parts, stuck = job.sorted_parts(self._platform)
        # The new speaker's first post goes before the last one's are cleared away.
        if stuck and (parts or not wanted):
            await self._remove(job, stuck[0])
        elif (index := _first_difference(job, parts, wanted)) is not None:
            await self._write(job, parts, index, wanted)
        parts, stuck = job.sorted_parts(self._platform)
        if stuck or _first_difference(job, parts, wanted) is not None:
            job.dirty = True
        elif job.version == version and job.text:
            job.text_shown = not blank
            streams = sum(other.text is not None for other in self.jobs.values())
            job.not_before = time.monotonic() + self._pace.preview_seconds * streams
        await self._record(job, settled=not job.dirty and job.text is None)

    async def _write(self, job: Job, parts: list[Post], index: int, wanted: list[View]) -> None:
        if index >= len(wanted):
            await self._remove(job, parts[index])
        elif index < len(parts):
            try:
                await self._calls.revise(job, parts[index], wanted[index])
                revised = parts[index]._replace(digest=digest(wanted[index]))
                job.parts = [revised if part.id == revised.id else part for part in job.parts or ()]
            except PostGoneError:
                await self._forget(job, parts[index])
            except VoiceLostError:
                job.voice = None
                await self._remove(job, parts[index])
        else:
            part = await self._calls.post(job, wanted[index])
            job.sent += 1
            job.parts = [*(job.parts or ()), part]
            job.unsaved.append(part)

    async def _remove(self, job: Job, part: Post) -> None:
        key = job.place.space, part.id
        self._outlet.removing.add(key)
        try:
            try:
                await self._calls.remove(job, part)
            except RejectedError:
                with contextlib.suppress(PostGoneError, RejectedError, VoiceLostError):
                    await self._calls.revise(job, part, View("", note="Removed."))
            await self._forget(job, part)
        finally:
            self._outlet.removing.discard(key)

    async def _forget(self, job: Job, part: Post) -> None:
        await self._record(job, settled=False)
        async with self._outlet.database.transaction() as db:
            posts.forget(db, part)
        job.parts = [other for other in job.parts or () if other.id != part.id]

    async def _record(self, job: Job, *, settled: bool) -> None:
        version = job.version
        async with self._outlet.database.transaction() as db:
            posts.record_sent(db, job.slot.id, job.unsaved, job.sent)
            if settled:
                posts.settle(db, job.slot.id, version, job.parts or ())
        job.unsaved = []
        if settled:
            # A version is the time when it was made.
            metrics.sink.delivered(self._platform.name, time.time() - version / 1e9)
            self._finish(job, version)

    async def _give_up(self, job: Job, version: int, error: RejectedError) -> None:
        """A rejected preview is dropped. Rejected final text stays owed, for the next start."""
        if job.version != version:
            return
        if job.text:
            job.dirty, job.text_shown, job.not_before = False, True, time.monotonic() + _LONGEST_BACKOFF
            return
        log.error("A post could not be shown in %s: %s", job.place.channel, error)
        if job.slot.kind == "reply" and not job.recovered:
            note = f"A reply is saved but could not be shown: {error}"[:200]
            with contextlib.suppress(RejectedError, UnreachableError, FloodWaitError, UnavailableError):
                async with self._calls.spending():
                    await self._platform.post(job.place, View("", note=note), f"{version:x}-x")
        self._finish(job, version)

    def _finish(self, job: Job, version: int) -> None:
        if job.version == version:
            del self.jobs[job.slot.id]
            job.done.set()


def _first_difference(job: Job, parts: list[Post], wanted: list[View]) -> int | None:
    for index, (part, view) in enumerate(zip(parts, wanted, strict=False)):
        if part.digest != digest(view):
            return index
    # What has left the story is marked where it stands, and never posted anew, unlike a candidate.
    may_post = not job.slot.marked or job.text or job.slot.kind == "candidate"
    if len(parts) > len(wanted) or (len(parts) < len(wanted) and may_post):
        return min(len(parts), len(wanted))
    return None
