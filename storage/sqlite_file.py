"""The file itself: who may open it, and what it holds before anything is changed."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import NullPool, create_engine

from storage import migrations
from storage.backend import CannotOpenError

log = logging.getLogger(__name__)


def revision_in(path: Path) -> str | None:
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
def claim(path: Path) -> Iterator[None]:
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


def make_private(path: Path) -> None:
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
