"""One row for every model call."""

from sqlalchemy import select

from storage.database import Db
from storage.records import UsageRow
from storage.schema import columns, usage

_INSERT = usage.insert()


def add(db: Db, row: UsageRow) -> None:
    db.write(_INSERT, row._asdict())


async def of_latest_reply(db: Db, session_id: int) -> UsageRow | None:
    query = select(*columns(usage, UsageRow)).where(
        usage.c.session_id == session_id, usage.c.message_id.is_not(None), usage.c.reported
    )
    rows = await db.rows(query.order_by(usage.c.id.desc()).limit(1))
    return UsageRow(*rows[0]) if rows else None
