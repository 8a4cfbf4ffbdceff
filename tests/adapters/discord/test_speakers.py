"""Characters post through the bot's own webhooks."""

import logging

import pytest

from adapters.discord.voices import MOST_CHANNELS, username
from bot.delivery.platform import Button, Speaker, View
from bot.events import Place
from bot.hub import Hub
from bot.session.scene import writing
from storage.ids import new_id
from storage.records import Slot
from tests.adapters.discord.conftest import HALL, Server
from tests.emulators import discord_rules as rules
from tests.emulators.discord import DiscordEmulator
from tests.emulators.discord_webhooks import WEBHOOK_SECRET
from tests.emulators.discord_world import GUILD
from tests.harness import Bot, until

WREN, ASH = Speaker("Wren"), Speaker("Ash")
LONG = "The road goes on. " * 150


class Spot:
    """One slot of a channel, which a test fills without a story."""

    def __init__(self, server, channel=HALL):
        where = server.chat.channel(channel)
        parent = where.parent and f"discord:{where.parent.id}"
        self.server, self.place = server, Place(f"discord:{GUILD}", f"discord:{where.id}", parent)
        self.slot, self.new = Slot(new_id(), self.place.channel, "notice"), True

    async def show(self, text, speaker=WREN, **fields):
        hub = self.server.bot.hub
        async with writing(hub._core, self.place) as scene:
            scene.show(self.slot, View(text, speaker=speaker, **fields), new=self.new)
        self.new = False
        await hub.idle(self.place)


def screen(server, channel=HALL):
    return [(post.author, post.text) for post in server.replies(channel)]


async def test_a_character_replies_under_its_name_with_buttons_and_no_ping_and_can_be_replied_to(server):
    chat = server.chat
    foreign = chat.add_webhook(HALL, "Forktale")
    await chat.command(HALL, "admin", "character create", "Wren: A herald.")

    reply = await server.turn("Any news?", "The herald calls @everyone")
    assert (reply.author, reply.text) == ("Wren", "The herald calls @everyone")
    assert reply.raw["webhook_id"] != foreign.id

    server.model.will_say("Hear ye, <@&1>.")
    await chat.press(reply, "🔄", "Mira")
    assert await server.finished("Hear ye") is reply

    await server.turn("And then?", "Silence.", mention=False, reply_to=reply)
    assert len(server.model.requests) == 3
    assert chat.could_ping == []


async def test_another_speaker_replaces_the_posts_and_the_same_one_edits_them(server):
    spot = Spot(server)
    await spot.show(LONG)
    assert [name for name, _ in screen(server)] == ["Wren", "Wren"]

    await spot.show("Short.", ASH, buttons=(Button("Go", "go"),))
    (post,) = server.replies()
    await spot.show("Shorter.", ASH)
    assert server.replies() == [post]
    assert screen(server) == [("Ash", "Shorter.")]

    await spot.show("Narration.", None)
    assert screen(server) == [("Forktale", "Narration.")]
    await spot.show("Again.")
    assert screen(server) == [("Wren", "Again.")]
    assert len(server.chat.webhooks) == 1


async def test_a_thread_uses_its_parents_webhook_also_archived_and_after_a_restart(server):
    await server.chat.thread(HALL, "nook")
    spot = Spot(server, "nook")
    await Spot(server).show("In the hall.")
    await spot.show("In the nook.")
    (post,) = server.replies("nook")
    server.chat.set_archived(server.chat.channel("nook"), True)

    await server.bot.restart()
    await spot.show("Still here.")

    assert (post.author, post.text) == ("Wren", "Still here.")
    assert "50083" in server.refusals()
    await spot.show("")
    assert post.deleted
    assert len(server.chat.webhooks) == 1


async def test_only_so_many_channels_webhooks_are_remembered_and_the_rest_are_found_again(server):
    spot = Spot(server)
    await spot.show("One.")
    (post,) = server.replies()
    voices = server.bot.hub._core.boards["discord"].platform.abilities.voices
    for number in range(MOST_CHANNELS):
        voices._webhooks(Place(spot.place.space, f"discord:{number}"))
    assert server.chat.channel(HALL).id not in voices._channels

    await spot.show("Two.")

    assert (post.text, post.deleted) == ("Two.", False)
    assert len(server.chat.webhooks) == 1
    assert len(voices._channels) == MOST_CHANNELS


async def test_a_deleted_webhook_is_made_anew_and_its_frozen_post_replaced(server):
    spot = Spot(server)
    await spot.show("One.")
    server.chat.webhooks.clear()
    await spot.show("Two.")
    server.chat.webhooks.clear()
    await Spot(server).show("Three.")

    assert screen(server) == [("Wren", "Two."), ("Wren", "Three.")]
    assert server.refusals().count("10015") == 2


async def test_without_the_permission_or_in_private_the_name_is_a_bold_first_line(server):
    server.chat.deny(HALL, rules.MANAGE_WEBHOOKS)
    await server.chat.command(HALL, "Mira", "help")  # By now the bot has heard of the change.
    spot, private = Spot(server), Spot(server, "@mira")
    private.place = Place(private.place.channel, private.place.channel, private=True)

    await private.show("Psst.")
    await spot.show(LONG, Speaker("W" * 200), note="n" * 200)

    assert screen(server, "@mira") == [("Forktale", "**Wren**\nPsst.")]
    first, second = server.replies()
    assert first.text.startswith(f"**{'W' * 80}**\nThe road")
    assert second.text.startswith("The road")
    await spot.show("Mine now.", ASH)
    assert (server.replies(), first.text) == ([first], "**Ash**\nMine now.")


async def test_a_picture_is_uploaded_once_while_the_channel_has_room(server, monkeypatch):
    async def avatar(_hub, speaker_id):
        return b"picture %d" % speaker_id

    monkeypatch.setattr(Hub, "avatar", avatar)
    for number in range(11):
        server.chat.add_webhook(HALL, f"Someone else's {number}")
    for speaker in (Speaker("Wren", 1), Speaker("Wren", 1), Speaker("Ash", 2)):
        await server.bot.restart()
        await Spot(server).show("Hello.", speaker)

    assert [server.chat.avatar_of(post) for post in server.replies()] == [b"picture 1", b"picture 1", None]
    assert len(server.calls("POST /channels/{channel}/webhooks")) == 2


async def test_a_post_whose_answer_is_lost_shows_once_and_no_log_has_the_token(server, caplog):
    caplog.set_level(logging.DEBUG)
    server.chat.lost_answers = 1
    await Spot(server).show("Once.")
    server.chat.overall_floods = 1
    await Spot(server).show("Later.")

    assert screen(server) == [("Wren", "Once."), ("Wren", "Later.")]
    assert "502" in server.refusals()
    assert WEBHOOK_SECRET not in caplog.text


async def test_a_quote_is_a_link_only_when_other_posts_are_in_between(server):
    asked = await server.chat.say(HALL, "Mira", "Who?", mention=False)
    await Spot(server).show("Me.", quote=asked.id)
    await server.turn("Noise.", "More noise.")
    spot = Spot(server)
    await spot.show("Me to.", quote=asked.id)
    await spot.show("Me too.", quote=asked.id)

    near, _, far = server.replies()
    assert near.text == "Me."
    assert far.text.startswith("-# [")
    assert far.text.endswith(f"/{asked.id}>)\nMe too.")


async def test_threads_that_share_a_webhook_keep_to_its_rate(model, tmp_path):
    async with DiscordEmulator() as chat, Bot(chat, model, tmp_path) as bot:
        server, names = Server(bot), [f"nook {number}" for number in range(7)]
        for name in names:
            await chat.thread(HALL, name)
            await chat.command(name, "admin", "character create", f"Wren {name[-1]}: A herald.")
        for name in names:
            await chat.say(name, "Mira", "News?")

        await until(lambda: all(any("webhook_id" in p.raw for p in server.replies(name)) for name in names))
        assert (chat.throttled, chat.rejected, len(chat.webhooks)) == (0, [], 1)


@pytest.mark.parametrize("name", ["Clyde", "Lord DISCORD", "everyone", "````", "X", " ", "é" * 99])
def test_any_name_becomes_one_that_discord_takes(name):
    shown = username(name)

    assert 2 <= len(shown) <= 80
    assert not any(word in shown.lower() for word in ("clyde", "discord", "everyone", "```"))
