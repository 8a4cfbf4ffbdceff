"""The whole database as one file, which either kind of database can write and read.

It is gzipped JSON lines: a head, batches of rows, and an end. The tables are read from the database itself,
so none can be forgotten, and a database that has not been migrated yet is saved as it is.
"""

import base64
import gzip
import json
import os
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

from sqlalchemy import JSON, Connection, LargeBinary, MetaData, Row, Table, Text, event, select, text, tuple_

from storage import migrations, schema
from storage import schema_workers as schema_workers  # Its tables join the metadata.
from storage.dialects import ENTER_TERMS, spelled, term_index, term_listing
from storage.schema_workers import TRANSIENT

Counts: TypeAlias = Counter[str]
"""Rows by table."""

_KIND = "Forktale database"
_END = b'{"end": true}\n'
_VERSIONS = "alembic_version"
_CHUNK_BYTES = 1 << 20
_LONGEST_LINE = 400 << 20
"""More than the largest file that can be imported, in Base64."""


class ArchiveError(Exception):
    """The text is one sentence with the cause."""


def save(connection: Connection, path: Path) -> Counts:
    """`connection` must see one moment throughout. The file appears whole or not at all."""
    if path.exists() and _revision(path) is None:
        raise ArchiveError(f"{path} is there already and is not a backup; choose another name.")
    if (revision := migrations.revision_of(connection)) is None:
        raise ArchiveError("Forktale has never used this database; check storage.url.")
    counts = Counts()
    handle, partial = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name[:100]}.", suffix=".partial")
    try:
        with os.fdopen(handle, "wb") as file:
            # With no name or time in it, the same data gives the same bytes.
            with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as packed:
                packed.write(_line({"kind": _KIND, "revision": revision}))
                for name, columns, rows in _batches(connection):
                    packed.write(_line({"table": name, "columns": columns, "rows": rows}))
                    counts[name] += len(rows)
                packed.write(_END)
            file.flush()
            os.fsync(file.fileno())
        Path(partial).replace(path)
    finally:
        Path(partial).unlink(missing_ok=True)
    return counts


def check(path: Path) -> str:
    """Read it to the end, and return the revision of its schema."""
    if (revision := _revision(path)) is None:
        raise ArchiveError(
            f"{path} was not written by `forktale backup`. One story's backup goes to `forktale import`."
        )
    if revision not in migrations.known():
        raise ArchiveError(f"A newer Forktale wrote {path}; upgrade this one.")
    tail = b""
    try:
        with gzip.open(path) as packed:
            while chunk := packed.read(_CHUNK_BYTES):
                tail = (tail + chunk)[-len(_END) :]
    except (EOFError, gzip.BadGzipFile, zlib.error):
        tail = b""
    if tail != _END:
        raise _damaged(path)
    return revision


def load(connection: Connection, path: Path, revision: str) -> Counts:
    """Fill an empty database, in the caller's transaction, from a file that passed `check`."""
    _prepare(connection, revision)
    tables, counts = _tables(connection), Counts()
    try:
        with gzip.open(path) as packed:
            packed.readline()
            while (line := packed.readline(_LONGEST_LINE)) != _END:
                batch = json.loads(line)
                rows = [dict(zip(batch["columns"], row, strict=True)) for row in batch["rows"]]
                if batch["table"] == term_index.name:
                    connection.execute(ENTER_TERMS, rows)
                else:
                    _insert(connection, tables[batch["table"]], rows)
                counts[batch["table"]] += len(rows)
    except (EOFError, gzip.BadGzipFile, zlib.error, ValueError, KeyError, TypeError, RecursionError):
        raise _damaged(path) from None
    migrations.migrate(connection)
    return counts


def _prepare(connection: Connection, revision: str) -> None:
    present = _tables(connection)
    lasting = [table for name, table in present.items() if name not in TRANSIENT]
    if any(connection.execute(select(1).select_from(table).limit(1)).first() for table in lasting):
        raise ArchiveError(
            "The database is not empty; point storage.url at a new one, and restore into that."
        )
    if (migrations.revision_of(connection) or "") > revision:
        # The rows fit the older tables, and are migrated with them afterwards.
        for name in (term_index.name, *(present.keys() & schema.metadata.tables.keys()), _VERSIONS):
            connection.exec_driver_sql(f'DROP TABLE "{name}"')
    migrations.migrate(connection, revision)


def _insert(connection: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    for name in _binary(table):
        for row in rows:
            row[name] = None if row[name] is None else base64.b64decode(row[name])
    connection.execute(table.insert(), rows)


def _tables(connection: Connection) -> dict[str, Table]:
    found = MetaData()

    @event.listens_for(found, "column_reflect")
    def keep_nulls(_: object, __: object, column: dict[str, Any]) -> None:
        if isinstance(column["type"], JSON):
            column["type"] = JSON(none_as_null=True)

    found.reflect(connection, only=lambda name, _: name != _VERSIONS and not name.startswith(term_index.name))
    return dict(sorted(found.tables.items()))


def _binary(table: Table) -> list[str]:
    return [column.name for column in table.c if isinstance(column.type, LargeBinary)]


def _batches(connection: Connection) -> Iterator[tuple[str, list[str], list[Any]]]:
    for name, table in _tables(connection).items():
        if name in TRANSIENT:
            continue
        key = list(table.primary_key)
        has_text = any(isinstance(column.type, Text) for column in table.c)
        size = 1 if _binary(table) else 200 if has_text else 5000
        # Page by key, because the driver's cursor would read 50 rows ahead, however large they are.
        page = first = select(table).order_by(*key).limit(size)
        while rows := connection.execute(page).all():
            for few in _by_size(rows):
                yield name, [column.name for column in table.c], few
            page = first.where(tuple_(*key) > tuple(rows[-1]._mapping[column] for column in key))
    with connection.execute(text(term_listing(connection)).execution_options(yield_per=1000)) as result:
        for part in result.partitions(1000):
            entries = [(key, spelled(sorted(map(int, codes.split())))) for key, codes in part if codes]
            if entries:
                yield term_index.name, ["key", "codes"], entries


def _by_size(rows: Iterable[Row[Any]]) -> Iterator[list[tuple[Any, ...]]]:
    """A line is held several times over as it is written or read, so long texts get their own."""
    few, size = [], 0
    for row in rows:
        few.append(tuple(row))
        size += sum(len(value) for value in row if isinstance(value, str))
        if size > _CHUNK_BYTES:
            yield few
            few, size = [], 0
    if few:
        yield few


def _line(value: dict[str, Any]) -> bytes:
    return json.dumps(value, separators=(",", ":"), default=_base64).encode() + b"\n"


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _revision(path: Path) -> str | None:
    """None for any other kind of file."""
    try:
        with gzip.open(path) as packed:
            head = json.loads(packed.readline(1000))
        return str(head["revision"]) if head["kind"] == _KIND else None
    except EOFError:
        raise _damaged(path) from None
    except (gzip.BadGzipFile, zlib.error, ValueError, KeyError, TypeError):
        return None


def _damaged(path: Path) -> ArchiveError:
    return ArchiveError(f"{path} is cut off or damaged, so nothing was changed; use another copy.")
