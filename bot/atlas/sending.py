"""Messages from a page or a program. They go through `intake`, as posts that the channel has not seen."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from bot.atlas import acting
from bot.atlas.following import Follower
from bot.atlas.sights import News
from bot.atlas.visits import Forbidden, Unsuitable, Visit
from bot.errors import Refusal
from bot.events import UNPOSTED, Posted
from bot.session import intake, queueing
from bot.session.asides import in_character
from bot.session.core import Core
from bot.session.rules import Mode
from bot.session.scene import writing
from storage.ids import new_id

_MOST_WAITING = 100
_LOOK_AGAIN_SECONDS = 1


class _NotYet(Refusal):
    """A work session is busy, and the sender will wait."""


@dataclass(eq=False)
class _Line:
    """The senders to one session who each wait for an answer of their own."""

    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    stalled: asyncio.Event = field(default_factory=asyncio.Event)
    length: int = 0


class Sender:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._lines: WeakValueDictionary[int, _Line] = WeakValueDictionary()

    async def send(self, visit: Visit, text: str) -> None:
        """Store a message, or raise `Refusal` with nothing stored."""
        await acting.require_admitted(self._core, visit, text)
        await self._store(visit, text, patient=False)

    async def chat(self, visit: Visit, text: str) -> AsyncGenerator[News | None]:
        """Send, and return the stream of the answer. The message goes in even if that is never read."""
        await acting.require_admitted(self._core, visit, text)
        line = self._lines.setdefault(visit.session_id, _Line())
        if line.length >= _MOST_WAITING:
            raise Refusal(f"{_MOST_WAITING} messages are waiting already, so this one was not added.")
        line.length += 1
        stored = asyncio.create_task(self._in_turn(line, visit, text))
        self._core.room(visit.place).track(stored)  # type: ignore[arg-type]
        stalled = asyncio.create_task(line.stalled.wait())
        try:
            await asyncio.wait([stored, stalled], return_when=asyncio.FIRST_COMPLETED)
        finally:
            stalled.cancel()
        if stored.done() and isinstance(refusal := stored.result(), Refusal):
            raise refusal
        return self._answer(visit, stored)

    async def _answer(self, visit: Visit, stored: asyncio.Task[int | Refusal]) -> AsyncGenerator[News | None]:
        while not stored.done():
            yield None
            await asyncio.wait([stored], timeout=_LOOK_AGAIN_SECONDS)
        if isinstance(outcome := stored.result(), Refusal):
            raise outcome
        async with contextlib.aclosing(Follower(self._core, visit, str(outcome)).next_reply()) as reply:
            async for news in reply:
                yield news

    async def _in_turn(self, line: _Line, visit: Visit, text: str) -> int | Refusal:
        room, wake = self._core.room(visit.place), asyncio.Event()
        try:
            async with line.turn:
                room.watchers.add(wake.set)
                while True:
                    commits = room.commits
                    with contextlib.suppress(_NotYet):
                        return await self._store(visit, text, patient=True)
                    line.stalled.set()
                    with contextlib.suppress(TimeoutError):
                        async with asyncio.timeout(_LOOK_AGAIN_SECONDS):
                            while room.commits == commits:
                                wake.clear()
                                await wake.wait()
                    line.stalled.clear()
        except Refusal as refusal:
            return refusal  # Not raised, since the sender may have gone.
        finally:
            room.watchers.discard(wake.set)
            line.length -= 1

    async def _store(self, visit: Visit, text: str, *, patient: bool) -> int:
        """Returns an id that comes before that of any reply to it."""
        posted = Posted(place=visit.place, post=UNPOSTED, author=visit.person, text=text, addressed=True)
        async with writing(self._core, visit.place, visit.person) as scene:
            acting.adapt(scene, visit)
            if scene.core.closing:
                raise Refusal("I am restarting. Try again in a moment.")
            if patient and scene.mode is Mode.WORK and (queueing.is_next(scene) or scene.session.reply_due):
                raise _NotYet("")
            if not in_character(scene, intake.storable(text)).strip():
                raise Unsuitable("That is blank or all out of character, so there is nothing to store.")
            if not scene.served:
                raise Forbidden(intake.CLOSED)
            before = new_id()
            await intake.receive(scene, posted)
            return before
