"""Who did what in a space."""

from sqlalchemy import or_, select

from storage.database import Db
from storage.records import AuditEntry
from storage.schema import audit, columns

_INSERT = audit.insert()


def add(db: Db, entry: AuditEntry) -> None:
    db.write(_INSERT, entry._asdict())


async def latest(db: Db, space_id: str, limit: int, *, before: int, person_id: str = "") -> list[AuditEntry]:
    query = select(*columns(audit, AuditEntry)).where(audit.c.space_id == space_id, audit.c.id < before)
    if person_id:
        query = query.where(or_(audit.c.actor_id == person_id, audit.c.subject_id == person_id))
    return [AuditEntry(*row) for row in await db.rows(query.order_by(audit.c.id.desc()).limit(limit))]
