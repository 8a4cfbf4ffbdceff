"""What workers keep in the database: tenures, hand-overs, notes and holds. Hand-overs work on SQLite too."""

import time
from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import (
    BigInteger,
    Double,
    Text,
    bindparam,
    func,
    literal,
    literal_column,
    select,
    text,
    union_all,
)

from storage.database import Db
from storage.dialects import insert_new, insert_or_replace
from storage.records import Spent
from storage.schema import channels, columns, spending
from storage.schema_workers import handovers, holds, notes, tenures

CHANNEL = "forktale"
ALIVE = 0x776F7200
"""Every worker shares this advisory lock."""
HELD = -1
"""In place of a day, for what is set aside and not yet spent."""

_ANNOUNCED_AT_ONCE = 200
_NOW = literal_column("extract(epoch FROM clock_timestamp())::float8", Double)
"""The server's clock, which all workers agree on."""


class Parcel(NamedTuple):
    address: str
    id: int
    """It orders an address's parcels. One with the id of another that still waits is dropped."""
    until: float
    body: bytes


_FENCE = (
    select(tenures.c.holder)
    .where(tenures.c.kind == bindparam("kind"), tenures.c.number == bindparam("number"))
    .with_for_update(read=True)
)
_ANNOUNCE = select(func.pg_notify(literal(CHANNEL), bindparam("text")))
_SEND = insert_new(handovers)
_AT = handovers.c.address == bindparam("at")
_UNTAKEN = (
    select(handovers.c.id)
    .where(_AT, handovers.c.taker != bindparam("by"))
    .order_by(handovers.c.id)
    .limit(bindparam("most"))
    .with_for_update(skip_locked=True)
    .correlate(None)
)
_TAKE = (
    handovers.update()
    .where(_AT, handovers.c.id.in_(_UNTAKEN))
    .values(taker=bindparam("by"))
    .returning(*columns(handovers, Parcel))
)
_DISCARD = handovers.delete().where(_AT, handovers.c.id == bindparam("key"))
_ACCOUNTS = bindparam("accounts", expanding=True, type_=Text)
# One statement, since a hold turns into spending at any moment and must be seen as one or the other.
_BALANCES = union_all(
    select(spending.c.account, spending.c.day, *columns(spending, Spent)).where(
        spending.c.account.in_(_ACCOUNTS), spending.c.day >= bindparam("since")
    ),
    select(
        holds.c.account,
        literal(HELD, BigInteger),
        *(func.sum(column).cast(column.type) for column in columns(holds, Spent)),
    )
    .where(holds.c.account.in_(_ACCOUNTS))
    .group_by(holds.c.account),
)
_HOLD = holds.insert()
_RELEASE = holds.delete().where(holds.c.account == bindparam("of"), holds.c.id == bindparam("key"))


def begin_tenure(db: Db, kind: int, number: int, total: int, holder: int) -> None:
    """It commits only once every transaction of the last holder has ended."""
    db.write(tenures.delete().where(tenures.c.kind == kind, tenures.c.total != total))
    db.write(insert_or_replace(tenures), {"kind": kind, "number": number, "total": total, "holder": holder})


async def holder_of(db: Db, kind: int, number: int) -> int | None:
    """In a write transaction, it stays so until the commit."""
    holder: int | None = await db.value(_FENCE, kind=kind, number=number)
    return holder


async def private_spaces(db: Db, platform: str) -> set[str]:
    query = select(channels.c.space_id).where(channels.c.private, channels.c.id.startswith(f"{platform}:"))
    return {key for (key,) in await db.rows(query)}


def announce(db: Db, what: str) -> None:
    """Every worker hears it at the commit."""
    if db.is_postgres:
        db.write(_ANNOUNCE, {"text": what})


def send(db: Db, parcels: Collection[Parcel]) -> None:
    # Sorted, so that two workers which were both sent the same updates do not deadlock.
    db.write(_SEND, [parcel._asdict() | {"taker": 0} for parcel in sorted(parcels)])
    addresses = sorted({parcel.address for parcel in parcels})
    for start in range(0, len(addresses), _ANNOUNCED_AT_ONCE):
        announce(db, "\n".join(addresses[start : start + _ANNOUNCED_AT_ONCE]))


async def take(db: Db, address: str, taker: int, most: int) -> list[Parcel]:
    """The first that this taker has not had. They stay until they are discarded."""
    if not db.is_postgres:
        db.lock("handovers")  # SQLite's readers cannot write. On PostgreSQL it commits by itself.
    return sorted(Parcel(*row) for row in await db.rows(_TAKE, at=address, by=taker, most=most))


def discard(db: Db, address: str, ids: Collection[int]) -> None:
    db.write(_DISCARD, [{"at": address, "key": key} for key in ids])


async def waiting(db: Db) -> int:
    return int(await db.value(select(func.count()).select_from(handovers)))


def drop_expired(db: Db) -> None:
    db.write(handovers.delete().where(handovers.c.until < time.time()))
    if db.is_postgres:
        db.write(notes.delete().where(notes.c.until < _NOW))


def drop_holds_of_the_dead(db: Db) -> None:
    alive = f"SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND classid::bigint = {ALIVE}"
    db.write(holds.delete().where(text(f"worker NOT IN ({alive})")))


async def read_notes(db: Db) -> dict[tuple[str, str], tuple[str, float]]:
    """Each with the seconds that it has left."""
    query = select(notes.c.kind, notes.c.key, notes.c.value, notes.c.until - _NOW).where(notes.c.until > _NOW)
    return {(kind, key): (value, left) for kind, key, value, left in await db.rows(query)}


def put_note(db: Db, kind: str, key: str, value: str, seconds: float) -> None:
    db.write(insert_or_replace(notes).values(kind=kind, key=key, value=value, until=_NOW + seconds))


def drop_note(db: Db, kind: str, key: str) -> None:
    db.write(notes.delete().filter_by(kind=kind, key=key))


async def claim_note(db: Db, kind: str, key: str, value: str, seconds: float) -> bool:
    """Put it only if there is none. It commits by itself."""
    from sqlalchemy.dialects.postgresql import insert

    fresh = {"value": value, "until": _NOW + seconds}
    statement = insert(notes).values(kind=kind, key=key, **fresh)
    claim = statement.on_conflict_do_update(
        index_elements=["kind", "key"], set_=fresh, where=notes.c.until < _NOW
    )
    return bool(await db.rows(claim.returning(notes.c.key)))


async def balances(db: Db, accounts: Sequence[str], since: int) -> list[tuple[str, int, Spent]]:
    """What was spent on each day, and all that is held."""
    rows = await db.rows(_BALANCES, accounts=accounts, since=since)
    return [(account, day, Spent(*fields)) for account, day, *fields in rows]


def hold(db: Db, key: int, worker: int, accounts: Collection[str], amount: Spent) -> None:
    db.write(_HOLD, [{"account": each, "id": key, "worker": worker, **amount._asdict()} for each in accounts])


def release(db: Db, key: int, accounts: Collection[str]) -> None:
    db.write(_RELEASE, [{"of": each, "key": key} for each in accounts])
