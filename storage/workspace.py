"""The files that were written in a session."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import BigInteger, bindparam, func, literal, select

from storage.database import Db
from storage.schema import files, messages, runs
from storage.schema import workspace_files as written


class Entry(NamedTuple):
    path: str
    size: int | None
    """None where a removal hides an attachment."""
    message_id: int
    digest: str = ""
    """Set for an attachment."""


async def attached(db: Db, topic_id: int) -> list[Entry]:
    """The attachments on the path, in order. A fork's copy of a message counts as its original."""
    query = (
        select(func.coalesce(messages.c.origin_id, messages.c.id), messages.c.attachments)
        .join_from(messages, runs, runs.c.id == messages.c.run_id)
        .where(messages.c.topic_id == topic_id, messages.c.attachments.is_not(None))
        .where(runs.c.on_path, messages.c.deleted_at.is_(None))
        .order_by(messages.c.position)
    )
    found = [(key, file) for key, attachments in await db.rows(query) for file in attachments]
    if not found:
        return []
    wanted = files.c.digest.in_({file["digest"] for _, file in found})
    rows = await db.rows(select(files.c.digest, func.length(files.c.data)).where(wanted))
    sizes = {digest: size for digest, size in rows}  # noqa: C416
    return [Entry(file["name"], sizes.get(file["digest"], 0), key, file["digest"]) for key, file in found]


async def entries(db: Db, session_id: int) -> list[Entry]:
    query = select(written.c.path, func.length(written.c.data), written.c.message_id)
    return [
        Entry(*row)
        for row in await db.rows(query.where(written.c.session_id == session_id).order_by(written.c.path))
    ]


async def data(db: Db, session_id: int, path: str) -> bytes:
    query = select(written.c.data).where(written.c.session_id == session_id, written.c.path == path)
    return await db.value(query) or b""


def drop(db: Db, session_id: int, paths: list[str]) -> None:
    db.lock(f"workspace {session_id}")  # The caller goes on to check its quota, and to write.
    statement = written.delete().where(written.c.session_id == session_id, written.c.path == bindparam("key"))
    db.write(statement, [{"key": path} for path in paths])


def add(db: Db, session_id: int, message_id: int, new: Mapping[str, bytes | None]) -> None:
    for path, content in new.items():
        row = {"path": path, "size": len(content or b""), "data": content}
        db.write(written.insert(), {"session_id": session_id, "message_id": message_id, **row})


def copy(db: Db, source_session_id: int, target_session_id: int) -> None:
    """Give a fork the files as they are now."""
    kept = [column for column in written.c if column.name != "session_id"]
    rows = select(literal(target_session_id, BigInteger), *kept)
    rows = rows.where(written.c.session_id == source_session_id)
    db.write(written.insert().from_select(["session_id", *(column.name for column in kept)], rows))
