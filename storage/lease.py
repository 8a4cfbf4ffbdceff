"""A worker's own connection to PostgreSQL. Its advisory locks say that the worker lives, and what it owns.

The server ends the connection once it falls silent, so a frozen worker loses them as a dead one does.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import asyncpg
from sqlalchemy import make_url

from storage.backend import CannotOpenError
from storage.postgres_engine import translated
from storage.workers import ALIVE, CHANNEL

SECONDS = 5
_MARGIN = 0.5
_OLDEST_SERVER = 14
# The first half of a lock's key. To the last two, the kind of partition is added.
_ENROLLING, _MEMBER, _OWNER, _END = ALIVE + 1, ALIVE + 16, ALIVE + 32, ALIVE + 48
_SURVEY = (
    "SELECT classid::bigint, objid::bigint, pid FROM pg_locks WHERE locktype = 'advisory' AND granted "
    f"AND objsubid = 2 AND classid::bigint BETWEEN {ALIVE} AND {_END} "
    "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
)


@dataclass
class Survey:
    """The workers at one moment. All but the first field are by kind of partition."""

    alive: set[int] = field(default_factory=set)
    totals: dict[int, int] = field(default_factory=dict)
    members: defaultdict[int, set[int]] = field(default_factory=lambda: defaultdict(set))
    owners: defaultdict[int, dict[int, int]] = field(default_factory=lambda: defaultdict(dict))


class Lease:
    """Its methods raise `UnavailableError` once it is lost."""

    def __init__(self, connection: Any) -> None:
        self.worker: int = connection.get_server_pid()
        self._connection, self._turn = connection, asyncio.Lock()
        self._until = time.monotonic() + SECONDS - _MARGIN

    @classmethod
    async def take(cls, url: str, hear: Callable[[str], None]) -> "Lease":
        """`hear` gets every worker's announcements."""
        address = make_url(url).set(drivername="postgresql").render_as_string(hide_password=False)
        with translated():
            connection = await asyncpg.connect(
                address, timeout=SECONDS, server_settings={"application_name": "forktale lease"}
            )
        lease = cls(connection)
        try:
            if connection.get_server_version().major < _OLDEST_SERVER:
                raise CannotOpenError(
                    f"Forktale needs PostgreSQL {_OLDEST_SERVER} or later; upgrade the server."
                )
            await lease._ask(f"SET idle_session_timeout = '{SECONDS}s'")
            await lease._ask(f"SELECT pg_advisory_lock_shared({ALIVE}, 0)")
            with translated():
                async with asyncio.timeout(SECONDS):
                    await connection.add_listener(CHANNEL, lambda *notice: hear(notice[-1]))
        except BaseException:
            lease.end()
            raise
        return lease

    @property
    def holds(self) -> bool:
        """By this process's own clock, so that a worker that has thawed knows before it does anything."""
        return time.monotonic() < self._until and not self._connection.is_closed()

    def end(self) -> None:
        self._connection.terminate()

    async def enrol(self, kind: int, total: int) -> int:
        """Offer to own partitions of a kind. Returns their number, which the first worker there decides."""
        # Not a blocking wait, which would outlast this lease if the holder were frozen.
        while not (await self._ask(f"SELECT pg_try_advisory_lock({_ENROLLING}, 0)"))[0][0]:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        total = (await self.survey()).totals.get(kind, total)
        await self._ask("SELECT pg_advisory_lock_shared($1, $2)", _MEMBER + kind, total)
        await self._ask(f"SELECT pg_advisory_unlock({_ENROLLING}, 0)")
        return total

    async def resign(self, kind: int, total: int) -> None:
        await self._ask("SELECT pg_advisory_unlock_shared($1, $2)", _MEMBER + kind, total)

    async def acquire(self, kind: int, number: int) -> bool:
        return bool((await self._ask("SELECT pg_try_advisory_lock($1, $2)", _OWNER + kind, number))[0][0])

    async def release(self, kind: int, number: int) -> None:
        await self._ask("SELECT pg_advisory_unlock($1, $2)", _OWNER + kind, number)

    async def announce(self, text: str) -> None:
        await self._ask("SELECT pg_notify($1, $2)", CHANNEL, text)

    async def survey(self) -> Survey:
        """This is the heartbeat too."""
        found = Survey()
        for first, second, worker in await self._ask(_SURVEY):
            if first >= _OWNER:
                found.owners[first - _OWNER][second] = worker
            elif first >= _MEMBER:
                found.members[first - _MEMBER].add(worker)
                found.totals[first - _MEMBER] = second
            elif first == ALIVE:
                found.alive.add(worker)
        return found

    async def _ask(self, statement: str, *arguments: object) -> list[Any]:
        async with self._turn:
            asked = time.monotonic()
            with translated():
                if not self.holds:
                    raise ConnectionError("the connection was lost, or this process stood still")
                rows: list[Any] = await self._connection.fetch(
                    statement, *arguments, timeout=self._until - asked
                )
            self._until = asked + SECONDS - _MARGIN
            return rows
