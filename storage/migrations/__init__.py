"""Bring a database to the newest schema. Revisions are numbered, and their files start with the number."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

_HERE = Path(__file__).parent


class NewerDatabaseError(Exception):
    pass


def known() -> list[str]:
    return sorted(file.name.partition("_")[0] for file in _HERE.glob("versions/[0-9]*.py"))


def newest() -> str:
    return known()[-1]


def revision_of(connection: Connection) -> str | None:
    """None for a database that Forktale has not set up."""
    if not inspect(connection).has_table("alembic_version"):
        return None
    current: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if current is not None and current not in known():
        raise NewerDatabaseError("a newer Forktale wrote it")
    return current


def is_current(connection: Connection) -> bool:
    return revision_of(connection) == newest()


def migrate(connection: Connection, revision: str = "") -> None:
    """Up to `revision` or the newest, in the caller's transaction, which must keep other migrations out."""
    current, revision = revision_of(connection), revision or newest()
    if current is None and revision == newest():
        from storage.migrations import fresh

        fresh.create(connection, revision)
    elif current != revision:
        upgrade(connection, revision)


def upgrade(connection: Connection, revision: str) -> None:
    # Importing Alembic would slow every start that has nothing to migrate.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_HERE).replace("%", "%%"))
    command.upgrade(config, revision)
