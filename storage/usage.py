"""One row for every model call, and the running totals that limits are checked against."""

from collections.abc import Iterable
from typing import Literal, TypeAlias

from sqlalchemy import BigInteger, cast, func, select

from storage.database import Db
from storage.dialects import insert_or_add
from storage.records import Spent, UsageRow, UsageTotal
from storage.schema import columns, spending, usage

Grouping: TypeAlias = Literal["person", "channel", "model", "action", "day"]

_INSERT = usage.insert()
_SPEND = insert_or_add(spending)
_KEYS = {
    "person": usage.c.person_id,
    "channel": usage.c.channel_id,
    "model": usage.c.model,
    "action": usage.c.action,
    "day": usage.c.id // (86_400 * 10**9),
}
_COUNTED = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


def add(db: Db, row: UsageRow) -> None:
    db.write(_INSERT, row._asdict())


async def has(db: Db, row_id: int) -> bool:
    return await db.value(select(usage.c.id).where(usage.c.id == row_id)) is not None


async def of_latest_reply(db: Db, session_id: int) -> UsageRow | None:
    query = select(*columns(usage, UsageRow)).where(
        usage.c.session_id == session_id, usage.c.message_id.is_not(None), usage.c.reported
    )
    rows = await db.rows(query.order_by(usage.c.id.desc()).limit(1))
    return UsageRow(*rows[0]) if rows else None


def spend(db: Db, accounts: Iterable[str], day: int, spent: Spent) -> None:
    db.write_last(_SPEND, [{"account": account, "day": day, **spent._asdict()} for account in accounts])


async def spent_since(db: Db, day: int) -> list[tuple[str, int, Spent]]:
    query = select(spending.c.account, spending.c.day, *columns(spending, Spent)).where(spending.c.day >= day)
    return [(account, day, Spent(*fields)) for account, day, *fields in await db.rows(query)]


async def totals(
    db: Db, space_id: str, since: float, by: Grouping, person_id: str = ""
) -> list[tuple[str, str, UsageTotal]]:
    """With the provider and model, since calls that have no stored cost are priced by those."""
    key = _KEYS[by].label("key")
    query = (
        select(usage.c.provider, usage.c.model, key, func.max(usage.c.person_name), func.count())
        .add_columns(*(cast(func.sum(usage.c[name]), BigInteger) for name in _COUNTED))
        .add_columns(func.sum(usage.c.cost), func.sum(usage.c.saved))
        .where(usage.c.space_id == space_id, usage.c.created_at >= since)
        .group_by(key, usage.c.provider, usage.c.model, usage.c.cost.is_(None))
    )
    rows = await db.rows(query.where(usage.c.person_id == person_id) if person_id else query)
    return [(provider, model, UsageTotal(str(key), *rest)) for provider, model, key, *rest in rows]
