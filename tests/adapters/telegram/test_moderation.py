"""Whom a command means, changes of admins, and the groups that the bot is in."""

import asyncio

import pytest

from adapters.telegram.admins import UNTOLD_SECONDS
from tests.adapters.telegram.watching import handled, ours, shown
from tests.databases import contents
from tests.harness import until

pytestmark = pytest.mark.usefixtures("bot")


async def aside(chat, channel, person):
    return await chat.say(channel, person, "Nice weather.", mention=False)


async def test_a_name_picked_from_the_list_is_a_person(chat):
    text = "/mod block Old 🧙 Tom, 2h too loud"
    await chat.say("tavern", "admin", text, mention=False, styles=[("text_mention", "Old 🧙 Tom")])
    await shown(chat, "tavern", "Old 🧙 Tom is blocked for 2 h")
    await chat.command("tavern", "admin", "mod block")
    await shown(chat, "tavern", chat.person_id("Old 🧙 Tom"))


async def test_a_username_means_only_someone_who_was_seen_here_and_still_has_it(chat):
    bystander = await aside(chat, "tavern", "mira")
    await aside(chat, "market", "troll")
    await aside(chat, "tavern", "tobin")
    await handled(chat)
    chat.usernames["tobin"] = "tobin_anew"
    for name in ("@troll_tg", "@tobin_tg"):
        await chat.command("tavern", "admin", "mod block", name, target=bystander)
        await shown(chat, "tavern", f"{name[1:]} here")
    assert not any("is blocked" in post.text for post in ours(chat, "tavern"))

    await aside(chat, "tavern", "troll")
    await chat.command("tavern", "admin", "mod block", "@TROLL_tg", target=bystander)
    await shown(chat, "tavern", "troll is blocked")


async def test_a_mention_in_the_reason_is_not_the_one_to_block(chat):
    await aside(chat, "tavern", "mira")
    post = await aside(chat, "tavern", "troll")
    await chat.command("tavern", "admin", "mod block", "pestering @mira_tg", target=post)

    await shown(chat, "tavern", "troll is blocked")


async def test_the_opener_of_a_topic_or_of_comments_is_no_target(chat):
    await chat.thread("forum", "cave")
    await chat.command("cave", "admin", "mod block")
    await shown(chat, "cave", "Nobody is blocked")

    channel = {"id": -1009, "type": "channel", "title": "News"}
    news = await chat.say(
        "tavern", "x", "News!", mention=False, sender_chat=channel, is_automatic_forward=True
    )
    await chat.command("tavern", "admin", "mod block", target=news)
    await shown(chat, "tavern", "Nobody is blocked")


@pytest.mark.parametrize("bot_is_admin", [True, False], ids=["told", "not told"])
async def test_a_former_admin_loses_the_private_way_in_too(chat, bot_is_admin):
    chat.bot_is_admin = bot_is_admin
    await chat.command("tavern", "admin", "mod set", "busy block")
    await chat.command("tavern", "admin", "mod audit")
    await shown(chat, "tavern", "open a private chat")
    await chat.command("@admin", "admin", "mod audit")
    await shown(chat, "@admin", "changed a setting")

    chat.set_admin("admin", False)
    await handled(chat)
    if not bot_is_admin:
        await asyncio.sleep(UNTOLD_SECONDS)
    await chat.command("@admin", "admin", "mod audit")
    await shown(chat, "@admin", "Only a moderator")


async def test_blocking_the_bot_in_private_is_no_departure(chat, tmp_path):
    await chat.say("@mira", "mira", "Hello.")
    await shown(chat, "@mira", "Reply 1.")
    chat.set_present("@mira", False)
    await handled(chat)

    assert contents(tmp_path, "departures") == [[]]


async def test_a_removal_is_found_after_its_update_has_expired(bot, chat, tmp_path):
    for channel in ("market", "tavern"):
        await chat.say(channel, "mira", "Hello.")
        await shown(chat, channel, "Reply")
    chat_id = chat.posts("market")[0].raw["chat"]["id"]
    await bot.stop()
    chat.set_present("market", False)
    chat.updates.waiting.clear()
    await bot.start()

    [(space, _)] = await until(lambda: contents(tmp_path, "departures")[0])
    assert space == f"telegram:{chat_id}"
    assert "kicked" in chat.rejected.pop()
