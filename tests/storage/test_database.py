import asyncio
import contextlib
import sqlite3

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import create_engine

from storage import spaces
from storage.database import CannotOpenError, Database
from storage.schema import metadata


@pytest.fixture
async def database(tmp_path):
    async with contextlib.aclosing(await Database.open(f"sqlite:///{tmp_path}/new/story.db")) as opened:
        yield opened


async def owners(database):
    async with database.transaction() as db:
        return await spaces.claimed_owners(db)


async def test_the_migrations_build_the_schema_in_a_private_wal_file(database, tmp_path):
    file = tmp_path / "new/story.db"
    engine = create_engine(f"sqlite:///{file}")
    with engine.connect() as connection:
        options = {"include_name": lambda name, *_: not (name or "").startswith("passage_terms")}
        assert compare_metadata(MigrationContext.configure(connection, opts=options), metadata) == []
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
    engine.dispose()
    assert file.stat().st_mode & 0o077 == 0


async def test_a_failed_transaction_leaves_nothing_even_after_it_has_read_its_writes(database):
    with pytest.raises(LookupError):
        async with database.transaction() as db:
            spaces.add_owner(db, "discord:1")
            assert await spaces.claimed_owners(db) == {"discord:1"}
            assert await owners(database) == set()
            raise LookupError

    assert await owners(database) == set()


async def test_cancelled_transactions_are_whole_or_absent_and_break_nothing(database):
    async def add_pair(n):
        async with database.transaction() as db:
            await spaces.claimed_owners(db)
            spaces.add_owner(db, f"a{n}")
            await spaces.claimed_owners(db)
            spaces.add_owner(db, f"b{n}")

    for n in range(60):
        task = asyncio.create_task(add_pair(n))
        for _ in range(n * 5):
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
    await add_pair("last")

    stored = await owners(database)
    assert "blast" in stored
    assert {key[1:] for key in stored if key[0] == "a"} == {key[1:] for key in stored if key[0] == "b"}


async def test_a_database_from_a_newer_release_is_refused_untouched(tmp_path):
    url = f"sqlite:///{tmp_path}/story.db"
    await (await Database.open(url)).aclose()
    with contextlib.closing(sqlite3.connect(tmp_path / "story.db")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    before = (tmp_path / "story.db").read_bytes()

    with pytest.raises(CannotOpenError, match="newer Forktale"):
        await Database.open(url)
    assert (tmp_path / "story.db").read_bytes() == before
