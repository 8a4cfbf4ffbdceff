"""Set asyncpg up to store, sort and fail as SQLite does."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import asyncpg
from sqlalchemy import URL, Column, Dialect, String, Text
from sqlalchemy.dialects.postgresql.asyncpg import AsyncpgString
from sqlalchemy.dialects.postgresql.base import PGDDLCompiler
from sqlalchemy.exc import DBAPIError, OperationalError
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from storage.backend import CannotOpenError
from storage.migrations import NewerDatabaseError

_CONNECT_SECONDS = 5
_SETTINGS = {
    "application_name": "forktale",
    # A frozen process must not keep the others from the rows that it has locked.
    "idle_in_transaction_session_timeout": "5s",
    "lock_timeout": "15s",
    # Every query was written for an index. Plans are kept, so none may count on a table staying small.
    "plan_cache_mode": "force_generic_plan",
    "enable_seqscan": "off",
    "join_collapse_limit": "1",  # Tables are joined in the order written.
    "jit": "off",
}
_READ_ONLY = "25006"
"""After a failover, the old primary may be a replica."""

# PostgreSQL's text cannot hold NUL, so it is spelled with a character that Unicode keeps for internal use.
_ESCAPE = "\ufdd0"


def _escape(value: Any) -> Any:
    if isinstance(value, str) and ("\0" in value or _ESCAPE in value):
        return value.replace(_ESCAPE, f"{_ESCAPE}1").replace("\0", f"{_ESCAPE}0")
    return value


def _unescape(value: str | None) -> str | None:
    if value and _ESCAPE in value:
        return value.replace(f"{_ESCAPE}0", "\0").replace(f"{_ESCAPE}1", _ESCAPE)
    return value


def _json(value: Any) -> str:
    """PostgreSQL refuses Python's words for what is not a number. Python reads 1e999 back as infinity."""
    try:
        return json.dumps(value, allow_nan=False)
    except ValueError:
        spelling = {"Infinity": "1e999", "NaN": "null"}
        words = r'"(?:\\.|[^"\\])*"|Infinity|NaN'
        return re.sub(words, lambda found: spelling.get(found[0], found[0]), json.dumps(value))


class _AnyText(AsyncpgString):
    def bind_processor(self, dialect: Dialect) -> Callable[[Any], Any]:
        return _escape

    def result_processor(self, dialect: Dialect, coltype: object) -> Callable[[Any], Any]:
        return _unescape


class _ByteOrder(PGDDLCompiler):
    """Text sorts by its bytes, whatever the server's locale."""

    def get_column_specification(self, column: Column[Any], **options: Any) -> str:
        spelled: str = super().get_column_specification(column, **options)  # type: ignore[no-untyped-call]
        return f'{spelled} COLLATE "C"' if isinstance(column.type, Text) else spelled


def new_engine(url: URL, connections: int) -> AsyncEngine:
    """Its connections are in autocommit, which makes a lone read one round trip."""
    # asyncpg reads the address itself, so that sslmode, PGPASSWORD and ~/.pgpass work as with psql.
    address = url.set(drivername="postgresql").render_as_string(hide_password=False)
    engine = create_async_engine(
        "postgresql+asyncpg://",
        connect_args={
            "dsn": address,
            "timeout": _CONNECT_SECONDS,
            "server_settings": _SETTINGS,
            "prepared_statement_cache_size": 300,
        },
        isolation_level="AUTOCOMMIT",
        pool_size=connections,
        max_overflow=0,
        pool_use_lifo=True,
        hide_parameters=True,
        json_serializer=_json,
    )
    engine.dialect.colspecs = {**engine.dialect.colspecs, String: _AnyText}
    engine.dialect.ddl_compiler = _ByteOrder
    return engine


def name_of(url: URL) -> str:
    """Without the options, since one may be a password."""
    return URL.create("postgresql", url.username, None, url.host, url.port, url.database).render_as_string()


@contextmanager
def translated(network: tuple[type[OSError], ...] = (OSError,)) -> Iterator[None]:
    """What may work later becomes an `OperationalError`. The server's details quote rows, and go."""
    try:
        yield
    except DBAPIError as error:
        cause = error.orig or error
        cause.args = (re.sub(r"(query argument \$\d+).*", r"\1", str(cause), flags=re.DOTALL),)
        passing = error.connection_invalidated or getattr(cause, "sqlstate", None) == _READ_ONLY
        kind = OperationalError if passing else type(error)
        raise kind(error.statement, None, cause) from None
    except (*network, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError) as error:
        raise OperationalError(None, None, Exception(str(error) or "no answer in time")) from None


@contextmanager
def explained(url: URL) -> Iterator[None]:
    opening = f"Cannot open the database {name_of(url)}"
    try:
        with translated():
            yield
    except NewerDatabaseError as error:
        raise CannotOpenError(f"{opening} ({error}); upgrade this one.") from None
    except (DBAPIError, ValueError) as error:
        cause = getattr(error, "orig", "the address is malformed")
        raise CannotOpenError(f"{opening} ({cause}); check storage.url and the server.") from None
