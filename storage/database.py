"""Connections and transactions."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from sqlalchemy import Executable, Row, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from storage.migrations import NewerDatabaseError, migrate

_T = TypeVar("_T")
Parameters: TypeAlias = Mapping[str, Any] | Sequence[Mapping[str, Any]]
StorageError = DBAPIError


UnavailableError = OperationalError
"""A full disk or a held lock: the same write may work later."""


class CannotOpenError(Exception):
    """The text is one sentence with the cause and the fix."""


class Database:
    """SQLite has one writer at a time, so writes queue here and reads take a connection of their own."""

    def __init__(self, engine: AsyncEngine, reader: AsyncConnection, writer: AsyncConnection) -> None:
        self._engine = engine
        self.reader, self.reading = reader, asyncio.Lock()
        self.writer, self.writing = writer, asyncio.Lock()

    @classmethod
    async def open(cls, url: str) -> "Database":
        path = _sqlite_path(url)
        # Story text would otherwise be quoted in the log with any failed statement.
        engine = create_async_engine(f"sqlite+aiosqlite:///{path}", hide_parameters=True)
        event.listen(engine.sync_engine, "connect", _configure)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists():
                path.touch(mode=0o600)
            async with engine.begin() as connection:
                await connection.run_sync(migrate)
        except (OSError, DBAPIError, NewerDatabaseError) as error:
            await engine.dispose()
            cause = getattr(error, "orig", None) or getattr(error, "strerror", None) or error
            raise CannotOpenError(f"Cannot open the database {path} ({cause}); check storage.url.") from error
        return cls(engine, await engine.connect(), await engine.connect())

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator["Db"]:
        db = Db(self)
        try:
            yield db
            await db.commit()
        finally:
            await db.abandon()

    @asynccontextmanager
    async def snapshot(self) -> AsyncIterator[AsyncConnection]:
        """For a long read, which sees one moment throughout and holds nobody up."""
        async with self._engine.connect() as connection:
            await connection.exec_driver_sql("BEGIN")  # The driver opens a transaction only to write.
            yield connection

    async def aclose(self) -> None:
        await self.reader.close()
        await self.writer.close()
        await self._engine.dispose()


class Db:
    """One transaction. Writes wait for the next read or the commit, so the write lock is held briefly.

    Reads before the first write see the latest commit, and never wait for another writer.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._queued: list[tuple[Executable, Parameters | None]] = []
        self._locked = False
        self.wrote = False

    def write(self, statement: Executable, parameters: Parameters | None = None) -> None:
        self.wrote = True
        self._queued.append((statement, parameters))

    async def rows(self, statement: Executable, **parameters: Any) -> Sequence[Row[*tuple[Any, ...]]]:
        database = self._database
        await self._flush()
        if self._locked:
            return (await _whole(database.writer.execute(statement, parameters))).all()
        async with database.reading:
            return (await _whole(database.reader.execute(statement, parameters))).all()

    async def value(self, statement: Executable, **parameters: Any) -> Any:
        """The first column of the first row, or None."""
        rows = await self.rows(statement, **parameters)
        return rows[0][0] if rows else None

    async def commit(self) -> None:
        await self._flush()
        if self._locked:
            await _whole(self._database.writer.commit())
            self._unlock()

    async def abandon(self) -> None:
        if self._locked:
            try:
                await _whole(self._database.writer.rollback())
            finally:
                self._unlock()

    async def _flush(self) -> None:
        if not self._queued:
            return
        if not self._locked:
            await self._database.writing.acquire()
            self._locked = True
        await _whole(self._send())

    async def _send(self) -> None:
        queued, self._queued = self._queued, []
        for statement, parameters in queued:
            await self._database.writer.execute(statement, parameters)

    def _unlock(self) -> None:
        self._locked = False
        self._database.writing.release()


async def _whole(work: Awaitable[_T]) -> _T:
    """Put off a cancellation until `work` has ended, since it would break the shared connection."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.wait([task])
        raise


def _sqlite_path(url: str) -> Path:
    try:
        parsed = make_url(url)
    except ArgumentError:
        parsed = None
    if parsed is None or parsed.get_backend_name() != "sqlite" or parsed.database in (None, "", ":memory:"):
        raise CannotOpenError("storage.url must name an SQLite file, as in sqlite:///data/forktale.db.")
    return Path(str(parsed.database)).expanduser()


def _configure(connection: Any, _: object) -> None:
    cursor = connection.cursor()
    # NORMAL survives any crash of the process; only a power cut can cost the last commits.
    for pragma in ("journal_mode = WAL", "synchronous = NORMAL"):
        cursor.execute(f"PRAGMA {pragma}")
    cursor.close()
