"""Parcels that wait in the database for whoever serves their address, and are deleted once handled."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from bot import metrics
from storage import workers
from storage.database import Database, UnavailableError
from storage.ids import new_id
from storage.workers import Parcel as Parcel

log = logging.getLogger(__name__)

Take: TypeAlias = Callable[[Parcel], asyncio.Future[None] | None]
"""Called in order. The parcel is handled when the future ends without being cancelled, or at once."""

MOST_WAITING = 50_000
_MOST_RUNNING = 1000
_BATCH = 100
_DISCARD_SECONDS = 0.5
_RECHECK_SECONDS = 5
_RETRY_SECONDS = 0.5


class Handover:
    def __init__(self, database: Database) -> None:
        self.waiting = 0
        self._database = database
        self._boxes: dict[str, _Box] = {}
        self._counted = 0.0
        self._writing = asyncio.Lock()
        self._next: tuple[list[Parcel], asyncio.Task[Exception | None]] | None = None

    async def send(self, parcel: Parcel, *, even_if_full: bool = False) -> None:
        """It is stored when this returns. Raises `UnavailableError`, also if too many wait already."""
        if time.monotonic() > self._counted + 1:
            self._counted = time.monotonic()
            async with self._database.transaction() as db:
                self.waiting = await workers.waiting(db)
        if self.waiting >= MOST_WAITING and not even_if_full:
            metrics.sink.overloaded("handovers")
            raise UnavailableError(None, None, Exception(f"{MOST_WAITING:,} events are waiting already"))
        self.waiting += 1
        if self._next is None:
            parcels: list[Parcel] = []
            self._next = parcels, asyncio.create_task(self._store(parcels))
        parcels, storing = self._next
        parcels.append(parcel)
        if error := await asyncio.shield(storing):
            raise error

    async def _store(self, parcels: list[Parcel]) -> Exception | None:
        """Those that come during one write share the next."""
        async with self._writing:
            self._next = None
            try:
                async with self._database.transaction() as db:
                    workers.send(db, parcels)
            except Exception as error:
                return error
        for parcel in () if self._database.is_postgres else parcels:
            self.wake(parcel.address)
        return None

    def wake(self, address: str) -> None:
        if box := self._boxes.get(address):
            box.wake()

    async def serve(
        self, address: str, take: Take, fenced: Database | None = None, *, once: bool = False
    ) -> None:
        """Until cancelled. What a crash cuts off is handled again, unless `once` deletes it first."""
        box = self._boxes[address] = _Box(address, take, self._database, fenced or self._database, once)
        try:
            await box.run()
        finally:
            del self._boxes[address]

    async def close(self, address: str) -> None:
        """Take no more, and wait until those that were taken are handled and deleted."""
        if box := self._boxes.get(address):
            await box.close()


class _Box:
    def __init__(self, address: str, take: Take, database: Database, fenced: Database, once: bool) -> None:
        self._address, self._take, self._once = address, take, once
        self._database, self._fenced = database, fenced
        self._running: set[int] = set()
        self._handled: set[int] = set()
        self._discard_at = math.inf
        self._stirred, self._empty = asyncio.Event(), asyncio.Event()
        self._taker, self._more, self._closed = new_id(), True, False

    def wake(self) -> None:
        self._more = True
        self._stirred.set()

    async def close(self) -> None:
        self._closed = True
        self._stirred.set()
        await self._empty.wait()

    async def run(self) -> None:
        recheck = time.monotonic() + _RECHECK_SECONDS
        while True:
            self._stirred.clear()
            if time.monotonic() >= recheck:
                # Under a new name, for any that were marked as ours by a query whose answer was lost.
                self._taker, self._more, recheck = new_id(), True, time.monotonic() + _RECHECK_SECONDS
            try:
                await self._fetch()
                if self._closed or time.monotonic() >= self._discard_at:
                    await self._discard()
            except UnavailableError as error:
                log.debug("Events for %s have to wait: %s", self._address, error)
                await asyncio.sleep(_RETRY_SECONDS)
                recheck = 0
                continue
            if self._closed and not self._running and not self._handled:
                self._empty.set()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(min(recheck, self._discard_at) - time.monotonic()):
                    await self._stirred.wait()

    async def _fetch(self) -> None:
        while self._more and not self._closed and len(self._running) < _MOST_RUNNING:
            self._more = False
            async with self._database.transaction() as db:
                parcels = await workers.take(db, self._address, self._taker, _BATCH)
            self._more |= len(parcels) == _BATCH
            if self._once and parcels:
                async with self._fenced.transaction() as db:
                    workers.discard(db, self._address, [parcel.id for parcel in parcels])
            for parcel in parcels:
                if parcel.id not in self._running and parcel.id not in self._handled:
                    self._start(parcel)

    def _start(self, parcel: Parcel) -> None:
        work = self._take(parcel) if parcel.until > time.time() else None
        if self._once:
            return
        self._running.add(parcel.id)
        if work:
            work.add_done_callback(partial(self._finish, parcel.id))
        else:
            self._finish(parcel.id)

    def _finish(self, key: int, work: asyncio.Future[None] | None = None) -> None:
        if work and work.cancelled():
            return
        if not self._handled:
            # Several in one write.
            self._discard_at = time.monotonic() + _DISCARD_SECONDS
        if not self._handled or self._closed:
            self._stirred.set()
        self._running.discard(key)
        self._handled.add(key)

    async def _discard(self) -> None:
        if handled := set(self._handled):
            async with self._fenced.transaction() as db:
                workers.discard(db, self._address, handled)
            self._handled -= handled
        self._discard_at = time.monotonic() + _DISCARD_SECONDS if self._handled else math.inf
