import logging
import os

import pytest
from playwright.async_api import expect

from tests.adapters.web.browser import CHROMIUM, chromium
from tests.adapters.web.client import connected, serving_alone, web_table
from tests.emulators.discord import DiscordEmulator
from tests.harness import Bot
from tests.scenarios.conftest import Group


@pytest.fixture(autouse=True)
def no_errors_logged(caplog):
    yield
    assert not [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]


@pytest.fixture
async def api(model, tmp_path):
    main = model.config() | {"context_window": 128_000}
    async with serving_alone(
        tmp_path, web_table(), models={"main": main, "mock": {"provider": "mock"}}
    ) as client:
        yield client


@pytest.fixture
async def chat(request):
    async with getattr(request, "param", DiscordEmulator)(limits=False) as emulator:
        yield emulator


@pytest.fixture
async def group(chat, model, tmp_path):
    """A chat app's channel, with the operator's client as `api`."""
    web = web_table()
    async with Bot(chat, model, tmp_path, web=web) as bot, connected(web) as client:
        group = Group(bot)
        group.api = client
        yield group
    assert chat.rejected == []
    assert model.rejected == []


@pytest.fixture
async def page():
    """A tab that must end with no script error, no breach of its policy and no outside request."""
    if CHROMIUM is None:
        give_up = pytest.fail if os.environ.get("FORKTALE_TEST_ALL") == "1" else pytest.skip
        give_up("The page's tests need chromium on the PATH.")
    problems = []
    expect.set_options(timeout=20_000)

    def logged(message):
        # A refusal is a 4xx, which the browser also notes, as it does a server that has stopped.
        if message.type == "error" and "Failed to load resource" not in message.text:
            problems.append(message.text)

    async with chromium() as browser:
        tab = await browser.new_page(viewport={"width": 1280, "height": 800})
        tab.on("console", logged)
        tab.on("pageerror", problems.append)
        tab.on("request", lambda request: "//127.0.0.1:" in request.url or problems.append(request.url))
        yield tab
    assert problems == []
