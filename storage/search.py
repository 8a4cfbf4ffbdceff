"""The full-text index. It holds terms only as numbers, salted by topic, so no word can be read from it."""

import functools
import zlib
from collections import Counter
from collections.abc import Collection, Container, Iterable, Sequence
from typing import Any

from sqlalchemy import Executable, Select, Text, bindparam, literal, literal_column, select, union_all

from storage.database import Db
from storage.dialects import ENTER_TERMS, HasTerms, insert_or_add, spelled, term_index
from storage.records import Message, Passage
from storage.schema import columns, messages, passages, runs, term_counts

_ALL = -1
"""Counts every passage of a topic."""

_TALLY = insert_or_add(term_counts)
_COUNTS = select(term_counts.c.term, term_counts.c.passages).where(
    term_counts.c.topic_id == bindparam("topic"), term_counts.c.term.in_(bindparam("terms", expanding=True))
)
_READ = (
    select(messages.c.author_name, *columns(passages, Passage))
    .join_from(passages, messages, messages.c.id == passages.c.message_id)
    .where(passages.c.id.in_(bindparam("ids", expanding=True)))
    .order_by(messages.c.position, passages.c.id)
)
# Not a join, which would let a planner start from the path, and search the index once for each run.
_ON_PATH = select(runs.c.on_path).where(runs.c.id == messages.c.run_id).scalar_subquery()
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
        entries.append({"key": passage.id, "codes": spelled(codes)})
    db.write(passages.insert(), [passage._asdict() for passage, _ in new])
    db.write(ENTER_TERMS, entries)
    db.write(_TALLY, [{"topic_id": topic_id, "term": code, "passages": n} for code, n in tally.items()])


async def texts_of(db: Db, message_id: int) -> list[str]:
    query = select(passages.c.text).where(passages.c.message_id == message_id).order_by(passages.c.id)
    return [text for (text,) in await db.rows(query)]


def remove(db: Db, topic_id: int, message_id: int, old: Sequence[set[str]]) -> None:
    """`old` holds the terms of each of its passages. Index entries without their passage match nothing."""
    if old:
        tally = Counter([_ALL] * len(old) + [code for terms in old for code in _codes(topic_id, terms)])
        db.write(_TALLY, [{"topic_id": topic_id, "term": code, "passages": -n} for code, n in tally.items()])
    db.write(passages.delete().where(passages.c.message_id == message_id))
    db.write(_MARK, {"key": message_id, "indexed": False})


async def unindexed(db: Db, topic_id: int, limit: int) -> list[Message]:
    """Finished messages on the path that a search would miss: the latest ones, oldest first.

    Until the commit, nobody else can change or index them.
    """
    query = (
        select(*columns(messages, Message))
        .where(messages.c.topic_id == topic_id, ~messages.c.indexed, _ON_PATH)
        # Spelled out: for a bound value PostgreSQL expects no rows, and so sorts them all.
        .where(messages.c.deleted_at.is_(None), messages.c.status != literal_column("'streaming'"))
    )
    if not await db.rows(query.limit(1)):
        return []
    db.lock(f"index {topic_id}")
    latest = query.order_by(messages.c.id.desc()).limit(limit).with_for_update(of=messages)
    return [Message(*row) for row in await db.rows(latest)][::-1]


async def counts(db: Db, topic_id: int, terms: Iterable[str]) -> tuple[int, dict[str, int]]:
    """How many passages the topic has, and how many hold each term that any holds."""
    codes = _codes(topic_id, terms)
    rows = await db.rows(_COUNTS, topic=topic_id, terms=[_ALL, *codes])
    found = {row.term: row.passages for row in rows if row.passages > 0}
    return found.pop(_ALL, 0), {codes[code]: count for code, count in found.items()}


async def postings(
    db: Db, topic_id: int, terms: Sequence[str], upto: int, shown: Container[int]
) -> list[tuple[str, int]]:
    """Each term with each passage that holds it, leaving out the text of the messages `shown`."""
    queries = {f"query{number}": _query(topic_id, [term]) for number, term in enumerate(terms)}
    rows = await db.rows(_postings(len(terms)), topic=topic_id, upto=upto, **queries)
    return [(terms[number], key) for number, key, message, source in rows if source or message not in shown]


async def holding_all(db: Db, topic_id: int, terms: Collection[str], limit: int) -> list[int]:
    query = _matching("query", passages.c.id).order_by(term_index.c.rowid.desc()).limit(limit)
    return [key for (key,) in await db.rows(query, topic=topic_id, query=_query(topic_id, terms))]


async def read(db: Db, ids: Collection[int]) -> list[tuple[Passage, str]]:
    """Passages in story order, each with its speaker's name, which is empty for the bot."""
    return [(Passage(*fields), name) for name, *fields in await db.rows(_READ, ids=list(ids))]


def _query(topic_id: int, terms: Iterable[str]) -> str:
    return spelled(_codes(topic_id, terms))


@functools.cache
def _postings(count: int) -> Executable:
    wanted = passages.c.id, passages.c.message_id, passages.c.source
    each = (_matching(f"query{number}", literal(number), *wanted) for number in range(count))
    return union_all(*(query.where(messages.c.position <= bindparam("upto")) for query in each))


def _matching(parameter: str, *wanted: Any) -> Select[*tuple[Any, ...]]:
    return (
        select(*wanted)
        .join_from(term_index, passages, passages.c.id == term_index.c.rowid)
        .join(messages, messages.c.id == passages.c.message_id)
        .where(HasTerms(bindparam(parameter, type_=Text)))
        .where(messages.c.topic_id == bindparam("topic"), _ON_PATH, messages.c.deleted_at.is_(None))
    )
