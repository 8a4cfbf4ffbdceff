import re
import tomllib
from pathlib import Path

import pytest
import tomlkit

from adapters.cli.config import load
from tests.adapters.cli.services import INVITED

FILE = Path("config.toml")


def text():
    return FILE.read_text() if FILE.exists() else None


def saved():
    return tomllib.loads(text())


def write(text):
    FILE.write_text(text)
    FILE.chmod(0o644)


def mode():
    return FILE.stat().st_mode & 0o777


@pytest.fixture
def init(forktale, discord, telegram, model):
    async def run(*answers, base_url=model.url):
        addresses = ["--discord-api-url", discord.config()["api_url"], "--telegram-api-url", telegram.url]
        addresses += ["--discord-gateway-url", discord.gateway_url, "--base-url", base_url]
        return await forktale("init", *addresses, answers=answers)

    return run


async def test_each_wrong_answer_is_named_and_asked_again(
    init, forktale, discord, telegram, model, free_port
):
    telegram.privacy_mode = True
    model.lists["/v1/models"] = {"data": [{"id": "story-model"}]}
    taken = model.url.rpartition(":")[2]

    result = await init(
        *("y", "hunter2", "", f' "{discord.config()["token"]}" '),
        *("YES", "hunter2", "y", "1:hunter2", "y", telegram.config()["token"]),
        *("1", "hunter2", "story", "y", model.api_key, "y", "story-model"),
        *("y", taken, "y", free_port),
    )

    for words in (
        "Discord does not accept the bot token",
        "does not look like 123456:ABC-def",
        "Telegram refused the token",
        "Privacy mode is on",
        "refused the API key",
        'does not know the model "story"; did you mean story-model?',
        f"Another program is using port {taken}",
        "https://t.me/forktale_bot",
    ):
        assert words in result.output
    assert re.findall(r"permissions=(\d+)", result.output) == [str(INVITED)]
    assert (result.exit_code, mode()) == (0, 0o600)
    assert saved()["discord"]["token"] == discord.config()["token"]
    assert saved()["models"] == {"main": model.config("anthropic")}
    assert saved()["web"]["port"] == free_port and saved()["web"]["token"] not in result.output
    assert (await forktale("doctor")).exit_code == 0


async def test_going_on_past_a_missing_intent(init, discord):
    discord.gateway.content_intent_enabled = False

    result = await init("y", discord.config()["token"], "y", "n", "n", "mock", "n")

    assert result.output.count("switch on Message Content Intent on the Bot page") == 2
    assert result.output.count("Bot token") == 1
    assert "Fix what is marked FAIL" in result.output
    assert (result.exit_code, saved()["discord"]["token"]) == (1, discord.config()["token"])


async def test_a_token_in_the_environment_stays_there(init, telegram, monkeypatch):
    monkeypatch.setenv("TELEGRAM_TOKEN", telegram.config()["token"])

    result = await init("", "", "", "mock", "")

    assert result.exit_code == 0 and "@forktale_bot" in result.output
    assert "token" not in saved()["telegram"]


async def test_a_server_with_one_model_offers_it(forktale, model):
    model.lists["/v1/models"] = {"data": [{"id": "story-model"}]}

    result = await forktale(
        "init", answers=["n", "n", "custom", f"{model.url}/v1", "", "", "y", model.api_key, "n"]
    )

    assert "The server asks for an API key" in result.output
    assert (result.exit_code, saved()) == (0, {"models": {"main": model.config()}})


async def test_an_update_keeps_addresses_secrets_and_comments(forktale, discord, telegram, model):
    tables = {"discord": discord.config(), "telegram": telegram.config(), "limits": {"enabled": False}}
    tables |= {"models": {"big": model.config("openai") | {"effort": "low"}, "spare": {"provider": "mock"}}}
    before = f"# Ours.\n{tomlkit.dumps(tables)}"
    write(before)

    assert (await forktale("init", answers=[""] * 9)).exit_code == 1
    assert (text(), mode()) == (before, 0o644)

    assert (await forktale("init", answers=["y", *[""] * 8])).exit_code == 0
    assert (text(), mode()) == (before, 0o600)


@pytest.mark.parametrize(
    "models",
    [
        '[models.big]\nprovider = "openai"\napi_key = "hunter2"\n[models.spare]\nprovider = "mock"\n',
        'models.big.provider = "openai"\nmodels.big.api_key = "hunter2"\nmodels.spare.provider = "mock"\n',
        'models = { big = { provider = "openai", api_key = "hunter2" }, spare = { provider = "mock" } }\n',
        '[models.big]\nprovider="openai"\napi_key="hunter2"\n[limits]\n[models.spare]\nprovider="mock"\n',
    ],
)
async def test_what_is_switched_off_stays_as_a_comment(init, model, models):
    write(f'{models}[web]\ntoken = "{"w" * 40}"\n[discord]\ntoken = "shown-once"')

    result = await init("y", "n", "n", "anthropic", model.api_key, "story-model", "n")

    config = load(None)
    assert (result.exit_code, config.discord.token, config.defaults.model) == (0, None, "big")
    assert saved()["models"] == {"big": model.config("anthropic"), "spare": {"provider": "mock"}}
    assert "web" not in saved()
    comments = "".join(re.findall("#.*", text()))
    assert "shown-once" in comments and "hunter2" in comments and "w" * 40 in comments


async def test_a_key_does_not_follow_to_another_server(init, model, free_port):
    write(tomlkit.dumps({"models": {"main": model.config() | {"base_url": f"http://127.0.0.1:{free_port}"}}}))

    await init("y", "n", "n", "", "", "", "n", "n", base_url=f"{model.url}/v1")

    (request,) = model.requests
    assert model.api_key not in str(request.headers)


@pytest.mark.parametrize(
    "answers", [(), ("y",), ("y", ""), ("hunter2",), ("n", "n", "hunter2"), ("n", "n", "mock", "y", "70000")]
)
async def test_piped_answers_that_run_out_or_do_not_fit_write_nothing(init, answers):
    result = await init(*answers)

    assert result.exit_code == 1 and "nothing was written" in result.stderr
    assert text() is None
