"""Opening a model: defaults, bad settings, and what the environment may reach."""

import json
import os
import subprocess
import sys

import pytest

from bot.errors import SetupError
from bot.models.factory import default_model, open_model
from bot.models.interface import Ending, ModelError, Reply
from bot.models.providers import HOSTED, find_endpoint
from bot.models.settings import ModelSettings
from tests.bot.models.helpers import OPENING, ask


@pytest.mark.parametrize(
    ("table", "advice"),
    [
        ({"provider": "anthropic", "api_key": "k"}, "names no model"),
        ({"provider": "openai", "model": "m"}, "set OPENAI_API_KEY"),
        ({"provider": "deepseek", "model": "m", "api_key": " "}, "set DEEPSEEK_API_KEY"),
        ({"provider": "openai", "model": "m", "api_key": "sk-a\nb"}, "copy it again"),
        ({"provider": "anthropic", "model": "m", "api_key": "k", "temperature": 1}, "no temperature"),
        ({"provider": "custom"}, "base_url"),
        ({"provider": "custom", "base_url": "localhost:11434"}, "base_url"),
        ({"provider": "custom", "base_url": "http://localhost:port"}, "base_url"),
        ({"provider": "custom", "base_url": "http://me:secret@localhost"}, "without a user name"),
        ({"provider": "local", "model": "missing.gguf"}, "not a file"),
    ],
)
async def test_settings_that_cannot_work_say_how_to_fix_them(table, advice):
    with pytest.raises(SetupError, match=advice) as raised:
        await open_model("main", ModelSettings(**table))

    assert "[models.main]" in str(raised.value)


@pytest.mark.parametrize("provider", HOSTED)
def test_a_key_in_the_environment_picks_its_provider(monkeypatch, provider):
    monkeypatch.setenv(HOSTED[provider].key_variable, "from-environment\n")

    endpoint = find_endpoint("main", default_model())

    assert (endpoint.base_url, endpoint.api_key) == (HOSTED[provider].base_url, "from-environment")


def test_with_no_key_the_default_is_local():
    settings = default_model()

    assert (settings.provider, settings.context_window) == ("local", 8192)


async def test_without_the_local_extra_the_default_is_a_mock_that_says_so(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)

    assert default_model().provider == "mock"
    assert "set ANTHROPIC_API_KEY" in caplog.text
    with pytest.raises(SetupError, match='"local" extra'):
        await open_model("main", ModelSettings(provider="local"))


@pytest.mark.parametrize("provider", HOSTED)
async def test_a_key_from_the_environment_is_refused_to_another_server(monkeypatch, connect, provider):
    monkeypatch.setenv(HOSTED[provider].key_variable, "from-environment")

    with pytest.raises(SetupError, match="no api_key"):
        await connect(provider, api_key=None)


async def test_nothing_from_the_environment_reaches_another_server(monkeypatch, server, connect, provider):
    for sdk in ("OPENAI", "ANTHROPIC"):
        for name in ("API_KEY", "ADMIN_KEY", "AUTH_TOKEN", "ORG_ID", "PROJECT_ID"):
            monkeypatch.setenv(f"{sdk}_{name}", "from-environment")
        monkeypatch.setenv(f"{sdk}_CUSTOM_HEADERS", "X-Gateway-Key: from-environment")

    await ask(await connect(provider))
    with pytest.raises(ModelError, match="API key"):
        await ask(await connect("custom", api_key=None))

    assert "from-environment" not in json.dumps([call.headers for call in server.requests])
    assert os.environ["OPENAI_API_KEY"] == "from-environment"


async def test_opening_sends_nothing(server, model):
    await ask(model)

    assert [call.system for call in server.requests] == [OPENING.system]


def test_no_sdk_is_imported_until_it_is_configured():
    program = (
        "import sys, bot.models.factory; print({'anthropic', 'openai', 'numpy', 'httpx2'} & set(sys.modules))"
    )

    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


async def test_the_mock_streams_labelled_takes_that_differ():
    model = await open_model("main", ModelSettings(provider="mock"))
    shown = []
    first = Reply(on_text=lambda: shown.append(first.text))

    await model.stream(OPENING, first)
    second = await ask(model)

    assert shown[:2] == ["Mock", "Mock reply"]
    assert first.text != second.text
    assert (second.ending, second.usage.output_tokens) == (Ending.DONE, len(second.text.split()))
