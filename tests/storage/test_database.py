import asyncio
import contextlib
import json
import time

import pytest
from sqlalchemy import inspect, select

from storage import ids, migrations, spaces
from storage.database import CannotOpenError, Database, backend_for
from storage.schema import files
from tests import databases


async def owners(database):
    async with database.transaction() as db:
        return await spaces.claimed_owners(db)


async def test_the_migrations_build_what_a_new_database_has(database, tmp_path):
    def shape(connection):
        found = inspect(connection)
        parts = found.get_columns, found.get_pk_constraint, found.get_foreign_keys, found.get_indexes
        return {
            table: json.dumps([part(table) for part in (*parts, found.get_table_options)], default=str)
            for table in found.get_table_names()
        }

    empty = databases.new_postgres() if databases.SERVER else f"sqlite:///{tmp_path}/migrated.db"
    async with contextlib.aclosing(backend_for(empty)) as backend, backend.alone() as connection:
        await connection.run_sync(migrations.upgrade, migrations.newest())
        migrated = await connection.run_sync(shape)
    async with database.snapshot() as connection:
        assert await connection.run_sync(shape) == migrated
    assert {"messages", "tenures", "passage_terms", "alembic_version"} < migrated.keys()


async def test_a_new_file_is_private_and_in_wal_mode(tmp_path):
    url = f"sqlite:///{tmp_path}/new/story.db"
    async with contextlib.aclosing(await Database.open(url, serving=True)):
        assert {file.stat().st_mode & 0o077 for file in tmp_path.rglob("*")} == {0}
    assert databases.query(url, "PRAGMA journal_mode") == [("wal",)]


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


async def test_a_fence_is_checked_inside_each_write_transaction_and_by_no_read(database):
    seen = []

    async def check(db):
        spaces.add_owner(db, f"check {len(seen)}")
        seen.append(await spaces.claimed_owners(db))
        if len(seen) == 3:
            raise PermissionError

    fenced = database.fenced(check)
    assert await owners(fenced) == set()
    with pytest.raises(PermissionError):
        async with fenced.transaction() as db:
            for name in "abc":
                spaces.add_owner(db, name)
                await spaces.claimed_owners(db)
                await db.commit()

    assert seen[:2] == [{"check 0"}, {"check 0", "a", "check 1"}]
    assert await owners(database) == {"check 0", "a", "check 1", "b"}


def test_ids_rise_and_read_as_times():
    began = time.time_ns()
    made = [ids.new_id(), *ids.new_ids(1000), *ids.new_ids(0), ids.new_id()]

    assert made == sorted(set(made))
    assert len(made) == 1002
    assert began <= made[0] < made[-1] < time.time_ns() + 10**9
    assert len({key % ids.PROCESSES for key in made}) == 1


async def test_a_database_from_a_newer_release_is_refused(url):
    await (await Database.open(url)).aclose()
    databases.query(url, "UPDATE alembic_version SET version_num = '9999'")

    with pytest.raises(CannotOpenError, match="newer Forktale"):
        await Database.open(url)


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
async def test_a_newer_file_is_left_untouched(tmp_path, journal):
    def state():
        return {file.name: (file.stat().st_mode, file.read_bytes()) for file in tmp_path.iterdir()}

    url = f"sqlite:///{tmp_path}/story.db"
    databases.query(url, f"PRAGMA journal_mode = {journal}")
    databases.query(url, "CREATE TABLE alembic_version AS SELECT '9999' AS version_num")
    (tmp_path / "story.db").chmod(0o644)
    before = state()

    with pytest.raises(CannotOpenError, match="newer Forktale"):
        await Database.open(url, serving=True)
    assert state() == before


@databases.sqlite_only
async def test_one_process_serves_a_file_until_it_is_killed(url, tmp_path, start, forktale):
    first = await start(url, "chat")
    try:
        first.stdin.write(b"Hello.\n")
        assert await first.stdout.readline()
        (tmp_path / "link.db").symlink_to(tmp_path / "forktale.db")
        refusal = await forktale(f"sqlite:///{tmp_path}/link.db", "run", status=1)
        assert refusal.startswith("Another Forktale process is using the database")
        assert "Saved 1 story" in await forktale(url, "backup")
        assert "Saved as" in await forktale(url, "export", "jsonl")
    finally:
        first.kill()
        await first.communicate()

    await (await Database.open(url, serving=True)).aclose()


@databases.sqlite_only
async def test_rewriting_the_file_gives_way_to_writers_unless_it_must_not(database):
    async with database.transaction() as db:
        db.write(files.insert(), [{"digest": str(n), "text": "", "data": bytes(10**6)} for n in range(100)])

    async def write_on():
        while True:
            async with database.transaction() as db:
                spaces.add_receipt(db, str(ids.new_id()))

    writing = asyncio.create_task(write_on())
    try:
        # One may get through before its first look at who is waiting.
        while await database.empty_log(5):
            assert not writing.done()
        assert await database.empty_log(5, insist=True)
        assert not writing.done()
    finally:
        writing.cancel()
        await asyncio.wait([writing])
    async with database.transaction() as db:
        assert len(await db.rows(select(files.c.digest))) == 100


async def test_a_commit_that_is_cancelled_twice_ends_once(database):
    async def write():
        async with database.transaction() as db:
            spaces.add_receipt(db, "first")
            await spaces.has_receipt(db, "first")
            committing.set()

    committing = asyncio.Event()
    writing = asyncio.create_task(write())
    await committing.wait()
    for _ in range(2):
        writing.cancel()
        await asyncio.sleep(0)
    await asyncio.wait([writing])
    assert writing.cancelled()
    async with database.transaction() as db:
        spaces.add_receipt(db, "second")
        assert await spaces.has_receipt(db, "first")
