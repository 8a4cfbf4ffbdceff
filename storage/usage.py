"""One row for every model call."""

from collections.abc import Collection

from sqlalchemy import select

from storage.database import Db
from storage.records import UsageRow
from storage.schema import columns, usage

_INSERT = usage.insert()


def add(db: Db, row: UsageRow) -> None:
    db.write(_INSERT, row._asdict())


async def latest(db: Db, session_id: int, actions: Collection[str]) -> UsageRow | None:
    query = select(*columns(usage, UsageRow)).where(usage.c.session_id == session_id, usage.c.reported)
    rows = await db.rows(query.where(usage.c.action.in_(actions)).order_by(usage.c.id.desc()).limit(1))
    return UsageRow(*rows[0]) if rows else None
