"""A connection whose thread takes whole jobs."""

import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import aiosqlite
from sqlalchemy import Connection, StaticPool, create_engine, event

_P = ParamSpec("_P")
_T = TypeVar("_T")


class Thread(aiosqlite.Connection):
    """SQLAlchemy's own adapter crosses to the thread four times for each statement, and loads its ORM."""

    _sql: Connection

    def __init__(self, path: Path) -> None:
        super().__init__(self._open, iter_chunk_size=1)
        self._path = path
        self._thread.daemon = True

    def _open(self) -> sqlite3.Connection:
        driver = sqlite3.connect(self._path)
        # Story text would otherwise be quoted in the log with any failed statement.
        engine = create_engine(
            "sqlite://", creator=lambda: driver, poolclass=StaticPool, hide_parameters=True
        )
        event.listen(engine, "connect", configure)
        self._sql = engine.connect()
        return driver

    async def run(
        self, job: Callable[Concatenate[Connection, _P], _T], *arguments: _P.args, **options: _P.kwargs
    ) -> _T:
        """Jobs run in order. One that has been asked for runs even if this is cancelled."""
        result: _T = await self._execute(job, self._sql, *arguments, **options)  # type: ignore[no-untyped-call]
        return result

    async def close(self) -> None:
        await self.run(Connection.close)
        await super().close()


def configure(connection: Any, _: object) -> None:
    cursor = connection.cursor()
    # NORMAL survives any crash of the process; only a power cut can cost the last commits.
    # Always securely: text that is erased later has by then been moved and rewritten by other changes.
    for pragma in ("journal_mode = WAL", "synchronous = NORMAL", "secure_delete = ON"):
        cursor.execute(f"PRAGMA {pragma}")
    cursor.close()
