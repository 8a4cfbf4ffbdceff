"""Work mode on both platforms: the queue, steering, approvals and files."""

import asyncio

import pytest

from tests.databases import sqlite_only
from tests.emulators import mcp_server
from tests.emulators.models import Script
from tests.harness import Bot, until
from tests.scenarios.conftest import HALL, Group
from tests.working import calling, results, sql, story


@pytest.fixture
async def group(chat, model, tmp_path):
    async with Bot(chat, model, tmp_path, defaults={"mode": "work"}) as bot:
        yield Group(bot)
    assert chat.rejected == model.rejected == []


async def queue_two(group, script):
    """Behind a run that is held after its first word. Returns their notices."""
    script.hold_after = 1
    group.model.will_say(script)
    await group.chat.say(HALL, "mira", "Check it.")
    await script.held.wait()
    first = await group.chat.say(HALL, "ines", "Names too.")
    second = await group.chat.say(HALL, "tobin", "And dates.")
    notices = [await group.sees("Queued: it is next."), await group.sees("Queued in place 2.")]
    assert [notice.quotes for notice in notices] == [first.id, second.id]
    return notices


async def test_queued_messages_wait_past_a_step_and_are_answered_in_order(group, tmp_path):
    await queue_two(group, script := calling("list_dir", "Looking."))
    script.release()
    await group.sees("Reply 4.", "🔄")
    assert "Names too." not in group.model.requests[1].text
    told = ["Check it.", "Looking.\n\nReply 2.", "Names too.", "Reply 3.", "And dates.", "Reply 4."]
    assert story(tmp_path) == told
    await until(lambda: not group.showing("Queued"))


async def test_a_stop_pauses_the_queue_until_it_is_resumed_even_after_a_restart(group, tmp_path):
    await queue_two(group, Script("Half a reply."))
    await group.chat.command(HALL, "mira", "stop")
    paused = await group.sees("paused, as the last reply was stopped", "Resume")
    await group.bot.restart()
    await group.quiet()
    assert len(group.model.requests) == 1
    await group.chat.press(paused, "Resume", "ines")
    await group.sees("Reply 3.", "🔄")
    assert story(tmp_path)[2:] == ["Names too.", "Reply 2.", "And dates.", "Reply 3."]


@sqlite_only
async def test_the_tenth_failed_delivery_pauses_the_queue_and_loses_nothing(group, tmp_path, caplog):
    await queue_two(group, script := Script("All done."))
    fault = "CREATE TRIGGER fault BEFORE INSERT ON messages BEGIN SELECT RAISE(ABORT, 'fault'); END"
    await asyncio.to_thread(sql, tmp_path, fault)  # It may have to wait for the bot's commit.
    script.release()
    paused = await group.sees("2 queued messages wait. The queue is paused, as the next message could not")
    assert caplog.text.count("could not join the story") == 10
    await asyncio.to_thread(sql, tmp_path, "DROP TRIGGER fault")
    await group.chat.press(paused, "Resume", "tobin")
    await group.sees("Reply 3.", "🔄")
    assert story(tmp_path)[2:] == ["Names too.", "Reply 2.", "And dates.", "Reply 3."]


async def test_steering_is_stored_in_order_and_shown_at_the_next_step(group, tmp_path):
    _, second = await queue_two(group, script := calling("list_dir", "Looking."))
    await group.chat.press(second, "Steer", "tobin")
    await group.sees("Steering")
    await group.chat.command(HALL, "sol", "steer", "Skip part one.")
    await group.sees("sol: Steering")
    script.release()
    await group.sees("Reply 3.", "🔄")
    assert group.model.requests[1].turns[1:] == [
        ("assistant", "Looking."),
        ("tool", "The workspace is empty."),
        ("user", "tobin: And dates.\n\nsol: Skip part one."),
    ]
    assert story(tmp_path)[1:] == [
        "Looking.",
        "And dates.",
        "Skip part one.",
        "Reply 2.",
        "Names too.",
        "Reply 3.",
    ]
    assert sql(tmp_path, "SELECT author_id FROM messages WHERE text LIKE 'Skip%'") == [
        (group.chat.person_id("sol"),)
    ]


async def test_a_file_is_posted_in_the_channel(group):
    group.model.will_say(
        calling("write_file", path="a.md", content="Ale."), calling("send_file", path="a.md")
    )
    await group.chat.say(HALL, "mira", "Write it down.")
    await group.sees("2 steps.", "🔄")
    assert [post.file for post in group.screen if post.file] == [("a.md", b"Ale.")]


async def test_another_member_cannot_approve_and_a_moderator_decides_once(group, chat, model):
    await group.turn("mira", "Hello.", "Hello, Mira.")
    ((place, _),) = await group.bot.hub.channels(chat.name)
    async with mcp_server.over_http(10) as (server, calls):
        group.bot.tables["work"] = {"spaces": [place.space], "mcp": {"studio": server}}
        await group.bot.restart()
        model.will_say(
            calling("call_tool", name="studio__delete_character", arguments={"id": "**7**"}), "Gone."
        )
        await chat.say(HALL, "mira", "Delete the smith.")
        question = await group.sees('"id": "**7**"', "Approve")
        await chat.press(question, "Approve", "tobin")
        await group.is_told("Only a moderator decides this")
        await group.bot.restart()
        assert calls == []

        buttons = dict(question.buttons)
        await chat.press(question, "Approve", "admin")
        await group.sees("Gone.", "🔄")
        await group.sees("admin approved it.")
        question.buttons = buttons  # A client that still shows them.
        await chat.press(question, "Approve", "admin")
        await group.is_told("decided already")
        await group.bot.stop()
    assert calls == [("delete_character", {"id": "**7**"})]
    assert "delete_character" in results(model.requests[-1])[0]
