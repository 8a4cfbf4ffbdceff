"""Erase what has been deleted for long enough, and what nothing refers to any more."""

from sqlalchemy import select

from storage.database import Db
from storage.schema import files, messages, passages, receipts, revisions, runs, summaries


async def sweep(db: Db, before: float) -> None:
    """The rows of deleted messages stay, empty, because they hold the tree together."""
    dead = select(runs.c.id).where(runs.c.deleted_at < before).cte("dead", recursive=True, nesting=True)
    dead = dead.union(select(runs.c.id).join(dead, runs.c.parent_id == dead.c.id))
    in_dead_branch = messages.c.run_id.in_(select(dead.c.id))
    db.write(messages.update().where(in_dead_branch, messages.c.deleted_at.is_(None)).values(deleted_at=0))
    anchors = select(messages.c.id).where(in_dead_branch)
    db.write(summaries.delete().where(summaries.c.anchor_id.in_(anchors)))

    expired = (messages.c.deleted_at < before) & (messages.c.tokens > 0)
    for table in (revisions, passages):
        db.write(table.delete().where(table.c.message_id.in_(select(messages.c.id).where(expired))))
    db.write(messages.update().where(expired).values(text="", reasoning="", attachments=None, tokens=0))
    db.write(receipts.delete().where(receipts.c.created_at < before))

    # Read behind the writes above, so that no post can refer to a file between this and its removal.
    referring = await db.rows(select(messages.c.attachments).where(messages.c.attachments.is_not(None)))
    needed = {attachment["digest"] for (attachments,) in referring for attachment in attachments}
    for (digest,) in await db.rows(select(files.c.digest)):
        if digest not in needed:
            db.write(files.delete().where(files.c.digest == digest))
