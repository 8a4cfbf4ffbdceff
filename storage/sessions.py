"""Channels, their sessions, and the sessions' topics and pins."""

from typing import Any

from sqlalchemy import bindparam, func, select

from storage import copying
from storage.database import Db
from storage.records import Channel, Pin, Session, Topic
from storage.schema import channels, columns, pins, posts, sessions, slots, topics

_BUSY_SECONDS = 900
_CHANNEL, _SESSION = columns(channels, Channel), columns(sessions, Session)
_newest_post = select(func.max(posts.c.id)).where(posts.c.channel_id == channels.c.id).scalar_subquery()
_LOAD = (
    select(_newest_post, copying.unfinished(bindparam("key")).correlate(None).exists(), *_CHANNEL, *_SESSION)
    .outerjoin_from(channels, sessions, sessions.c.id == channels.c.session_id)
    .where(channels.c.id == bindparam("key"))
)
_INSERT_CHANNEL, _INSERT_SESSION, _INSERT_TOPIC = channels.insert(), sessions.insert(), topics.insert()
_SAVE_CHANNEL = channels.update().where(channels.c.id == bindparam("key"))
_SAVE_SESSION = sessions.update().where(sessions.c.id == bindparam("key"))
_PINS = select(*columns(pins, Pin)).where(pins.c.session_id == bindparam("key")).order_by(pins.c.id)


async def load_channel(db: Db, channel_id: str) -> tuple[Channel | None, Session | None, int, bool]:
    """The channel, its current session, the id of its newest known post, and whether a copy is unfinished."""
    rows = await db.rows(_LOAD, key=channel_id)
    if not rows:
        return None, None, 0, False
    newest, is_copying, *fields = rows[0]
    channel = Channel(*fields[: len(_CHANNEL)])
    session = Session(*fields[len(_CHANNEL) :]) if channel.session_id else None
    return channel, session, newest or 0, is_copying


def save_channel(db: Db, channel: Channel, *, new: bool) -> None:
    if new:
        db.write(_INSERT_CHANNEL, channel._asdict())
    else:
        db.write(_SAVE_CHANNEL, channel._asdict() | {"key": channel.id})


def add(db: Db, session: Session) -> None:
    db.write(_INSERT_SESSION, session._asdict())


def save(db: Db, session: Session) -> None:
    values = session._asdict()
    values["key"] = values.pop("id")
    del values["channel_id"]
    db.write(_SAVE_SESSION, values)


def change(db: Db, session_id: int, **values: Any) -> None:
    """For a session that is not its channel's current one."""
    db.write(_SAVE_SESSION, {"key": session_id, **values})


def retitle(db: Db, topic_id: int, old: str, new: str) -> None:
    """Rename the session that holds a topic, if it is still called `old`."""
    holder = select(topics.c.session_id).where(topics.c.id == topic_id).scalar_subquery()
    db.write(sessions.update().where(sessions.c.id == holder, sessions.c.title == old).values(title=new))


async def of_channel(db: Db, channel_id: str) -> list[Session]:
    """Those with a message, oldest first."""
    query = select(*_SESSION).where(sessions.c.channel_id == channel_id, sessions.c.started)
    return [Session(*row) for row in await db.rows(query.order_by(sessions.c.id))]


async def latest_stories(db: Db, limit: int) -> list[tuple[str, str]]:
    """Each channel's id and its current story's title, the most recently active first."""
    query = (
        select(channels.c.id, sessions.c.title)
        .join_from(channels, sessions, sessions.c.id == channels.c.session_id)
        .order_by(sessions.c.active_at.desc())
    )
    return [(key, title) for key, title in await db.rows(query.limit(limit))]


async def of_topic(db: Db, topic_id: int) -> Session:
    query = select(*_SESSION).join_from(topics, sessions, sessions.c.id == topics.c.session_id)
    return Session(*(await db.rows(query.where(topics.c.id == topic_id)))[0])


async def awaiting_reply(db: Db, platform: str) -> list[Channel]:
    query = (
        select(*_CHANNEL)
        .join_from(channels, sessions, sessions.c.id == channels.c.session_id)
        .where(sessions.c.reply_due.is_not(None) | (sessions.c.queue == "waiting"))
        .where(channels.c.id.startswith(f"{platform}:"))
    )
    return [Channel(*row) for row in await db.rows(query)]


async def read_up_to(db: Db, platform: str) -> list[tuple[Channel, int]]:
    """Channels with a story, the most recently active first, and the post to read on from."""
    # Not one of our replies, in a channel that was busy at the end: a post before it may have gone unheard.
    last_activity = select(func.max(sessions.alias().c.active_at)).scalar_subquery()
    heard = (
        select(posts.c.id)
        .outerjoin(slots, slots.c.id == posts.c.slot_id)
        .where(posts.c.channel_id == channels.c.id, slots.c.message_id.is_(None))
        .where(sessions.c.active_at > last_activity - _BUSY_SECONDS)
        .correlate(channels, sessions)
        .order_by(posts.c.id.desc())
        .limit(1)
    )
    query = (
        select(*_CHANNEL, func.coalesce(heard.scalar_subquery(), _newest_post))
        .join_from(channels, sessions, sessions.c.id == channels.c.session_id)
        .where(channels.c.id.startswith(f"{platform}:"))
        .order_by(sessions.c.active_at.desc())
    )
    return [(Channel(*row[:-1]), row[-1]) for row in await db.rows(query) if row[-1]]


def add_topic(db: Db, topic: Topic) -> None:
    db.write(_INSERT_TOPIC, topic._asdict())


async def topics_of(db: Db, session_id: int) -> list[Topic]:
    query = select(*columns(topics, Topic)).where(topics.c.session_id == session_id).order_by(topics.c.id)
    return [Topic(*row) for row in await db.rows(query)]


async def pins_of(db: Db, session_id: int) -> list[Pin]:
    return [Pin(*row) for row in await db.rows(_PINS, key=session_id)]


def add_pin(db: Db, pin: Pin) -> None:
    db.write(pins.insert(), pin._asdict())


def remove_pin(db: Db, pin_id: int) -> None:
    db.write(pins.delete().where(pins.c.id == pin_id))


def unpin_message(db: Db, message_id: int) -> None:
    db.write(pins.delete().where(pins.c.message_id == message_id))


def repin_message(db: Db, message_id: int, text: str) -> None:
    db.write(pins.update().where(pins.c.message_id == message_id).values(text=text))
