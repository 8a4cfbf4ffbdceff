"""One person's limit, or one person's rights, must not reach other people's part of the story."""

# ruff: noqa: F811
import json

from bot.context import indexing
from bot.context.terms import terms
from bot.events import Place
from bot.session.scene import writing
from storage.search import _codes
from tests.bot.moderation.test_erasure import play, purge  # noqa: F401
from tests.bot.moderation.test_spending import limited, model, notes  # noqa: F401
from tests.emulators.discord import DiscordEmulator
from tests.emulators.models import Script
from tests.harness import Bot
from tests.scenarios.conftest import Group
from tests.stage import HALL
from tests.storyteller import prose


async def test_one_oversized_prompt_shuts_nobody_else_out(model, tmp_path):
    async with limited(model, tmp_path) as stage:
        await stage.command("admin", "/mod limit space $1.50/day")
        await stage.say("Tobin", prose(3000, 1))
        assert stage.showing("prompt alone is over the limit of $1.50 a day for this space")
        assert (await stage.command("Tobin", "/regen")).refused

        stage.place = Place(HALL.space, "test:cellar")
        await stage.say("Mira", "Hello.")
        await stage.say("Tobin", "Sorry.")
        assert len(model.requests) >= 1
        assert "Hello." in model.requests[0].turns[0][1]


async def test_posting_last_with_no_budget_costs_nobody_their_reply(model, tmp_path):
    async with limited(model, tmp_path, {"price": {"input": 1, "output": 1}}) as stage:
        await stage.command("admin", "/mod limit test:tobin $0/day")
        model.will_say(script := Script("One two three", hold_after=1), "For Mira.")
        await stage.say("Sol", "Begin.", wait=False)
        await script.held.wait()
        await stage.say("Mira", "And I?", wait=False)
        await stage.say("Tobin", "Noise.", wait=False)
        script.release()
        await stage.quiet()
        assert stage.showing("For Mira.")


async def test_a_reply_that_a_budget_cut_short_says_so(model, tmp_path):
    async with limited(model, tmp_path, person_daily_usd=1) as stage:
        model.will_say(Script("One two", ending="length"))
        await stage.say("Mira", "Hello.")
        assert any("a spending limit is nearly reached" in note for note in notes(stage))


async def test_a_host_cannot_undo_a_moderators_delete_from_the_canon(play):
    await play.command("Mira", "/new")
    await play.say("Mira", "One.")
    await play.command("admin", "/mod lock")
    await play.command("admin", "/delete")

    assert "canon" in (await play.command("Mira", "/undo")).text
    assert not (await play.command("admin", "/undo")).refused


async def test_a_long_purge_leaves_the_right_count_of_each_term(play):
    lines = [{"name": "M", "is_user": n % 2 == 0, "mes": f"Rain {n % 7}x{n % 2}"} for n in range(2100)]
    data = "\n".join(map(json.dumps, [{"chat_metadata": {}}, *lines[1:]])).encode()
    await play.import_file("admin", "chat.jsonl", data)
    play.sql.execute("UPDATE messages SET author_id = 'test:mira' WHERE role = 'user'")
    async with writing(play.hub._core, play.place) as scene:
        await indexing.index_some(scene.tree, 3000)
    await purge(play, "test:mira")

    left = {"rain": 1050} | {f"{n}x1": 150 for n in range(7)}
    codes = _codes(play.rows().session.topic_id, terms(" ".join(left)))
    counts = dict(play.sql.execute("SELECT term, passages FROM term_counts").fetchall())
    assert counts == {-1: 1050} | {code: left[term] for code, term in codes.items()}


async def test_discords_options_stay_apart_and_its_channels_have_names(model, tmp_path):
    async with DiscordEmulator(limits=False) as chat, Bot(chat, model, tmp_path) as bot:
        group = Group(bot)
        await chat.say("hall", "Troll", "Hello.")
        data, given, _ = chat._slash("mod block")
        troll = chat.person_id("Troll").partition(":")[2]
        given += [
            {"type": 6, "name": "person", "value": troll},
            {"type": 3, "name": "reason", "value": "10m of spam"},
        ]
        data["resolved"] = chat._resolved(troll, is_role=False)
        await chat.interact(2, chat.channel("cellar"), "admin", data)
        await chat.command("hall", "admin", "mod audit")
        await group.is_told("Troll (in #cellar)")
        await chat.command("hall", "admin", "mod block")
        await group.is_told(f"{troll}): 10m of spam")
