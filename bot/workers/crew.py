"""A worker among the others: it takes its part of the partitions, and keeps it through a lost connection."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from bot import metrics
from bot.errors import SetupError
from bot.workers.budgets import SharedMeter
from bot.workers.partitions import Kind, Partition, quota
from bot.workers.switchboard import Switchboard
from bot.workers.tenure import Duty, Tenure
from storage import workers
from storage.database import StorageError, UnavailableError
from storage.lease import SECONDS, Lease, Survey

if TYPE_CHECKING:
    from bot.workers.worker import Worker

log = logging.getLogger(__name__)

REQUESTS = "requests"
_BEAT_SECONDS = 0.4
_SETTLE_SECONDS, _BUSY_SECONDS = 1, 20
"""A surplus partition is given up after the first if it is quiet, and after the second in any case."""
_OVERDUE_SECONDS = 0.7
_RETURN_SECONDS = 2
"""After a restart of the database, the others have so long to come back for what was theirs."""
_GRACE_SECONDS = 4
_STARTING_SECONDS = 60
"""Until then a platform's refusal is taken for a mistake in the config, and ends the program."""
_LONGEST_REST = 120
_TIDY_SECONDS = 60
_TOLD_AT_ONCE = 100


class Crew:
    def __init__(self, worker: "Worker", lease: Lease, duties: Sequence[Duty]) -> None:
        self.worker, self.lease = worker, lease
        self.switchboard = Switchboard(worker.handover, lease.worker)
        self._returned_at = -math.inf
        self.tenures: dict[Partition, Tenure] = {}
        self.totals: dict[int, int] = {}
        self.meters: dict[Kind, SharedMeter] = {}
        self._duties = duties
        self._tasks: dict[Partition, asyncio.Task[None]] = {}
        self._surplus_since: dict[Kind, float] = {}
        self._free_since: dict[Partition, float] = {}
        self._enrolled: set[Kind] = set()
        self._rests: dict[Kind, tuple[float, float]] = {}
        """After a failure: until when this worker leaves that kind to others, and for how long that was."""
        self.alive: set[int] = set()
        self._untidy = asyncio.Event()

    async def run(self) -> None:
        """Until the worker is stopping and owns nothing.

        Raises `UnavailableError` if the lease ends. Its cores then wait, until `resume` or `drop`.
        """
        chores = [asyncio.create_task(each) for each in (self.switchboard.run(), self._tidy())]
        try:
            while self.worker.grace is None or self.tenures:
                await self._beat()
                done, _ = await asyncio.wait(
                    [*chores, *self._tasks.values()],
                    timeout=_BEAT_SECONDS,
                    return_when=asyncio.FIRST_COMPLETED,
                )
                for task in done.intersection(chores):
                    task.result()
        finally:
            # First, so that nothing more is written or posted.
            self.lease.end()
            self.switchboard.note_alive(())
            for task in chores:
                task.cancel()
            await asyncio.gather(*chores, return_exceptions=True)

    async def resume(self, lease: Lease) -> None:
        """Go on under a new lease, with the partitions that nobody has taken meanwhile."""
        self._enrolled.clear()
        for duty in self._duties:
            await self._enrol(duty, lease)
        for partition, tenure in list(self.tenures.items()):
            if tenure.total != self.totals[partition.kind] or not await lease.acquire(*partition):
                await self.drop(partition)
            elif not await tenure.still_stands():
                await self.drop(partition)
                await lease.release(*partition)
            else:
                log.info("Serving %s.", partition)
        if self.tenures:
            self._returned_at = time.monotonic()
        self._free_since.clear()
        self.lease, self.switchboard = lease, Switchboard(self.worker.handover, lease.worker)

    async def drop(self, *partitions: Partition) -> None:
        """As a crash would."""
        tasks = [self._tasks.pop(partition) for partition in partitions]
        for partition, task in zip(partitions, tasks, strict=True):
            self.tenures.pop(partition).ended.set()
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def share_rates(self) -> None:
        for kind, meter in self.meters.items():
            meter.resize(len(self._of(kind)), self.totals.get(kind, 1))

    async def _beat(self) -> None:
        for partition in [partition for partition, task in self._tasks.items() if task.done()]:
            await self._release(partition)
        for duty in self._duties:
            await self._enrol(duty, self.lease)
        survey = await self.lease.survey()
        self.totals |= survey.totals
        self.switchboard.note_alive(survey.alive)
        if survey.alive != self.alive:
            self.alive = survey.alive
            self._untidy.set()
        for duty in self._duties:
            if duty.kind in self._enrolled and time.monotonic() > self._returned_at + _RETURN_SECONDS:
                await self._balance(duty, survey)
        if (grace := self.worker.grace) is not None:
            for tenure in self.tenures.values():
                tenure.leave(grace)
        self.share_rates()
        untold, self.worker.requests.untold = self.worker.requests.untold, []
        for start in range(0, len(untold) * (len(survey.alive) > 1), _TOLD_AT_ONCE):
            told = untold[start : start + _TOLD_AT_ONCE]
            await self.lease.announce("\n".join([REQUESTS, str(self.lease.worker), *told]))

    async def _enrol(self, duty: Duty, lease: Lease) -> None:
        kind = duty.kind
        willing = self.worker.grace is None and time.monotonic() >= self._rests.get(kind, (0, 0))[0]
        if willing and kind not in self._enrolled:
            # While it owns some, their number cannot change.
            wanted = self.totals[kind] if self._of(kind) else duty.total
            self.totals[kind] = await lease.enrol(kind, wanted)
            self._enrolled.add(kind)
        elif kind in self._enrolled and not willing:
            await lease.resign(kind, self.totals[kind])
            self._enrolled.remove(kind)

    async def _balance(self, duty: Duty, survey: Survey) -> None:
        kind, total, now = duty.kind, self.totals[duty.kind], time.monotonic()
        due = quota(self.lease.worker, survey.members[kind], survey.owners[kind], total)
        for number in range(total):
            partition = Partition(kind, number)
            if number in survey.owners[kind]:
                self._free_since.pop(partition, None)
                continue
            overdue = now > self._free_since.setdefault(partition, now) + _OVERDUE_SECONDS
            if (overdue or len(self._of(kind)) < due) and await self.lease.acquire(kind, number):
                if overdue:
                    # Whoever should have taken it may be frozen, and will then soon be gone.
                    self._surplus_since[kind] = now + SECONDS
                tenure = Tenure(self, partition, total)
                self.tenures[tenure.partition] = tenure
                self._tasks[tenure.partition] = asyncio.create_task(tenure.run(duty))
        staying = [tenure for tenure in self._of(kind) if not tenure.is_leaving]
        if len(staying) <= due:
            self._surplus_since.pop(kind, None)
            return
        waited = now - self._surplus_since.setdefault(kind, now)
        # The highest first, since partition 0 has the most to hand over.
        ready = [t for t in reversed(staying) if waited > (_SETTLE_SECONDS if t.is_quiet else _BUSY_SECONDS)]
        for tenure in ready[: len(staying) - due]:
            tenure.leave(_GRACE_SECONDS)

    async def _release(self, partition: Partition) -> None:
        task, tenure = self._tasks.pop(partition), self.tenures.pop(partition)
        await self.lease.release(*partition)
        metrics.sink.database_up(True)  # Its last, refused writes were no outage.
        if tenure.is_leaving and not task.exception():
            log.info("Handed over %s.", partition)
            return
        error, now = task.exception(), time.monotonic()
        if isinstance(error, SetupError) and now < self.worker.started + _STARTING_SECONDS:
            raise error
        until, seconds = self._rests.get(partition.kind, (-math.inf, 0))
        if now > until:
            seconds = min(2 * seconds, _LONGEST_REST) if now < until + _LONGEST_REST else 1
            self._rests[partition.kind] = now + seconds, seconds
        expected = isinstance(error, SetupError | UnavailableError)
        cause = getattr(error, "orig", error)
        log.warning(
            "Left %s to others for %g s: %s", partition, seconds, cause, exc_info=not expected and error
        )

    def _of(self, kind: Kind) -> list[Tenure]:
        return [self.tenures[partition] for partition in sorted(self.tenures) if partition.kind == kind]

    async def _tidy(self) -> None:
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_TIDY_SECONDS):
                    await self._untidy.wait()
            self._untidy.clear()
            try:
                async with self.worker.database.transaction() as db:
                    workers.drop_holds_of_the_dead(db)
                    workers.drop_expired(db)
            except StorageError:
                await asyncio.sleep(1)
                self._untidy.set()
