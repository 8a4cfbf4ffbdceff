"""Copy a path into another topic, inside the database.

Its end is copied at once, and the rest in short transactions. Neither topic may change until that is done.
"""

from typing import NamedTuple

from sqlalchemy import BigInteger, Select, func, literal, literal_column, select

from storage.database import FILES, Database, Db
from storage.ids import PROCESSES, new_ids
from storage.records import Channel, Run
from storage.schema import channels, columns, copies, messages, runs, sessions, topics
from storage.tree import IN_STRETCH, RUN_SPAN, Tree

STEP = 4 * RUN_SPAN
"""In positions."""

_SET = ("id", "topic_id", "run_id", "status", "origin_id", "reasoning")
_KEPT = [column.name for column in messages.c if column.name not in (*_SET, "deleted_at", "indexed")]
_LIVE = IN_STRETCH.where(messages.c.deleted_at.is_(None))
# Spelled out, or PostgreSQL would not see that it groups by what it selects.
_BLOCK = messages.c.position // literal_column(str(RUN_SPAN), BigInteger)
_BLOCKS = (
    _LIVE.add_columns(_BLOCK, func.min(messages.c.position), func.count()).group_by(_BLOCK).order_by(_BLOCK)
)
_COUNT = IN_STRETCH.add_columns(func.count())
_HOMES = (
    select(topics.c.id, *columns(channels, Channel))
    .join_from(topics, sessions, sessions.c.id == topics.c.session_id)
    .join(channels, channels.c.id == sessions.c.channel_id)
)


class _Part(NamedTuple):
    """What is left to copy."""

    topic_id: int
    source_id: int
    after: int
    upto: int
    run_id: int
    """The run that it follows."""
    next_id: int
    """Ids are set aside, so that they keep the story's order."""
    reasoning: bool


def unfinished(channel_id: object) -> Select[int]:
    """The copies from or to a story in the channel."""
    return (
        select(copies.c.topic_id)
        .join(topics, topics.c.id.in_([copies.c.topic_id, copies.c.source_id]))
        .join(sessions, sessions.c.id == topics.c.session_id)
        .where(sessions.c.channel_id == channel_id)
    )


async def copy_path(source: Tree, upto: int, target: Tree, *, needed_from: int, reasoning: bool) -> bool:
    """`target` must be newly planted. Positions stay the same; takes and deleted messages stay behind.

    Returns whether some that lies before `needed_from` was left to `finish`.
    """
    db, left = target.db, max(0, needed_from - RUN_SPAN) // RUN_SPAN * RUN_SPAN - 1
    early, late = [
        await db.value(_COUNT, topic=source.topic_id, after=max(after, 0), upto=last)
        for after, last in ((0, left), (left, upto))
    ]
    ids = new_ids(early + late + 1)
    whole = _Part(target.topic_id, source.topic_id, 0, upto, target.topic_id, ids[0], reasoning)
    await _copy(db, whole._replace(after=max(left, 0), next_id=ids[early]), upto)
    target.forget_tip()
    if early:
        db.write(copies.insert(), whole._replace(upto=left)._asdict())
    return bool(early)


async def finish(database: Database, channel_id: str) -> None:
    """Any number of callers may share the work."""
    async with database.transaction() as db:
        for (topic_id,) in await db.rows(unfinished(channel_id)):
            own = copies.c.topic_id == topic_id
            while True:
                db.write(copies.update().where(own).values(upto=copies.c.upto))  # Locks it.
                if not (found := await db.rows(select(*columns(copies, _Part)).where(own))):
                    break
                part = _Part(*found[0])
                part = await _copy(
                    db, part, min(part.upto, (part.after + 1) // RUN_SPAN * RUN_SPAN + STEP - 1)
                )
                done = part.after == part.upto
                db.write((copies.delete() if done else copies.update().values(part._asdict())).where(own))
                await db.commit()


async def is_partial(db: Db, topic_id: int) -> bool:
    return bool(await db.rows(select(copies.c.topic_id).filter_by(topic_id=topic_id)))


async def partial_topics(db: Db, platform: str) -> list[tuple[Channel, int]]:
    query = _HOMES.where(topics.c.id.in_(select(copies.c.topic_id)))
    rows = await db.rows(query.where(channels.c.id.startswith(f"{platform}:")))
    return [(Channel(*fields), topic_id) for topic_id, *fields in rows]


async def has_home(db: Db, topic_id: int) -> bool:
    """Not once its story is being erased whole."""
    return bool(await db.rows(_HOMES.where(topics.c.id == topic_id)))


async def _copy(db: Db, part: _Part, upto: int) -> _Part:
    """Put the next stretch between the part's run and whatever follows that."""
    stretch = {"topic": part.source_id, "after": part.after, "upto": upto}
    db.lock(FILES, shared=True)
    if not (blocks := await db.rows(_BLOCKS, **stretch)):
        return part._replace(after=upto)
    run_ids, chain = new_ids(blocks[-1][0] + 1), [Run(part.run_id, part.topic_id, None, 0)]
    for number, start, _ in blocks:
        chain.append(Run(run_ids[number], part.topic_id, chain[-1].id, start))
    db.write(runs.update().where(runs.c.parent_id == part.run_id).values(parent_id=chain[-1].id))
    db.write(runs.insert(), [run._asdict() for run in chain[1:]])
    rows = _LIVE.params(stretch).add_columns(
        literal(part.next_id, BigInteger)
        + (func.row_number().over(order_by=messages.c.position) - 1) * PROCESSES,
        literal(part.topic_id, BigInteger),
        literal(run_ids.start, BigInteger) + _BLOCK * run_ids.step,
        func.replace(messages.c.status, "streaming", "stopped"),
        func.coalesce(messages.c.origin_id, messages.c.id),
        messages.c.reasoning if part.reasoning else literal(""),
        *(messages.c[name] for name in _KEPT),
    )
    db.write(messages.insert().from_select([*_SET, *_KEPT], rows))
    next_id = part.next_id + PROCESSES * sum(count for *_, count in blocks)
    return part._replace(after=upto, run_id=chain[-1].id, next_id=next_id)
