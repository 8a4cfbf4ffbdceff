import asyncio
import os
import socket

import pytest
from typer.testing import CliRunner

from adapters.cli.main import app
from tests.adapters.cli.services import Discord, Telegram


@pytest.fixture
async def discord():
    async with Discord() as emulator:
        yield emulator


@pytest.fixture
async def telegram():
    async with Telegram() as emulator:
        yield emulator


@pytest.fixture
def taken_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


@pytest.fixture
def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture
def forktale(tmp_path, monkeypatch, discord, telegram, model):
    """Run the command in an empty folder. No run may print a secret or a traceback."""
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.endswith("_API_KEY") or name.startswith(("DISCORD_", "TELEGRAM_", "FORKTALE_")):
            monkeypatch.delenv(name)
    secrets = [discord.config()["token"], telegram.config()["token"], model.api_key, "hunter2"]

    async def run(*arguments, answers=()):
        piped = "".join(f"{answer}\n" for answer in answers)
        result = await asyncio.to_thread(CliRunner().invoke, app, arguments, piped, catch_exceptions=False)
        assert [secret for secret in secrets if secret in result.output] == []
        return result

    return run
