"""One worker's time as the owner of one partition: a core of its own, whose every write is fenced."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from bot import metrics
from bot.delivery.pacing import Meter
from bot.delivery.platform import Rate
from bot.hub import Hub
from bot.session.core import Core
from bot.tasks import logged
from bot.workers.budgets import SharedMeter
from bot.workers.handover import Handover, Parcel, Take
from bot.workers.notes import BRIEFLY
from bot.workers.partitions import REST, Kind, Partition, partition_of
from bot.workers.share import Errand, MovingError, P, R, Share
from bot.workers.switchboard import Line, do_errand
from storage import workers
from storage.database import Db
from storage.ids import new_id

if TYPE_CHECKING:
    from bot.workers.crew import Crew
    from bot.workers.worker import Worker

log = logging.getLogger(__name__)

_HANDLING_SECONDS = 2
_TURN_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Duty:
    """A kind of partition that a worker can serve."""

    kind: Kind
    total: int
    serve: Callable[[Hub], Coroutine[Any, Any, None]]
    """Attaches its platform, and runs until cancelled."""


class Tenure(Share):
    is_partition = True

    def __init__(self, crew: "Crew", partition: Partition, total: int) -> None:
        self.partition, self.number, self.total = partition, partition.number, total
        self.sweeps = partition == REST
        self.hub: Hub | None = None
        """Once its platform is attached."""
        self.ended = asyncio.Event()
        self._crew, self._holder = crew, new_id()
        self._attached, self._leaving = asyncio.Event(), asyncio.Event()
        self._grace = 0.0
        self._finishing: asyncio.Task[None] | None = None
        self._calls: set[asyncio.Task[None]] = set()
        self.database = crew.worker.database.fenced(self._check)
        self.core = crew.worker.new_core(self.database, self)

    @property
    def worker(self) -> "Worker":
        return self._crew.worker

    @property
    def is_leaving(self) -> bool:
        return self._leaving.is_set()

    @property
    def is_quiet(self) -> bool:
        running = any(room.tasks for room in list(self.core.rooms.values()))
        return not running and not any(board.pending() for board in self.core.boards.values())

    def leave(self, grace: float) -> None:
        """Have `run` return, once running replies have had so long to finish."""
        self._grace = grace
        self._leaving.set()
        if not grace and self._finishing:
            self._finishing.cancel()

    async def run(self, duty: Duty) -> None:
        """Cancelling it drops everything, as a crash would."""
        try:
            async with self.worker.database.transaction() as db:
                workers.begin_tenure(db, *self.partition, self.total, self._holder)
            async with Hub.around(self.core) as hub:
                work = [duty.serve(hub), self._answer_calls(hub), self._until_left(hub)]
                tasks = [asyncio.create_task(each) for each in work]
                try:
                    done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                    for task in done:
                        task.result()
                finally:
                    self.hub = None
                    self.ended.set()
                    for task in (*tasks, *self._calls):
                        task.cancel()
                    await asyncio.gather(*tasks, *self._calls, return_exceptions=True)
        finally:
            self.ended.set()

    async def _until_left(self, hub: Hub) -> None:
        await self._leaving.wait()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_HANDLING_SECONDS):
                # What comes from now on waits in the database for the next owner.
                await self.handover(self.core).close(str(self.partition))
        self._finishing = asyncio.create_task(hub.let_finish(self._grace))
        await asyncio.wait([self._finishing])
        await hub.wind_down()

    async def _answer_calls(self, hub: Hub) -> None:
        await self._attached.wait()
        self.hub = hub
        log.info("Serving %s.", self.partition)
        services: dict[str, Callable[[Line], Awaitable[None]]] = {"errand": partial(do_errand, self.core)}
        services |= {name: partial(serve, self) for name, serve in self.worker.services.items()}

        def take(parcel: Parcel) -> None:
            self._calls.add(task := logged(self._crew.switchboard.answer(parcel, services)))
            task.add_done_callback(self._calls.discard)

        await self.worker.handover.serve(f"{self.partition}/calls", take, self.database, once=True)

    async def still_stands(self) -> bool:
        async with self.worker.database.transaction() as db:
            return await workers.holder_of(db, *self.partition) == self._holder

    async def _check(self, db: Db) -> None:
        if self.ended.is_set() or not self._crew.lease.holds:
            raise MovingError
        if await workers.holder_of(db, *self.partition) != self._holder:
            self._crew.lease.end()
            raise MovingError

    def owns(self, space: str, private: bool = False) -> bool:
        return partition_of(space, private, self._crew.totals) == self.partition

    def may_be_replaced(self) -> bool:
        # It cannot tell a database that is away from one that only the others can reach.
        return not self._crew.lease.holds and len(self._crew.alive) > 1

    def meter(self, rate: Rate) -> Meter:
        crew, kind = self._crew, self.partition.kind
        if kind not in crew.meters:
            crew.meters[kind] = SharedMeter(rate, lambda: crew.lease.holds)
            crew.share_rates()
        return crew.meters[kind]

    def common(self, name: str, make: Callable[[], R]) -> R:
        return self.worker.common(name, make)

    def attached(self) -> None:
        worker = self.worker
        for name in self.core.boards:
            metrics.sink.watch_queue(f"{name}_deliveries", partial(worker.owed_on, name))
        self._attached.set()

    def forget(self, person: str) -> None:
        self.worker.notes.drop_those_with(f'"{person}"')

    def prolong_turn(self, name: str, seconds: float) -> None:
        self.worker.notes.put("turn", name, "", seconds)

    def set_served(self, space: str, served: bool) -> None:
        # With a new id, so that the same news twice is still a change.
        self.worker.notes.put("served", space, f"{served} {new_id()}", BRIEFLY)

    def handover(self, core: Core) -> Handover:
        return self.worker.handover

    async def take_events(self, core: Core, take: Take) -> None:
        await self.worker.handover.serve(str(self.partition), take, self.database)

    async def turn(self, name: str, seconds: float) -> None:
        while not await self.worker.notes.claim("turn", name, "", seconds):  # noqa: ASYNC110
            await asyncio.sleep(_TURN_POLL_SECONDS)

    async def at(self, core: Core, space: str, work: Errand[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        return await self._run_in(partition_of(space, False, self._crew.totals), work, args)

    async def everywhere(self, core: Core, work: Errand[P, R], *args: P.args, **kwargs: P.kwargs) -> list[R]:
        partitions = [self.partition._replace(number=number) for number in range(self.total)]
        return [await self._run_in(partition, work, args) for partition in partitions]

    async def _run_in(
        self, partition: Partition, work: Callable[..., Awaitable[R]], args: tuple[Any, ...]
    ) -> R:
        if partition == self.partition:
            return await work(self.core, *args)
        result: R = await self._crew.switchboard.run_errand(partition, work.__name__, args)
        return result
