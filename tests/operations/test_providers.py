"""A provider that fails, with and without a fallback."""

import pytest
from pydantic import ValidationError

from adapters.cli.config import Config, explain
from tests import databases
from tests.emulators.models import ModelEmulator, Script
from tests.stage import Stage

FAULTS = {
    "429": (lambda: Script(status=429, retry_after=0), 3, "rate limiting"),
    "503": (lambda: Script(status=503, retry_after=0), 3, "overloaded or failing"),
    "hang": (lambda: Script("Late.", hold_after=0), 1, "too long"),
}


@pytest.fixture
async def spare():
    async with ModelEmulator() as emulator:
        yield emulator


@pytest.fixture
def staged(model, spare, tmp_path):
    def make(main=(), second=(), **tables):
        first = {"context_window": 128_000, "fallback": "spare", "price": {"input": 0, "output": 1}}
        other = {"context_window": 128_000, "price": {"input": 0, "output": 1000}}
        models = {"main": model.config() | first | dict(main), "spare": spare.config() | other | dict(second)}
        return Stage(tmp_path, models=models, **tables)

    return make


@pytest.mark.parametrize("fault", FAULTS)
async def test_a_failing_provider_is_tried_a_few_times_and_leaves_no_lock(staged, model, fault):
    script, tries, words = FAULTS[fault]
    model.will_say(*(script() for _ in range(tries)), "Back again.")
    async with staged({"fallback": None, "idle_timeout": 1 if fault == "hang" else 60}) as stage:
        await stage.say("Mira", "Hello?")
        assert len(model.requests) == tries

        await stage.press("Mira", stage.showing(words), "Retry")

        assert [post.text for post in stage.posts] == ["Back again."]


@pytest.mark.parametrize("fault", FAULTS)
async def test_the_fallback_answers_with_a_note_and_at_its_own_price(staged, model, spare, fault):
    script, tries, _ = FAULTS[fault]
    model.will_say(*(script() for _ in range(tries)))
    spare.will_say("I am here.")
    async with staged({"idle_timeout": 1 if fault == "hang" else 60}) as stage:
        await stage.say("Mira", "Hello?")

        [reply] = stage.posts
        assert (reply.text, reply.view.note) == ("I am here.", "Written by spare, as main did not answer.")
        assert spare.requests[0].turns == model.requests[0].turns
        [(written, cost)] = databases.query(stage.url, "SELECT output_tokens, cost FROM usage WHERE cost > 0")
        assert cost == pytest.approx(written / 1000)

        await stage.say("Mira", "Still there?")
        assert (len(model.requests), len(spare.requests)) == (tries, 2)
        assert "Written by" not in spare.last_prompt


async def test_text_that_people_have_seen_is_never_rewritten_by_the_fallback(staged, model, spare):
    model.will_say(Script("The gate creaks", fault="drop"))
    async with staged() as stage:
        await stage.say("Mira", "I push.")

        assert "🔄 Retry" in stage.showing("The gate creaks").labels
        assert spare.requests == []


async def test_the_prompt_is_cut_to_the_fallbacks_window_and_the_story_is_not(staged, model, spare):
    spare.context_window = 2000
    async with staged(second={"context_window": 2000}) as stage:
        for number in range(12):
            await stage.say("Mira", f"Step {number}. " + "We walk on through the long hall. " * 40)
        model.will_say(Script(status=401))
        await stage.say("Mira", "Where now?")

        assert stage.posts[-1].view.note.startswith("Written by spare")
        assert (len(spare.requests), spare.rejected) == (1, [])
        assert model.requests[-1].input_tokens > 2000
        assert "Where now?" in spare.last_prompt
        assert databases.query(stage.url, "SELECT 1 FROM summaries") == []


async def test_the_fallback_keeps_to_the_spending_limits(staged, model, spare):
    model.will_say(Script(status=401), "Back again.")
    async with staged(limits={"enabled": True, "total_daily_usd": 0.005}) as stage:
        await stage.say("Mira", "Hello?")
        assert stage.showing("a day for the whole bot")
        assert spare.requests == []


async def test_a_model_that_the_channel_may_not_use_is_no_fallback(staged, model, spare):
    model.will_say(Script(status=401))
    async with staged(defaults={"allowed_models": "main"}) as stage:
        await stage.say("Mira", "For one provider only.")

        assert stage.showing("refused the API key")
        assert spare.requests == []


async def test_when_both_fail_a_retry_starts_with_the_first(staged, model, spare):
    model.will_say(Script(status=401), "Back again.")
    spare.will_say(Script(status=401))
    async with staged() as stage:
        await stage.say("Mira", "Hello?")
        await stage.press("Mira", stage.showing('"spare"'), "Retry")

        assert [(post.text, post.view.note) for post in stage.posts] == [("Back again.", "")]


@pytest.mark.parametrize(
    ("chain", "sentence"),
    [
        ({"a": "a"}, "models.a.fallback leads back to a"),
        ({"a": "b", "b": "c", "c": "b"}, "models.c.fallback leads back to b"),
        ({"a": "z", "b": None}, "models.a.fallback is not one of a, b"),
    ],
)
def test_a_fallback_that_leads_nowhere_is_refused(chain, sentence):
    models = {name: {"provider": "mock", "fallback": spare} for name, spare in chain.items()}
    with pytest.raises(ValidationError) as refused:
        Config.model_validate({"models": models})

    assert explain(refused.value.errors()[0]).startswith(sentence)


async def test_work_mode_falls_back_too(staged, model, spare):
    model.will_say(Script(status=401))
    spare.will_say("All done.")
    async with staged(defaults={"mode": "work"}) as stage:
        await stage.say("Mira", "Tidy the notes.")

        assert stage.showing("All done.").view.note.startswith("Written by spare")
        assert spare.requests[0].body["tools"] == model.requests[0].body["tools"]
