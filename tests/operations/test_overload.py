"""Nothing that waits, and nothing that is remembered, grows without bound."""

import asyncio
import gc

import pytest

from adapters.discord.lanes import CROWDED_CHANNEL
from benchmarks.instant import InstantModel
from bot.delivery.platform import FloodWaitError
from bot.events import Place
from bot.session import capacity
from bot.session.core import MOST_IDLE_ROOMS
from bot.session.room import Room
from tests import databases
from tests.emulators.discord import DiscordEmulator
from tests.emulators.models import Script
from tests.harness import Bot, until
from tests.operations.test_metrics import scraper
from tests.scenarios.conftest import HALL, Group
from tests.stage import ListPlatform, Stage


async def test_past_the_cap_a_post_is_kept_and_its_reply_politely_refused(model, tmp_path):
    held = Script("A long tale.", hold_after=1)
    model.will_say(held)
    models = {"main": model.config() | {"context_window": 128_000}}
    async with Stage(tmp_path, models=models, limits={"enabled": False, "concurrent_calls": 1}) as stage:
        await stage.say("Mira", "Tell it all.", wait=False)
        await held.held.wait()
        hall, stage.place = stage.place, Place("test:other", "test:cellar")

        await stage.say("Tobin", "And me?")
        assert stage.showing(capacity.BUSY)
        assert len(model.requests) == 1

        held.release()
        await stage.hub.idle(hall)
        await stage.say("Tobin", "Now?")
        assert stage.showing("Reply 2.")
        assert "And me?" in model.last_prompt


class Flooded(ListPlatform):
    flooded = True

    async def post(self, place, view, key):
        if self.flooded:
            raise FloodWaitError(0.05)
        return await super().post(place, view, key)


async def test_behind_a_long_flood_wait_what_is_owed_stops_growing_and_all_arrives(tmp_path):
    model = InstantModel(lambda: "So it goes.")
    async with Stage(tmp_path, backends=model.backends, platform=Flooded()) as stage:
        for number in range(capacity.MOST_NOTICES + 20):
            await stage.say(f"Guest{number}", f"Post {number}.", wait=False)
            await until(
                lambda: not databases.query(stage.url, "SELECT 1 FROM messages WHERE status = 'streaming'")
            )
        stage.platform.flooded = False
        await stage.quiet()

        assert sum(post.text == "So it goes." for post in stage.posts) == capacity.MOST_OWED
        assert stage.showing(capacity.BEHIND)
        assert len(stage.posts) == capacity.MOST_NOTICES
        await stage.say("Mira", "Caught up?")
        assert f"Post {number}." in model.prompt


async def test_posts_past_a_full_discord_queue_are_read_back_in_order(model, tmp_path, caplog):
    tables = {"metrics": {"port": 0}, "defaults": {"reply": "manual"}}
    caplog.set_level("INFO")
    async with DiscordEmulator(limits=False) as chat, Bot(chat, model, tmp_path, **tables) as bot:
        await chat.say(HALL, "mira", "We begin.")
        await Group(bot).sees("every post here")
        texts = [f"Post {number}." for number in range(CROWDED_CHANNEL * 3)]
        for text in texts:
            await chat.say(HALL, "mira", text, mention=False)

        def stored():
            rows = "SELECT text FROM messages WHERE text LIKE 'Post%' ORDER BY position"
            return [text for (text,) in databases.query(bot.tables["storage"]["url"], rows)]

        await until(lambda: len(stored()) >= len(texts), 60)
        assert stored() == texts
        assert (await scraper(caplog)())["overloads_total", "discord_events"] >= 1


@pytest.mark.parametrize("resumable", [True, False])
async def test_a_reply_streams_on_through_a_gateway_drop(model, tmp_path, resumable):
    stream = Script("The bell tolls twice.", hold_after=2)
    model.will_say(stream, "You hear it too.")
    async with DiscordEmulator(limits=False) as chat, Bot(chat, model, tmp_path) as bot:
        group = Group(bot)
        await chat.say(HALL, "mira", "I listen.")
        await group.sees("The")
        await chat.gateway.drop(resumable=resumable)
        await chat.say(HALL, "tobin", "What was that?")
        stream.release()

        await group.sees("You hear it too.", "⬇")
        assert [post.text for post in group.screen] == ["The bell tolls twice.", "You hear it too."]


async def test_idle_rooms_are_capped_and_a_busy_one_stays(stage, model):
    held = Script("A long tale.", hold_after=1)
    model.will_say(held)
    await stage.say("Mira", "Tell it all.", wait=False)
    await held.held.wait()

    for number in range(MOST_IDLE_ROOMS + 500):
        await stage.hub.idle(Place("test:crowd", f"test:crowd{number}"))
    await asyncio.sleep(0)
    gc.collect()

    rooms = [each for each in gc.get_objects() if type(each) is Room and each.place.space == "test:crowd"]
    assert len(rooms) == MOST_IDLE_ROOMS
    await stage.command("Mira", "/stop")
    assert stage.showing("Stopped.")
