"""How replies reach the channel."""

from unittest.mock import AsyncMock

import pytest

from adapters.discord import drawing
from adapters.discord.connection import Connection
from adapters.discord.places import Own
from adapters.discord.platform import DiscordPlatform
from adapters.discord.voices import WebhookVoices
from bot.delivery.platform import FloodWaitError, PostGoneError, RejectedError, UnreachableError, View
from bot.events import Place
from tests.adapters.discord.conftest import HALL
from tests.emulators import discord_rules as rules
from tests.emulators.discord_world import BOT, GUILD, TOKEN
from tests.emulators.models import Script
from tests.harness import until


@pytest.fixture
async def platform(chat, monkeypatch):
    """The platform alone, for faults that the core would hide by retrying."""
    monkeypatch.setattr("discord.http.Route.BASE", chat.config()["api_url"])
    async with Connection() as client:
        await client.login(TOKEN)
        yield DiscordPlatform(
            client, Own(int(BOT), int(BOT)), {}, WebhookVoices(client, AsyncMock(return_value=None))
        )


@pytest.fixture
def hall(chat):
    return Place(f"discord:{GUILD}", f"discord:{chat.channel(HALL).id}")


async def test_a_code_block_across_the_limit_is_closed_and_reopened(server):
    lines = [f"print('line {number}')" for number in range(120)]
    text = "The scroll reads. " * 30 + "\n```python\n" + "\n".join(lines) + "\n```\nSo it ends, at long last."

    await server.turn("Read the scroll.", text)
    await server.quiet()

    parts = [post.raw["content"] for post in server.replies()]
    assert len(parts) == 2
    assert all(part.count("```python\n") == 1 and part.count("```") == 2 for part in parts)
    assert [line for part in parts for line in part.splitlines() if line.startswith("print")] == lines


async def test_escapes_count_towards_the_limit(server):
    await server.turn("Multiply.", "2*3*4 " * 330 + "and that is the whole product.")
    await server.quiet()

    assert sum(post.raw["content"].count(r"2\*3\*4") for post in server.replies()) == 330


def test_a_full_part_leaves_room_for_a_note():
    part, note = drawing.split("word " * 1000)[0], "n" * 200

    assert drawing.content(View(part, note=note)) == f"{part}\n-# {note}"


async def test_no_write_can_ping_or_unfurl_a_link(server):
    chat = server.chat
    herald = Script("The herald calls @everyone to https://example.com now", hold_after=4)
    server.model.will_say(herald)
    await chat.say(HALL, "Mira", "Call them.")
    await until(server.replies)
    herald.release()
    reply = await server.finished("now")
    await chat.command(HALL, "Mira", "branch")

    assert "@everyone" in reply.text
    assert {kind for _, _, kind in chat.writes} == {"send", "edit"}
    assert chat.could_ping == []
    assert all(post.raw["flags"] & rules.SUPPRESS_EMBEDS for post in chat.posts(HALL) if post.ours)


async def test_an_archived_thread_is_woken_for_an_edit(server):
    chat = server.chat
    await chat.thread(HALL, "scene")
    reply = await server.turn("I knock.", "A dog barks.", "scene")
    chat.set_archived(chat.channels["scene"], True)
    server.model.will_say("A cat stirs.")

    await chat.press(reply, "🔄", "Mira")

    assert await server.finished("A cat stirs.", "scene") is reply
    assert "archived" in server.refusals()


async def test_fork_opens_a_thread_beside_the_channel(server):
    await server.turn("I knock.", "The door opens.")

    await server.chat.command(HALL, "Mira", "fork", "Inside")
    await server.turn("I step in.", "It is dark.", "Inside")

    assert server.chat.channels["Inside"].parent.name == HALL
    assert "The door opens." in server.model.last_prompt


async def test_fork_of_a_forum_post_is_another_forum_post(server):
    await server.chat.forum_post("tales", "storm", "Mira", "A storm gathers.", mention=True)
    await server.finished("Reply 1.", "storm")

    await server.chat.command("storm", "Mira", "fork", "Calm")

    assert server.chat.channels["Calm"].parent.name == "tales"


async def test_fork_saves_a_story_where_threads_are_not_allowed(server):
    server.chat.deny(HALL, rules.CREATE_THREADS)
    await server.turn("I knock.", "The door opens.")

    await server.chat.command(HALL, "Mira", "fork", "Inside")

    assert "/sessions" in server.answers("Mira")[0].text


async def test_a_resend_brings_the_first_post_up_to_date(chat, platform, hall):
    first = await platform.post(hall, View("The door"), "key")

    assert await platform.post(hall, View("The door opens."), "key") == first
    assert [post.text for post in chat.posts(HALL)] == ["The door opens."]


async def test_a_quote_is_dropped_when_it_is_gone_or_not_allowed(chat, platform, hall):
    kept, gone = await chat.say(HALL, "Mira", "Kept."), await chat.say(HALL, "Mira", "Gone.")
    await chat.delete(gone)

    await platform.post(hall, View("One.", quote=kept.id), "one")
    await platform.post(hall, View("Two.", quote=gone.id), "two")
    chat.deny(HALL, rules.READ_HISTORY)
    await platform.post(hall, View("Three.", quote=kept.id), "three")

    assert [post.quotes for post in chat.posts(HALL) if post.ours] == [kept.id, None, None]


async def test_a_rate_limit_goes_to_the_core_with_no_retry(chat, platform, hall):
    chat.flood(HALL, 150)

    with pytest.raises(FloodWaitError) as flood:
        await platform.post(hall, View("Hello."), "key")

    assert flood.value.seconds == pytest.approx(150, abs=1)
    assert len(chat.writes) == 1


async def test_other_faults_become_the_platform_errors(chat, platform, hall):
    post = await platform.post(hall, View("Hello."), "one")
    chat.outages.append(502)
    with pytest.raises(UnreachableError):
        await platform.revise(hall, post, View("Hello again."))

    chat.refuse_deletes = True
    with pytest.raises(RejectedError):
        await platform.remove(hall, post)

    await chat.delete(chat.posts(HALL)[0])
    await platform.remove(hall, post)
    with pytest.raises(PostGoneError):
        await platform.revise(hall, post, View("Hello again."))

    chat.deny(HALL, rules.SEND_MESSAGES)
    with pytest.raises(RejectedError, match="Missing Permissions"):
        await platform.post(hall, View("Hello."), "two")
