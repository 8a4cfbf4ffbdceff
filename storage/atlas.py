"""Reads for the story map and the HTTP API. Those that take a `Database` are long, and hold nobody up."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import ColumnElement, Select, case, exists, func, select, tuple_

from storage.database import Database, Db
from storage.records import Channel, Message, Run, Session
from storage.schema import channels, columns, messages, runs, sessions, topics, votes

_MESSAGE, _CHANNEL = columns(messages, Message), columns(channels, Channel)
_SESSIONS = select(*_CHANNEL, *columns(sessions, Session)).join_from(
    sessions, channels, channels.c.id == sessions.c.channel_id
)
_LIVE = messages.c.deleted_at.is_(None)
_OPENING_CHARACTERS = 240


class Stretch(NamedTuple):
    """A run as the map shows it. One whose messages are all deleted has no head."""

    id: int
    parent_id: int | None
    start: int
    on_path: bool
    name: str
    size: int
    head_id: int | None
    role: str | None
    author_name: str | None
    opening: str | None


async def find_session(db: Db, session_id: int) -> tuple[Channel, Session] | None:
    return next(iter(await _sessions(db, _SESSIONS.where(sessions.c.id == session_id))), None)


async def latest_sessions(db: Db, before: int, limit: int) -> list[tuple[Channel, Session]]:
    """The newest first."""
    query = _SESSIONS.where(sessions.c.id < before).order_by(sessions.c.id.desc())
    return await _sessions(db, query.limit(limit))


async def _sessions(db: Db, query: Select[*tuple[object, ...]]) -> list[tuple[Channel, Session]]:
    return [(Channel(*row[: len(_CHANNEL)]), Session(*row[len(_CHANNEL) :])) for row in await db.rows(query)]


async def count_path(database: Database, topic_id: int) -> tuple[int, int]:
    """How many messages the path holds, and how many of them people wrote."""
    query = (
        select(func.count(), func.count(case((messages.c.role == "user", 1))))
        .join_from(runs, messages, messages.c.run_id == runs.c.id)
        .where(runs.c.topic_id == topic_id, runs.c.on_path, _LIVE)
    )
    async with database.snapshot() as connection:
        total, by_people = (await connection.execute(query)).one()
    return total, by_people


async def stretches(database: Database, topic_id: int, before: tuple[int, int], limit: int) -> list[Stretch]:
    """Runs from the story's end backwards, so each comes before its parent. `before` is a start and an id."""
    other, head = runs.alias("other"), messages.alias("head")
    gone = select(other.c.id).where(other.c.topic_id == topic_id, other.c.deleted_at.is_not(None))
    buried = gone.cte("buried", recursive=True)
    buried = buried.union(select(other.c.id).join(buried, other.c.parent_id == buried.c.id))
    speaks = exists().where(messages.c.run_id == runs.c.id, _LIVE)
    page = (
        select(runs.c.id, runs.c.parent_id, runs.c.start, runs.c.on_path, runs.c.name)
        .where(runs.c.topic_id == topic_id, tuple_(runs.c.start, runs.c.id) < before)
        .where(runs.c.id.not_in(select(buried.c.id)), speaks | exists().where(other.c.parent_id == runs.c.id))
        .order_by(runs.c.start.desc(), runs.c.id.desc())
        .limit(limit)
        .subquery()
    )
    within = (messages.c.run_id == page.c.id) & _LIVE
    size = select(func.count()).where(within).scalar_subquery()
    first = select(messages.c.id).where(within).order_by(messages.c.position).limit(1).correlate(page)
    opening = func.substr(head.c.text, 1, _OPENING_CHARACTERS)
    query = (
        select(page, size, head.c.id, head.c.role, head.c.author_name, opening)
        .outerjoin_from(page, head, head.c.id == first.scalar_subquery())
        .order_by(page.c.start.desc(), page.c.id.desc())
    )
    async with database.snapshot() as connection:
        return [Stretch(*row) for row in await connection.execute(query)]


async def aside_from(
    db: Db, way: list[Run], after: int, upto: int, limit: int, *, from_end: bool
) -> list[Message]:
    """In story order, from the hidden runs of `way` and the takes that were last chosen beyond them."""
    other = runs.alias("other")
    onward = select(runs.c.id).where(runs.c.id == way[-1].id).cte("onward", recursive=True)
    onward = onward.union_all(
        select(other.c.id).join(onward, other.c.parent_id == onward.c.id).where(other.c.selected)
    )
    line = select(onward.c.id).union_all(select(other.c.id).where(other.c.id.in_([r.id for r in way])))
    # Ids first, so that a long branch is not sorted with all its text.
    wanted = (
        select(messages.c.id)
        .where(messages.c.run_id.in_(line), messages.c.position.between(after + 1, upto), _LIVE)
        .order_by(messages.c.position.desc() if from_end else messages.c.position)
        .limit(limit)
    )
    return await _messages(db, messages.c.id.in_(wanted), order=messages.c.position)


async def replies_since(db: Db, session_id: int, after_id: int, limit: int) -> list[Message]:
    """On any branch, in the order in which they were begun."""
    own = messages.c.topic_id.in_(select(topics.c.id).where(topics.c.session_id == session_id))
    fresh = (messages.c.id > after_id) & (messages.c.role == "assistant") & own & _LIVE
    return await _messages(db, fresh, order=messages.c.id, limit=limit)


async def _messages(
    db: Db, condition: ColumnElement[bool], order: ColumnElement[int], limit: int | None = None
) -> list[Message]:
    query = select(*_MESSAGE).where(condition).order_by(order).limit(limit)
    return [Message(*row) for row in await db.rows(query)]


async def with_reasoning(db: Db, message_ids: Collection[int]) -> set[int]:
    query = select(messages.c.id).where(messages.c.id.in_(message_ids), messages.c.reasoning != "")
    return {key for (key,) in await db.rows(query)}


async def vote_of(db: Db, contest_id: int, person_id: str) -> int | None:
    query = select(votes.c.message_id).filter_by(contest_id=contest_id, person_id=person_id)
    return await db.value(query)  # type: ignore[no-any-return]
