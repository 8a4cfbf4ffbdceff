import logging
from collections.abc import AsyncIterator

import pytest

from bot.models.factory import open_model
from bot.models.interface import Model
from bot.models.providers import HOSTED
from bot.models.settings import ModelSettings
from tests.bot.models.agents import Telling
from tests.bot.models.helpers import Connect
from tests.emulators.acp_agent import ScriptedAgent
from tests.emulators.models import ModelEmulator


@pytest.fixture(autouse=True)
def no_real_keys(monkeypatch: pytest.MonkeyPatch) -> None:
    for provider in HOSTED.values():
        monkeypatch.delenv(provider.key_variable, raising=False)


@pytest.fixture
async def server() -> AsyncIterator[ModelEmulator]:
    async with ModelEmulator() as emulator:
        yield emulator


@pytest.fixture(params=["anthropic", "openai", "deepseek", "custom"])
def provider(request: pytest.FixtureRequest) -> str:
    return request.param


@pytest.fixture
async def connect(server: ModelEmulator) -> AsyncIterator[Connect]:
    """Open a model that talks to `server`, with some settings changed."""
    opened: list[Model] = []

    async def connect(provider: str, **changes: object) -> Model:
        opened.append(await open_model("main", ModelSettings(**server.config(provider) | changes)))
        return opened[-1]

    yield connect
    for model in opened:
        await model.close()


@pytest.fixture
async def model(connect: Connect, provider: str) -> Model:
    return await connect(provider)


@pytest.fixture
def agent(tmp_path) -> ScriptedAgent:
    return ScriptedAgent(tmp_path / "agent")


@pytest.fixture
async def tell(agent: ScriptedAgent, caplog):
    """Begin a story with a scripted agent that has these abilities, and some settings changed."""
    opened: list[Model] = []

    async def tell(*abilities: str, **changes: object) -> Telling:
        opened.append(await open_model("main", ModelSettings(**agent.config(*abilities) | changes)))
        return Telling(opened[-1])

    yield tell
    for model in opened:
        await model.close()
    assert not [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]
