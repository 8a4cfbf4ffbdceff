"""The SQL that SQLAlchemy cannot write for both databases by itself: upserts and the term index."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import (
    BigInteger,
    ClauseElement,
    Connection,
    Insert,
    Table,
    Text,
    bindparam,
    column,
    table,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql import SyntaxExtension
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.sql.visitors import InternalTraversal


class _OnConflict(SyntaxExtension, ClauseElement):
    """Both databases spell it alike, but SQLAlchemy has a separate construct for each."""

    _traverse_internals = [("sql", InternalTraversal.dp_string)]  # noqa: RUF012

    def __init__(self, sql: str) -> None:
        self.sql = sql

    def apply_to_insert(self, insert_stmt: Insert) -> None:
        insert_stmt.apply_syntax_extension_point(self.append_replacing_same_type, "post_values")


@compiles(_OnConflict)
def _on_conflict(element: _OnConflict, _: SQLCompiler, **__: Any) -> str:
    return element.sql


def _upsert(into: Table, assignment: str) -> Insert:
    key = ", ".join(f'"{each.name}"' for each in into.primary_key)
    changes = ", ".join(assignment.format(f'"{each.name}"') for each in into.c if not each.primary_key)
    action = f"UPDATE SET {changes}" if assignment and changes else "NOTHING"
    return into.insert().ext(_OnConflict(f"ON CONFLICT ({key}) DO {action}"))


def insert_new(into: Table) -> Insert:
    """A row that has the same key stays as it is."""
    return _upsert(into, "")


def insert_or_replace(into: Table) -> Insert:
    return _upsert(into, "{0} = excluded.{0}")


def insert_or_add(into: Table) -> Insert:
    """The numbers are added to those of a row that has the same key."""
    return _upsert(into, f'{{0}} = "{into.name}".{{0}} + excluded.{{0}}')


# A contentless FTS5 table on SQLite. On PostgreSQL, an array for each passage, under a GIN index.
# The last two columns are FTS5's own, and take its commands.
term_index = table(
    "passage_terms", column("rowid", BigInteger), column("terms"), column("passage_terms"), column("rank")
)


def spelled(codes: Iterable[int]) -> str:
    """Terms as the statements below take them."""
    return " ".join(map(str, codes))


class _Terms(FunctionElement[Any]):
    inherit_cache = True


class HasTerms(FunctionElement[bool]):
    """The index's row holds every term that the argument spells."""

    inherit_cache = True


@compiles(_Terms)
def _terms_as_words(element: _Terms, compiler: SQLCompiler, **options: Any) -> str:
    return compiler.process(element.clauses, **options)


@compiles(_Terms, "postgresql")
def _terms_as_array(element: FunctionElement[Any], compiler: SQLCompiler, **options: Any) -> str:
    return f"string_to_array({compiler.process(element.clauses, **options)}, ' ')::bigint[]"


@compiles(HasTerms)
def _match(element: HasTerms, compiler: SQLCompiler, **options: Any) -> str:
    return f"passage_terms.passage_terms MATCH {compiler.process(element.clauses, **options)}"


@compiles(HasTerms, "postgresql")
def _contain(element: HasTerms, compiler: SQLCompiler, **options: Any) -> str:
    return f"passage_terms.terms @> {_terms_as_array(element, compiler, **options)}"


ENTER_TERMS = term_index.insert().values(rowid=bindparam("key"), terms=_Terms(bindparam("codes", type_=Text)))


def term_listing(connection: Connection) -> str:
    """A query for each passage's id and spelled terms."""
    if connection.dialect.name == "postgresql":
        return "SELECT rowid, array_to_string(terms, ' ') FROM passage_terms ORDER BY rowid"
    # FTS5 lists its entries only by term, and keeps those of deleted passages.
    connection.exec_driver_sql(
        "CREATE VIRTUAL TABLE IF NOT EXISTS temp.entries USING fts5vocab(main, passage_terms, instance)"
    )
    return (
        "SELECT * FROM (SELECT doc, group_concat(term, ' ') AS terms FROM temp.entries GROUP BY doc) "
        "WHERE doc IN (SELECT id FROM passages)"
    )
