"""One process among several: what its cores have in common, and its way back in after losing its place."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import Any

from bot import metrics
from bot.commands.owning import apply_service
from bot.config import CoreConfig
from bot.context.budget import Backend
from bot.delivery.board import place_of
from bot.errors import SetupError
from bot.events import Place
from bot.moderation.ledger import Ledger
from bot.session.core import Core
from bot.workers import notes
from bot.workers.budgets import SharedLedger, SharedRequestLog
from bot.workers.crew import REQUESTS, Crew
from bot.workers.handover import Handover
from bot.workers.partitions import REST, Kind, Partition, partition_of
from bot.workers.share import MovingError, R, Share
from bot.workers.switchboard import Line
from bot.workers.tenure import Duty, Tenure
from storage import atlas, spaces
from storage.database import CannotOpenError, Database, UnavailableError
from storage.lease import Lease

log = logging.getLogger(__name__)

_REJOIN_SECONDS = 0.5
_HOLD_ON_SECONDS = 60
"""Perhaps only this worker is cut off, and others are serving its partitions."""


class Worker:
    def __init__(
        self, config: CoreConfig, database: Database, backends: Mapping[str, Backend], url: str
    ) -> None:
        self.database = database
        self.handover = Handover(database)
        self.notes = notes.Notes(database)
        self.requests = SharedRequestLog()
        self.services: dict[str, Callable[[Tenure, Line], Awaitable[None]]] = {}
        """What other workers may `ask` of this one's partitions."""
        self.started = time.monotonic()
        self.grace: float | None = None
        """Setting it makes `run` return, once running replies have had so long to finish."""
        self._config, self._backends, self._url = config, backends, url
        self._owners = notes.SharedOwners(config.access, self.notes)
        self._ledger = SharedLedger(database)
        self._common: dict[str, Any] = {}
        self._crew: Crew | None = None
        self._out_since: float | None = None
        self._stopping_since: float | None = None
        self.notes.listeners["served"].append(self._note_service)

    async def run(self, duties: Sequence[Duty]) -> None:
        idle = self.new_core(self.database, Share())
        if self._config.work.shell:
            # Refuses to start without a sandbox.
            await self.common("workshop", lambda: idle.workshop).__aenter__()
        chores = [asyncio.create_task(each) for each in (self.notes.run(), self._ledger.run())]
        try:
            while self._has_cause_to_join():
                try:
                    await self._join(duties)
                except UnavailableError as error:
                    await self._wait_outside(error)
        except CannotOpenError as error:
            raise SetupError(str(error)) from None
        finally:
            await self._drop_all()
            for task in chores:
                task.cancel()
            await asyncio.gather(*chores, return_exceptions=True)
            if workshop := self._common.get("workshop"):
                await workshop.__aexit__()

    def _has_cause_to_join(self) -> bool:
        """One that is stopped in an outage uses its grace to wait, if it has replies to store."""
        if self.grace is None:
            return True
        self._stopping_since = self._stopping_since or time.monotonic()
        busy = not all(tenure.is_quiet for tenure in self.tenures.values())
        return busy and time.monotonic() < self._stopping_since + self.grace

    async def _join(self, duties: Sequence[Duty]) -> None:
        lease = await Lease.take(self._url, self._hear)
        try:
            async with self.database.transaction() as db:
                claimed = await spaces.claimed_owners(db)
            await self._owners.prepare(claimed, [d.kind.name.lower() for d in duties if d.kind != Kind.REST])
            await self._ledger.join(lease.worker)
            log.info("Joined as worker %d.", lease.worker)
            if self._crew:
                await self._crew.resume(lease)
            self._crew, self._out_since = self._crew or Crew(self, lease, duties), None
            metrics.sink.database_up(True)
            metrics.sink.watch_queue("handovers", lambda: self.handover.waiting)
            await self._crew.run()
        finally:
            lease.end()

    async def _wait_outside(self, error: UnavailableError) -> None:
        metrics.sink.database_up(False)
        if self._out_since is None:
            log.warning("Lost its place among the workers (%s); joining again.", error.orig)
            self._out_since = time.monotonic()
            return  # One that stood still must learn at once what it has lost.
        if time.monotonic() > self._out_since + _HOLD_ON_SECONDS:
            await self._drop_all()
        await asyncio.sleep(_REJOIN_SECONDS)

    async def _drop_all(self) -> None:
        if self._crew:
            await self._crew.drop(*self._crew.tenures)

    async def tell_of_outage(self, place: Place) -> None:
        for tenure in self.tenures.values():
            if place.platform in tenure.core.boards:
                await tenure.core.tell_of_outage(place)
                break

    def new_core(self, database: Database, share: Share) -> Core:
        # With no limits there is nothing to set aside, and spending is stored with each reply.
        ledger = self._ledger if self._config.limits.enabled else self.common("ledger", partial(Ledger, ()))
        core = Core(self._config, database, self._backends, self._owners, ledger, self.requests, share=share)
        core.private_entries = notes.SharedEntries(self.notes)
        return core

    def common(self, name: str, make: Callable[[], R]) -> R:
        if name not in self._common:
            self._common[name] = make()
        made: R = self._common[name]
        return made

    @property
    def tenures(self) -> Mapping[Partition, Tenure]:
        return self._crew.tenures if self._crew else {}

    def owed_on(self, platform: str) -> int:
        boards = (tenure.core.boards.get(platform) for tenure in self.tenures.values())
        return sum(len(board.pending()) for board in boards if board)

    def partition_of(self, place: Place) -> Partition:
        return partition_of(place.space, place.private, self._joined().totals)

    async def partition_of_session(self, session_id: int) -> Partition:
        async with self.database.transaction() as db:
            found = await atlas.find_session(db, session_id)
        return self.partition_of(place_of(found[0])) if found else REST

    def ask(self, partition: Partition, service: str, body: bytes) -> AsyncGenerator[bytes]:
        return self._joined().switchboard.ask(partition, service, body)

    def _joined(self) -> Crew:
        if self._crew is None or not self._crew.totals or not self._crew.lease.holds:
            raise MovingError("this worker is joining the others")
        return self._crew

    def _hear(self, text: str) -> None:
        subject, *lines = text.split("\n")
        if subject == notes.CHANGED:
            self.notes.wake()
        elif subject != REQUESTS:
            for address in (subject, *lines):
                self.handover.wake(address)
        elif lines[0] != str(self._ledger.worker):
            for account in lines[1:]:
                self.requests.add(account)

    def _note_service(self, space: str, news: str | None) -> None:
        for tenure in self.tenures.values() if news else ():
            apply_service(tenure.core, space, served=news is not None and news.startswith("True"))
