"""Moderation on both platforms, through their real libraries."""

import tomllib
from dataclasses import replace
from pathlib import Path

import pytest

from bot.commands.buttons import Press
from bot.commands.catalogue import COMMANDS
from tests.databases import contents
from tests.emulators.models import Script
from tests.harness import Bot, until
from tests.scenarios.conftest import HALL, Group
from tests.scenarios.test_moderation_rights import (
    BLOCKED,
    GUARDED,
    MODERATORS_ONLY,
    NOT_A_MODERATOR,
)

EXAMPLE = Path(__file__).parents[2] / "config.example.toml"
RULINGS = ("settings", "standings", "audit")


def told(chat, channel=HALL):
    return [post.text for post in chat.posts(channel) if post.ours] + [text for _, text in chat.toasts]


async def settled(group):
    """Until the bot has dealt with every event so far."""
    if group.chat.name == "telegram":
        await until(lambda: not group.chat.updates.waiting and not group.chat.unanswered)
    await group.quiet()


async def try_everything(group, who, commands, post):
    """Each command typed, on a post, and as a button. Returns what the bot said."""
    chat, earlier = group.chat, len(group.chat.posts(HALL))
    chat.toasts.clear()
    for command in commands:
        if command.name in COMMANDS:
            await chat.command(HALL, who, command.name)
        if command.menu:
            await chat.command(HALL, who, command.name, target=post)
        await chat.press(replace(post, buttons={"?": Press(command.name).action}), "?", who)
    await settled(group)
    return [each.text for each in chat.posts(HALL)[earlier:] if each.ours] + [t for _, t in chat.toasts]


async def test_moderators_commands_follow_the_platforms_word_on_who_is_an_admin(group, tmp_path):
    chat = group.chat
    await chat.command(HALL, "Mira", "new")
    reply = await group.turn("Mira", "I knock.", "A dog barks.")
    before = contents(tmp_path, *RULINGS)

    said = await try_everything(group, "Mira", MODERATORS_ONLY, reply)
    assert len(said) > len(MODERATORS_ONLY)
    assert all(NOT_A_MODERATOR in text for text in said)
    assert contents(tmp_path, *RULINGS) == before

    chat.set_admin("Mira", True)
    said = await try_everything(group, "Mira", MODERATORS_ONLY, reply)
    assert not any(NOT_A_MODERATOR in text for text in said)
    assert contents(tmp_path, *RULINGS) != before

    chat.set_admin("Mira", False)
    said = await try_everything(group, "Mira", MODERATORS_ONLY[:1], reply)
    assert {NOT_A_MODERATOR in text for text in said} == {True}


async def test_a_blocked_person_gets_nothing_done_and_cannot_make_the_bot_flood(group):
    chat = group.chat
    reply = await group.turn("Mira", "I knock.", "A dog barks.")
    await chat.command(HALL, "admin", "mod block", f"{chat.mention('Mira')} 1h rudeness")
    await group.is_told("Mira is blocked")
    public = len(group.screen)

    await chat.react(reply, "🔄" if chat.name == "discord" else "👎", "Mira")
    said = await try_everything(group, "Mira", GUARDED, reply)

    assert len(said) > len(GUARDED)
    assert all(BLOCKED in text for text in said)
    assert len(group.model.requests) == 1
    for _ in range(3):
        await chat.command(HALL, "Mira", "help")
    await settled(group)
    assert len(group.screen[public:]) == (0 if chat.name == "discord" else 2)
    assert not any("rudeness" in post.text for post in group.screen)


async def test_a_moderator_stops_a_spammer_in_one_command_and_cleans_up(group, tmp_path):
    chat, model = group.chat, group.model
    await group.turn("Mira", "I knock.", "A dog barks.")
    spam = Script("Certainly, here is more about them.", hold_after=1)
    model.will_say(spam)
    post = await chat.say(HALL, "Troll", "Buy zorkmids now!")
    await spam.held.wait()
    await group.sees("Certainly")

    await chat.command(HALL, "admin", "mod block", target=post)
    await group.is_told("Troll is blocked")
    await model.requests[-1].finished.wait()
    assert model.requests[-1].cancelled
    for _ in range(5):
        await chat.say(HALL, "Troll", "Buy zorkmids anyway!")
    await group.sees("That post was not kept")
    await settled(group)
    assert sum(BLOCKED in text for text in told(chat)) == 1
    assert not any(chat.person_id("Troll") in text for text in told(chat))

    await chat.command(HALL, "admin", "mod purge", chat.mention("Troll"))
    await group.is_told("This erases what")
    await chat.press(chat.posts(HALL)[-1], "Erase for good", "admin")
    await group.is_told("stay in the chat")
    await group.turn("Mira", "I go in.", "The hall is quiet.")
    await chat.command(HALL, "admin", "mod audit")
    await group.is_told("admin blocked someone")

    assert len(model.requests) == 3
    assert "I knock." in model.last_prompt
    assert "zorkmids" not in f"{model.last_prompt} {told(chat)} {contents(tmp_path)}"


async def test_a_granted_moderator_moderates_but_cannot_block_an_admin(group):
    chat = group.chat
    await group.turn("Mira", "I knock.", "A dog barks.")
    post = await chat.say(HALL, "admin", "Behave.")
    await group.sees("Reply 2.", "🔄")
    await chat.command(HALL, "admin", "mod grant", chat.mention("Mira"))
    await group.is_told("Mira can now use /mod")

    await chat.command(HALL, "Mira", "mod block", target=post)
    await chat.command(HALL, "Mira", "mod block", chat.mention("admin"))
    await chat.command(HALL, "Mira", "mod limit", f"{chat.mention('admin')} $1/day")
    await chat.command(HALL, "Mira", "mod pause")

    await group.sees("Mira paused me")
    assert any("can't block" in text for text in told(chat))
    assert not any("is blocked" in text for text in told(chat))


@pytest.mark.parametrize("channel", ["@stranger", HALL], ids=["private message", "unknown space"])
async def test_under_the_example_config_a_stranger_costs_and_leaves_nothing(chat, model, tmp_path, channel):
    bot, added = Bot(chat, model, tmp_path), {"access": {"owners": [chat.person_id("owner")]}}
    added |= {name: bot.tables[name] for name in ("storage", chat.name, "models")}
    example = tomllib.loads(EXAMPLE.read_text(encoding="utf-8"))
    bot.tables = example | {name: example.get(name, {}) | table for name, table in added.items()}
    async with bot:
        for who in ("stranger", "admin") if channel == HALL else ("stranger",):
            await chat.say(channel, who, "Remember zorkmids.", file=("notes.txt", b"zorkmids"))
            for name, command in COMMANDS.items():
                takes_text = any(option.kind == "text" for option in command.options)
                await chat.command(channel, who, name, "zorkmids" * takes_text)
        await settled(Group(bot))
        await until(lambda: any("closed to this chat" in text for text in told(chat, channel)))

        assert model.requests == []
        assert not any(b"zorkmids" in file.read_bytes() for file in tmp_path.glob("forktale.db*"))
        assert "zorkmids" not in str(contents(tmp_path))

        home = "@owner" if channel != HALL else HALL
        await chat.command(home, "owner", "claim")
        await chat.say(home, "owner", "Remember zorkmids.")
        await until(lambda: any("Reply 1." in text for text in told(chat, home)))
        assert "zorkmids" in str(contents(tmp_path))


async def test_removal_and_return_are_noted_and_a_restart_does_not_put_erasure_off(group, tmp_path):
    def departures():
        return contents(tmp_path, "departures")[0]

    chat = group.chat
    await group.turn("Mira", "I knock.", "A dog barks.")
    chat.set_present(HALL, False)
    [(space, _)] = noted = await until(departures)
    await group.bot.hub.left_space(space)
    assert departures() == noted

    chat.set_present(HALL, True)
    await until(lambda: not departures())
    await group.turn("Mira", "I knock again.", "It opens.")
    assert "A dog barks." in group.model.last_prompt
