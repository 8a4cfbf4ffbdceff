"""A space's characters and lorebooks, which of them each channel uses, and a session's personas."""

from typing import Any

from sqlalchemy import bindparam, select

from storage.database import Db
from storage.dialects import insert_new, insert_or_replace
from storage.records import Item, Persona
from storage.schema import columns, in_use, library, personas

_ITEM = columns(library, Item)
_IN_USE = (
    select(*_ITEM)
    .join_from(in_use, library, library.c.id == in_use.c.item_id)
    .where(in_use.c.channel_id == bindparam("key"))
    .order_by(library.c.id)
)
_PERSONAS = (
    select(*columns(personas, Persona)).where(personas.c.session_id == bindparam("key")).order_by("person_id")
)


async def names(db: Db, space_id: str, kind: str) -> dict[int, str]:
    query = (
        select(library.c.id, library.c.name).filter_by(space_id=space_id, kind=kind).order_by(library.c.id)
    )
    return {row.id: row.name for row in await db.rows(query)}


async def get(db: Db, item_id: int) -> Item:
    return Item(*(await db.rows(select(*_ITEM).where(library.c.id == item_id)))[0])


async def blob(db: Db, item_id: int, name: str) -> bytes | None:
    """An item's `avatar` or `original`."""
    return await db.value(select(library.c[name]).where(library.c.id == item_id))  # type: ignore[no-any-return]


def add(db: Db, item: Item, **blobs: bytes | None) -> None:
    db.write(library.insert(), item._asdict() | blobs)


def change(db: Db, item_id: int, **values: Any) -> None:
    db.write(library.update().where(library.c.id == item_id).values(values))


def remove(db: Db, item_id: int) -> None:
    db.write(in_use.delete().where(in_use.c.item_id == item_id))
    db.write(library.delete().where(library.c.id == item_id))


async def used_in(db: Db, channel_id: str) -> list[Item]:
    return [Item(*row) for row in await db.rows(_IN_USE, key=channel_id)]


def use(db: Db, channel_id: str, item_id: int, *, on: bool = True) -> None:
    if on:
        db.write(insert_new(in_use), {"channel_id": channel_id, "item_id": item_id})
    else:
        db.write(in_use.delete().filter_by(channel_id=channel_id, item_id=item_id))


async def channels_using(db: Db, item_id: int) -> list[str]:
    return [key for (key,) in await db.rows(select(in_use.c.channel_id).where(in_use.c.item_id == item_id))]


async def books_and_cast(db: Db, channel_id: str) -> dict[int, str]:
    """The names of what a channel uses."""
    query = _IN_USE.with_only_columns(library.c.id, library.c.name)
    return {row.id: row.name for row in await db.rows(query, key=channel_id)}


async def personas_of(db: Db, session_id: int) -> list[Persona]:
    return [Persona(*row) for row in await db.rows(_PERSONAS, key=session_id)]


def set_persona(db: Db, persona: Persona) -> None:
    """One with no name is removed."""
    if persona.name:
        db.write(insert_or_replace(personas), persona._asdict())
    else:
        db.write(personas.delete().filter_by(session_id=persona.session_id, person_id=persona.person_id))
