"""Slash commands, context menus, buttons, modals, autocomplete and reactions."""

import asyncio

from bot.commands.catalogue import COMMANDS
from tests.adapters.discord.conftest import HALL
from tests.emulators import discord_rules as rules
from tests.emulators.discord_interactions import MODAL, SILENT, THINKING
from tests.emulators.models import Script
from tests.harness import until

SYNC = "PUT /applications/{application}/commands"


async def test_every_command_is_registered_once_and_again_only_after_a_change(server):
    chat = server.chat
    slash = {command["name"] for command in chat.commands if command["type"] == 1}
    menus = {command["name"] for command in chat.commands if command["type"] == 3}
    assert slash == {name.split()[0] for name in COMMANDS}
    assert menus == {command.menu for command in COMMANDS.values() if command.menu}

    await server.bot.restart()
    await server.turn("Still there?", "Yes.")
    assert len(server.calls(SYNC)) == 1

    chat.commands[0]["description"] = "From an older version."
    await server.bot.restart()
    await until(lambda: len(server.calls(SYNC)) == 2)


async def test_a_press_is_acknowledged_while_the_model_is_silent(server):
    reply = await server.turn("I knock.", "A dog barks.")
    slow = Script("A cat stirs.", hold_after=0)
    server.model.will_say(slow)

    press = await server.chat.press(reply, "🔄", "Mira")

    assert press.first_answer == SILENT
    slow.release()
    assert await server.finished("A cat stirs.") is reply


async def test_a_command_with_nothing_to_say_leaves_nothing_behind(server):
    await server.turn("I knock.", "A dog barks.")

    command = await server.chat.command(HALL, "Mira", "regen")

    await server.finished("Reply 2.")
    await until(lambda: not command.spinning)
    assert server.answers("Mira") == []


async def test_a_held_up_command_is_deferred_and_its_editor_opens_from_a_button(server):
    chat = server.chat
    reply = await server.turn("I knock.", "A dog barks.")
    chat.downloads_open.clear()
    await chat.say(HALL, "Tobin", "", file=("message.txt", b"((Side talk.))"))

    command = await chat.command(HALL, "Mira", "edit", target=reply)
    assert command.first_answer == THINKING
    chat.downloads_open.set()

    [offer] = await until(lambda: server.answers("Mira"))
    await chat.press(offer, "Open the editor", "Mira")
    await chat.submit("Mira", "A wolf howls.")
    assert await server.finished("A wolf howls.") is reply


async def test_buttons_and_an_open_modal_outlive_a_restart(server):
    chat = server.chat
    reply = await server.turn("I knock.", "A dog barks.")
    assert (await chat.command(HALL, "Mira", "edit")).first_answer == MODAL
    assert chat.modal_text("Mira") == "A dog barks."

    await server.bot.restart()

    submission = await chat.submit("Mira", "A wolf howls.\nTwice.")
    await server.finished("A wolf howls.\nTwice.")
    await until(lambda: not submission.spinning)
    await chat.press(reply, "🔄", "Mira")
    assert await server.finished("Reply 2.") is reply


async def test_a_context_menu_acts_on_the_post_picked(server):
    first = await server.turn("I knock.", "A dog barks.")
    second = await server.turn("I wait.", "It rains.")

    await server.chat.command(HALL, "Mira", "edit", "A wolf howls.", target=first)

    await until(lambda: "A wolf howls." in first.text)
    assert "It rains." in second.text


async def test_a_long_answer_is_split_and_only_the_asker_sees_it(server):
    server.model.will_say(Script("Done.", reasoning="I ponder this. " * 200 + "Enough."))
    await server.chat.say(HALL, "Mira", "Think.")
    await server.finished("Done.")

    await server.chat.command(HALL, "Mira", "reasoning")

    await until(lambda: "Enough." in server.answers("Mira")[-1].text)
    assert " ".join(post.text for post in server.answers("Mira")).count("I ponder this.") == 200
    assert len(server.replies()) == 1


async def test_manage_server_makes_a_moderator(server):
    chat = server.chat
    await chat.command(HALL, "Mira", "mod set", "reply always")
    await chat.say(HALL, "Mira", "Unheard.", mention=False)
    await chat.command(HALL, "admin", "mod set", "reply always")

    await server.turn("No mention.", "Heard.", mention=False)

    assert "moderator" in server.answers("Mira")[0].text
    assert "Unheard." not in server.model.last_prompt


async def test_autocomplete_follows_the_earlier_options(server):
    await server.turn("I knock.", "A dog barks.")

    assert await server.chat.suggestions(HALL, "Mira", "branch", "pre") == ["prev"]
    assert "always" in await server.chat.suggestions(HALL, "admin", "mod set", "reply", "")


async def test_twenty_presses_at_once_are_all_acknowledged(server):
    reply = await server.turn("I knock.", "A dog barks.")

    presses = await asyncio.gather(*(server.chat.press(reply, "⋯", f"Guest{n}") for n in range(20)))

    assert all(press.first_answer for press in presses)


async def test_a_reaction_acts_once_and_is_taken_off(server):
    chat = server.chat
    reply = await server.turn("I knock.", "A dog barks.")

    await chat.react(reply, "😂", "Mira")
    await chat.react(reply, "🔄", "Mira")
    await server.finished("Reply 2.")
    await chat.react(reply, "◀\ufe0f", "Mira")
    await server.finished("A dog barks.")

    await until(lambda: [emoji for _, emoji, _ in chat.reactions] == ["😂"])
    await server.turn("I wait.", "It rains.")
    assert len(server.model.requests) == 3


async def test_where_a_reaction_must_stay_taking_it_off_is_a_press_too(server):
    chat = server.chat
    chat.deny(HALL, rules.MANAGE_MESSAGES)
    for channel in (HALL, "@Mira"):
        reply = await server.turn("I knock.", "A dog barks.", channel)
        for take in ("A cat stirs.", "An owl hoots."):
            server.model.will_say(take)
            await chat.react(reply, "🔄", "Mira")
            assert await server.finished(take, channel) is reply
