"""Connections and transactions."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from sqlalchemy import URL, Executable, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError

from storage.backend import Backend, Lock, Parameters, Rows, Step, Write, Writer, whole
from storage.backend import CannotOpenError as CannotOpenError

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncConnection

StorageError = DBAPIError

UnavailableError = OperationalError
"""A full disk, a held lock or a lost connection: the same write may work later."""

FILES = "files"
"""The lock that whoever refers to a stored file shares, and whoever deletes unused files takes alone."""

Check: TypeAlias = Callable[["Db"], Awaitable[None]]

_POSTGRES = ("postgresql", "postgres")


class Database:
    def __init__(self, backend: Backend, checks: tuple[Check, ...] = ()) -> None:
        self._backend, self._checks = backend, checks

    @classmethod
    async def open(cls, url: str, *, serving: bool = False) -> "Database":
        """Only one process at a time may be `serving` an SQLite file."""
        backend = backend_for(url)
        try:
            await backend.open(serving=serving)
        except BaseException:
            await backend.aclose()
            raise
        return cls(backend)

    @property
    def is_postgres(self) -> bool:
        return self._backend.is_postgres

    def fenced(self, check: Check) -> "Database":
        """A view whose every write transaction starts with `check`, and writes nothing if that raises.

        It shares this one's connections, and needs no closing.
        """
        return Database(self._backend, (*self._checks, check))

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator["Db"]:
        db = Db(self._backend, self._checks)
        try:
            yield db
            await db.commit()
        finally:
            await db.abandon()

    def snapshot(self) -> AbstractAsyncContextManager["AsyncConnection"]:
        """For a long read, which sees one moment throughout and holds nobody up."""
        return self._backend.snapshot()

    async def empty_log(self, patience: float, *, insist: bool = False) -> bool:
        """Clear earlier versions of rows from the disk, as far as the database can.

        False if a long read kept some for all that time or, unless it must `insist`, others had to write.
        """
        return await self._backend.empty_log(patience, insist=insist)

    async def aclose(self) -> None:
        await self._backend.aclose()


class Db:
    """One transaction. Writes wait for the next read or the commit, so locks are held briefly.

    Reads before the first write see the latest commit, and never wait for another writer. After it, SQLite
    keeps every other writer out; PostgreSQL only those that want the same rows or the same named lock.
    """

    def __init__(self, backend: Backend, checks: tuple[Check, ...]) -> None:
        self._backend, self._checks = backend, checks
        self._queued: list[Step] = []
        self._last: dict[Executable, list[Mapping[str, Any]]] = {}
        self._writer: Writer | None = None
        self.is_postgres = backend.is_postgres
        self.wrote = False

    def write(self, statement: Executable, parameters: Parameters | None = None) -> None:
        self.wrote = True
        self._queued.append(Write(statement, parameters))

    def write_last(self, statement: Executable, rows: Iterable[Mapping[str, Any]]) -> None:
        """For rows that many transactions share. They go with the commit, sorted, so that none deadlocks."""
        self.wrote = True
        self._last.setdefault(statement, []).extend(rows)

    def lock(self, name: str, *, shared: bool = False) -> None:
        """From the next read or write to the commit, keep out others who ask for this lock."""
        self._queued.append(Lock(name, shared))

    async def rows(self, statement: Executable, **parameters: Any) -> Rows:
        if self._queued or self._writer:
            return await whole(self._read_behind_writes(await self._begun(), statement, parameters))
        return await self._backend.read(statement, parameters)

    async def value(self, statement: Executable, **parameters: Any) -> Any:
        """The first column of the first row, or None."""
        rows = await self.rows(statement, **parameters)
        return rows[0][0] if rows else None

    async def commit(self) -> None:
        for statement, rows in self._last.items():
            if rows:
                self.write(statement, sorted(rows, key=lambda row: tuple(row.values())))
        self._last = {}
        if self._queued or self._writer:
            await whole(self._commit(await self._begun()))

    async def abandon(self) -> None:
        self._queued, self._last = [], {}
        if writer := self._writer:
            self._writer = None
            await whole(writer.rollback())

    async def _begun(self) -> Writer:
        if self._writer is None:
            self._writer = await self._backend.writer()
            queued, self._queued = self._queued, []
            try:
                for check in self._checks:
                    await check(self)
            except BaseException:
                await self.abandon()
                raise
            self._queued += queued
        return self._writer

    async def _read_behind_writes(
        self, writer: Writer, statement: Executable, parameters: Parameters
    ) -> Rows:
        queued, self._queued = self._queued, []
        return await writer.rows(queued, statement, parameters)

    async def _commit(self, writer: Writer) -> None:
        queued, self._queued = self._queued, []
        await writer.commit(queued)
        self._writer = None


def backend_for(url: str) -> Backend:
    """A driver is imported only when it is needed."""
    if (path := sqlite_path(url)) is not None:
        from storage.sqlite import Sqlite

        return Sqlite(path)
    from storage.postgres import Postgres

    return Postgres(_parsed(url))


def is_postgres(url: str) -> bool:
    return url.partition(":")[0].partition("+")[0] in _POSTGRES


def sqlite_path(url: str) -> Path | None:
    """None for PostgreSQL."""
    parsed = _parsed(url)
    return None if parsed.get_backend_name() in _POSTGRES else Path(str(parsed.database)).expanduser()


def _parsed(url: str) -> URL:
    try:
        parsed = make_url(url)
    except (ArgumentError, ValueError):
        parsed = URL.create("none")
    kind = parsed.get_backend_name()
    if kind in _POSTGRES:
        # The rest of a password with an @ in it would be taken for the host, and shown as that.
        if "@" in f"{parsed.host}{parsed.database}":
            raise CannotOpenError("storage.url has more than one @; write those in a password as %40.")
        return parsed
    if kind == "sqlite" and parsed.database not in (None, "", ":memory:"):
        return parsed
    raise CannotOpenError(
        "storage.url must name an SQLite file or a PostgreSQL database, "
        "as in sqlite:///data/forktale.db or postgresql://user:password@host/forktale."
    )
