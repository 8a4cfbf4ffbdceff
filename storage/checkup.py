"""Look at a database without writing to it, or beside it."""

import contextlib
import sqlite3
from pathlib import Path

from sqlalchemy import NullPool, create_engine
from sqlalchemy.exc import DBAPIError

from storage.database import CannotOpenError, backend_for
from storage.migrations import NewerDatabaseError, is_current


def examine(path: Path) -> bool:
    """Whether its schema is the newest. Raises `CannotOpenError` for a file that Forktale cannot use."""
    # Even a reader would create the write-ahead log. Without one, nobody has the file open.
    mode = "mode=ro" if Path(f"{path.resolve()}-wal").exists() else "immutable=1"
    address = f"{path.resolve().as_uri()}?{mode}"
    engine = create_engine(
        "sqlite://", creator=lambda: sqlite3.connect(address, uri=True), poolclass=NullPool
    )
    try:
        with engine.connect() as connection:
            if connection.exec_driver_sql("PRAGMA quick_check(1)").scalar() != "ok":
                raise CannotOpenError(f"The database {path} is damaged; restore a backup.")
            return is_current(connection)
    except NewerDatabaseError:
        raise CannotOpenError(f"A newer Forktale wrote the database {path}; upgrade this one.") from None
    except DBAPIError as error:
        raise CannotOpenError(
            f"Cannot read the database {path} ({error.orig}); check storage.url, or restore a backup."
        ) from None


async def examine_server(url: str) -> tuple[str, bool]:
    """A PostgreSQL database's name without its password, and whether its schema is the newest."""
    async with contextlib.aclosing(backend_for(url)) as backend, backend.as_it_is() as connection:
        current = await connection.run_sync(is_current)
        may_create = "SELECT has_schema_privilege(current_schema, 'CREATE')"
        if not current and not (await connection.exec_driver_sql(may_create)).scalar():
            raise CannotOpenError(f"This user may not create tables in {backend.name}; make it the owner.")
        return backend.name, current
