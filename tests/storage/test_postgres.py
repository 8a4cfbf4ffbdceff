"""What only a server can do to us: run many writers at once, and go away."""

import asyncio
import contextlib
import random
import traceback

import pytest
from sqlalchemy import make_url, select, text

from adapters.cli import machine
from storage import ids, messages, spaces, usage
from storage.database import CannotOpenError, Database, StorageError, UnavailableError
from storage.records import Spent
from storage.schema import files, owners, queued, settings
from storage.sweeping import sweep
from tests import databases
from tests.harness import until

pytestmark = databases.postgres_only
PASSWORD = "hunter2-of-the-test"


class Relay:
    """Stands before the server, and can go down as it would."""

    def __init__(self, url):
        self.target, self.port, self.writers = make_url(url), 0, []

    async def up(self):
        self.server = await asyncio.start_server(self._accept, "127.0.0.1", self.port)
        self.port = self.server.sockets[0].getsockname()[1]
        near = self.target.set(host="127.0.0.1", port=self.port, password=self.target.password or PASSWORD)
        return near.render_as_string(hide_password=False)

    async def down(self):
        self.server.close()
        for writer in self.writers:
            writer.close()
        await asyncio.sleep(0.01)

    async def _accept(self, reader, writer):
        far_reader, far_writer = await asyncio.open_connection(self.target.host, self.target.port or 5432)
        self.writers += writer, far_writer
        await asyncio.gather(self._copy(reader, far_writer), self._copy(far_reader, writer))

    async def _copy(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)


async def add_owner(database, name):
    async with database.transaction() as db:
        spaces.add_owner(db, name)


async def claimed(database):
    async with database.transaction() as db:
        return await spaces.claimed_owners(db)


async def snapshot(database):
    async with database.snapshot() as connection:
        return set(await connection.scalars(select(owners.c.id)))


async def someone_waits(url):
    waiting = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    await until(lambda: databases.query(url, waiting))


async def test_an_outage_is_unavailable_and_heals_by_itself(url):
    relay = Relay(url)
    async with contextlib.aclosing(await Database.open(await relay.up())) as database:
        with pytest.raises(UnavailableError):
            async with database.transaction() as db:
                spaces.add_owner(db, "cut off")
                await spaces.claimed_owners(db)
                await relay.down()
        # More often than there are connections, so a leaked one would show.
        for attempt in [claimed, snapshot, lambda database: add_owner(database, "refused")] * 20:
            with pytest.raises(UnavailableError) as failure:
                await attempt(database)
            assert PASSWORD not in "".join(traceback.format_exception(failure.value))

        await relay.up()
        await add_owner(database, "kept")
        # A restart between two transactions is not even noticed.
        for attempt in (claimed, snapshot, lambda database: add_owner(database, "kept")):
            await asyncio.gather(*(claimed(database) for _ in range(4)))
            await relay.down()
            await relay.up()
            await attempt(database)
        assert await claimed(database) == {"kept"}
    await relay.down()


async def test_a_failure_to_open_names_the_cause_and_never_the_password(url):
    relay = Relay(url)
    near = await relay.up()
    latin = make_url(databases.new_postgres("TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'")).database
    for address, cause in (
        (f"{near}_typo", "does not exist"),
        (f"{near}?sslmode=never&password={PASSWORD}", "sslmode"),
        (f"{near.rpartition('/')[0]}/{latin}", "not in UTF-8"),
        (f"postgresql://me:a@{PASSWORD}@127.0.0.1:{relay.port}/story", "%40"),
        (f"postgresql://me:{PASSWORD}/story", "must name"),
    ):
        with pytest.raises(CannotOpenError, match=cause) as failure:
            await Database.open(address)
        assert PASSWORD not in str(failure.value)
    await relay.down()
    with pytest.raises(CannotOpenError, match="and the server"):
        await Database.open(near)


async def test_an_error_quotes_no_story_text_and_cannot_be_committed_over(database):
    secret = "The ghost" + " is Ash."
    for row in ({"space_id": secret, "channel_id": "", "name": "", "value": None}, {"space_id": [secret]}):
        with pytest.raises(StorageError) as failure:
            async with database.transaction() as db:
                spaces.add_owner(db, "lost")
                db.write(settings.insert(), {"channel_id": "", "name": "", "value": ""} | row)
                with contextlib.suppress(StorageError):
                    await spaces.claimed_owners(db)
        assert not isinstance(failure.value, UnavailableError)
        assert secret not in "".join(traceback.format_exception(failure.value))


async def test_processes_that_start_together_migrate_once_and_never_share_an_id():
    url, numbers = databases.new_postgres(), []

    async def join(stack):
        database = await stack.enter_async_context(contextlib.aclosing(await Database.open(url)))
        await claimed(database)

    async with contextlib.AsyncExitStack() as stack:
        await asyncio.gather(*(join(stack) for _ in range(4)))
        # Numbers are tried at random, so leave only two that are free.
        taken = "SELECT DISTINCT classid::int, objid::int FROM pg_locks WHERE locktype = 'advisory'"
        held = databases.query(
            url, f"{taken} AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
        )
        kind = max(held)[0]
        free = sorted(set(range(ids.PROCESSES)) - {number for each, number in held if each == kind})
        assert len(free) == ids.PROCESSES - 4
        others = stack.enter_context(contextlib.closing(databases.connect(url)))
        others.execute("SELECT pg_advisory_lock_shared(?, unnest(?::int[]))", (kind, free[2:]))
        for _ in range(2):
            await join(stack)
            numbers.append(ids.new_id() % ids.PROCESSES)
        with pytest.raises(CannotOpenError, match="which is the most"):
            await join(stack)

    assert sorted(numbers) == free[:2]


async def test_an_open_transaction_holds_up_no_other(database):
    async with database.transaction() as db:
        spaces.add_owner(db, "slow")
        await spaces.claimed_owners(db)
        await add_owner(database, "quick")
        assert await claimed(database) == {"quick"}


async def test_shared_rows_take_many_writers_at_once(database):
    async def spend(number):
        async with database.transaction() as db:
            await db.rows(text("SELECT 1"))
            spaces.add_owner(db, f"owner {number}")
            await spaces.claimed_owners(db)
            for account in random.Random(number).sample("abcdef", 6):
                usage.spend(db, [account], 1, Spent(2**31, 0, 0.5))

    async def settle(number):
        async with database.transaction() as db:
            spaces.set_setting(db, "space", "", "reply", str(number))
            spaces.allow(db, "space")
            messages.keep_file(db, "digest", "text", b"data")

    await asyncio.gather(*(work(number) for number in range(30) for work in (spend, settle)))

    async with database.transaction() as db:
        assert sorted(await usage.spent_since(db, 1)) == [(a, 1, Spent(30 * 2**31, 0, 15)) for a in "abcdef"]
        assert len(await db.rows(select(settings))) == len(await db.rows(select(files))) == 1


async def test_the_sweep_waits_for_a_post_that_is_taking_up_an_unused_file(database, url):
    async def sweeping():
        async with database.transaction() as db:
            await sweep(db, 0)

    async with database.transaction() as db:
        messages.keep_file(db, "wanted", "", b"1")
        messages.keep_file(db, "unused", "", b"2")
    async with database.transaction() as db:
        messages.keep_file(db, "wanted", "", b"1")
        await spaces.claimed_owners(db)
        task = asyncio.create_task(sweeping())
        await someone_waits(url)
        blank = {column.name: column.type.python_type() for column in queued.c if not column.nullable}
        db.write(queued.insert(), blank | {"attachments": [{"digest": "wanted"}]})
    await task

    assert databases.query(url, "SELECT digest FROM files") == [("wanted",)]


async def test_text_sorts_by_bytes_and_numbers_are_wide_whatever_the_server_prefers(url):
    kinds = (
        "SELECT DISTINCT data_type, collation_name FROM information_schema.columns "
        "WHERE table_schema = 'public' AND data_type IN ('text', 'integer', 'smallint')"
    )
    assert databases.query(url, kinds) == [("text", "C")]


async def test_doctor_looks_without_setting_anything_up(url):
    async def said(address):
        return " ".join([finding.text async for finding in machine.database(address)])

    bare = databases.new_postgres()
    assert (await said(url)).endswith(" answers.")
    assert "the next start will set up its tables" in await said(bare)
    assert databases.query(bare, "SELECT 1 FROM pg_tables WHERE schemaname = 'public'") == []
    assert "does not exist" in await said(f"{url}_typo")
