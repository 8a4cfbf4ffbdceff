"""Erase what has been deleted for long enough, and what nothing refers to any more."""

import time

from sqlalchemy import bindparam, select

from storage.database import FILES, Db
from storage.schema import (
    audit,
    files,
    messages,
    passages,
    queued,
    receipts,
    revisions,
    runs,
    standings,
    summaries,
)

_AUDIT_SECONDS = 90 * 86_400


async def sweep(db: Db, before: float) -> None:
    """The rows of deleted messages stay, empty, because they hold the tree together."""
    dead = select(runs.c.id).where(runs.c.deleted_at < before).cte("dead", recursive=True, nesting=True)
    dead = dead.union(select(runs.c.id).join(dead, runs.c.parent_id == dead.c.id))
    in_dead_branch = messages.c.run_id.in_(select(dead.c.id))
    unmarked = messages.update().where(in_dead_branch, messages.c.deleted_at.is_(None))
    db.write(unmarked.values(deleted_at=before - 1))
    anchors = select(messages.c.id).where(in_dead_branch)
    db.write(summaries.delete().where(summaries.c.anchor_id.in_(anchors)))
    await _drop_loose_summaries(db)

    expired = (messages.c.deleted_at < before) & (messages.c.tokens > 0)
    for table in (revisions, passages):
        db.write(table.delete().where(table.c.message_id.in_(select(messages.c.id).where(expired))))
    db.write(
        messages.update()
        .where(expired)
        .values(text="", reasoning="", attachments=None, tool_rounds=None, tokens=0)
    )
    db.write(receipts.delete().where(receipts.c.created_at < before))
    db.write(audit.delete().where(audit.c.id < int((time.time() - _AUDIT_SECONDS) * 1e9)))
    db.write(standings.delete().where(standings.c.until < time.time()))

    await db.commit()

    # So that no post can refer to a file between this read and its removal.
    db.lock(FILES)
    stored, waiting = (
        select(t.c.attachments).where(t.c.attachments.is_not(None)) for t in (messages, queued)
    )
    referring = await db.rows(stored.union_all(waiting))
    needed = {attachment["digest"] for (attachments,) in referring for attachment in attachments}
    for (digest,) in await db.rows(select(files.c.digest)):
        if digest not in needed:
            db.write(files.delete().where(files.c.digest == digest))


async def _drop_loose_summaries(db: Db) -> None:
    """The parts of a summary that is gone would keep the words that it covered."""
    rows = await db.rows(select(summaries.c.id, summaries.c.anchor_id, summaries.c.children))
    loose = {row.id: row.children for row in rows}
    reached = [row.id for row in rows if row.anchor_id]
    while reached:
        reached += loose.pop(reached.pop(), ())
    if loose:
        db.write(summaries.delete().where(summaries.c.id == bindparam("key")), [{"key": k} for k in loose])
