import contextlib
import socket
import sqlite3
import sys
from pathlib import Path

import pytest
import tomlkit

from tests import databases
from tests.adapters.cli.services import server
from tests.emulators.models import Script
from tests.harness import Bot, until

MOCK = {"main": {"provider": "mock"}}


def write(**tables):
    file = Path("config.toml")
    file.write_text(tomlkit.dumps({"models": MOCK} | tables))
    file.chmod(0o600)


def lines(result, label):
    return [line[8:] for line in result.output.splitlines() if line.startswith(f"  {label}")]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


async def test_a_sound_set_up_passes_and_is_left_as_it_was(forktale, discord, telegram, model, free_port):
    models = {name: model.config(name) for name in ("anthropic", "openai", "deepseek", "custom")}
    web = {"port": free_port, "token": "hunter2" * 6}
    write(discord=discord.config(), telegram=telegram.config(), models=models, web=web)
    before = files()

    result = await forktale("doctor")

    assert (result.exit_code, lines(result, "FAIL"), lines(result, "note")) == (0, [], [])
    assert result.output.count("story-model answered") == len(model.requests) == 4
    assert {call.body.get("max_tokens") or call.body["max_output_tokens"] for call in model.requests} == {16}
    assert f"Port {free_port} on 127.0.0.1 is free." in lines(result, "ok")
    assert discord.rejected == telegram.rejected == model.rejected == []
    assert files() == before


async def test_every_fault_is_named_in_one_run(forktale, discord, telegram, model):
    discord.gateway.content_intent_enabled = False
    discord.portal = {"interactions_endpoint_url": "https://hooks.example", "bot_require_code_grant": True}
    telegram.privacy_mode = telegram.updates.webhook = True
    model.lists["/v1/models"] = {"data": [{"id": "story-model"}, {"id": "embedder"}]}
    models = {
        "key": model.config("openai") | {"api_key": "hunter2"},
        "name": model.config("anthropic") | {"model": "Story-Modle"},
        "path": model.config() | {"base_url": model.url},
    }
    write(discord=discord.config(), telegram=telegram.config(), models=models)

    result = await forktale("doctor")

    intent, endpoint, key, name, path = lines(result, "FAIL")
    assert "switch on Message Content Intent" in intent
    assert "clear Interactions Endpoint URL" in endpoint
    assert "refused the API key" in key
    assert name == 'The provider does not know the model "Story-Modle"; did you mean story-model?'
    assert "under /v1" in path
    grant, privacy, webhook = lines(result, "note")
    assert "Code Grant" in grant and "/setprivacy" in privacy and "has a webhook" in webhook
    assert telegram.updates.webhook
    assert (result.exit_code, result.output.splitlines()[-1]) == (1, "5 problems to fix, with 3 notes.")


async def test_wrong_tokens(forktale, discord, telegram):
    write(
        discord=discord.config() | {"token": "hunter2"}, telegram=telegram.config() | {"token": "1:hunter2"}
    )

    first, second = lines(await forktale("doctor"), "FAIL")

    assert first.startswith("Discord does not accept the bot token")
    assert second.startswith("Telegram refused the token")


async def test_addresses_that_lead_nowhere_or_elsewhere(forktale, discord, telegram, model, free_port):
    nowhere = f"127.0.0.1:{free_port}"
    write(
        discord=discord.config() | {"gateway_url": f"ws://{nowhere}"},
        telegram=telegram.config() | {"api_url": model.url},
        models={"main": model.config() | {"base_url": f"http://{nowhere}/v1"}},
    )
    gateway, api, base_url = lines(await forktale("doctor"), "FAIL")
    assert "gateway_url" in gateway and "api_url" in api and "base_url" in base_url

    model.lists["/users/@me"] = {"a": "stranger"}
    write(discord=discord.config() | {"api_url": model.url})
    result = await forktale("doctor")
    assert "check the addresses" in lines(result, "FAIL")[0]
    assert "Database" in result.output


async def test_permissions_in_every_server(forktale, discord):
    discord.listed = [server("Fine", number) for number in range(200)] + [
        server("Mute\x1b[2J", 200, send_messages=False),
        server("Plain", 201, manage_webhooks=False, attach_files=False),
        server("Ruled", 202, view_channel=False, administrator=True),
    ]
    write(discord=discord.config())

    result = await forktale("doctor")

    assert "The bot has its permissions in 201 of 203 servers." in lines(result, "ok")
    (mute,) = lines(result, "FAIL")
    assert mute.startswith('In "Mute [2J" the bot lacks Send Messages,')
    assert mute.endswith(f"&guild_id={discord.listed[200]['id']}")
    assert 'In "Plain" the bot lacks Attach Files, Manage Webhooks,' in lines(result, "note")[0]


@pytest.mark.parametrize(
    ("script", "label", "words"),
    [
        (Script(status=429, code="insufficient_quota"), "FAIL", "is out of credit; top it up."),
        (Script(status=429, code="rate_limit_exceeded"), "note", "is rate limiting"),
        (Script(status=403, error="Not for sk-hunter2hunter2"), "FAIL", "denied access"),
    ],
)
async def test_trouble_with_an_account(forktale, telegram, model, script, label, words):
    model.will_say(script)
    write(telegram=telegram.config(), models={"main": model.config()})

    (finding,) = lines(await forktale("doctor"), label)

    assert words in finding


async def test_each_mistake_in_a_config_is_named_and_the_rest_is_checked(forktale, discord, telegram, model):
    models = {"bad": {"provider": "antropic"}, "good": model.config()}
    write(
        discord=discord.config() | {"tokne": "hunter2"},
        telegram=telegram.config(),
        models=models,
        defaults={"model": "bad"},
    )

    result = await forktale("doctor")

    provider, token = lines(result, "FAIL")
    assert "models.bad.provider is wrong" in provider and "did you mean token" in token
    assert "@forktale_bot" in result.output and "story-model answered" in result.output
    assert (result.exit_code, discord.calls) == (1, [])


@pytest.mark.parametrize("content", [b"token = hunter2", b"\xff\xfe[\0"])
async def test_a_config_that_cannot_be_read(forktale, tmp_path, content):
    (tmp_path / "other.toml").write_bytes(content)

    result = await forktale("doctor", "--config", "other.toml")

    (finding,) = lines(result, "FAIL")
    assert finding.startswith("other.toml is not") and result.exit_code == 1


async def test_a_taken_port(forktale, model):
    write(web={"port": int(model.url.rpartition(":")[2]), "token": "hunter2" * 6})

    (finding,) = lines(await forktale("doctor"), "FAIL")

    assert finding.startswith("Another program is using port")


async def test_models_that_are_not_behind_an_api(forktale, tmp_path):
    (tmp_path / "good.gguf").write_bytes(b"GGUF\3\0\0\0")
    (tmp_path / "page.gguf").write_bytes(b"<html>")
    models = {name: {"provider": "local", "model": f"{name}.gguf"} for name in ("good", "page", "gone")}
    models["agent"] = {"provider": "acp", "command": sys.executable}
    write(models=models | {"absent": {"provider": "acp", "command": "./no-agent"}})

    result = await forktale("doctor")

    page, gone, absent = lines(result, "FAIL")
    assert "is not a GGUF file" in page and "is not a file" in gone and "was not found" in absent
    assert "good.gguf is a GGUF file" in result.output and "is installed" in result.output


@pytest.mark.parametrize("platform", ["discord", "telegram"])
async def test_a_running_bot_is_not_disturbed(
    forktale, discord, telegram, model, tmp_path, free_port, platform
):
    chat = discord if platform == "discord" else telegram
    async with Bot(chat, model, tmp_path, web={"port": free_port}) as bot:
        await until(lambda: listening(free_port))
        write(**bot.tables)
        result = await forktale("doctor")
        model.will_say("Still here.")
        await chat.say("hall", "Mira", "Hello?")
        await until(lambda: any("Still here." in post.text for post in chat.posts("hall")))

    assert result.exit_code == 0
    assert (" answers." if databases.SERVER else "forktale.db is sound.") in result.output
    assert f"Forktale is serving port {free_port}" in result.output
    assert chat.rejected == []
    assert discord.gateway.identifies == (platform == "discord")


@databases.sqlite_only
async def test_the_database(forktale, telegram, model, tmp_path):
    async with Bot(telegram, model, tmp_path) as bot:
        write(storage=bot.tables["storage"], telegram=telegram.config(), models={"main": model.config()})
    database = tmp_path / "forktale.db"
    for file in (database, tmp_path / "config.toml"):
        file.chmod(0o644)
    before = files()

    first, second = lines(await forktale("doctor"), "note")
    assert first.endswith("chmod 600 config.toml") and second.endswith(f"chmod 600 {database}")
    assert files() == before

    with contextlib.closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    assert "A newer Forktale wrote" in lines(await forktale("doctor"), "FAIL")[0]

    for content in (database.read_bytes()[:20_000], b"Dear diary" * 100):
        database.write_bytes(content)
        assert "restore a backup" in lines(await forktale("doctor"), "FAIL")[0]
