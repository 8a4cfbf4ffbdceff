"""Starting, failing to start, and catching up after downtime."""

import asyncio
import logging
import re

import discord
import pytest

from bot.errors import SetupError
from tests.adapters.discord.conftest import HALL, Server
from tests.emulators import discord_rules as rules
from tests.emulators.discord_world import TOKEN
from tests.harness import Bot, until

HISTORY = "GET /channels/{channel}/messages"


@pytest.mark.parametrize("token", ["not.the.token", "two\nlines"])
async def test_a_wrong_token_is_named_but_not_shown(chat, model, tmp_path, caplog, token):
    with pytest.raises(SetupError, match="does not accept the bot token") as error:
        await Bot(chat, model, tmp_path, discord={"token": token}).start()

    assert token not in str(error.value) + caplog.text


async def test_a_missing_intent_is_named(chat, model, tmp_path):
    chat.gateway.content_intent_enabled = False

    with pytest.raises(SetupError, match="switch on Message Content Intent"):
        await Bot(chat, model, tmp_path).start()


@pytest.mark.parametrize("setting", ["api_url", "gateway_url"])
async def test_an_unreachable_discord_is_named_without_a_traceback(chat, model, tmp_path, caplog, setting):
    wrong = {setting: chat.config()[setting] + "/nowhere"}

    with pytest.raises(SetupError, match=f"could not be reached.*{setting}"):
        await Bot(chat, model, tmp_path, discord=wrong).start()

    assert "Traceback" not in caplog.text


async def test_the_log_leads_to_a_first_reply_and_holds_no_secret(chat, model, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    async with Bot(chat, model, tmp_path, access={"open": False}) as bot:
        invite = re.search(r"https://discord.com/oauth2/authorize\S+permissions=(\d+)", caplog.text)
        await chat.command(HALL, "Mira", "claim", re.search(r"/claim (\w+)", caplog.text)[1])
        await Server(bot).turn("We enter the cave.", "It is dark.")

    assert discord.Permissions(int(invite[1])).create_public_threads
    assert TOKEN not in caplog.text
    assert "interaction-token" not in caplog.text


async def test_stopping_leaves_no_task_behind(server):
    chat = server.chat
    await server.turn("I knock.", "A dog barks.")

    await server.bot.stop()

    await until(lambda: not chat.gateway.live)
    running = [task.get_coro().cr_code.co_filename for task in asyncio.all_tasks()]
    assert not [name for name in running if "/discord/" in name and "/tests/" not in name]


async def test_posts_missed_while_down_are_answered_once(server):
    chat, model = server.chat, server.model
    await server.turn("I knock.", "A dog barks.")
    await server.turn("Psst.", "Yes?", "@Mira")
    await server.bot.stop()
    await chat.say(HALL, "Mira", "I knock again.")
    for _ in range(120):
        await chat.say(HALL, "Tobin", "Side talk.", mention=False)
    await chat.say(HALL, "Tobin", "I knock too.")
    await chat.say("@Mira", "Mira", "Are you there?")

    await server.bot.start()
    await until(lambda: len(server.replies()) == len(server.replies("@Mira")) == 2)
    await server.quiet()
    assert any("Mira: I knock again." in call.text and "I knock too." in call.text for call in model.requests)

    await server.bot.restart()
    await server.turn("We go in.", "It is dark.")
    await server.turn("Good.", "Indeed.", "@Mira")
    assert len(model.requests) == 6


async def test_a_live_post_waits_for_its_channels_missed_ones(server):
    chat = server.chat
    for channel in (HALL, "cellar", "attic"):
        await server.turn("I knock.", "A dog barks.", channel)
    await server.bot.stop()
    for channel in (HALL, "cellar", "attic"):
        await chat.say(channel, "Mira", "Missed.")

    await server.bot.start()
    await chat.say(HALL, "Tobin", "Live.")

    call = await until(lambda: next((call for call in server.model.requests if "Live." in call.text), None))
    assert call.text.index("Missed.") < call.text.index("Live.")


async def test_channels_with_no_news_or_no_access_are_not_read(server):
    chat = server.chat
    await chat.command("quiet", "admin", "mod set", "reply manual")
    await chat.say("quiet", "Mira", "I hum.", mention=False)
    await until(lambda: server.replies("quiet"))  # The notice that the bot listens here.
    await chat.say("quiet", "Mira", "I hum on.", mention=False)
    for channel in (HALL, "closed"):
        await server.turn("I knock.", "A dog barks.", channel)
    await server.bot.stop()
    await chat.say(HALL, "Mira", "Missed.")
    await chat.say("closed", "Mira", "Missed.")
    chat.deny("closed", rules.VIEW_CHANNEL)

    await server.bot.start()

    await server.finished("Reply 3.")
    assert [call.path["channel"] for call in server.calls(HISTORY)] == [chat.channel(HALL).id]


async def test_a_resumed_connection_needs_no_reading_back(server):
    await server.turn("I knock.", "A dog barks.")

    await server.chat.gateway.drop(resumable=True)
    await server.turn("Still there?", "Yes.")

    assert server.chat.gateway.identifies == 1
    assert server.calls(HISTORY) == []


async def test_a_lost_gateway_session_is_read_back(server):
    await server.turn("I knock.", "A dog barks.")

    await server.chat.gateway.drop(resumable=False)
    await server.turn("Still there?", "Yes.")

    assert server.chat.gateway.identifies == 2
    assert len(server.model.requests) == 2
