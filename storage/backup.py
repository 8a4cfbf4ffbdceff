"""Read a whole session as plain rows, and describe their columns, whatever those are."""

from collections.abc import Callable
from operator import itemgetter
from typing import TYPE_CHECKING, Any, Final, NamedTuple, TypeAlias, get_type_hints

from sqlalchemy import JSON, Select, Table, select

from storage import records, schema
from storage.database import Database
from storage.schema import files, in_use, library, messages, revisions, runs, sessions, summaries, topics

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncConnection

Row: TypeAlias = dict[str, Any]
Rows: TypeAlias = dict[str, list[Row]]
"""By the name of their kind."""
Progress: TypeAlias = Callable[[int], None]
"""Told how many more messages are done."""

TABLES: Final[dict[str, tuple[Table, Any]]] = {
    "session": (sessions, records.Session),
    "item": (library, records.Item),
    "topic": (topics, records.Topic),
    "run": (runs, records.Run),
    "message": (messages, records.Message),
    "revision": (revisions, None),
    "file": (files, None),
    "summary": (summaries, records.Summary),
    "pin": (schema.pins, records.Pin),
    "persona": (schema.personas, records.Persona),
}
"""Each kind of row that makes up a session, with its table and its record."""

REQUIRED: Final = object()
_PAGE = 100
"""Rows are unpacked on the event loop, and each step of another channel's turn may wait for one page."""


class Field(NamedTuple):
    kind: type
    """`object` for JSON."""
    nullable: bool
    default: Any
    hint: Any
    """Its type in the record, if it has one."""


def fields(kind: str) -> dict[str, Field]:
    table, record = TABLES[kind]
    hints, defaults = (get_type_hints(record), record._field_defaults) if record else ({}, {})
    found = {}
    for column in table.c:
        held = object if isinstance(column.type, JSON) else column.type.python_type
        default = None if column.nullable else held() if column.server_default else REQUIRED
        name = str(column.name)
        found[name] = Field(held, bool(column.nullable), defaults.get(name, default), hints.get(name))
    return found


async def read(database: Database, session_id: int, progress: Progress, *, whole: bool) -> Rows:
    """All as it stood at one moment. Unless `whole`, only the current topic and its tree."""
    async with database.snapshot() as connection:
        (session,) = await _all(connection, select(sessions).where(sessions.c.id == session_id))
        chosen = topics.c.session_id == session_id if whole else topics.c.id == session["topic_id"]
        topic_ids = select(topics.c.id).where(chosen)
        in_tree = messages.c.run_id.in_(select(runs.c.id).where(runs.c.topic_id.in_(topic_ids)))
        rows = {
            "session": [session],
            "topic": await _all(connection, select(topics).where(chosen).order_by(topics.c.id)),
            "run": await _all(
                connection, select(runs).where(runs.c.topic_id.in_(topic_ids)).order_by(runs.c.id)
            ),
            "message": await _all(connection, select(messages).where(in_tree), progress),
        }
        # Here, since the database would sort them with all their text.
        rows["message"].sort(key=itemgetter("run_id", "position", "id"))
        if not whole:
            return rows
        used = library.c.id.in_(select(in_use.c.item_id).where(in_use.c.channel_id == session["channel_id"]))
        spoke = library.c.id.in_(select(messages.c.character_id).where(in_tree))
        for kind, query in {
            "item": select(library, used.label("in_use")).where(used | spoke),
            "revision": select(revisions).where(
                revisions.c.message_id.in_(select(messages.c.id).where(in_tree))
            ),
            "summary": select(summaries).where(summaries.c.topic_id.in_(topic_ids)),
            "pin": select(schema.pins).filter_by(session_id=session_id),
            "persona": select(schema.personas).filter_by(session_id=session_id),
        }.items():
            rows[kind] = await _all(connection, query.order_by(*TABLES[kind][0].primary_key))
        rows["file"] = []
        for digest in sorted(
            {file["digest"] for row in rows["message"] for file in row["attachments"] or ()}
        ):
            rows["file"] += await _all(connection, select(files).where(files.c.digest == digest))
        return rows


async def _all(
    connection: "AsyncConnection", query: Select[*tuple[Any, ...]], progress: Progress | None = None
) -> list[Row]:
    found: list[Row] = []
    async with connection.stream(query) as result:
        names = [str(name) for name in result.keys()]  # noqa: SIM118
        async for page in result.partitions(_PAGE):
            found += (dict(zip(names, row, strict=True)) for row in page)
            if progress:
                progress(len(page))
    return found
