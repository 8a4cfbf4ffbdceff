"""Starting, losing the connection, and keeping the token secret."""

import logging
import traceback

import pytest

from bot.errors import SetupError
from tests.adapters.telegram.watching import shown
from tests.emulators.telegram import TelegramEmulator
from tests.harness import Bot


async def failure_of(bot) -> str:
    with pytest.raises(SetupError) as caught:
        await bot.start()
    assert bot.tables["telegram"]["token"] not in "".join(traceback.format_exception(caught.value))
    return str(caught.value)


@pytest.mark.parametrize("token", ["7000:not-the-one", "pasted with spaces"])
async def test_a_wrong_token_names_the_fix(chat, model, tmp_path, token):
    assert "@BotFather" in await failure_of(Bot(chat, model, tmp_path, telegram={"token": token}))


async def test_unreachable_telegram_names_the_fix(model, tmp_path):
    async with TelegramEmulator() as closed:
        bot = Bot(closed, model, tmp_path)

    assert "cannot be reached" in await failure_of(bot)


async def test_a_second_poller_gives_way(chat, model, tmp_path):
    chat.updates.rival = True

    assert "Another program" in await failure_of(Bot(chat, model, tmp_path))


async def test_a_webhook_is_removed_and_what_waited_is_answered(chat, model, tmp_path, caplog):
    chat.updates.webhook = True
    await chat.say("tavern", "mira", "Hello.")
    async with Bot(chat, model, tmp_path):
        await shown(chat, "tavern", "Reply 1.")

    assert "Removed this bot's Telegram webhook" in caplog.text


@pytest.mark.parametrize("privacy_mode", [True, False])
async def test_privacy_mode_gets_one_warning(chat, model, tmp_path, caplog, privacy_mode):
    chat.privacy_mode = privacy_mode
    async with Bot(chat, model, tmp_path):
        assert caplog.text.count("Privacy mode is on") == privacy_mode


async def test_outages_pass_and_the_token_reaches_no_log_or_chat(chat, model, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    chat.outages = {"setMyCommands": 1, "getUpdates": 1, "download": 1, "sendMessage": 1}
    async with Bot(chat, model, tmp_path):
        await chat.say("tavern", "mira", "Read this.", file=("map.txt", b"north"))
        await shown(chat, "tavern", "could not be downloaded")
        await shown(chat, "tavern", "Reply 1.")

    assert not any(chat.outages.values())
    assert "The connection to Telegram is back." in caplog.text
    secret = chat.config()["token"].partition(":")[2]
    assert secret not in caplog.text + str(chat.posts("tavern")) + model.last_prompt
