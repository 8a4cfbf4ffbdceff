"""What messages hold. `tree` says where they stand."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import bindparam, literal_column, select

from storage.database import FILES, Db
from storage.dialects import insert_new
from storage.ids import new_id
from storage.records import Attachment, Channel, Message
from storage.schema import channels, columns, files, messages, revisions, runs, sessions, topics

_MESSAGE = columns(messages, Message)
_GET = select(*_MESSAGE).where(messages.c.id == bindparam("key"))
_CHANGE = messages.update().where(messages.c.id == bindparam("key"))
# Spelled out, because a partial index is not used for a bound value.
_STREAMING = messages.c.status == literal_column("'streaming'")
# A row that is being changed is skipped: waiting for it while holding others could deadlock.
_free = select(messages.c.id).where(messages.c.id == bindparam("key")).with_for_update(skip_locked=True)
_CHECKPOINT = messages.update().where(messages.c.id == _free.correlate(None).scalar_subquery(), _STREAMING)
_KEEP_FILE = insert_new(files)


async def get(db: Db, message_id: int) -> Message | None:
    rows = await db.rows(_GET, key=message_id)
    return Message(*rows[0]) if rows else None


def change(db: Db, message: Message, *, reasoning: str | None = None, **values: Any) -> Message:
    extra = {} if reasoning is None else {"reasoning": reasoning}
    db.write(_CHANGE, {"key": message.id, **values, **extra})
    return message._replace(**values)


def checkpoint(db: Db, texts: Iterable[tuple[int, str]]) -> None:
    """Save the text so far of replies that are still streaming."""
    if rows := [{"key": key, "text": text} for key, text in texts]:
        db.write(_CHECKPOINT, rows)


async def reasoning(db: Db, message_id: int) -> str:
    return str(await db.value(select(messages.c.reasoning).where(messages.c.id == message_id)))


async def streaming(db: Db, platform: str) -> list[tuple[Channel, int]]:
    query = (
        select(*columns(channels, Channel), messages.c.id)
        .join_from(messages, topics, topics.c.id == messages.c.topic_id)
        .join(sessions, sessions.c.id == topics.c.session_id)
        .join(channels, channels.c.id == sessions.c.channel_id)
        .where(_STREAMING, channels.c.id.startswith(f"{platform}:"))
    )
    return [(Channel(*row[:-1]), row[-1]) for row in await db.rows(query)]


def keep_revision(db: Db, message: Message, replaced_by: str) -> None:
    row = {"id": new_id(), "message_id": message.id, "replaced_by": replaced_by, "text": message.text}
    db.write(revisions.insert(), row)


def drop_revisions(db: Db, message_id: int) -> None:
    db.write(revisions.delete().where(revisions.c.message_id == message_id))


async def earlier_texts(db: Db, message_id: int, limit: int) -> list[str]:
    """What the message said before its edits, the latest first."""
    query = select(revisions.c.text).where(revisions.c.message_id == message_id)
    return [text for (text,) in await db.rows(query.order_by(revisions.c.id.desc()).limit(limit))]


async def text_replaced_after(db: Db, message_id: int, moment: int) -> str:
    """What the message said until its first edit after the moment that an id marks."""
    query = select(revisions.c.text).where(revisions.c.message_id == message_id, revisions.c.id > moment)
    return await db.value(query.order_by(revisions.c.id).limit(1)) or ""


def keep_file(db: Db, digest: str, text: str, data: bytes) -> None:
    """Store a file once, however often it is posted."""
    db.lock(FILES, shared=True)
    db.write(_KEEP_FILE, {"digest": digest, "text": text, "data": data})


async def files_on_path(db: Db, topic_id: int) -> list[Attachment]:
    """In the order in which they were posted."""
    query = (
        select(messages.c.attachments)
        .join_from(messages, runs, runs.c.id == messages.c.run_id)
        .where(messages.c.topic_id == topic_id, messages.c.attachments.is_not(None))
        .where(runs.c.on_path, messages.c.deleted_at.is_(None))
        .order_by(messages.c.position)
    )
    return [file for (attachments,) in await db.rows(query) for file in attachments]


async def file_text(db: Db, digest: str) -> str:
    return await db.value(select(files.c.text).where(files.c.digest == digest)) or ""


async def file_data(db: Db, digest: str) -> bytes:
    return await db.value(select(files.c.data).where(files.c.digest == digest)) or b""
