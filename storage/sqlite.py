"""SQLite has one writer at a time, so writes queue here and reads take a connection of their own."""

import asyncio
import importlib
import logging
import math
import sqlite3
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, Executable, event
from sqlalchemy.exc import DBAPIError, OperationalError

from storage import ids, migrations
from storage.backend import CannotOpenError, Parameters, Rows, Step, Write, Writer, whole
from storage.sqlite_file import claim, make_private, revision_in
from storage.sqlite_thread import Thread, configure

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine

log = logging.getLogger(__name__)

_YIELD_SECONDS = 0.03


class Sqlite:
    is_postgres = False

    def __init__(self, path: Path) -> None:
        self._path, self.name = path, str(path)
        self._reading = asyncio.Lock()
        self._held = AsyncExitStack()
        self._rewriting, self._rewritten_at, self._rest_until = asyncio.Lock(), -math.inf, 0.0

    @cached_property
    def _engine(self) -> "AsyncEngine":
        """For long work, which a bot that only chats never loads."""
        from sqlalchemy.ext.asyncio import create_async_engine

        engine = create_async_engine(f"sqlite+aiosqlite:///{self._path}", hide_parameters=True)
        event.listen(engine.sync_engine, "connect", configure)
        self._held.push_async_callback(engine.dispose)
        return engine

    async def _long_work(self) -> "AsyncEngine":
        # The import takes long enough to be felt in every channel.
        await asyncio.to_thread(importlib.import_module, "sqlalchemy.ext.asyncio")
        return self._engine

    async def open(self, *, serving: bool) -> None:
        with self._explained():
            revision = revision_in(self._path)
            make_private(self._path)
            if serving:
                self._held.enter_context(claim(self._path))
                ids.set_process_number(0)
            is_current = revision == migrations.newest()
            # An older release may still be serving it.
            with claim(self._path) if revision and not (is_current or serving) else nullcontext():
                self._writer = _Writer(await self._thread())
                if not is_current:
                    await self._writer.thread.run(self._migrate)
            self._reader = await self._thread()

    async def _thread(self) -> Thread:
        thread = Thread(self._path)
        await thread
        self._held.push_async_callback(thread.close)
        return thread

    def _migrate(self, connection: Connection) -> None:
        with connection.begin():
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
            return await self._reader.run(_rows, (), statement, parameters)

    async def writer(self) -> Writer:
        await self._writer.begin()
        return self._writer

    @asynccontextmanager
    async def snapshot(self) -> AsyncIterator["AsyncConnection"]:
        async with (await self._long_work()).connect() as connection:
            await connection.exec_driver_sql("BEGIN")  # The driver opens a transaction only to write.
            yield connection

    @asynccontextmanager
    async def as_it_is(self) -> AsyncIterator["AsyncConnection"]:
        with self._explained():
            if revision_in(self._path) is None:
                raise CannotOpenError(f"There is no Forktale database at {self.name}; check storage.url.")
        async with self.snapshot() as connection:
            yield connection

    @asynccontextmanager
    async def alone(self) -> AsyncIterator["AsyncConnection"]:
        with self._explained():
            revision_in(self._path)
            make_private(self._path)
            self._held.enter_context(claim(self._path))
        async with (await self._long_work()).begin() as connection:
            await connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    async def empty_log(self, patience: float, *, insist: bool) -> bool:
        rewritten, deadline = await self._rewrite(insist), time.monotonic() + patience
        while True:
            async with (await self._long_work()).connect() as connection:
                # The bulk of the copying, which holds nobody up.
                await whole(connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)"))
            async with self._writer.turn, self._reading:
                if await self._writer.thread.run(_truncate_log):
                    return rewritten
            if time.monotonic() > deadline:
                return False
            await asyncio.sleep(0.1)

    async def _rewrite(self, insist: bool) -> bool:
        """Even `secure_delete` leaves copies of rows in the unused middle of pages that it has rearranged."""
        asked = time.monotonic()
        async with self._rewriting:
            if self._rewritten_at > asked:
                return True
            await asyncio.sleep(self._rest_until - time.monotonic())
            async with self._writer.turn:
                began = time.monotonic()
                done = await whole(self._writer.vacuum(insist))
            # Writers wait for this, so however often it is asked for, it gets a tenth of the time.
            self._rest_until = began + 10 * (time.monotonic() - began)
            self._rewritten_at = began if done else self._rewritten_at
            return done

    async def aclose(self) -> None:
        await self._held.aclose()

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

    def __init__(self, thread: Thread) -> None:
        self.thread, self.turn = thread, asyncio.Lock()
        self._waiting = 0

    async def begin(self) -> None:
        self._waiting += 1
        try:
            await self.turn.acquire()
        finally:
            self._waiting -= 1

    async def rows(self, steps: Sequence[Step], statement: Executable, parameters: Parameters) -> Rows:
        return await self.thread.run(_rows, steps, statement, parameters)

    async def commit(self, steps: Sequence[Step]) -> None:
        await self.thread.run(_commit, steps)
        self.turn.release()

    async def rollback(self) -> None:
        try:
            await self.thread.run(Connection.rollback)
        finally:
            self.turn.release()

    async def vacuum(self, insist: bool) -> bool:
        """It takes as long as the file is large. Unless it must `insist`, it gives way to other writers."""

        async def give_way() -> None:
            while not insist:
                await asyncio.sleep(_YIELD_SECONDS)
                if self._waiting:
                    await self.thread.interrupt()

        watching = asyncio.create_task(give_way())
        try:
            await self.thread.run(Connection.exec_driver_sql, "VACUUM")
        except OperationalError as error:
            if getattr(error.orig, "sqlite_errorcode", None) != sqlite3.SQLITE_INTERRUPT:
                raise
            return False
        finally:
            watching.cancel()
        return True


def _send(connection: Connection, steps: Sequence[Step]) -> None:
    for step in steps:
        if isinstance(step, Write):
            connection.execute(*step)


def _rows(
    connection: Connection, steps: Sequence[Step], statement: Executable, parameters: Parameters
) -> Rows:
    _send(connection, steps)
    return connection.execute(statement, parameters).all()


def _commit(connection: Connection, steps: Sequence[Step]) -> None:
    _send(connection, steps)
    connection.commit()


def _truncate_log(connection: Connection) -> bool:
    run = connection.exec_driver_sql
    usual = run("PRAGMA busy_timeout").scalar_one()
    # Waiting here for a snapshot to end would keep every writer waiting too.
    run("PRAGMA busy_timeout = 0")
    try:
        return not run("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]
    finally:
        run(f"PRAGMA busy_timeout = {usual}")
