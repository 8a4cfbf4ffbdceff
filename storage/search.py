"""The full-text index. It holds terms only as numbers, salted by topic, so no word can be read from it."""

import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from sqlalchemy import Select, bindparam, column, literal, select, table, union_all
from sqlalchemy.dialects.sqlite import insert

from storage.database import Db
from storage.records import Message, Passage
from storage.schema import columns, messages, passages, runs, term_counts

_ALL = -1
"""Counts every passage of a topic."""

_index = table("passage_terms", column("rowid"), column("terms"), column("passage_terms"))
_ENTER = _index.insert().values(rowid=bindparam("key"), terms=bindparam("codes"))
_tally = insert(term_counts)
_TALLY = _tally.on_conflict_do_update(
    index_elements=["topic_id", "term"], set_={"passages": term_counts.c.passages + _tally.excluded.passages}
)
_COUNTS = select(term_counts.c.term, term_counts.c.passages).where(
    term_counts.c.topic_id == bindparam("topic"), term_counts.c.term.in_(bindparam("terms", expanding=True))
)
_MARK = messages.update().where(messages.c.id == bindparam("key"))


def _codes(topic_id: int, terms: Iterable[str]) -> dict[int, str]:
    salt = topic_id & 0xFFFFFFFF
    return {zlib.crc32(term.encode(errors="replace"), salt): term for term in terms}


def add(db: Db, topic_id: int, message_ids: Collection[int], new: Sequence[tuple[Passage, set[str]]]) -> None:
    """Index these messages, as passages with their terms."""
    db.write(_MARK, [{"key": key, "indexed": True} for key in message_ids])
    if not new:
        return
    tally, entries = Counter({_ALL: len(new)}), []
    for passage, terms in new:
        codes = _codes(topic_id, terms)
        tally.update(codes.keys())
        entries.append({"key": passage.id, "codes": " ".join(map(str, codes))})
    db.write(passages.insert(), [passage._asdict() for passage, _ in new])
    db.write(_ENTER, entries)
    db.write(_TALLY, [{"topic_id": topic_id, "term": code, "passages": n} for code, n in tally.items()])


def remove(db: Db, message_id: int) -> None:
    """Index entries without their passage match nothing."""
    db.write(passages.delete().where(passages.c.message_id == message_id))
    db.write(_MARK, {"key": message_id, "indexed": False})


async def unindexed(db: Db, topic_id: int, limit: int) -> list[Message]:
    """Finished messages on the path that a search would miss, the latest first."""
    run = select(runs.c.on_path).where(runs.c.id == messages.c.run_id).scalar_subquery()
    query = (
        select(*columns(messages, Message))
        .where(messages.c.topic_id == topic_id, ~messages.c.indexed, run)
        .where(messages.c.deleted_at.is_(None), messages.c.status != "streaming")
    )
    return [Message(*row) for row in await db.rows(query.order_by(messages.c.id.desc()).limit(limit))]


async def counts(db: Db, topic_id: int, terms: Iterable[str]) -> tuple[int, dict[str, int]]:
    """How many passages the topic has, and how many hold each term that any holds."""
    codes = _codes(topic_id, terms)
    rows = await db.rows(_COUNTS, topic=topic_id, terms=[_ALL, *codes])
    found = {row.term: row.passages for row in rows}
    return found.pop(_ALL, 0), {codes[code]: count for code, count in found.items()}


async def postings(
    db: Db, topic_id: int, terms: Sequence[str], upto: int, shown: Collection[int]
) -> list[tuple[str, int]]:
    """Each term with each passage that holds it, leaving out the text of the messages `shown`."""
    elsewhere = (passages.c.source != "") | passages.c.message_id.not_in(
        bindparam("shown", literal_execute=True)
    )
    each = [
        _matching(topic_id, [term], literal(term), passages.c.id).where(
            messages.c.position <= upto, elsewhere
        )
        for term in terms
    ]
    return [(term, key) for term, key in await db.rows(union_all(*each), shown=list(shown))]


async def holding_all(db: Db, topic_id: int, terms: Collection[str], limit: int) -> list[int]:
    query = _matching(topic_id, terms, passages.c.id).order_by(_index.c.rowid.desc()).limit(limit)
    return [key for (key,) in await db.rows(query)]


async def read(db: Db, ids: Collection[int]) -> list[tuple[Passage, str]]:
    """Passages in story order, each with its speaker's name, which is empty for the bot."""
    query = (
        select(messages.c.author_name, *columns(passages, Passage))
        .join_from(passages, messages, messages.c.id == passages.c.message_id)
        .where(passages.c.id.in_(ids))
        .order_by(messages.c.position, passages.c.id)
    )
    return [(Passage(*fields), name) for name, *fields in await db.rows(query)]


def _matching(topic_id: int, terms: Iterable[str], *wanted: Any) -> Select[*tuple[Any, ...]]:
    return (
        select(*wanted)
        .join_from(_index, passages, passages.c.id == _index.c.rowid)
        .join(messages, messages.c.id == passages.c.message_id)
        .join(runs, runs.c.id == messages.c.run_id)
        .where(_index.c.passage_terms.match(" ".join(map(str, _codes(topic_id, terms)))))
        .where(messages.c.topic_id == topic_id, runs.c.on_path, messages.c.deleted_at.is_(None))
    )
