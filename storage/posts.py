"""The map from posts to messages, and what is still owed to the screen."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import bindparam, func, select

from storage.database import Db
from storage.dialects import insert_new
from storage.records import Channel, Message, Owed, Post, Slot
from storage.schema import channels, columns, messages, posts, proxied_spaces, runs, slots

_POST, _SLOT = columns(posts, Post), columns(slots, Slot)
_IS_POST = (posts.c.space_id == bindparam("space")) & (posts.c.id == bindparam("post"))
_FIND = (
    select(func.coalesce(posts.c.message_id, slots.c.message_id), *_POST, *columns(channels, Channel))
    .join_from(posts, channels, channels.c.id == posts.c.channel_id)
    .outerjoin(slots, slots.c.id == posts.c.slot_id)
    .where(_IS_POST)
)
_INSERT_POST, _CHANGE_POST = posts.insert(), posts.update().where(_IS_POST)
_KEEP_POST = insert_new(posts)  # A commit that got no answer is made again.
_INSERT_SLOT, _CHANGE_SLOT = slots.insert(), slots.update().where(slots.c.id == bindparam("key"))
_SETTLE = _CHANGE_SLOT.where(slots.c.version == bindparam("delivered")).values(owed=None)
_SLOTS_OF = select(*_SLOT).where(slots.c.message_id == bindparam("key")).order_by(slots.c.id)


async def find(db: Db, space_id: str, post_id: int) -> tuple[Post, Channel, int | None] | None:
    """The post, its channel, and the message that it shows."""
    rows = await db.rows(_FIND, space=space_id, post=post_id)
    if not rows:
        return None
    message_id, *fields = rows[0]
    return Post(*fields[: len(_POST)]), Channel(*fields[len(_POST) :]), message_id


def add(db: Db, post: Post) -> None:
    db.write(_INSERT_POST, post._asdict())


def change(db: Db, post: Post, **values: Any) -> None:
    db.write(_CHANGE_POST, {"space": post.space_id, "post": post.id, **values})


def forget(db: Db, post: Post) -> None:
    db.write(posts.delete().where(_IS_POST), {"space": post.space_id, "post": post.id})


async def pieces_of(db: Db, message_id: int) -> list[Post]:
    query = select(*_POST).where(posts.c.message_id == message_id).order_by(posts.c.id)
    return [Post(*row) for row in await db.rows(query)]


async def first_showing(db: Db, message_id: int) -> int | None:
    """The id of the first post that shows a message, whoever wrote it."""
    ours = posts.c.slot_id.in_(select(slots.c.id).where(slots.c.message_id == message_id))
    found = await db.rows(select(posts.c.id).where((posts.c.message_id == message_id) | ours))
    return min((post_id for (post_id,) in found), default=None)


async def spaces_with_proxies(db: Db) -> set[str]:
    return {space_id for (space_id,) in await db.rows(select(proxied_spaces.c.id))}


def note_proxy(db: Db, space_id: str) -> None:
    db.write(insert_new(proxied_spaces), {"id": space_id})


async def slots_of(db: Db, message_id: int) -> list[Slot]:
    return [Slot(*row) for row in await db.rows(_SLOTS_OF, key=message_id)]


async def marked_on_path(db: Db, channel_id: str, topic_id: int) -> list[Message]:
    query = (
        select(*columns(messages, Message))
        .join_from(slots, messages, messages.c.id == slots.c.message_id)
        .join(runs, runs.c.id == messages.c.run_id)
        .where(slots.c.channel_id == channel_id, slots.c.marked, runs.c.on_path, runs.c.topic_id == topic_id)
    )
    return [Message(*row) for row in await db.rows(query)]


def save_slot(db: Db, slot: Slot, owed: dict[str, Any] | None, version: int, *, new: bool) -> None:
    values = {"message_id": slot.message_id, "marked": slot.marked, "owed": owed, "version": version}
    if new:
        db.write(_INSERT_SLOT, slot._asdict() | values)
    else:
        db.write(_CHANGE_SLOT, values | {"key": slot.id})


def hand_over(db: Db, slot: Slot, message_id: int) -> None:
    db.write(_CHANGE_SLOT, {"key": slot.id, "message_id": message_id})


async def parts_of(db: Db, slot_id: int) -> tuple[list[Post], int]:
    """The slot's posts, and how many it has ever sent."""
    query = select(slots.c.sent, *_POST).outerjoin_from(slots, posts, posts.c.slot_id == slots.c.id)
    rows = await db.rows(query.where(slots.c.id == slot_id).order_by(posts.c.id))
    return [Post(*row[1:]) for row in rows if row[1]], rows[0][0]


def record_sent(db: Db, slot_id: int, new: Sequence[Post], sent: int) -> None:
    if new:
        # Without its digest, which is only trusted once the slot has settled.
        db.write(_KEEP_POST, [post._replace(digest="")._asdict() for post in new])
        db.write(_CHANGE_SLOT, {"key": slot_id, "sent": sent})


def settle(db: Db, slot_id: int, version: int, parts: Iterable[Post]) -> None:
    """Note that `version` is on screen. A newer one stays owed."""
    db.write(_SETTLE, {"key": slot_id, "delivered": version})
    if rows := [{"space": part.space_id, "post": part.id, "digest": part.digest} for part in parts]:
        db.write(_CHANGE_POST, rows)


async def owed(db: Db, platform: str) -> list[Owed]:
    query = (
        select(slots.c.owed, slots.c.version, *_SLOT, *columns(channels, Channel))
        .join_from(slots, channels, channels.c.id == slots.c.channel_id)
        .where(slots.c.owed.is_not(None), channels.c.id.startswith(f"{platform}:"))
    )
    found = [
        Owed(Slot(*fields[: len(_SLOT)]), Channel(*fields[len(_SLOT) :]), view, version)
        for view, version, *fields in await db.rows(query)
    ]
    return sorted(found, key=lambda item: item.slot.id)
