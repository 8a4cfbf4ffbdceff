"""Nothing is acknowledged before it is stored, and nothing is answered twice."""

import asyncio
import contextlib
import sqlite3

import pytest

from tests import databases
from tests.adapters.telegram.watching import calls, handled, last_turn, ours, shown
from tests.harness import until

pytestmark = pytest.mark.usefixtures("bot")


async def test_updates_delivered_again_after_a_restart_do_nothing(bot, chat, model):
    await chat.say("tavern", "mira", "Hello.")
    await shown(chat, "tavern", "Reply 1.")
    await chat.command("tavern", "mira", "below")
    await shown(chat, "tavern", "Reply 2.")
    await handled(chat)

    await bot.stop()
    chat.updates.deliver_again()
    assert len(chat.updates.waiting) == 2
    await bot.start()
    await chat.say("tavern", "mira", "Still there?")
    await shown(chat, "tavern", "Reply 3.")

    assert last_turn(model).endswith("Still there?")
    assert model.last_prompt.count("Hello.") == 1
    assert len(model.requests) == len(ours(chat, "tavern")) == 3


async def test_posts_made_while_down_get_one_answer(bot, chat, model):
    await bot.stop()
    await chat.say("tavern", "mira", "Anyone?")
    await chat.say("tavern", "tobin", "Hello?")
    await bot.start()
    await shown(chat, "tavern", "Reply 1.")

    assert "Anyone?" in model.requests[0].text
    assert "Hello?" in model.requests[0].text


async def test_a_slow_download_holds_up_its_own_chat_only(chat, model):
    download = chat.gates["download"] = asyncio.Event()
    await chat.say("slow", "mira", "Read this.", file=("map.txt", b"north"))
    await until(lambda: calls(chat, "getFile"))
    await chat.say("slow", "mira", "And then this.")
    await chat.say("quick", "tobin", "Hello.")
    await shown(chat, "quick", "Reply 1.")

    assert len(chat.updates.waiting) == 3
    assert len(calls(chat, "getUpdates")) < 20
    assert ours(chat, "slow") == []

    download.set()
    await until(lambda: "And then this." in model.last_prompt)
    assert model.last_prompt.index("north") < model.last_prompt.index("And then this.")
    await handled(chat)
    assert len(ours(chat, "quick")) == 1


async def test_a_post_does_not_overtake_a_command_that_waits_for_the_admins(chat, model):
    lookup = chat.gates["getChatAdministrators"] = asyncio.Event()
    await chat.command("tavern", "admin", "system", "Speak in riddles.")
    await chat.say("tavern", "mira", "Hello.")
    await chat.say("other", "tobin", "Hi.")
    await shown(chat, "other", "Reply 1.")
    lookup.set()
    await shown(chat, "tavern", "Reply 2.")

    assert "Speak in riddles." in model.last_prompt


@databases.sqlite_only
async def test_a_database_fault_leaves_the_update_with_telegram(chat, tmp_path, caplog):
    with contextlib.closing(sqlite3.connect(tmp_path / "forktale.db", isolation_level=None)) as db:
        # A missing table is the same class of error as a full disk, which may pass.
        db.execute("CREATE TRIGGER full BEFORE INSERT ON messages BEGIN SELECT * FROM missing; END")
        await chat.say("tavern", "mira", "Hello.")
        await until(lambda: "Could not store" in caplog.text)
        polls = len(calls(chat, "getUpdates"))
        await until(lambda: len(calls(chat, "getUpdates")) > polls)
        assert len(chat.updates.waiting) == 1
        db.execute("DROP TRIGGER full")

    await shown(chat, "tavern", "Reply")
    await handled(chat)
    assert len(ours(chat, "tavern")) == 1


async def test_an_unreadable_update_is_skipped(chat, caplog):
    chat.updates.push("message", {"message_id": 1, "text": "No chat and no date."})
    await chat.say("tavern", "mira", "Hello.")
    await shown(chat, "tavern", "Reply 1.")
    await handled(chat)

    assert caplog.text.count("could not be read") == 1
