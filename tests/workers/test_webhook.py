"""Telegram's webhook for a lone process, which works on SQLite too."""

import asyncio

import aiohttp
import pytest
from pydantic import ValidationError

from adapters.cli import backups
from adapters.cli.config import Config
from adapters.telegram.webhook import SECRET_HEADER
from bot.errors import SetupError
from bot.workers import handover
from tests import databases
from tests.harness import Bot, until
from tests.workers.conftest import says
from tests.workers.fleet import SECRET, free_port, soon


def hooked(chat, model, folder, host="127.0.0.1"):
    port = free_port()
    hook = {"webhook_url": f"http://{host}:{port}/hook", "webhook_secret": SECRET, "webhook_port": port}
    return Bot(chat, model, folder, telegram=hook)


def waiting(folder):
    return databases.query(databases.url(folder), "SELECT count(*) FROM handovers")[0][0]


async def test_an_update_that_was_acknowledged_outlives_a_restart(chat, model, tmp_path):
    async with hooked(chat, model, tmp_path) as bot:
        chat.gates["download"] = download = asyncio.Event()
        await chat.say("hall", "mira", "First, with a file.", file=("notes.txt", b"The key is brass."))
        await chat.say("hall", "mira", "Second.")
        await until(lambda: len(chat.updates.acknowledged) == 2)
        await bot.stop()
        assert (waiting(tmp_path), model.requests) == (2, [])

        await backups.back_up(Config(storage=bot.tables["storage"]), tmp_path / "backup")
        await backups.restore(Config(storage={"url": f"sqlite:///{tmp_path}/copy.db"}), tmp_path / "backup")
        assert databases.query(f"sqlite:///{tmp_path}/copy.db", "SELECT * FROM handovers") == []

        download.set()
        await bot.start()
        await until(lambda: model.requests and "Second." in model.last_prompt)
        assert model.last_prompt.index("The key is brass.") < model.last_prompt.index("Second.")
        await soon(lambda: not waiting(tmp_path))
    assert "getUpdates" not in dict(chat.calls)


async def test_what_is_not_telegrams_or_cannot_be_kept_is_not_acknowledged(chat, model, tmp_path):
    async with hooked(chat, model, tmp_path) as bot, aiohttp.ClientSession() as client:
        await chat.say("hall", "mira", "Hello.")
        await says(chat, "hall", "Reply")
        (update,) = chat.updates.acknowledged

        async def status(secret=SECRET, **body):
            url, headers = bot.tables["telegram"]["webhook_url"], {SECRET_HEADER: secret} if secret else {}
            async with client.post(url, headers=headers, **body) as response:
                return response.status

        assert [await status(secret, json=update) for secret in ("", "wrong", SECRET)] == [403, 403, 200]
        for body in ([], {}, update | {"update_id": "1"}, update | {"update_id": 1 << 63}, {"message": 1}):
            assert await status(json=body) == 400
        assert await status(data=b"{") == 400
        await soon(lambda: not waiting(tmp_path))
        assert len(model.requests) == 1

        numbers = f"SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {handover.MOST_WAITING}"
        rows = "SELECT 'elsewhere', n, 1e12, 0, '' FROM numbers"
        databases.query(
            databases.url(tmp_path), f"INSERT INTO handovers WITH RECURSIVE numbers(n) AS ({numbers}) {rows}"
        )
        async with asyncio.timeout(15):
            while await status(json=update) != 503:  # noqa: ASYNC110
                await asyncio.sleep(0.2)


async def test_a_webhook_needs_a_secret_and_an_address_that_telegram_takes(chat, model, tmp_path):
    with pytest.raises(ValidationError, match="needs a webhook_secret"):
        Config(telegram={"webhook_url": "https://tales.example"})
    with pytest.raises(SetupError, match=r"refused telegram\.webhook_url"):
        await hooked(chat, model, tmp_path, "tales.invalid").start()
