"""Summaries stand beside the messages that they cover, and never replace them."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import ColumnElement, bindparam, select

from storage.database import Db
from storage.records import Message, Summary
from storage.schema import columns, messages, runs, summaries

_SUMMARY = columns(summaries, Summary)
_APPLYING = (
    select(*_SUMMARY)
    .join_from(summaries, messages, messages.c.id == summaries.c.anchor_id)
    .join(runs, runs.c.id == messages.c.run_id)
    .where(summaries.c.topic_id == bindparam("topic"), summaries.c.last < bindparam("before"), runs.c.on_path)
    .order_by(summaries.c.last.desc(), summaries.c.id.desc())
    .limit(2)
)

_below = select(messages.c.run_id.label("id")).where(messages.c.id == bindparam("message"))
_runs_below = _below.cte("below", recursive=True, nesting=True)
_runs_below = _runs_below.union_all(select(runs.c.id).join(_runs_below, runs.c.parent_id == _runs_below.c.id))
_end_run = select(messages.c.run_id).where(messages.c.id == summaries.c.end_id).scalar_subquery()


def _is_on_path(message_id: ColumnElement[Any]) -> ColumnElement[bool]:
    found = select(runs.c.on_path).join_from(messages, runs, runs.c.id == messages.c.run_id)
    return found.where(messages.c.id == message_id).correlate(summaries).scalar_subquery()


_LATER = (summaries.c.topic_id == bindparam("topic")) & (summaries.c.last >= bindparam("position"))
# The first test spares a walk through every branch below.
_FOLLOWS = (_is_on_path(bindparam("message")) & _is_on_path(summaries.c.end_id)) | _end_run.in_(
    select(_runs_below.c.id)
)
_SPOIL = (
    summaries.update()
    .where(_LATER, summaries.c.first <= bindparam("position"), summaries.c.state != "edited", _FOLLOWS)
    .values(state="stale", text="")
)
_IN_VIEW = select(*_SUMMARY).where(_LATER, summaries.c.state.in_(["written", "edited"]), _FOLLOWS)


async def applying(db: Db, topic_id: int, before: int) -> tuple[Summary | None, Summary | None]:
    """The live summary of the path up to a position, and a later one that is only prepared."""
    found = [Summary(*row) for row in await db.rows(_APPLYING, topic=topic_id, before=before)]
    live = next((summary for summary in found if summary.live), None)
    return live, found[0] if found and not found[0].live else None


async def get(db: Db, ids: Collection[int]) -> list[Summary]:
    """In story order."""
    query = select(*_SUMMARY).where(summaries.c.id.in_(ids)).order_by(summaries.c.last)
    return [Summary(*row) for row in await db.rows(query)] if ids else []


def add(db: Db, new: Sequence[Summary]) -> None:
    db.write(summaries.insert(), [summary._asdict() for summary in new])


def change(db: Db, summary: Summary, **values: Any) -> Summary:
    db.write(summaries.update().where(summaries.c.id == summary.id).values(values))
    return summary._replace(**values)


def drop_prepared(db: Db, topic_id: int) -> None:
    """`applying` counts on there being one at most."""
    prepared = summaries.c.anchor_id.is_not(None) & ~summaries.c.live
    db.write(summaries.delete().where(summaries.c.topic_id == topic_id, prepared))


def drop_anchored(db: Db, topic_id: int, message_ids: Collection[int | None]) -> None:
    db.write(
        summaries.delete().where(summaries.c.topic_id == topic_id, summaries.c.anchor_id.in_(message_ids))
    )


def move_ends(db: Db, topic_id: int, old_ids: Collection[int], new_id: int) -> None:
    """For messages that leave the middle of a path: what ended at one of them now ends at `new_id`."""
    ending = summaries.update().where(summaries.c.topic_id == topic_id)
    db.write(ending.where(summaries.c.end_id.in_(old_ids)).values(end_id=new_id))
    db.write(ending.where(summaries.c.anchor_id.in_(old_ids)).values(anchor_id=new_id))


def spoil(db: Db, message: Message) -> None:
    """Blank the summaries that cover a message. What a person wrote stays."""
    db.write(_SPOIL, _around(message))


async def written_after(db: Db, message: Message) -> list[Summary]:
    """Those whose writer, model or person, may have had this message in view."""
    return [Summary(*row) for row in await db.rows(_IN_VIEW, **_around(message))]


def _around(message: Message) -> dict[str, int]:
    return {"topic": message.topic_id, "message": message.id, "position": message.position}
