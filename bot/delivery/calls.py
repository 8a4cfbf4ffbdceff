"""A lane's calls to its platform: each goes through the right voice, and is counted against the budgets."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from bot.delivery.job import Job, digest
from bot.delivery.pacing import Meter
from bot.delivery.platform import Platform, View, VoiceLostError, Voices
from bot.events import PostId
from storage import posts
from storage.database import Database
from storage.records import Post


@dataclass
class Outlet:
    """What the lanes of one platform share."""

    platform: Platform
    database: Database
    overall: Meter | None
    queue: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Owed calls line up here when the overall budget is spent."""
    removing: set[tuple[str, PostId]] = field(default_factory=set)


class Calls:
    def __init__(self, outlet: Outlet, meters: list[Meter]) -> None:
        self._outlet, self._platform, self._meters = outlet, outlet.platform, meters

    async def post(self, job: Job, view: View) -> Post:
        part = Post(job.place.space, 0, job.place.channel, None, job.slot.id, 0, digest(view), job.speaker)
        if view.speaker and (voices := self._platform.abilities.voices):
            for _ in range(2):  # A lost voice is made anew, once.
                try:
                    if voiced := await self._post_voiced(voices, job, view, part):
                        return voiced
                    break
                except VoiceLostError:
                    job.voice, job.unsure = None, False
        async with self.spending():
            return part._replace(id=await self._platform.post(job.place, view, f"{job.slot.id:x}-{job.sent}"))

    async def _post_voiced(self, voices: Voices, job: Job, view: View, part: Post) -> Post | None:
        assert view.speaker
        if job.voice is None:
            await self.choose_voice(job)
        if not (voice := job.voice) or view.speaker != job.view.speaker:
            return None
        if job.unsure or job.recovered:
            async with self._turn():
                # A slot's id is the time when it was made.
                made = await voices.made_since(job.place, view.speaker, voice, job.slot.id / 1e9)
            async with self._outlet.database.transaction() as db:
                if made and not await posts.find(db, job.place.space, made[0]):
                    job.unsure = False
                    return part._replace(id=made[0], voice=voice, digest="")
        job.unsure = True
        async with self.spending():
            sent = await voices.post(job.place, view, voice)
        job.unsure = False
        return part._replace(id=sent[0], voice=sent[1]) if sent else None

    async def choose_voice(self, job: Job) -> None:
        voices, speaker = self._platform.abilities.voices, job.view.speaker
        if voices and speaker:
            voice = await voices.choose(job.place, speaker, self._turn)
            job.voice = voice if speaker == job.view.speaker else None

    async def revise(self, job: Job, part: Post, view: View) -> None:
        voices = await self._voices_for(job, part)
        async with self.spending():
            if voices:
                await voices.revise(job.place, part.id, view, part.voice)
            else:
                await self._platform.revise(job.place, part.id, view)

    async def remove(self, job: Job, part: Post) -> None:
        voices = await self._voices_for(job, part)
        async with self.spending():
            if voices:
                await voices.remove(job.place, part.id, part.voice)
            else:
                await self._platform.remove(job.place, part.id)

    async def _voices_for(self, job: Job, part: Post) -> Voices | None:
        if voices := self._platform.abilities.voices if part.voice else None:
            await voices.regain(job.place, self._turn)
        return voices

    async def overall_turn(self) -> None:
        if overall := self._outlet.overall:
            async with self._outlet.queue:
                while (wait := overall.wait()) > 0:  # noqa: ASYNC110
                    await asyncio.sleep(wait)

    @contextlib.asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        await self.overall_turn()
        async with self.spending(channel=False):
            yield

    @contextlib.asynccontextmanager
    async def spending(self, *, channel: bool = True, regardless: bool = False) -> AsyncIterator[None]:
        if self._outlet.overall and not regardless:
            self._outlet.overall.require_right()
        meters = [meter for meter in (self._outlet.overall, *(self._meters if channel else ())) if meter]
        for meter in meters:
            meter.begin()
        try:
            yield
        finally:
            for meter in meters:
                meter.end()
