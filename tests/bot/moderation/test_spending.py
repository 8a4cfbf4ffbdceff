"""The bill has a ceiling, and everyone can see what they have added to it."""

import asyncio
import csv
import io

import pytest

from bot.events import Person, Place, Posted, Request
from tests import databases
from tests.emulators.models import Script
from tests.stage import HALL, Stage
from tests.storyteller import Storyteller, prose

DEAR = {"price": {"input": 1000, "output": 5000, "cached_input": 100}}


@pytest.fixture
async def model():
    async with Storyteller() as emulator:
        yield emulator


def limited(model, folder, settings=DEAR, provider="custom", **limits):
    main = model.config(provider) | {"context_window": 128_000} | settings
    return Stage(folder, models={"main": main}, limits={"enabled": True} | limits)


def billed(folder, what="cost"):
    return float(databases.query(databases.url(folder), f"SELECT coalesce(sum({what}), 0) FROM usage")[0][0])


def notes(stage):
    return [post.view.note for post in stage.platform.shown.values() if post.view.note]


async def ask_at_once(stage, numbers):
    places = [Place(HALL.space, f"test:room{n}") for n in numbers]
    await asyncio.gather(
        *(
            stage.hub.receive(
                Posted(
                    place=place,
                    post=next(stage.platform.ids),
                    author=Person(f"test:{n}", "Mira"),
                    text=prose(50, 1),
                    addressed=True,
                )
            )
            for n, place in zip(numbers, places, strict=True)
        )
    )
    await asyncio.gather(*map(stage.hub.idle, places))


@pytest.mark.parametrize("provider", ["anthropic", "custom"])
@pytest.mark.parametrize(
    ("settings", "limit", "what"),
    [(DEAR, "space_daily_usd", "cost"), ({}, "total_daily_tokens", "input_tokens + output_tokens")],
    ids=["money", "unknown price"],
)
async def test_two_hundred_requests_at_once_stay_within_a_budget_for_ten(
    model, tmp_path, provider, settings, limit, what
):
    model.next_script = lambda call: Script(f"Told. {prose(20, 0)}")
    async with limited(model, tmp_path / "trial", settings, provider) as stage:
        await ask_at_once(stage, [0])
    budget = 10 * billed(tmp_path / "trial", what)
    async with limited(model, tmp_path, settings, provider, **{limit: budget}) as stage:
        await ask_at_once(stage, range(200))

        served = sum(post.text.startswith("Told") for post in stage.platform.shown.values())
        assert 8 <= served == len(model.requests) - 1
        assert 0 < billed(tmp_path, what) <= budget
        assert sum("has been reached. It lifts in" in note for note in notes(stage)) == 200 - served
        assert sum("Over 80%" in note for note in notes(stage)) == 1


async def test_the_last_of_a_budget_buys_a_shorter_reply(model, tmp_path):
    async with limited(model, tmp_path, person_daily_usd=1) as stage:
        await stage.say("Mira", "Hello.")

        body = model.requests[0].body
        most = body.get("max_tokens") or body["max_completion_tokens"]
        assert 100 < most <= (1 - model.requests[0].input_tokens / 1000) / 0.005


async def test_a_limit_outlasts_a_restart_and_holds_only_its_own_person(model, tmp_path):
    async with limited(model, tmp_path, person_daily_usd=1) as stage:
        for n in range(4):
            await stage.say("Mira", f"Move {n}.")
        made = len(model.requests)
        await stage.crash()
        await stage.command("Mira", "/regen")
        refused = await stage.command("Mira", "/regen")
        assert refused.refused
        assert "$1.00 a day for each person" in refused.text
        assert len(model.requests) == made < 4

        await stage.say("Tobin", "My turn.")
        assert len(model.requests) == made + 1


async def test_twenty_pings_get_ten_replies_and_one_notice(model, tmp_path):
    async with limited(model, tmp_path, {"price": {"input": 0, "output": 0}}) as stage:
        await stage.say("Tobin", "Ping.")
        await stage.command("Tobin", "/regen")
        for _ in range(18):
            await stage.say("Tobin", "Ping.")
        assert len(model.requests) == 10
        assert [note[:53] for note in notes(stage)] == [
            "The limit is 10 requests a minute for each person. Tr"
        ]

        await stage.say("Mira", "And I?")
        assert len(model.requests) == 11


async def test_stopped_replies_and_summaries_count(model, tmp_path):
    async with limited(model, tmp_path, {"price": {"input": 10, "output": 10}}) as stage:
        model.will_say(script := Script("One two three four", hold_after=2))
        await stage.say("Mira", "Begin.", wait=False)
        await script.held.wait()
        await stage.command("Mira", "/stop")
        assert billed(tmp_path) > 0
        await stage.say("Mira", "On.")
        await stage.command("Mira", "/compact")

        shown = (await stage.command("Mira", "/usage")).text
        assert "3 calls" in shown.splitlines()[0]
        assert "summary: $" in shown
        assert f"${billed(tmp_path):.4f} of $2.00 a day for each person" in shown


async def test_a_listed_model_is_billed_at_its_list_price_and_a_mock_is_free(model, tmp_path):
    model.models.add("gpt-4o")
    async with limited(model, tmp_path, {"model": "gpt-4o"}, "openai") as stage:
        await stage.say("Mira", "Hello.")
    assert billed(tmp_path) == pytest.approx(
        billed(tmp_path, "input_tokens * 2.5 + output_tokens * 10") / 1e6
    )

    limits = {"enabled": True, "total_daily_usd": 0, "total_daily_tokens": 0}
    async with Stage(tmp_path / "mock", models={"main": {"provider": "mock"}}, limits=limits) as stage:
        await stage.say("Mira", "Hello.")
        assert not notes(stage)


@pytest.mark.parametrize(
    ("typed", "set_to"),
    [
        ("person $0.50/day", "$0.50 a day for each person"),
        ("People 0.5 USD a day", "$0.50 a day for each person"),
        ("space $120 per month", "$120.00 a month for this space"),
        ("channel 200K tokens/day", "200,000 tokens a day for this channel"),
        ("channels 1,500,000 tokens monthly", "1,500,000 tokens a month for each channel"),
        ("test:tobin 2/min", "2 requests a minute for test:tobin"),
        ("person test:tobin 3 requests", "3 requests a minute for test:tobin"),
        ("person $3/day", "above the owner's limit of $2.00 a day"),
        ("space 5", "with its unit"),
        ("space $5/minute", "by the day or month"),
        ("$5", "Say whose"),
    ],
)
async def test_limits_are_read_as_they_are_typed(model, tmp_path, typed, set_to):
    async with limited(model, tmp_path) as stage:
        assert set_to in (await stage.command("admin", f"/mod limit {typed}")).text.replace("\\", "")


async def test_a_channels_limit_covers_its_threads_and_no_other_channel(model, tmp_path):
    async with limited(model, tmp_path, {}) as stage:
        await stage.command("admin", "/mod limit channel 1 request/minute")
        await stage.say("Mira", "One.")
        stage.place = Place(HALL.space, "test:thread", HALL.channel)
        await stage.say("Tobin", "Two.")
        assert stage.showing("1 request a minute for this channel")
        stage.place = Place(HALL.space, "test:cellar")
        await stage.say("Tobin", "Three.")
        stage.place = HALL
        await stage.command("admin", "/mod limit channel off")
        await stage.say("Tobin", "Four.")

        assert len(model.requests) == 3


@pytest.mark.parametrize("enabled", [True, False])
async def test_a_member_sees_their_own_usage_and_a_moderator_everyones(model, tmp_path, enabled):
    model.models.add("gpt-4o")
    model.will_say(Script("Yes.", cached_tokens=50))
    async with limited(model, tmp_path, {"model": "gpt-4o"}, "openai", enabled=enabled) as stage:
        await stage.say("Mira", "One.")
        await stage.say("=cmd;@x", "Two.")
        stage.place = Place("test:elsewhere", "test:cellar")
        await stage.say("Sol", "Three.")
        stage.place = HALL

        own = (await stage.command("Mira", "/usage person")).text
        assert "1 call," in own
        assert "which saved $0.0001" in own
        assert "cmd" not in own
        file = (
            await stage.hub.command(Request(place=HALL, person=Person("test:a", "A", True)), "usage", "csv")
        ).file
        rows = list(csv.DictReader(io.StringIO(file.data.decode("utf-8-sig"))))
        assert {row["name"] for row in rows if row["by"] == "person"} == {"Mira", "'=cmd;'@x"}
        assert all(float(row["cost_usd"]) > 0 for row in rows)
