"""Copy a path into another topic, inside the database."""

from sqlalchemy import BigInteger, func, literal, select, true

from storage.ids import new_id
from storage.records import Run
from storage.schema import messages, runs
from storage.tree import RUN_SPAN, Tree

_SET = ("id", "topic_id", "run_id", "status", "origin_id", "reasoning")
_KEPT = [column.name for column in messages.c if column.name not in (*_SET, "deleted_at", "indexed")]


async def copy_path(source: Tree, upto: int, target: Tree, *, reasoning: bool) -> None:
    """`target` must be newly planted. Positions stay the same; takes and deleted messages stay behind."""
    db = target.db
    chosen = (
        select()
        .join_from(runs, messages, messages.c.run_id == runs.c.id)
        .where(runs.c.topic_id == source.topic_id, runs.c.on_path == true())
        .where(messages.c.position <= upto, messages.c.deleted_at.is_(None))
    )
    block = messages.c.position // RUN_SPAN
    blocks = await db.rows(
        chosen.add_columns(block, func.min(messages.c.position), func.count()).group_by(block).order_by(block)
    )
    if not blocks:
        return
    first_run, first_message = new_id(blocks[-1][0] + 1), new_id(sum(count for *_, count in blocks) + 1)
    parent_id = target.topic_id
    for number, start, _ in blocks:
        db.write(runs.insert(), Run(first_run + number, target.topic_id, parent_id, start)._asdict())
        parent_id = first_run + number
    copies = chosen.add_columns(
        literal(first_message, BigInteger) + func.row_number().over(order_by=messages.c.position),
        literal(target.topic_id, BigInteger),
        literal(first_run, BigInteger) + block,
        func.replace(messages.c.status, "streaming", "stopped"),
        func.coalesce(messages.c.origin_id, messages.c.id),
        messages.c.reasoning if reasoning else literal(""),
        *(messages.c[name] for name in _KEPT),
    )
    db.write(messages.insert().from_select([*_SET, *_KEPT], copies))
    target.forget_tip()
