"""PostgreSQL: a pool of connections, many writers at once, and no state that outlives a lost connection."""

import asyncio
import secrets
import zlib
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from sqlalchemy import URL, Connection, Executable, event
from sqlalchemy.exc import DBAPIError, OperationalError
from sqlalchemy.ext.asyncio import AsyncConnection

from storage import ids, migrations
from storage.backend import CannotOpenError, Parameters, Rows, Step, Write, Writer, whole
from storage.postgres_engine import explained, name_of, new_engine, translated

_READERS, _WRITERS, _SNAPSHOTS = 4, 8, 3
"""Each kind has its share of the pool, so none can starve another or wait for it in a circle."""

# The first half of an advisory lock's key.
_IN_USE, _MIGRATING, _PROCESS_NUMBER, _NAMED = range(0x666F726B, 0x666F726B + 4)
_DEADLOCK = "40P01"
_ANSWER_SECONDS = 30
"""A server that has vanished without a word would otherwise be waited for until TCP gives up."""
_LONG = (
    "SELECT set_config('idle_in_transaction_session_timeout', '0', true), "
    "set_config('lock_timeout', '0', true)"
)


class Postgres:
    is_postgres = True

    def __init__(self, url: URL) -> None:
        self._url, self.name = url, name_of(url)
        self._engine = new_engine(url, _READERS + _WRITERS + _SNAPSHOTS)
        self._readers, self._writers = asyncio.Semaphore(_READERS), asyncio.Semaphore(_WRITERS)
        self._snapshots = asyncio.Semaphore(_SNAPSHOTS)

    async def open(self, *, serving: bool) -> None:
        with explained(self._url):
            async with self._engine.connect() as connection:
                marks = await connection.run_sync(self._join)
                # Every connection carries the locks, so they come back by themselves after a restart.
                event.listen(self._engine.sync_engine, "connect", lambda new, _: _mark(new, marks))
            async with self._long("READ COMMITTED") as connection:
                await connection.run_sync(_migrate)

    def _join(self, connection: Connection) -> str:
        """Take a free process number. Returns the statement that marks it and the database as in use."""
        run = connection.exec_driver_sql
        _require_utf8(connection, self.name)
        if not run(f"SELECT pg_try_advisory_lock_shared({_IN_USE}, 0)").scalar():
            raise CannotOpenError(f"A backup is being restored into {self.name}; wait until that is done.")
        for number in secrets.SystemRandom().sample(range(ids.PROCESSES), ids.PROCESSES):
            key = f"{_PROCESS_NUMBER}, {number}"
            if run(f"SELECT pg_try_advisory_lock({key})").scalar():
                marks = f"SELECT pg_advisory_lock_shared({_IN_USE}, 0), pg_advisory_lock_shared({key})"
                run(f"{marks}, pg_advisory_unlock({key})")
                ids.set_process_number(number)
                return marks
        raise CannotOpenError(
            f"{ids.PROCESSES} processes are using {self.name}, which is the most; stop one."
        )

    async def read(self, statement: Executable, parameters: Parameters) -> Rows:
        async with self._readers:
            return await whole(self._read(statement, parameters))

    async def _read(self, statement: Executable, parameters: Parameters, *, again: bool = True) -> Rows:
        async with _answered():
            connection = await self._engine.connect()
            try:
                return (await connection.execute(statement, parameters)).all()
            except DBAPIError as error:
                # The server may have restarted while the connection lay in the pool.
                if not (again and error.connection_invalidated):
                    raise
            finally:
                await connection.close()
        return await self._read(statement, parameters, again=False)

    async def writer(self) -> Writer:
        await self._writers.acquire()
        return _Writer(self, self._writers)

    async def begin(self, opening: str, *, again: bool = True) -> AsyncConnection:
        connection = await self._engine.connect()
        try:
            await connection.exec_driver_sql(opening)
        except BaseException as error:
            await connection.invalidate()
            await connection.close()
            if again and isinstance(error, DBAPIError) and error.connection_invalidated:
                return await self.begin(opening, again=False)
            raise
        return connection

    @asynccontextmanager
    async def _long(self, isolation: str) -> AsyncIterator[AsyncConnection]:
        """A transaction of the driver's own, as cursors and Alembic need, with no limits on time."""
        with translated():
            connection = await self.begin("SELECT 1")
        try:
            # The caller may be writing a file, whose errors are not the server's.
            with translated(network=(ConnectionError,)):
                await connection.rollback()
                await connection.execution_options(isolation_level=isolation)
                await connection.exec_driver_sql(_LONG)
                yield connection
                await connection.commit()
        finally:
            await whole(connection.close())

    @asynccontextmanager
    async def snapshot(self) -> AsyncIterator[AsyncConnection]:
        async with self._snapshots, self._long("REPEATABLE READ") as connection:
            yield connection

    @asynccontextmanager
    async def as_it_is(self) -> AsyncIterator[AsyncConnection]:
        await self._require_usable()
        async with self.snapshot() as connection:
            yield connection

    @asynccontextmanager
    async def alone(self) -> AsyncIterator[AsyncConnection]:
        await self._require_usable()
        async with self._long("READ COMMITTED") as connection:
            if not (
                await connection.exec_driver_sql(f"SELECT pg_try_advisory_xact_lock({_IN_USE}, 0)")
            ).scalar():
                raise CannotOpenError(
                    f"Another Forktale process is using the database {self.name}; stop it first."
                )
            yield connection
            await connection.exec_driver_sql(f"ANALYZE {await _tables(connection)}")

    async def _require_usable(self) -> None:
        with explained(self._url):
            async with self.snapshot() as connection:
                await connection.run_sync(_require_utf8, self.name)
                await connection.run_sync(migrations.revision_of)

    async def empty_log(self, patience: float, *, insist: bool) -> bool:
        """Free the old versions of rows, and resample the statistics, which quote values."""
        async with self._snapshots:
            with translated():
                connection = await self.begin("SELECT 1")
                try:
                    options = "ANALYZE, SKIP_LOCKED, INDEX_CLEANUP ON, TRUNCATE OFF"
                    await connection.exec_driver_sql(f"VACUUM ({options}) {await _tables(connection)}")
                finally:
                    await whole(connection.close())
        return True

    async def aclose(self) -> None:
        await self._engine.dispose()


class _Writer:
    def __init__(self, backend: Postgres, share: asyncio.Semaphore) -> None:
        self._backend, self._share = backend, share
        self._connection: AsyncConnection | None = None
        self._failure: Exception | None = None

    @asynccontextmanager
    async def _begun(self) -> AsyncIterator[AsyncConnection]:
        # Once a statement has failed, the server would take COMMIT for ROLLBACK and report success.
        if self._failure:
            raise self._failure
        try:
            async with _answered():
                if self._connection is None:
                    self._connection = await self._backend.begin("BEGIN")
                yield self._connection
        except Exception as error:
            self._failure = error
            raise

    async def send(self, steps: Sequence[Step]) -> None:
        async with self._begun() as connection:
            for step in steps:
                if isinstance(step, Write):
                    await connection.execute(*step)
                else:
                    function = f"pg_advisory_xact_lock{'_shared' if step.shared else ''}"
                    key = zlib.crc32(step.name.encode()) - 2**31
                    await connection.exec_driver_sql(f"SELECT {function}({_NAMED}, $1)", (key,))

    async def rows(self, steps: Sequence[Step], statement: Executable, parameters: Parameters) -> Rows:
        await self.send(steps)
        async with self._begun() as connection:
            return (await connection.execute(statement, parameters)).all()

    async def commit(self, steps: Sequence[Step]) -> None:
        is_all = self._connection is None
        try:
            await self.send(steps)
        except OperationalError as error:
            # Nothing was decided on what it read, so it can simply run again.
            if not (is_all and getattr(error.orig, "sqlstate", None) == _DEADLOCK):
                raise
            await self._undo()
            await self.send(steps)
        async with self._begun() as connection:
            await connection.exec_driver_sql("COMMIT")
            await connection.close()
        self._share.release()

    async def rollback(self) -> None:
        try:
            await self._undo()
        finally:
            self._share.release()

    async def _undo(self) -> None:
        connection, self._connection, self._failure = self._connection, None, None
        if connection is None:
            return
        try:
            if not connection.invalidated:
                async with _answered():
                    await connection.exec_driver_sql("ROLLBACK")
        except Exception:
            # Closing the connection undoes it too.
            await connection.invalidate()
        finally:
            await connection.close()


@asynccontextmanager
async def _answered() -> AsyncIterator[None]:
    with translated():
        async with asyncio.timeout(_ANSWER_SECONDS):
            yield


def _mark(connection: Any, statement: str) -> None:
    connection.run_async(lambda driver: driver.execute(statement))


def _require_utf8(connection: Connection, name: str) -> None:
    if connection.exec_driver_sql("SHOW server_encoding").scalar() != "UTF8":
        raise CannotOpenError(f"The database {name} is not in UTF-8; create it with --encoding=UTF8.")


def _migrate(connection: Connection) -> None:
    # Of several that start at once, the others wait here and then find nothing left to do.
    connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATING}, 0)")
    migrations.migrate(connection)


async def _tables(connection: AsyncConnection) -> str:
    query = "SELECT string_agg(quote_ident(tablename), ', ') FROM pg_tables WHERE schemaname = current_schema"
    return str((await connection.exec_driver_sql(query)).scalar())
