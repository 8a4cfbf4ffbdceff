"""Commands, buttons and reactions."""

import pytest

from bot.commands.catalogue import COMMANDS
from tests.adapters.telegram.test_posts import CHAPTER
from tests.adapters.telegram.watching import calls, handled, last_turn, ours, shown
from tests.emulators.telegram import MENTION
from tests.harness import until

pytestmark = pytest.mark.usefixtures("bot")


async def test_the_menu_lists_every_command(chat):
    assert set(chat.commands) == {name.split()[0] for name in COMMANDS}


async def test_in_a_group_only_our_commands_are_answered(chat):
    for text in ("/help@other_bot", "/weather", "/me waves", "// back soon"):
        await chat.say("tavern", "mira", text, mention=False)
    await chat.say("tavern", "robot", "/help", mention=False, bot=True)
    forwarded = {"type": "hidden_user", "date": 1, "sender_user_name": "Someone"}
    await chat.say("tavern", "mira", "/help", mention=False, forward_origin=forwarded)
    asked = await chat.say("tavern", "mira", f"/HELP{MENTION}", mention=False)
    answer = await shown(chat, "tavern", "/regen")

    assert ours(chat, "tavern") == [answer]
    assert answer.quotes == asked.id
    assert "not told when a post is deleted" in answer.text


async def test_in_private_a_slash_is_a_command_or_prose(chat, model):
    await chat.command("@mira", "mira", "start")
    await shown(chat, "@mira", "/regen")
    await chat.command("@mira", "mira", "weather")
    await shown(chat, "@mira", "don't know that command")
    await chat.say("@mira", "mira", "/me waves")
    await shown(chat, "@mira", "Reply 1.")

    assert last_turn(model).endswith("/me waves")


async def test_a_command_acts_on_the_post_it_replies_to_and_keeps_its_formatting(chat, model):
    first = await chat.say("tavern", "mira", "I wait.")
    await shown(chat, "tavern", "Reply 1.")
    await chat.say("tavern", "mira", "I listen.")
    await shown(chat, "tavern", "Reply 2.")
    text, styles = f"/edit{MENTION} 🧙 runs\n\nand hides", [("italic", "runs")]
    await chat.say("tavern", "mira", text, mention=False, reply_to=first, styles=styles)
    await chat.say("tavern", "mira", "And then?")
    await shown(chat, "tavern", "Reply 3.")

    assert "🧙 *runs*\n\nand hides" in model.requests[-1].turns[0][1]
    assert "I listen." in model.last_prompt


async def test_a_command_gets_the_whole_of_a_long_paste(chat, model):
    await chat.paste("@mira", "mira", f"/system {CHAPTER}")
    await chat.say("@mira", "mira", "Begin.")
    await shown(chat, "@mira", "Reply 1.")

    assert CHAPTER in " ".join(model.requests[0].system.split())
    assert [text.endswith("Begin.") for _, text in model.requests[0].turns] == [True]


async def test_an_edited_command_does_not_run_again(chat):
    command = await chat.say("tavern", "mira", "/help", mention=False)
    await chat.edit(command, "/help please")
    await chat.say("tavern", "mira", "Hello.")
    await shown(chat, "tavern", "Reply 1.")

    assert sum("/regen" in post.text for post in ours(chat, "tavern")) == 1


async def test_admins_moderate_by_name_or_anonymously_and_are_looked_up_once(chat):
    channel = {"id": -1009, "type": "channel", "title": "News"}
    await chat.command("tavern", "mira", "mod set", "busy block")
    await chat.say("tavern", "tobin", "/mod set busy block", mention=False, sender_chat=channel)
    await chat.command("tavern", "admin", "mod set", "busy block")
    await chat.command("tavern", "anonymous", "mod set", "reply manual")
    await shown(chat, "tavern", "manual")

    done = {post.quotes for post in ours(chat, "tavern") if post.text.startswith("Set for")}
    assert [post.author for post in chat.posts("tavern") if post.id in done] == ["admin", "Group"]
    assert len(calls(chat, "getChatAdministrators")) == 1


async def test_an_anonymous_admin_speaks_under_the_name_of_the_group(chat, model):
    await chat.say("tavern", "anonymous", "Last orders.")
    await shown(chat, "tavern", "Reply 1.")

    assert "tavern" in last_turn(model)


async def test_every_press_is_answered_and_a_refusal_is_only_a_toast(chat):
    await chat.say("tavern", "mira", "Hello.")
    reply = await shown(chat, "tavern", "Reply 1.")
    await chat.press(reply, "🔄", "tobin")
    await until(lambda: not chat.unanswered)
    assert [person for person, _ in chat.toasts] == ["tobin"]
    assert ours(chat, "tavern") == [reply]

    await chat.press(reply, "⋯", "mira")
    await until(lambda: not chat.unanswered and len(ours(chat, "tavern")) == 2)
    assert ours(chat, "tavern")[1].buttons
    assert len(chat.toasts) == 1


@pytest.mark.parametrize("channel", ["forum", "cave"])
async def test_a_reaction_regenerates_and_is_cleared_for_the_next_time(chat, channel):
    await chat.thread("forum", "cave")
    await chat.say(channel, "mira", "Hello.")
    reply = await shown(chat, channel, "Reply 1.")
    for take in ("Reply 2.", "Reply 3."):
        await chat.react(reply, "👎", "mira")
        assert await shown(chat, channel, take) is reply
        await until(lambda: not chat.reactions)


async def test_only_a_newly_added_reaction_acts(chat, model):
    await chat.say("@mira", "mira", "Hello.")
    reply = await shown(chat, "@mira", "Reply 1.")
    await chat.react(reply, "👎", "mira")
    await shown(chat, "@mira", "Reply 2.")
    await chat.react(reply, "🔥", "mira")
    await chat.react(reply, "👎", "mira")
    await handled(chat)
    await chat.say("@mira", "mira", "Next.")
    await shown(chat, "@mira", "Reply 3.")

    assert last_turn(model).endswith("Next.")
    assert "Reply 2." in reply.text
