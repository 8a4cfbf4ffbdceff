"""Wait out a database that takes no writes: a full disk, a restart, a held lock."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from bot import metrics
from storage import spaces
from storage.database import Database, Db, UnavailableError
from storage.ids import new_id

log = logging.getLogger(__name__)

_T = TypeVar("_T")

WAITING = "I cannot save anything just now. I will catch up by myself, so there is no need to post again."
REFUSED = "I cannot save anything just now, so that was not done. Try again in a while."
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30.0
_PROBE_SECONDS = 0.5
BLIP_SECONDS = 1.5
_TELL_AGAIN_SECONDS = 120


class Told:
    """The channels that have lately heard of an outage, from any of this process's cores."""

    def __init__(self) -> None:
        self._until: dict[str, float] = {}

    def is_due(self, channel: str) -> bool:
        now = time.monotonic()
        if self._until.get(channel, 0) > now:
            return False
        self._until = {key: until for key, until in self._until.items() if until > now}
        self._until[channel] = now + _TELL_AGAIN_SECONDS
        return True


class Outage:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._is_on = False
        self._next_probe = 0.0

    def note(self, error: UnavailableError) -> None:
        if not self._is_on:
            log.warning("Could not store a change (%s); trying until the database is back.", error.orig)
            metrics.sink.database_up(False)
        self._is_on = True

    async def outlast(
        self, work: Callable[[], Awaitable[_T]], tell: Callable[[], Awaitable[None]] | None = None
    ) -> _T:
        """Repeat `work` until the database takes it. `tell` is called once, if people would notice."""
        began, pause = time.monotonic(), _FIRST_PAUSE
        while True:
            # `work` may start a model call before it commits, so it is not what tests the database.
            if await self.is_over():
                try:
                    return await work()
                except UnavailableError as error:
                    self.note(error)
                wait, pause = pause, min(2 * pause, _LONGEST_PAUSE)
            else:
                wait = _PROBE_SECONDS
            if tell and time.monotonic() - began > BLIP_SECONDS:
                await tell()
                tell = None
            await asyncio.sleep(wait)

    async def read(self, query: Callable[[Db], Awaitable[_T]]) -> _T:
        """It is tried first, since a full disk can still be read."""

        async def work() -> _T:
            async with self._database.transaction() as db:
                return await query(db)

        try:
            return await work()
        except UnavailableError as error:
            self.note(error)
        return await self.outlast(work)

    async def is_over(self) -> bool:
        """One small write now and then answers for all who wait."""
        if self._is_on and time.monotonic() >= self._next_probe:
            self._next_probe = float("inf")
            try:
                async with self._database.transaction() as db:
                    spaces.add_receipt(db, f"probe:{new_id()}")
            except UnavailableError:
                pass
            else:
                self._is_on = False
                log.info("The database is back.")
                metrics.sink.database_up(True)
            finally:
                self._next_probe = time.monotonic() + _PROBE_SECONDS
        return not self._is_on
