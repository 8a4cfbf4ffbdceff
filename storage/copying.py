"""Copy a path into another topic, inside the database."""

from sqlalchemy import BigInteger, func, literal, literal_column, select, true

from storage.database import FILES
from storage.ids import new_ids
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
    # Spelled out, or PostgreSQL would not see that it groups by what it selects.
    block = messages.c.position // literal_column(str(RUN_SPAN), BigInteger)
    db.lock(FILES, shared=True)
    blocks = await db.rows(
        chosen.add_columns(block, func.min(messages.c.position), func.count()).group_by(block).order_by(block)
    )
    if not blocks:
        return
    run_ids, message_ids = new_ids(blocks[-1][0] + 1), new_ids(sum(count for *_, count in blocks))
    chain = [Run(target.topic_id, target.topic_id, None, 0)]
    for number, start, _ in blocks:
        chain.append(Run(run_ids[number], target.topic_id, chain[-1].id, start))
    db.write(runs.insert(), [run._asdict() for run in chain[1:]])
    copies = chosen.add_columns(
        literal(message_ids.start, BigInteger)
        + (func.row_number().over(order_by=messages.c.position) - 1) * message_ids.step,
        literal(target.topic_id, BigInteger),
        literal(run_ids.start, BigInteger) + block * run_ids.step,
        func.replace(messages.c.status, "streaming", "stopped"),
        func.coalesce(messages.c.origin_id, messages.c.id),
        messages.c.reasoning if reasoning else literal(""),
        *(messages.c[name] for name in _KEPT),
    )
    db.write(messages.insert().from_select([*_SET, *_KEPT], copies))
    target.forget_tip()
