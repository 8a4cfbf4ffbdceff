"""Take text out of the search index for good. Its numbers would confirm a word that someone had guessed."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from sqlalchemy import bindparam, exists, func, select

from storage.database import Database, Db
from storage.dialects import spelled
from storage.dialects import term_index as _index
from storage.schema import messages, passages, term_counts
from storage.search import _ALL, _codes

_MERGED_PAGES = 64

# These speak to SQLite's FTS5. On PostgreSQL a passage takes its entries with it.
_ENTER = _index.insert().values(rowid=bindparam("key"), terms="")
_DELETE = _index.insert().values(passage_terms="delete", rowid=bindparam("key"), terms=bindparam("codes"))
_COUNT = (term_counts.c.topic_id == bindparam("topic")) & (term_counts.c.term == bindparam("code"))
_LOWER = term_counts.update().where(_COUNT).values(passages=term_counts.c.passages - bindparam("fewer"))
_DROP_SPENT = term_counts.delete().where(_COUNT, term_counts.c.passages <= 0)
_STRAYS = select(_index.c.rowid).where(
    _index.c.passage_terms.match(bindparam("code")), ~exists().where(passages.c.id == _index.c.rowid)
)


async def passages_of(db: Db, message_ids: Collection[int]) -> list[tuple[int, int, int, str]]:
    """Each one's id, message, topic and text."""
    query = select(passages.c.id, passages.c.message_id, messages.c.topic_id, passages.c.text)
    query = query.join_from(passages, messages, messages.c.id == passages.c.message_id)
    rows = await db.rows(query.where(passages.c.message_id.in_(message_ids)).order_by(passages.c.id))
    return [(key, message_id, topic_id, text) for key, message_id, topic_id, text in rows]


def remove(db: Db, found: Sequence[tuple[int, int, set[str]]]) -> Counter[tuple[int, int]]:
    """`found` has each passage's id, topic and terms. The index stores no text, so it must be told them.

    Returns what `lower_counts` is owed, by topic and term.
    """
    tally, entries = Counter[tuple[int, int]](), []
    for key, topic_id, terms in found:
        codes = _codes(topic_id, terms)
        tally.update((topic_id, code) for code in (_ALL, *codes))
        entries.append({"key": key, "codes": spelled(codes)})
    db.write(passages.delete().where(passages.c.id.in_([key for key, *_ in found])))
    if not db.is_postgres:
        db.write(_DELETE, entries)
    return tally


def lower_counts(db: Db, tally: Iterable[tuple[tuple[int, int], int]]) -> None:
    rows = [{"topic": topic_id, "code": code, "fewer": count} for (topic_id, code), count in tally]
    db.write(_LOWER, rows)
    db.write(_DROP_SPENT, rows)


def unmark(db: Db, message_ids: Collection[int]) -> None:
    db.write(messages.update().where(messages.c.id.in_(message_ids)).values(indexed=False))


async def remove_strays(db: Db, topic_id: int, terms: Iterable[str]) -> None:
    """An edit or a deletion drops a passage and leaves its entries. These are found by their terms."""
    codes = _codes(topic_id, terms)
    for code in codes:
        found = () if db.is_postgres else await db.rows(_STRAYS, code=str(code))
        if strays := [{"key": key, "codes": str(code)} for (key,) in found]:
            # The index counts its rows, and takes each deletion for a whole one.
            db.write(_ENTER, [{"key": stray["key"]} for stray in strays])
            db.write(_DELETE, strays)
            await db.commit()


def drop_counts(db: Db, topic_id: int, terms: Iterable[str]) -> None:
    db.write(
        term_counts.delete()
        .filter_by(topic_id=topic_id)
        .where(term_counts.c.term.in_(_codes(topic_id, terms)))
    )


async def compact(database: Database) -> None:
    """A deletion only adds a note beside its entry. Both go when the whole index is merged into one piece."""
    pages, changes = -_MERGED_PAGES, select(func.total_changes())
    while not database.is_postgres:
        async with database.transaction() as db:
            db.lock("index")
            before = await db.value(changes)
            db.write(_index.insert().values(passage_terms="merge", rank=pages))
            if await db.value(changes) - before < 2:
                return
        pages = _MERGED_PAGES
