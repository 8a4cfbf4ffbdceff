"""The database takes no writes for a while, and the bot comes through with no restart."""

import asyncio
import contextlib
import sys
from functools import partial

import psutil
import pytest
from sqlalchemy import make_url

from bot.session import outage
from tests import databases
from tests.emulators.models import Script
from tests.harness import Bot, until
from tests.process import Process
from tests.scenarios.conftest import HALL, Group


@contextlib.contextmanager
def full_disk(bot):
    """The kernel refuses any write past the first pages of a file."""
    process = psutil.Process(bot.child.pid)
    usual = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (16_384, usual[1]))
    yield
    process.rlimit(psutil.RLIMIT_FSIZE, usual)


@contextlib.contextmanager
def server_away(bot):
    """What a client sees of a restart. The server itself stays up, since other tests share it."""
    name = make_url(bot.tables["storage"]["url"]).database
    databases.query(databases.SERVER, f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    end_all = f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"
    databases.query(databases.SERVER, end_all)
    yield
    databases.query(databases.SERVER, f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")


async def come_through(bot, fault):
    chat, model, group = bot.chat, bot.model, Group(bot)

    def shown(channel, words):
        return [post for post in chat.posts(channel) if post.ours and words in post.text]

    stream = Script("The letter ends with a name.", hold_after=2)
    model.will_say(stream)
    await chat.say(HALL, "mira", "I read.")
    reply = await group.sees("The")

    with fault(bot):
        stream.release()
        await group.sees(outage.WAITING)
        await chat.say("cellar", "tobin", "Anyone there?")
        await chat.say("cellar", "tobin", "Hello?")
        await until(lambda: shown("cellar", outage.WAITING))
        await chat.command("attic", "admin", "new")
        await until(lambda: shown("attic", outage.REFUSED) or shown("attic", outage.WAITING))
        assert len(model.requests) == 1

    assert await group.sees("The letter ends with a name.", "⬇") is reply
    await until(lambda: "Hello?" in model.last_prompt)
    assert model.last_prompt.count("Anyone there?") == 1
    await until(lambda: shown("cellar", f"Reply {len(model.requests)}."))
    await group.turn("mira", "Whose?", "Yours.")
    assert ("assistant", "The letter ends with a name.") in model.requests[-1].turns
    assert len(shown(HALL, outage.WAITING)) == len(shown("cellar", outage.WAITING)) == 1


@databases.sqlite_only
@pytest.mark.skipif(sys.platform != "linux", reason="It limits another process")
async def test_a_full_disk_costs_no_post_and_no_reply(chat, model, tmp_path):
    async with Process(chat, model, tmp_path) as bot:
        await come_through(bot, full_disk)

    assert bot.log.count("Could not store") == bot.log.count("The database is back") == 1
    assert "Traceback" not in bot.log


@databases.postgres_only
async def test_a_database_restart_costs_a_worker_no_post_and_no_reply(chat, model, tmp_path):
    async with Process(chat, model, tmp_path) as bot:
        await come_through(bot, server_away)

    assert "Traceback" not in bot.log


@databases.sqlite_only
async def test_a_reply_that_falls_due_in_an_outage_is_written_after_it(chat, model, tmp_path, caplog):
    async with Bot(chat, model, tmp_path, defaults={"reply": "pause", "pause_seconds": 2}) as bot:
        run = partial(asyncio.to_thread, databases.query, bot.tables["storage"]["url"])
        await chat.say(HALL, "mira", "I wait.")
        await Group(bot).sees("every post here")
        # A missing table is the same class of error as a full disk.
        await run("CREATE TRIGGER no_room BEFORE INSERT ON messages BEGIN SELECT * FROM missing; END")
        await until(lambda: "Could not store" in caplog.text)
        await run("DROP TRIGGER no_room")

        await Group(bot).sees("Reply", "⬇")
