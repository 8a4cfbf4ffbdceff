"""Write a whole session in short transactions, unseen until the last.

Meanwhile the session belongs to no channel, and its `active_at` shows that the writer is alive.
"""

import asyncio
import time
from collections.abc import Iterator

from sqlalchemy import ColumnElement, select

from storage import schema
from storage.backup import TABLES, Progress, Row, Rows
from storage.database import Database, Db
from storage.messages import keep_file
from storage.schema import messages, revisions, runs, sessions, summaries, topics

_NO_CHANNEL = ""
_CHUNK_ROWS = 500
_CHUNK_CHARACTERS = 1_000_000
_PAUSE_SECONDS = 0.01
"""Another process does not queue for the write lock, but polls. This is its chance."""
_ABANDONED_SECONDS = 3600


class AbandonedError(Exception):
    """The import stood still for so long that it was swept."""


async def stage(database: Database, rows: Rows, progress: Progress) -> None:
    """Write all but the library's items. Follow with `publish` or `discard`.

    The daily sweep takes what nothing refers to, so files follow the messages, and a summary must
    stand before its parts.
    """
    (session,) = rows["session"]
    async with database.transaction() as db:
        db.write(sessions.insert(), session | {"channel_id": _NO_CHANNEL, "active_at": time.time()})
    for kind in [kind for kind in TABLES if kind not in ("session", "item")]:
        for chunk in _chunks(rows.get(kind, [])):
            async with database.transaction() as db:
                await _still_there(db, session["id"])
                if kind == "file":
                    for row in chunk:
                        keep_file(db, row["digest"], row["text"], row["data"])
                else:
                    db.write(TABLES[kind][0].insert(), chunk)
            if kind == "message":
                progress(len(chunk))
            if len(chunk) > 20 or kind == "file":
                await asyncio.sleep(_PAUSE_SECONDS)


async def publish(db: Db, session_id: int, channel_id: str, host_id: str | None) -> None:
    await _still_there(db, session_id)
    db.write(sessions.update().where(_staged(session_id)).values(channel_id=channel_id, host_id=host_id))


async def discard(database: Database, session_id: int) -> None:
    """Does nothing to a session that was published."""
    async with database.transaction() as db:
        db.write(sessions.update().where(_staged(session_id)).values(active_at=0))
        if not await db.rows(select(sessions.c.id).where(_staged(session_id))):
            return
    topic_ids = select(topics.c.id).where(topics.c.session_id == session_id)
    run_ids = select(runs.c.id).where(runs.c.topic_id.in_(topic_ids))
    for table, condition in (
        (messages, messages.c.run_id.in_(run_ids)),
        (runs, runs.c.topic_id.in_(topic_ids)),
        (summaries, summaries.c.topic_id.in_(topic_ids)),
    ):
        async with database.transaction() as db:
            ids = [key for (key,) in await db.rows(select(table.c.id).where(condition))]
        for start in range(0, len(ids), _CHUNK_ROWS):
            some = ids[start : start + _CHUNK_ROWS]
            async with database.transaction() as db:
                if table is messages:
                    db.write(revisions.delete().where(revisions.c.message_id.in_(some)))
                db.write(table.delete().where(table.c.id.in_(some)))
            await asyncio.sleep(_PAUSE_SECONDS)
    async with database.transaction() as db:
        for table in (topics, schema.pins, schema.personas):
            db.write(table.delete().where(table.c.session_id == session_id))
        db.write(sessions.delete().where(_staged(session_id)))


async def sweep(database: Database) -> None:
    """Remove what crashes left behind. A recent import may be another process's, and still running."""
    stale = sessions.c.active_at < time.time() - _ABANDONED_SECONDS
    async with database.transaction() as db:
        found = await db.rows(select(sessions.c.id).where(sessions.c.channel_id == _NO_CHANNEL, stale))
    for (session_id,) in found:
        await discard(database, session_id)


def _staged(session_id: int) -> ColumnElement[bool]:
    return (sessions.c.id == session_id) & (sessions.c.channel_id == _NO_CHANNEL)


async def _still_there(db: Db, session_id: int) -> None:
    alive = _staged(session_id) & (sessions.c.active_at > 0)
    touch = sessions.update().where(alive).values(active_at=time.time())
    db.write(touch)
    if not await db.rows(select(sessions.c.id).where(alive)):
        raise AbandonedError


def _chunks(rows: list[Row]) -> Iterator[list[Row]]:
    start = size = 0
    for end, row in enumerate(rows, 1):
        size += len(row.get("text", "")) + len(row.get("data", b""))
        if end - start == _CHUNK_ROWS or size > _CHUNK_CHARACTERS or end == len(rows):
            yield rows[start:end]
            start, size = end, 0
