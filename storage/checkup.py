"""Look at a database without writing to it, or beside it."""

import sqlite3
from pathlib import Path

from sqlalchemy import NullPool, create_engine
from sqlalchemy.exc import DBAPIError

from storage.database import CannotOpenError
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
