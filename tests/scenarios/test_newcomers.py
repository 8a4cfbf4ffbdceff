"""What people meet in their first minutes, and the limit on commands."""

import json

import pytest

from bot.commands.dispatch import TOO_MANY
from tests.emulators.models import Script
from tests.harness import Bot, until
from tests.scenarios.conftest import HALL, Group
from tests.stage import Stage


@pytest.fixture
def staged(model, tmp_path):
    def stage(**tables):
        return Stage(tmp_path, models={"main": model.config() | {"context_window": 128_000}}, **tables)

    return stage


async def test_saying_hello_does_not_keep_someone_from_becoming_the_host(staged):
    async with staged() as stage:
        await stage.say("Mira", "Hello?")
        assert "no host here; /new starts" in (await stage.command("Mira", "/chapter")).text
        assert "no host here; /fork makes" in (await stage.command("Tobin", "/new")).text

        assert await stage.command("Mira", "/new The Harbour") is None
        assert stage.showing("Mira started a new story, “The Harbour”, and is its host.")
        assert await stage.command("Mira", "/chapter") is None
        assert "no host" not in (await stage.command("Tobin", "/chapter")).text


async def test_a_story_with_no_host_is_not_one_writers_to_replace_once_another_has_written(staged):
    async with staged() as stage:
        await stage.say("Mira", "Hello?")
        await stage.say("Tobin", "Hello.")
        assert (await stage.command("Mira", "/new")).refused


@pytest.mark.parametrize("by_person", [False, True])
async def test_a_hidden_last_line_of_an_imported_chat_is_not_shown(staged, by_person):
    lines = [
        {"user_name": "Mira", "character_name": "Brenna", "chat_metadata": {}},
        {"name": "Mira", "is_user": True, "mes": "A room, please."},
        {"name": "Brenna", "is_user": False, "mes": "Upstairs."},
        {"name": "Mira" if by_person else "Brenna", "is_user": by_person, "is_system": True, "mes": "Aside."},
    ]
    async with staged() as stage:
        await stage.import_file("admin", "inn.jsonl", "\n".join(map(json.dumps, lines)).encode())
        notice, reply = stage.posts
        assert notice.text.endswith("Brenna: Upstairs.")
        assert reply.text == "Upstairs."

        await stage.command("admin", "/edit Downstairs.")
        assert reply.text == "Downstairs."
        assert not stage.showing("Aside")


async def test_commands_have_a_limit_of_their_own_which_spares_others_and_stop(staged, model):
    async with staged(limits={"enabled": True, "commands_per_minute": 12}) as stage:
        for line in ["/add A line.", "/edit Another line.", "/roll d6"] * 4:
            assert await stage.command("Tobin", line) is None
        shown = len(stage.posts)
        assert (await stage.command("Tobin", "/roll d6")).text == TOO_MANY
        assert len(stage.posts) == shown

        assert await stage.command("Mira", "/roll d6") is None
        for _ in range(13):
            assert await stage.command("admin", "/roll d6") is None
        model.will_say(script := Script("One two", hold_after=1))
        await stage.say("Tobin", "I can still play.", wait=False)
        await script.held.wait()
        assert await stage.command("Tobin", "/stop") is None


async def test_the_limit_on_commands_lifts_with_the_others(staged):
    async with staged(limits={"enabled": False, "commands_per_minute": 1}) as stage:
        assert [await stage.command("Tobin", "/roll d6") for _ in range(3)] == [None] * 3


async def test_one_member_cannot_use_up_a_channels_posts(chat, model, tmp_path):
    async with Bot(chat, model, tmp_path, limits={"enabled": True}) as bot:
        group = Group(bot)
        for _ in range(35):
            await chat.command(HALL, "troll", "roll", "d6")
        await chat.command(HALL, "mira", "add", "Still here.")
        await group.sees("Still here.")

        rolls = {"discord": 30, "telegram": 15}[chat.name]
        await until(lambda: sum("🎲" in post.text for post in group.screen) >= rolls)
        await group.quiet()
        assert sum("🎲" in post.text for post in group.screen) == rolls
        assert sum(TOO_MANY in post.text for post in group.screen) == (chat.name == "telegram")


async def test_an_erasure_on_postgresql_says_what_it_cannot_reach(staged):
    async with staged() as stage:
        await stage.say("Mira", "A secret.")
        for person, line in (("admin", "/mod purge test:mira"), ("Mira", "/privacy forget")):
            answer = await stage.press(person, await stage.command(person, line), "🗑")
            assert "Erased" in answer.text
            assert ("Traces may remain" in answer.text) == stage.url.startswith("postgres")
