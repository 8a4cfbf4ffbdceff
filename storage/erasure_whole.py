"""Delete whole stories and spaces, in short transactions, and keep track of the spaces that were left."""

from collections.abc import AsyncIterator, Collection, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Table, exists, select, tuple_

from storage import erasure, schema
from storage.database import Db
from storage.dialects import insert_new
from storage.records import Channel
from storage.schema import channels, columns, departures, messages, posts, sessions, slots, topics

_CHUNK = 200
_NO_CHANNEL = ""
_LASTING = ("opted_out", "removed")
"""Standings that must hold if the bot ever comes back."""
_STRAGGLING_SECONDS = 600
"""What was under way when the bot was removed may still touch a story for this long."""


def abandon(db: Db, session_id: int) -> None:
    """From now on nothing can reach the story, and `abandoned` lists it until it is gone."""
    db.write(channels.update().filter_by(session_id=session_id).values(session_id=None))
    db.write(sessions.update().filter_by(id=session_id).values(channel_id=_NO_CHANNEL, active_at=0))


async def abandoned(db: Db) -> list[int]:
    return [
        key for (key,) in await db.rows(select(sessions.c.id).filter_by(channel_id=_NO_CHANNEL, active_at=0))
    ]


async def message_pages(db: Db, session_id: int) -> AsyncIterator[list[int]]:
    """Each page must be dropped before the next is asked for."""
    erasure.drop_steps(db, session_id)
    while rows := await db.rows(select(messages.c.id).where(erasure.in_session(session_id)).limit(_CHUNK)):
        yield [key for (key,) in rows]


async def drop_messages(db: Db, ids: Sequence[int]) -> None:
    digests = {
        file["digest"] for held in await erasure.read(db, ids) for file in held.message.attachments or ()
    }
    erasure.blank(db, ids, 0)
    erasure.detach_slots(db, ids)
    db.write(posts.update().where(posts.c.message_id.in_(ids)).values(message_id=None))
    db.write(messages.delete().where(messages.c.id.in_(ids)))
    erasure.release_files(db, digests)
    await db.commit()


async def drop_session(db: Db, session_id: int) -> None:
    """Once its messages are gone."""
    own = select(topics.c.id).where(topics.c.session_id == session_id)
    contests = select(schema.contests.c.id).where(schema.contests.c.topic_id.in_(own))
    waiting = await erasure.parts(db, "queued", session_id)
    await _drop(db, schema.votes, schema.votes.c.contest_id.in_(contests))
    for table in (schema.contests, schema.summaries, schema.term_counts, schema.runs):
        await _drop(db, table, table.c.topic_id.in_(own))
    for table in (schema.pins, schema.personas, schema.workspace_files, schema.queued, topics):
        await _drop(db, table, table.c.session_id == session_id)
    erasure.release_files(db, {file["digest"] for row in waiting for file in row["attachments"] or ()})
    db.write(sessions.delete().filter_by(id=session_id))
    await db.commit()


async def drop_belongings(db: Db, space_id: str) -> None:
    """A space's characters, lore, settings and audit."""
    items = select(schema.library.c.id).filter_by(space_id=space_id)
    await _drop(db, schema.in_use, schema.in_use.c.item_id.in_(items))
    for table in (schema.library, schema.settings, schema.audit):
        await _drop(db, table, table.c.space_id == space_id)


async def drop_space(db: Db, space_id: str) -> None:
    """Once its stories are gone."""
    await drop_belongings(db, space_id)
    await _drop(db, slots, slots.c.channel_id.in_(select(channels.c.id).filter_by(space_id=space_id)))
    for table in (posts, schema.usage, channels):
        await _drop(db, table, table.c.space_id == space_id)
    standings = schema.standings
    db.write(standings.delete().where(standings.c.space_id == space_id, standings.c.kind.not_in(_LASTING)))
    for table in (schema.allowed_spaces, schema.proxied_spaces):
        db.write(table.delete().filter_by(id=space_id))
    cancel_departure(db, space_id)
    await db.commit()


async def drop_audit(db: Db, channel: Channel, before: float) -> None:
    audit = schema.audit
    there = (audit.c.space_id == channel.space_id) & (audit.c.channel_id == channel.id)
    await _drop(db, audit, there & (audit.c.id < max(0, int(before * 1e9))))


async def _drop(db: Db, table: Table, condition: ColumnElement[bool]) -> None:
    key: Collection[Any] = list(table.primary_key)
    some = select(*key).where(condition).limit(_CHUNK).correlate(None)
    while await db.rows(some.limit(1)):
        db.write(table.delete().where(tuple_(*key).in_(some)))
        await db.commit()


async def all_channels(db: Db, space_id: str | None = None) -> list[Channel]:
    query = select(*columns(channels, Channel)).order_by(channels.c.space_id)
    return [Channel(*row) for row in await db.rows(query.filter_by(space_id=space_id) if space_id else query)]


async def untouched(db: Db, channel_id: str, since: float) -> list[int]:
    query = select(sessions.c.id).where(sessions.c.channel_id == channel_id, sessions.c.active_at < since)
    return [key for (key,) in await db.rows(query)]


async def note_departure(db: Db, space_id: str, now: float) -> None:
    """The first date stands, since each start may find again that the bot is out."""
    db.write(insert_new(departures), {"space_id": space_id, "left_at": now})


def cancel_departure(db: Db, space_id: str) -> None:
    db.write(departures.delete().filter_by(space_id=space_id))


async def departed(db: Db, before: float) -> list[tuple[str, bool]]:
    """Each with whether a story has gone on there since, which means that the bot is back."""
    since = exists().where(
        channels.c.space_id == departures.c.space_id,
        sessions.c.channel_id == channels.c.id,
        sessions.c.active_at > departures.c.left_at + _STRAGGLING_SECONDS,
    )
    query = select(departures.c.space_id, since).where(departures.c.left_at <= before)
    return [(key, bool(back)) for key, back in await db.rows(query)]
