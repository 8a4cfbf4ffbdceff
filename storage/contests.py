"""Takes that wait for one of them to be kept, and the votes on them."""

from typing import Any

from sqlalchemy import Select, func, select

from storage.database import Db
from storage.dialects import insert_or_replace
from storage.records import Channel, Contest, Slot
from storage.schema import channels, columns, contests, sessions, slots, topics, votes

_CONTEST = columns(contests, Contest)


async def of_topic(db: Db, topic_id: int) -> Contest | None:
    rows = await db.rows(select(*_CONTEST).where(contests.c.topic_id == topic_id))
    return Contest(*rows[0]) if rows else None


def add(db: Db, contest: Contest) -> None:
    db.write(contests.insert(), contest._asdict())


def change(db: Db, contest: Contest, **values: Any) -> Contest:
    db.write(contests.update().where(contests.c.id == contest.id).values(values))
    return contest._replace(**values)


def remove(db: Db, contest: Contest) -> None:
    db.write(votes.delete().where(votes.c.contest_id == contest.id))
    db.write(contests.delete().where(contests.c.id == contest.id))


def cast(db: Db, contest: Contest, person_id: str, message_id: int) -> None:
    """In place of the person's earlier vote."""
    db.write(
        insert_or_replace(votes), {"contest_id": contest.id, "person_id": person_id, "message_id": message_id}
    )


async def tally(db: Db, contest: Contest) -> dict[int, int]:
    """Votes by message id."""
    query = select(votes.c.message_id, func.count()).where(votes.c.contest_id == contest.id)
    return {row[0]: row[1] for row in await db.rows(query.group_by(votes.c.message_id))}


async def running(db: Db, platform: str) -> list[tuple[Channel, Contest]]:
    """Those whose result is still to be announced."""
    query = _with_channels().where(contests.c.voting, channels.c.id.startswith(f"{platform}:"))
    width = len(Channel._fields)
    return [(Channel(*row[:width]), Contest(*row[width:])) for row in await db.rows(query)]


async def channel_of(db: Db, contest: Contest) -> Channel | None:
    rows = await db.rows(_with_channels().where(contests.c.id == contest.id))
    return Channel(*rows[0][: len(Channel._fields)]) if rows else None


def repurpose(db: Db, slot: Slot, kind: str) -> None:
    """Let a reply's posts show it as a candidate, or the other way round."""
    db.write(slots.update().where(slots.c.id == slot.id).values(kind=kind))


def _with_channels() -> Select[*tuple[Any, ...]]:
    return (
        select(*columns(channels, Channel), *_CONTEST)
        .join_from(contests, topics, topics.c.id == contests.c.topic_id)
        .join(sessions, sessions.c.id == topics.c.session_id)
        .join(channels, channels.c.id == sessions.c.channel_id)
    )
