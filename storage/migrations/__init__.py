"""Bring a database to the newest schema. Revisions are numbered, and their files start with the number."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

_HERE = Path(__file__).parent


class NewerDatabaseError(Exception):
    pass


def is_current(connection: Connection) -> bool:
    known = sorted(file.name.partition("_")[0] for file in _HERE.glob("versions/[0-9]*.py"))
    if inspect(connection).has_table("alembic_version"):
        current = connection.scalar(text("SELECT version_num FROM alembic_version"))
        if current == known[-1]:
            return True
        if current not in known:
            raise NewerDatabaseError("a newer Forktale wrote it")
    return False


def migrate(connection: Connection) -> None:
    if is_current(connection):
        return

    # Importing Alembic would slow every start that has nothing to migrate.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_HERE).replace("%", "%%"))
    # The SQLite driver would commit each CREATE by itself, and a crash would leave half a schema.
    connection.exec_driver_sql("BEGIN IMMEDIATE")
    command.upgrade(config, "head")
