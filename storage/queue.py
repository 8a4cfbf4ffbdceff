"""Messages that wait for their turn in a work session."""

from typing import Any

from sqlalchemy import select

from storage.database import Db
from storage.records import Channel, Queued
from storage.schema import channels, columns, posts, queued, sessions

_ITEMS = select(*columns(queued, Queued)).order_by(queued.c.id)


def add(db: Db, item: Queued) -> None:
    db.write(queued.insert(), item._asdict())


async def get(db: Db, item_id: int) -> Queued | None:
    rows = await db.rows(_ITEMS.where(queued.c.id == item_id))
    return Queued(*rows[0]) if rows else None


async def of_session(db: Db, session_id: int) -> list[Queued]:
    return [Queued(*row) for row in await db.rows(_ITEMS.where(queued.c.session_id == session_id))]


async def of_channel(db: Db, channel_id: str) -> list[Queued]:
    """Those of stories that were left too."""
    stories = select(sessions.c.id).where(sessions.c.channel_id == channel_id)
    return [Queued(*row) for row in await db.rows(_ITEMS.where(queued.c.session_id.in_(stories)))]


async def channels_in(db: Db, space_id: str) -> list[Channel]:
    """Those in which something waits."""
    waiting = select(sessions.c.channel_id).join(queued, queued.c.session_id == sessions.c.id)
    query = select(*columns(channels, Channel)).where(
        channels.c.space_id == space_id, channels.c.id.in_(waiting)
    )
    return [Channel(*row) for row in await db.rows(query)]


def change(db: Db, item: Queued, **values: Any) -> Queued:
    db.write(queued.update().where(queued.c.id == item.id).values(values))
    return item._replace(**values)


def change_all(db: Db, session_id: int, **values: Any) -> None:
    db.write(queued.update().where(queued.c.session_id == session_id).values(values))


def remove(db: Db, item: Queued, *, joined: bool) -> None:
    """Unless it `joined` the story, its posts stay on record as no message's."""
    db.write(queued.delete().where(queued.c.id == item.id))
    if not joined:
        db.write(
            posts.update().where(posts.c.message_id == item.id).values(message_id=None, size=0, digest="")
        )
