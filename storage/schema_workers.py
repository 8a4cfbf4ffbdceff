"""The tables through which workers cooperate. Their rows are short-lived, and no backup holds them."""

from typing import Any

from sqlalchemy import BigInteger, Column, Double, LargeBinary, Table, Text

from storage.schema import metadata


def _key(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


# Who may write to each partition. Every write transaction holds its row until the commit.
tenures = Table(
    "tenures",
    metadata,
    _key("kind", BigInteger),
    _key("number", BigInteger),
    Column("total", BigInteger, nullable=False),
    Column("holder", BigInteger, nullable=False),
)

handovers = Table(
    "handovers",
    metadata,
    _key("address", Text),
    _key("id", BigInteger),
    Column("until", Double, nullable=False),
    Column("taker", BigInteger, nullable=False),
    Column("body", LargeBinary, nullable=False),
)

notes = Table(
    "notes",
    metadata,
    _key("kind", Text),
    _key("key", Text),
    Column("until", Double, nullable=False),
    Column("value", Text, nullable=False),
)

# What is set aside for model calls that are running.
holds = Table(
    "holds",
    metadata,
    _key("account", Text),
    _key("id", BigInteger),
    Column("worker", BigInteger, nullable=False),
    Column("tokens", BigInteger, nullable=False),
    Column("unpriced_tokens", BigInteger, nullable=False),
    Column("cost", Double, nullable=False),
)

TRANSIENT = frozenset(table.name for table in (tenures, handovers, notes, holds))
