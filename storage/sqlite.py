"""SQLite has one writer at a time, so writes queue here and reads take a connection of their own."""

import asyncio
import logging
import math
import sqlite3
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Executable, NullPool, create_engine, event
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from storage import ids, migrations
from storage.backend import CannotOpenError, Parameters, Rows, Step, Write, Writer, whole

log = logging.getLogger(__name__)


class Sqlite:
    is_postgres = False
    _reader: AsyncConnection
    _writer: "_Writer"

    def __init__(self, path: Path) -> None:
        self._path, self.name = path, str(path)
        # Story text would otherwise be quoted in the log with any failed statement.
        self._engine = create_async_engine(f"sqlite+aiosqlite:///{path}", hide_parameters=True)
        event.listen(self._engine.sync_engine, "connect", _configure)
        self._reading = asyncio.Lock()
        self._held = AsyncExitStack()
        self._rewriting, self._rewritten_at, self._rest_until = asyncio.Lock(), -math.inf, 0.0

    async def open(self, *, serving: bool) -> None:
        with self._explained():
            revision = _revision(self._path)
            _make_private(self._path)
            if serving:
                self._held.enter_context(_claim(self._path))
                ids.set_process_number(0)
            if revision != migrations.newest():
                # An older release may still be serving it.
                with _claim(self._path) if revision and not serving else nullcontext():
                    async with self._engine.begin() as connection:
                        await connection.run_sync(self._migrate)
            self._reader = await self._held.enter_async_context(self._engine.connect())
            self._writer = _Writer(await self._held.enter_async_context(self._engine.connect()))

    def _migrate(self, connection: Connection) -> None:
        # The driver would commit each CREATE by itself, and a crash would leave half a schema.
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        if (revision := migrations.revision_of(connection)) not in (None, migrations.newest()):
            from storage import archive

            copy = self._path.with_name(f"{self._path.name}.{revision}.backup")
            archive.save(connection, copy)
            log.info("Bringing the database up to date. As it was before, it is in %s.", copy)
        migrations.migrate(connection)

    async def read(self, statement: Executable, parameters: Parameters) -> Rows:
        async with self._reading:
            return (await whole(self._reader.execute(statement, parameters))).all()

    async def writer(self) -> Writer:
        await self._writer.turn.acquire()
        return self._writer

    @asynccontextmanager
    async def snapshot(self) -> AsyncIterator[AsyncConnection]:
        async with self._engine.connect() as connection:
            await connection.exec_driver_sql("BEGIN")  # The driver opens a transaction only to write.
            yield connection

    @asynccontextmanager
    async def as_it_is(self) -> AsyncIterator[AsyncConnection]:
        with self._explained():
            if _revision(self._path) is None:
                raise CannotOpenError(f"There is no Forktale database at {self.name}; check storage.url.")
        async with self.snapshot() as connection:
            yield connection

    @asynccontextmanager
    async def alone(self) -> AsyncIterator[AsyncConnection]:
        with self._explained():
            _revision(self._path)
            _make_private(self._path)
            self._held.enter_context(_claim(self._path))
        async with self._engine.begin() as connection:
            await connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    async def empty_log(self, patience: float) -> bool:
        await self._rewrite()
        deadline = time.monotonic() + patience
        while True:
            async with self._engine.connect() as connection:
                # The bulk of the copying, which holds nobody up.
                await whole(connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)"))
            async with self._writer.turn, self._reading:
                if await whole(self._truncate_log()):
                    return True
            if time.monotonic() > deadline:
                return False
            await asyncio.sleep(0.1)

    async def _rewrite(self) -> None:
        """Even `secure_delete` leaves copies of rows in the unused middle of pages that it has rearranged."""
        asked = time.monotonic()
        async with self._rewriting:
            if self._rewritten_at > asked:
                return
            await asyncio.sleep(self._rest_until - time.monotonic())
            async with self._writer.turn:
                began = time.monotonic()
                await whole(self._writer.connection.exec_driver_sql("VACUUM"))
            # Writers wait for this, so however often it is asked for, it gets a tenth of the time.
            self._rewritten_at, self._rest_until = began, began + 10 * (time.monotonic() - began)

    async def _truncate_log(self) -> bool:
        run = self._writer.connection.exec_driver_sql
        usual = (await run("PRAGMA busy_timeout")).scalar_one()
        # Waiting here for a snapshot to end would keep every writer waiting too.
        await run("PRAGMA busy_timeout = 0")
        try:
            return not (await run("PRAGMA wal_checkpoint(TRUNCATE)")).one()[0]
        finally:
            await run(f"PRAGMA busy_timeout = {usual}")

    async def aclose(self) -> None:
        await self._held.aclose()
        await self._engine.dispose()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, DBAPIError, migrations.NewerDatabaseError) as error:
            cause = getattr(error, "orig", None) or getattr(error, "strerror", None) or error
            newer = isinstance(error, migrations.NewerDatabaseError)
            fix = "upgrade this one" if newer else "check storage.url"
            raise CannotOpenError(f"Cannot open the database {self.name} ({cause}); {fix}.") from error


class _Writer:
    """Whoever has the turn is the only writer, so a named lock has nothing left to do."""

    def __init__(self, connection: AsyncConnection) -> None:
        self.connection, self.turn = connection, asyncio.Lock()

    async def send(self, steps: Sequence[Step]) -> None:
        for step in steps:
            if isinstance(step, Write):
                await self.connection.execute(*step)

    async def rows(self, statement: Executable, parameters: Parameters) -> Rows:
        return (await self.connection.execute(statement, parameters)).all()

    async def commit(self, steps: Sequence[Step]) -> None:
        await self.send(steps)
        await self.connection.commit()
        self.turn.release()

    async def rollback(self) -> None:
        try:
            await self.connection.rollback()
        finally:
            self.turn.release()


def _revision(path: Path) -> str | None:
    """Found without changing the file, its journal or its permissions."""
    if not path.is_file():
        return None
    # The last writable connection to close would merge a log into the file; a read-only one leaves a new log.
    mode = "ro" if Path(f"{path.resolve()}-wal").exists() else "rw"
    address = f"{path.resolve().as_uri()}?mode={mode}"
    engine = create_engine(
        "sqlite://", creator=lambda: sqlite3.connect(address, uri=True), poolclass=NullPool
    )
    with engine.connect() as connection:
        return migrations.revision_of(connection)


@contextmanager
def _claim(path: Path) -> Iterator[None]:
    """Lock an empty database beside it: SQLite's locks work on every system, and end with the process."""
    file = Path(f"{path.resolve()}.lock")
    # Opening and closing a file drops the locks that this process has on it.
    if not file.exists():
        file.touch(mode=0o600)
    with closing(sqlite3.connect(file, timeout=0, isolation_level=None)) as connection:
        try:
            connection.executescript("PRAGMA journal_mode = OFF; BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise CannotOpenError(
                f"Another Forktale process is using the database {path}; stop it first, "
                "or give this one a storage.url of its own."
            ) from None
        yield


def _make_private(path: Path) -> None:
    """A folder that was there already may be shared, and is left as it is."""
    for folder in reversed(path.parents):
        if not folder.exists():
            folder.mkdir(mode=0o700, exist_ok=True)
    if not path.exists():
        path.touch(mode=0o600)
    # SQLite gives new companions the database's own permissions, and puts them beside a link's target.
    for file in (Path(f"{path.resolve()}{suffix}") for suffix in ("", "-wal", "-shm")):
        if file.is_file() and (mode := file.stat().st_mode) & 0o077:
            try:
                file.chmod(mode & 0o700)
            except OSError as error:
                log.warning("Other users can open %s, and I cannot change that (%s).", file, error.strerror)


def _configure(connection: Any, _: object) -> None:
    cursor = connection.cursor()
    # NORMAL survives any crash of the process; only a power cut can cost the last commits.
    # Always securely: text that is erased later has by then been moved and rewritten by other changes.
    for pragma in ("journal_mode = WAL", "synchronous = NORMAL", "secure_delete = ON"):
        cursor.execute(f"PRAGMA {pragma}")
    cursor.close()
