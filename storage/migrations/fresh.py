"""Make the newest schema in an empty database, which spares a first start Alembic's time and memory."""

from sqlalchemy import Column, Connection, MetaData, PrimaryKeyConstraint, String, Table

from storage import schema_workers as schema_workers  # Its tables join the metadata.
from storage.schema import metadata

_VERSION = Table(
    "alembic_version",
    MetaData(),
    Column("version_num", String(32), nullable=False),
    PrimaryKeyConstraint("version_num", name="alembic_version_pkc"),
)


def create(connection: Connection, revision: str) -> None:
    metadata.create_all(connection, checkfirst=False)
    make_search_index(connection)
    _VERSION.create(connection, checkfirst=True)
    connection.execute(_VERSION.insert().values(version_num=revision))


def make_search_index(connection: Connection) -> None:
    """The first revision uses it too, and needs a copy of its own before this changes."""
    run = connection.exec_driver_sql
    if connection.dialect.name == "sqlite":
        run("CREATE VIRTUAL TABLE passage_terms USING fts5(terms, content='', detail=none, columnsize=0)")
        return
    run(
        "CREATE TABLE passage_terms "
        "(rowid BIGINT PRIMARY KEY REFERENCES passages ON DELETE CASCADE, terms BIGINT[] NOT NULL)"
    )
    # Every search reads all that is pending, so the list is kept to the least size, in kB.
    run("CREATE INDEX ix_passage_terms ON passage_terms USING gin (terms) WITH (gin_pending_list_limit = 64)")
