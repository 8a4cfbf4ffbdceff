"""The database that a test runs on: an SQLite file, or with FORKTALE_TEST_POSTGRES a new one on that server.

The variable holds the URL of any database there, for a user who may create more.
"""

import asyncio
import contextlib
import functools
import os
import secrets
import sqlite3
import tempfile
import threading
from pathlib import Path

import pytest
from sqlalchemy import make_url

from storage import schema_workers as schema_workers  # Its tables join the metadata.
from storage.database import Database, sqlite_path
from storage.schema import metadata

SERVER = os.environ.get("FORKTALE_TEST_POSTGRES")
sqlite_only = pytest.mark.skipif(bool(SERVER), reason="It is about SQLite's files")
postgres_only = pytest.mark.skipif(not SERVER, reason="FORKTALE_TEST_POSTGRES is not set")

_by_folder = {}
_made = []


def url(folder):
    """The same for the same folder, until the test ends."""
    if not SERVER:
        return f"sqlite:///{folder}/forktale.db"
    if (key := Path(folder).resolve()) not in _by_folder:
        _by_folder[key] = new_postgres(f"TEMPLATE {_template()}")
    return _by_folder[key]


def ready_url(folder):
    """As `url`, with the tables made: migrating would be a fifth of most tests."""
    address = url(folder)
    if (path := sqlite_path(address)) and not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_bytes(_empty_sqlite())
    return address


def new_postgres(options=""):
    """One that has no tables."""
    _made.append(name := _create(options))
    return _url_of(name)


@contextlib.contextmanager
def dropping():
    """Drop the databases that are made meanwhile."""
    kept = len(_made)
    try:
        yield
    finally:
        while len(_made) > kept:
            _admin().execute(f"DROP DATABASE {_made.pop()} WITH (FORCE)")
        for folder, address in list(_by_folder.items()):
            if make_url(address).database not in _made:
                del _by_folder[folder]


def finish():
    if _template.cache_info().currsize:
        _admin().execute(f"DROP DATABASE {_template()} WITH (FORCE)")
    if _admin.cache_info().currsize:
        _admin().close()


def connect(address):
    """A plain connection in autocommit, with as much of sqlite3's interface as tests use."""
    path = sqlite_path(address)
    return sqlite3.connect(path, isolation_level=None) if path else _Postgres(address)


def query(address, statement):
    with contextlib.closing(connect(address)) as connection:
        return connection.execute(statement).fetchall()


def contents(folder, *tables):
    """The rows of these tables, or of all, in an order that an update does not change."""
    with contextlib.closing(connect(url(folder))) as connection:
        return [
            sorted(connection.execute(f"SELECT * FROM {name}").fetchall(), key=repr)
            for name in tables or [*metadata.tables, "passage_terms" if SERVER else "passage_terms_data"]
        ]


class _Postgres:
    def __init__(self, address):
        import asyncpg

        self._connection = _wait(asyncpg.connect(address))

    def execute(self, statement, parameters=()):
        if isinstance(parameters, dict):
            named = [name for name in parameters if f":{name}" in statement]
            marks, parameters = [f":{name}" for name in named], [parameters[name] for name in named]
            for number, mark in enumerate(marks, 1):
                statement = statement.replace(mark, f"${number}")
        else:
            for number in range(1, len(parameters) + 1):
                statement = statement.replace("?", f"${number}", 1)
        return _Result(_wait(self._connection.fetch(statement, *parameters)))

    def close(self):
        _wait(self._connection.close())


class _Result(list):
    def __init__(self, records):
        super().__init__(map(tuple, records))
        self.description = [(name,) for name in records[0].keys()] if records else []  # noqa: SIM118

    def fetchall(self):
        return list(self)

    def fetchone(self):
        return self[0] if self else None


@functools.cache
def _loop():
    """In a thread of its own, since callers are not async but may be inside the test's loop."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _wait(work):
    return asyncio.run_coroutine_threadsafe(work, _loop()).result()


@functools.cache
def _admin():
    return _Postgres(SERVER)


@functools.cache
def _template():
    """Copying a migrated database is quicker than migrating one."""
    name = _create("TEMPLATE template0 ENCODING 'UTF8'")
    _wait(_migrate(_url_of(name)))
    return name


@functools.cache
def _empty_sqlite():
    with tempfile.TemporaryDirectory() as folder:
        _wait(_migrate(f"sqlite:///{folder}/empty.db"))
        return Path(folder, "empty.db").read_bytes()


async def _migrate(address):
    await (await Database.open(address)).aclose()


def _create(options):
    name = f"forktale_test_{secrets.token_hex(6)}"
    _admin().execute(f"CREATE DATABASE {name} {options}")
    return name


def _url_of(name):
    return make_url(SERVER).set(database=name).render_as_string(hide_password=False)
