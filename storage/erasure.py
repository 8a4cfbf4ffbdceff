"""Find the rows that an erasure reaches, and change them."""

from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from functools import wraps
from typing import Any, NamedTuple, ParamSpec, TypeVar

from sqlalchemy import (
    ColumnElement,
    Select,
    Table,
    Text,
    and_,
    bindparam,
    cast,
    exists,
    func,
    select,
    true,
)

from storage import schema
from storage.backend import whole
from storage.database import FILES, Database, Db
from storage.records import Channel, Message, Session, Slot
from storage.schema import audit, channels, columns, messages, posts, revisions, runs, sessions, slots, topics
from storage.tree import END

Row = dict[str, Any]
_P = ParamSpec("_P")
_T = TypeVar("_T")

_origin = messages.alias("origin")
_WRITTEN = func.coalesce(messages.c.origin_id, messages.c.id)
BLANK: Row = {
    **dict.fromkeys(("text", "note", "reasoning", "author_id", "author_name"), ""),
    **dict.fromkeys(("attachments", "lore", "tool_rounds")),
    "tokens": 0,
}
"""An erased message. Its row stays, because it holds the tree together."""


class Target(NamedTuple):
    """What is to be erased. Times are in nanoseconds, like the ids that they are compared with."""

    space: str
    channel: str = ""
    """Empty for all of the space's."""
    person: str = ""
    """Empty for everyone, and the bot too."""
    since: int = 0
    until: int = END

    @property
    def whole_person(self) -> bool:
        return bool(self.person) and not self.since

    def covers(self, channel: str, person: str, moment: int) -> bool:
        return (
            self.channel in ("", channel)
            and self.person in ("", person)
            and self.since <= moment <= self.until
        )


class Story(NamedTuple):
    id: int
    channel: Channel
    messages: int
    """How many of its messages are to go."""
    sources: set[int]
    """The sessions that it was forked from."""


def _uncut(read: Callable[_P, Awaitable[_T]]) -> Callable[_P, Awaitable[_T]]:
    """A read that is cancelled halfway leaves its cursor open, and that keeps erased text in the log."""

    @wraps(read)
    async def run(*args: _P.args, **options: _P.kwargs) -> _T:
        return await whole(read(*args, **options))

    return run


def _topics(session_id: int) -> Select[int]:
    return select(topics.c.id).where(topics.c.session_id == session_id)


def in_session(session_id: int) -> ColumnElement[bool]:
    return messages.c.run_id.in_(select(runs.c.id).where(runs.c.topic_id.in_(_topics(session_id))))


def _doomed(target: Target, channel_id: str) -> ColumnElement[bool]:
    conditions: list[ColumnElement[bool]] = [_WRITTEN.between(target.since, target.until)]
    if target.person:
        conditions += [messages.c.author_id == target.person, messages.c.role == "user"]
    else:
        conditions.append((messages.c.author_id != "") | (messages.c.tokens > 0))
    if target.channel not in ("", channel_id):
        there = select(topics.c.id).join(sessions, sessions.c.id == topics.c.session_id)
        there = there.where(sessions.c.channel_id == target.channel)
        conditions.append(exists().where(_origin.c.id == messages.c.origin_id, _origin.c.topic_id.in_(there)))
    return and_(*conditions)


@_uncut
async def stories(database: Database, target: Target) -> list[Story]:
    """The space's sessions, forks before what they were forked from."""
    listing = select(sessions.c.id, *columns(channels, Channel)).where(channels.c.space_id == target.space)
    listing = listing.join_from(sessions, channels, channels.c.id == sessions.c.channel_id)
    source = select(topics.c.session_id).join_from(messages, _origin, _origin.c.id == messages.c.origin_id)
    source = source.join(topics, topics.c.id == _origin.c.topic_id).distinct()
    found = []
    async with database.snapshot() as connection:
        for key, *fields in (await connection.execute(listing.order_by(sessions.c.id.desc()))).all():
            channel = Channel(*fields)
            count = await connection.scalar(
                select(func.count()).where(in_session(key), _doomed(target, channel.id))
            )
            sources = set(await connection.scalars(source.where(in_session(key))))
            found.append(Story(key, channel, count or 0, sources))
    return found


@_uncut
async def message_ids(database: Database, target: Target, story: Story) -> tuple[list[int], list[int]]:
    """Those that are to go and those that stay, the newest first."""
    query = select(messages.c.id).where(in_session(story.id)).order_by(messages.c.id.desc())
    doomed, found = _doomed(target, story.channel.id), (list[int](), list[int]())
    async with database.snapshot() as connection:
        for ids, condition in zip(found, (doomed, ~doomed), strict=True):
            async with connection.stream_scalars(query.where(condition)) as result:
                async for page in result.partitions(1000):
                    ids += page
    return found


class Held(NamedTuple):
    message: Message
    written: int
    """When, even for a fork's copy."""
    has_reasoning: bool


_READ = select(_WRITTEN, messages.c.reasoning != "", *columns(messages, Message))
_READ = _READ.where(messages.c.id.in_(bindparam("ids", expanding=True))).order_by(messages.c.id.desc())


async def read(db: Db, ids: Sequence[int]) -> list[Held]:
    return [Held(Message(*row[2:]), row[0], bool(row[1])) for row in await db.rows(_READ, ids=ids)]


async def session(db: Db, session_id: int) -> Session | None:
    rows = await db.rows(select(*columns(sessions, Session)).where(sessions.c.id == session_id))
    return Session(*rows[0]) if rows else None


async def parts(db: Db, name: str, session_id: int) -> list[Row]:
    """A session's rows in one of the smaller tables."""
    table = schema.metadata.tables[name]
    query = select(table)
    if table is revisions:
        # From the revisions' side, as they are few and a story's messages many.
        topic = select(messages.c.topic_id).where(messages.c.id == revisions.c.message_id).scalar_subquery()
        query = query.where(topic.in_(_topics(session_id))).order_by(revisions.c.id)
    elif table is schema.votes:
        held = select(schema.contests.c.id).where(schema.contests.c.topic_id.in_(_topics(session_id)))
        query = query.where(table.c.contest_id.in_(held))
    elif "topic_id" in table.c:
        query = query.where(
            table.c.topic_id.in_(_topics(session_id)), runs.c.name != "" if table is runs else true()
        )
    else:
        query = query.where(table.c.session_id == session_id)
    return [row._asdict() for row in await db.rows(query)]


def _is(table: Table, row: Row) -> ColumnElement[bool]:
    return and_(*(column == row[column.name] for column in table.primary_key))


def change(db: Db, table_name: str, row: Row, /, **values: Any) -> None:
    table = schema.metadata.tables[table_name]
    db.write(table.update().where(_is(table, row)).values(values))


def remove(db: Db, table_name: str, row: Row) -> None:
    table = schema.metadata.tables[table_name]
    db.write(table.delete().where(_is(table, row)))


def change_messages(db: Db, rows: Sequence[Row]) -> None:
    """Each has its id as `key`, and the same other columns."""
    if rows:
        db.write(messages.update().where(messages.c.id == bindparam("key")), rows)


def blank(db: Db, ids: Collection[int], now: float) -> None:
    """The posts stay on record, or reading the channel back would store them again."""
    if not ids:
        return
    deleted_at = func.coalesce(messages.c.deleted_at, now)
    db.write(messages.update().where(messages.c.id.in_(ids)).values(**BLANK, deleted_at=deleted_at))
    db.write(revisions.delete().where(revisions.c.message_id.in_(ids)))
    db.write(posts.update().where(posts.c.message_id.in_(ids)).values(digest="", size=0))
    db.write(audit.update().where(audit.c.message_id.in_(ids)).values(detail="", before=""))


def drop_steps(db: Db, session_id: int) -> None:
    """What replies that a crash cut off have left of their tool calls and questions."""
    for table in (schema.live_rounds, schema.questions):
        topic = select(messages.c.topic_id).where(messages.c.id == table.c.message_id).scalar_subquery()
        db.write(table.delete().where(topic.in_(_topics(session_id))))


def release_files(db: Db, digests: Collection[str]) -> None:
    """Delete those that nothing refers to any more."""
    if digests:
        db.lock(FILES)
    for digest in digests:
        unused = [
            ~exists().where(column.is_not(None), cast(column, Text).contains(digest))
            for column in (messages.c.attachments, schema.queued.c.attachments)
        ]
        db.write(schema.files.delete().where(schema.files.c.digest == digest, *unused))


async def slots_showing(db: Db, ids: Collection[int]) -> list[tuple[int, bool]]:
    """The messages among these that the bot has posted, and whether a view of each is still owed."""
    query = select(slots.c.message_id, slots.c.owed.is_not(None)).where(slots.c.message_id.in_(ids))
    return [(key, bool(owed)) for key, owed in await db.rows(query.order_by(slots.c.id.desc()))]


def detach_slots(db: Db, ids: Collection[int]) -> None:
    db.write(
        slots.update().where(slots.c.message_id.in_(ids)).values(message_id=None, marked=False, owed=None)
    )


@_uncut
async def notices(database: Database, channel_id: str, since: int) -> list[tuple[Slot, bool]]:
    """The newest first, each with whether it is still owed. A vote's tally holds no text, and is left out."""
    tallies = select(schema.contests.c.tally_slot).where(schema.contests.c.tally_slot.is_not(None))
    owed = slots.c.owed.is_not(None)
    query = select(owed, *columns(slots, Slot)).where(
        slots.c.id >= since,
        slots.c.channel_id == channel_id,
        slots.c.kind == "notice",
        slots.c.id.not_in(tallies),
        owed | exists().where(posts.c.slot_id == slots.c.id),
    )
    async with database.snapshot() as connection:
        return [
            (Slot(*row[1:]), bool(row[0]))
            for row in await connection.execute(query.order_by(slots.c.id.desc()))
        ]


async def audit_pages(db: Db, space_id: str, size: int) -> AsyncIterator[list[Row]]:
    query, after = select(audit).filter_by(space_id=space_id).order_by(audit.c.id).limit(size), 0
    while rows := await db.rows(query.where(audit.c.id > after)):
        after = rows[-1].id
        yield [row._asdict() for row in rows]


async def last_to(db: Db, channel: Channel, action: str, since: int, until: int) -> tuple[str, int] | None:
    """Who last did this within that time, and when, if the audit says."""
    query = select(audit.c.actor_id, audit.c.id).filter_by(
        space_id=channel.space_id, channel_id=channel.id, action=action
    )
    rows = await db.rows(query.where(audit.c.id.between(since, until)).order_by(audit.c.id.desc()).limit(1))
    return (rows[0][0], rows[0][1]) if rows else None


async def next_session(db: Db, session: Session) -> int:
    """When the channel's next story was begun, if one was."""
    later = select(func.min(sessions.c.id)).where(
        sessions.c.channel_id == session.channel_id, sessions.c.id > session.id
    )
    return await db.value(later) or END


@_uncut
async def named_usage(database: Database, target: Target) -> list[int]:
    usage = schema.usage
    query = select(usage.c.id).filter_by(space_id=target.space, person_id=target.person)
    query = query.where(usage.c.person_name != "")
    if target.channel:
        query = query.filter_by(channel_id=target.channel)
    async with database.snapshot() as connection:
        return list(await connection.scalars(query))


def unname_usage(db: Db, ids: Collection[int]) -> None:
    db.write(schema.usage.update().where(schema.usage.c.id.in_(ids)).values(person_name=""))


def drop_preferences(db: Db, person_id: str) -> None:
    db.write(schema.preferences.delete().filter_by(person_id=person_id))


async def spaces_of(db: Db, platform: str) -> list[str]:
    known = select(channels.c.space_id).union(select(audit.c.space_id)).subquery()
    return [key for (key,) in await db.rows(select(known).where(known.c.space_id.startswith(f"{platform}:")))]
