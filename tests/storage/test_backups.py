"""With a PostgreSQL server these move data both ways. Without, from one SQLite file to another."""

import asyncio
import contextlib
import filecmp
import gzip
import itertools
import math
import re
import shutil
from pathlib import Path

import pytest
from sqlalchemy import JSON, Boolean, Double, LargeBinary, Text, select

from adapters.cli import backups
from adapters.cli.config import Config
from bot.errors import SetupError
from bot.events import Place
from storage import migrations, spaces
from storage.database import Database
from storage.schema import metadata, pins
from storage.schema_workers import TRANSIENT
from tests import databases
from tests.bot.session.play import Play
from tests.bot.transfer.files import HOST, exported, long_chat
from tests.stage import HALL
from tests.storage import sample

AWKWARD = "nul \0, escapes \ufdd00 \ufdd01, \U0001f56f, NaN \\u0000 '\"\n"


@pytest.fixture(params=["sqlite to postgres", "postgres to sqlite"] if databases.SERVER else ["sqlite"])
def pair(request, tmp_path):
    """Where to back up from, and where to restore to."""
    urls = [f"sqlite:///{tmp_path}/old.db", f"sqlite:///{tmp_path}/new/story.db"]
    if databases.SERVER:
        urls[request.param.startswith("sqlite")] = databases.new_postgres()
    return urls


def playing(url, folder):
    play = Play(folder)
    play.url = url
    return play


async def back_up(url, path):
    await backups.back_up(Config(storage={"url": url}), path)


async def restore(url, path):
    await backups.restore(Config(storage={"url": url}), path)


async def contents(url):
    async with contextlib.aclosing(await Database.open(url)) as database, database.transaction() as db:
        return {t.name: await db.rows(select(t).order_by(*t.primary_key)) for t in metadata.tables.values()}


async def exports(play):
    return [await exported(play, f"/export {kind}") for kind in ("backup", "jsonl", "md")]


async def test_long_texts_get_lines_of_their_own(pair, tmp_path):
    old, new = pair
    async with contextlib.aclosing(await Database.open(old)) as database, database.transaction() as db:
        text = {"session_id": 1, "author_id": "test:mira", "text": "word " * 250_000}
        db.write(pins.insert(), [text | {"id": number} for number in range(3)])
    await back_up(old, saved := tmp_path / "saved")
    assert max(map(len, gzip.decompress(saved.read_bytes()).splitlines())) < 1_300_000
    await restore(new, saved)
    assert await contents(new) == await contents(old)


async def test_a_backup_taken_under_load_restores_with_identical_exports(pair, tmp_path, forktale):
    old, new = pair
    busy = [Place("test:elsewhere", f"test:busy{number}") for number in range(3)]
    async with playing(old, tmp_path) as play:
        await sample.tell(play)
        play.place = shelf = Place("test:library", "test:shelf")
        await play.command(HOST, "/new Long")
        await play.import_file(HOST, "long.jsonl", long_chat(1500))
        before = {}
        for play.place in (HALL, shelf):
            before[play.place] = await exports(play)

        saving = asyncio.create_task(forktale(old, "backup", "all.backup"))
        for number, play.place in enumerate(itertools.cycle(busy)):
            await play.say("Mira", f"Busy {number}.")
            if saving.done():
                break
        assert saving.result().startswith("Saved ")
        told = {}
        for play.place in busy:
            told[play.place] = play.story()

    assert (await forktale(new, "restore", "all.backup")).startswith("Restored ")
    # One moment throughout: each post was stored with its message, in one transaction.
    orphans = "SELECT id FROM posts WHERE message_id NOT IN (SELECT id FROM messages)"
    assert databases.query(new, orphans) == []
    await back_up(new, tmp_path / "again.backup")
    assert (tmp_path / "again.backup").read_bytes() == (tmp_path / "all.backup").read_bytes()

    async with playing(new, tmp_path) as play:
        play.platform.ids = itertools.count(100_000)
        for play.place in busy:
            play.rows().check_shape()
            saved = play.story()[:-1]  # The last may have been streaming.
            assert saved
            assert saved == told[play.place][: len(saved)]
        for play.place in (shelf, HALL):
            assert await exports(play) == before[play.place]
        await sample.check(play)


async def test_every_column_of_every_table_comes_back_exactly(pair, tmp_path):
    def value(column, number):
        if column.nullable and number % 2:
            return None
        return {
            Text: f"{'aB'[number % 2]}{number} {AWKWARD}",
            Boolean: bool(number % 2),
            Double: [0.1 + number, math.inf, 1e-300][number % 3],
            LargeBinary: bytes(range(256)),
            JSON: {"z": [AWKWARD, "\ud800", 2**70, -math.inf, 0.1], "a": None},
        }.get(type(column.type), 2**63 - 1 - number)

    old, new = pair
    written = {}
    async with contextlib.aclosing(await Database.open(old)) as database, database.transaction() as db:
        for name, table in metadata.tables.items():
            rows = [{column.name: value(column, number) for column in table.c} for number in range(3)]
            db.write(table.insert(), rows)
            rows.sort(key=lambda row, table=table: [row[column.name] for column in table.primary_key])
            written[name] = [tuple(row.values()) for row in rows if name not in TRANSIENT]
    await back_up(old, tmp_path / "file")
    await restore(new, tmp_path / "file")

    assert await contents(new) == written
    assert (tmp_path / "file").stat().st_mode & 0o077 == 0


@pytest.fixture
async def saved(tmp_path):
    source = f"sqlite:///{tmp_path}/source.db"
    async with contextlib.aclosing(await Database.open(source)) as database, database.transaction() as db:
        spaces.add_owner(db, "discord:1")
        spaces.allow(db, "discord:2")
    await back_up(source, tmp_path / "good")
    return tmp_path / "good"


async def test_a_bad_file_changes_nothing(saved, url, tmp_path):
    packed = saved.read_bytes()
    lines = gzip.decompress(packed).splitlines(keepends=True)
    newer = lines[0].replace(migrations.newest().encode(), b"9999")
    empty = await contents(url)

    for data, cause in (
        (b"", "not written by `forktale backup`"),
        (b"SQLite format 3\0", "not written by `forktale backup`"),
        (gzip.compress(b'{"forktale_backup": 1}\n'), "goes to `forktale import`"),
        (gzip.compress(b"[]\n"), "not written by"),
        (packed[:20], "cut off"),
        (packed[:-1], "cut off"),
        (packed[:-8] + bytes(8), "damaged"),
        (gzip.compress(b"".join(lines[:-1])), "cut off"),
        (gzip.compress(b"".join([*lines[:-1], b"{}\n", lines[-1]])), "damaged"),
        (gzip.compress(b"".join([*lines[:-1], b"[" * 100_000 + b"\n", lines[-1]])), "damaged"),
        (gzip.compress(b"".join([*lines[:-1], *lines[1:]])), "nothing was changed"),
        (gzip.compress(b"".join([newer, *lines[1:]])), "A newer Forktale"),
    ):
        (tmp_path / "bad").write_bytes(data)
        with pytest.raises(SetupError, match=cause):
            await restore(url, tmp_path / "bad")
        assert await contents(url) == empty
    with pytest.raises(SetupError, match=r"Cannot read .*No such file"):
        await restore(f"sqlite:///{tmp_path}/untouched.db", tmp_path / "missing")
    assert not (tmp_path / "untouched.db").exists()


async def test_a_database_that_is_in_use_or_not_empty_is_refused(saved, url):
    async with contextlib.aclosing(await Database.open(url, serving=True)):
        with pytest.raises(SetupError, match="Another Forktale process"):
            await restore(url, saved)
    await restore(url, saved)
    restored = await contents(url)

    with pytest.raises(SetupError, match="not empty"):
        await restore(url, saved)
    assert restored["owners"] == [("discord:1",)]
    assert await contents(url) == restored


async def test_a_backup_replaces_only_a_backup_and_leaves_no_litter(saved, tmp_path):
    source, files = f"sqlite:///{tmp_path}/source.db", set(tmp_path.iterdir())
    await back_up(source, saved)
    for url, path, cause in (
        (source, tmp_path / "source.db", "is not a backup"),
        (source, tmp_path / "no/folder", "Cannot write .*No such file"),
        (source, tmp_path, "Cannot write .*Is a directory"),
        (f"sqlite:///{tmp_path}/typo.db", tmp_path / "other", "no Forktale database"),
    ):
        with pytest.raises(SetupError, match=cause):
            await back_up(url, path)

    assert set(tmp_path.iterdir()) == files


@pytest.fixture
def next_release(tmp_path):
    """A folder whose `storage` has one more migration. A process that starts there imports that one."""
    folder = tmp_path / "next"
    shutil.copytree(Path(migrations.__file__).parents[1], folder / "storage")
    (folder / "storage/migrations/versions/9000_rename.py").write_text(
        f'from alembic import op\nrevision, down_revision = "9000", "{migrations.newest()}"\n'
        "def upgrade():\n    op.execute(\"UPDATE owners SET id = id || ' migrated'\")\n"
    )
    return folder


@databases.sqlite_only
async def test_a_migration_is_preceded_by_a_backup_that_the_old_release_restores(
    saved, url, tmp_path, forktale, next_release
):
    await restore(url, saved)
    printed = await forktale(url, "chat", cwd=next_release)
    copy = Path(re.search(r"it is in (.*)\.\n", printed)[1])

    assert databases.query(url, "SELECT id FROM owners") == [("discord:1 migrated",)]
    assert copy == tmp_path / f"forktale.db.{migrations.newest()}.backup"
    assert filecmp.cmp(copy, saved, shallow=False)


async def test_an_older_backup_is_migrated_as_it_is_restored(saved, url, forktale, next_release):
    await forktale(url, "export", cwd=next_release, status=1)
    assert databases.query(url, "SELECT version_num FROM alembic_version") == [("9000",)]
    await forktale(url, "restore", saved, cwd=next_release)

    assert databases.query(url, "SELECT id FROM owners") == [("discord:1 migrated",)]
