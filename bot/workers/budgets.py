"""Money, requests and platform calls, counted across workers."""

import asyncio
import contextlib
from collections.abc import Callable, Iterable, Sequence

from bot.context.prices import Rates
from bot.delivery.pacing import Meter
from bot.delivery.platform import Rate
from bot.moderation.ledger import Hold, Ledger, binding, first_day, priced, today
from bot.moderation.limits import Limit, RequestLog
from bot.workers.share import MovingError
from storage import usage, workers
from storage.database import Database, Db, StorageError
from storage.ids import new_id
from storage.records import Spent

_POLL_SECONDS = 0.1
_GATHER_SECONDS = 0.25
_RETRY_SECONDS = 0.5


class SharedLedger(Ledger):
    """Holds are rows, made under one lock. A hold turns into spending in one transaction."""

    def __init__(self, database: Database) -> None:
        super().__init__(())
        self.worker = 0
        self._database = database
        self._set_aside: dict[str, Spent] = {}
        self._rows: dict[Hold, int] = {}
        self._unwritten: list[tuple[int | None, Sequence[str], int, Spent]] = []
        self._settled = asyncio.Event()
        # So that calls queue here, and not each on a connection.
        self._turn = asyncio.Lock()
        self._joining = asyncio.Lock()
        self._near_a_limit: dict[str, asyncio.Lock] = {}

    async def reserve(
        self, accounts: Sequence[str], limits: Sequence[Limit], rates: Rates | None, size: int, output: int
    ) -> Hold:
        limits, (prompt, each) = binding(limits, rates), priced(rates, size)
        if not limits:
            return self._open(Hold(accounts, limits, output, Spent()))
        found = await self._try(accounts, limits, prompt, each, output)
        while not isinstance(found, Hold):
            tightest = found.account
            # Only the first in line asks again.
            async with self._near_a_limit.setdefault(tightest, asyncio.Lock()):
                while True:
                    found = await self._try(accounts, limits, prompt, each, output)
                    if isinstance(found, Hold) or found.account != tightest:
                        break
                    await asyncio.sleep(_POLL_SECONDS)
        return found

    async def _try(
        self, accounts: Sequence[str], limits: Sequence[Limit], prompt: Spent, each: Spent, output: int
    ) -> Hold | Limit:
        key = None
        try:
            async with self._turn, self._database.transaction() as db:
                db.lock("spending")
                await self._read(db, limits)
                most = self._fit(limits, prompt, each, output)
                if isinstance(most, Limit):
                    return most
                hold, key = Hold(accounts, limits, most, prompt.plus(each, most)), new_id()
                workers.hold(db, key, self.worker, set(accounts), hold.amount)
        except BaseException:
            if key:  # The commit may have gone through.
                self._write(key, accounts, Spent())
            raise
        self._rows[hold] = key
        return self._open(hold)

    async def join(self, worker: int) -> None:
        """Holds made under an earlier lease are taken for a dead worker's, so they are made again."""
        async with self._turn, self._joining, self._database.transaction() as db:
            self.worker = worker
            for hold, key in self._rows.items():
                workers.release(db, key, set(hold.accounts))
                workers.hold(db, key, worker, set(hold.accounts), hold.amount)

    def settle(self, hold: Hold, used: Spent) -> list[str]:
        self._write(self._rows.pop(hold, None), hold.accounts, used)
        return super().settle(hold, used)

    def record(self, db: Db, accounts: Iterable[str], day: int, spent: Spent) -> None:
        """Settling has seen to it."""

    async def refresh(self, limits: Sequence[Limit]) -> None:
        async with self._turn, self._database.transaction() as db:
            await self._read(db, limits)

    async def run(self) -> None:
        try:
            while True:
                await self._settled.wait()
                # Several in one write. Meanwhile their holds stand in for them.
                await asyncio.sleep(_GATHER_SECONDS)
                self._settled.clear()
                try:
                    await self._flush()
                except StorageError:
                    await asyncio.sleep(_RETRY_SECONDS)
                    self._settled.set()
        finally:
            with contextlib.suppress(StorageError):
                await self._flush()

    def _write(self, key: int | None, accounts: Sequence[str], used: Spent) -> None:
        self._unwritten.append((key, accounts, today(), used))
        self._settled.set()

    async def _flush(self) -> None:
        batch, self._unwritten = self._unwritten, []
        try:
            async with self._joining, self._database.transaction() as db:
                for key, accounts, day, used in batch:
                    if key:
                        workers.release(db, key, set(accounts))
                    if any(used):
                        usage.spend(db, accounts, day, used)
        except StorageError:
            self._unwritten += batch
            raise

    async def _read(self, db: Db, limits: Sequence[Limit]) -> None:
        names = sorted({limit.account for limit in limits})
        since = min((first_day(limit.period, today()) for limit in limits), default=today())
        held: dict[str, Spent] = {}
        rows = await workers.balances(db, names, since)
        for name in names:
            self._accounts[name].month = self._accounts[name].that_day = Spent()
        for account, day, amount in rows:
            if day == workers.HELD:
                held[account] = amount
            else:
                self._accounts[account].add(day, amount)
        self._set_aside = held

    def _held(self, account: str) -> Spent | None:
        return self._set_aside.get(account)


class SharedRequestLog(RequestLog):
    """Workers tell each other of a person's requests with each heartbeat."""

    def __init__(self) -> None:
        super().__init__()
        self.untold: list[str] = []

    def spend(self, limits: Sequence[Limit], count: int) -> None:
        super().spend(limits, count)
        accounts = {limit.account for limit in limits if limit.measure == "requests"}
        self.untold += [account for account in accounts if account.startswith("person ")] * count


class SharedMeter(Meter):
    """A worker's part of a platform's overall rate. No call begins once the worker may have been replaced."""

    def __init__(self, rate: Rate, may_post: Callable[[], bool]) -> None:
        super().__init__(rate)
        self._whole, self._may_post = rate.calls, may_post

    def resize(self, owned: int, total: int) -> None:
        self.calls = max(1, self._whole * owned // total)

    def require_right(self) -> None:
        if not self._may_post():
            raise MovingError("this worker has lost its place")
