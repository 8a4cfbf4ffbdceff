"""Who is served and how: owners, allowed spaces, settings, and what people asked to have remembered."""

import time

from sqlalchemy import Text, bindparam, func, literal, select, union_all

from storage.database import Db
from storage.dialects import insert_new, insert_or_replace
from storage.records import Standing
from storage.schema import (
    allowed_spaces,
    audit,
    channels,
    columns,
    in_use,
    library,
    owners,
    posts,
    preferences,
    receipts,
    sessions,
    settings,
    slots,
    standings,
    usage,
)

WHOLE_SPACE = ""

_LOAD = union_all(
    select(settings.c.channel_id, settings.c.name, settings.c.value).where(
        settings.c.space_id == bindparam("key")
    ),
    select(literal(""), literal(""), literal("")).where(allowed_spaces.c.id == bindparam("key")),
)
_STANDINGS = (
    select(*columns(standings, Standing))
    .where(standings.c.space_id == bindparam("key"))
    .order_by(standings.c.kind, standings.c.subject)
)


async def load(db: Db, space_id: str) -> tuple[bool, dict[str, dict[str, str]]]:
    """Whether the space is allowed, and its settings by channel."""
    is_allowed = False
    found: dict[str, dict[str, str]] = {}
    for channel_id, name, value in await db.rows(_LOAD, key=space_id):
        if name:
            found.setdefault(channel_id, {})[name] = value
        else:
            is_allowed = True
    return is_allowed, found


def allow(db: Db, space_id: str, *, allowed: bool = True) -> None:
    if allowed:
        db.write(insert_new(allowed_spaces), {"id": space_id})
    else:
        db.write(allowed_spaces.delete().where(allowed_spaces.c.id == space_id))


async def allowed(db: Db) -> list[str]:
    return [key for (key,) in await db.rows(select(allowed_spaces.c.id).order_by(allowed_spaces.c.id))]


def set_setting(db: Db, space_id: str, channel_id: str, name: str, value: str | None) -> None:
    key = {"space_id": space_id, "channel_id": channel_id, "name": name}
    if value is None:
        db.write(settings.delete().filter_by(**key))
    else:
        db.write(insert_or_replace(settings), key | {"value": value})


async def standings_of(db: Db, space_id: str) -> list[Standing]:
    return [Standing(*row) for row in await db.rows(_STANDINGS, key=space_id)]


def set_standing(db: Db, standing: Standing) -> None:
    db.write(insert_or_replace(standings), standing._asdict())


def drop_standing(db: Db, space_id: str, kind: str, subject: str) -> None:
    db.write(standings.delete().filter_by(space_id=space_id, kind=kind, subject=subject))


async def name_of(db: Db, space_id: str, person_id: str) -> str | None:
    """As it stood at their latest request in this space."""
    query = select(usage.c.person_name).filter_by(space_id=space_id, person_id=person_id)
    name: str | None = await db.value(query.order_by(usage.c.created_at.desc()).limit(1))
    return name


async def claimed_owners(db: Db) -> set[str]:
    return {person_id for (person_id,) in await db.rows(select(owners.c.id))}


def add_owner(db: Db, person_id: str) -> None:
    db.write(insert_new(owners), {"id": person_id})


async def prefers(db: Db, person_id: str, name: str) -> bool:
    return bool(await db.rows(select(preferences).filter_by(person_id=person_id, name=name)))


def prefer(db: Db, person_id: str, name: str) -> None:
    db.write(insert_new(preferences), {"person_id": person_id, "name": name})


async def has_receipt(db: Db, receipt: str) -> bool:
    return bool(await db.rows(select(receipts.c.id).where(receipts.c.id == receipt)))


def add_receipt(db: Db, receipt: str) -> None:
    db.write(receipts.insert(), {"id": receipt, "created_at": time.time()})


async def channel_ids(db: Db, space_id: str) -> list[str]:
    return [key for (key,) in await db.rows(select(channels.c.id).where(channels.c.space_id == space_id))]


async def move(db: Db, old: str, new: str) -> None:
    """Give all that belongs to one space id to another. The old post ids mean nothing there."""
    was_allowed, old_settings = await load(db, old)
    old_standings = await standings_of(db, old)
    if was_allowed:
        allow(db, new)
    db.write(allowed_spaces.delete().where(allowed_spaces.c.id == old))
    db.write(settings.delete().where(settings.c.space_id == old))
    for channel_id, values in old_settings.items():
        for name, value in values.items():
            set_setting(db, new, channel_id.replace(old, new, 1), name, value)
    db.write(posts.delete().where(posts.c.space_id == old))
    db.write(standings.delete().where(standings.c.space_id == old))
    for standing in old_standings:
        subject, detail = (text.replace(old, new) for text in (standing.subject, standing.detail))
        set_standing(db, standing._replace(space_id=new, subject=subject, detail=detail))
    for table in (usage, library, audit):
        db.write(table.update().where(table.c.space_id == old).values(space_id=new))
    for channel_id in await channel_ids(db, old):
        moved = channel_id.replace(old, new, 1)
        for table in (sessions, usage, in_use, audit):
            db.write(table.update().where(table.c.channel_id == channel_id).values(channel_id=moved))
        db.write(slots.update().where(slots.c.channel_id == channel_id).values(channel_id=moved, quote=None))
        # If someone has already written under the new id, that story stays among the channel's sessions.
        db.write(channels.delete().where(channels.c.id == moved))
        parent = func.replace(channels.c.parent_id, old, new, type_=Text)
        db.write(
            channels.update()
            .where(channels.c.id == channel_id)
            .values(id=moved, space_id=new, parent_id=parent)
        )
