"""Who did what in a space."""

import re

from sqlalchemy import or_, select

from storage.database import Db
from storage.records import AuditEntry
from storage.schema import audit, columns

_INSERT = audit.insert()


def add(db: Db, entry: AuditEntry) -> None:
    db.write(_INSERT, entry._asdict())


def set_detail(db: Db, entry_id: int, detail: str) -> None:
    db.write(audit.update().where(audit.c.id == entry_id).values(detail=detail))


async def latest(db: Db, space_id: str, limit: int, *, before: int, person_id: str = "") -> list[AuditEntry]:
    query = select(*columns(audit, AuditEntry)).where(audit.c.space_id == space_id, audit.c.id < before)
    if person_id:
        query = query.where(or_(audit.c.actor_id == person_id, audit.c.subject_id == person_id))
    return [AuditEntry(*row) for row in await db.rows(query.order_by(audit.c.id.desc()).limit(limit))]


async def get(db: Db, space_id: str, hex_id: str) -> AuditEntry | None:
    key = int(hex_id, 16) if re.fullmatch(r"[0-7]?[0-9a-f]{1,15}", hex_id) else 0
    rows = await db.rows(select(*columns(audit, AuditEntry)).filter_by(space_id=space_id, id=key))
    return AuditEntry(*rows[0]) if rows else None
