"""A run never dies of a full context, and keeps the provider's cache while it can."""

import itertools
import json

import pytest

from tests.emulators.models import ModelEmulator, Script
from tests.storyteller import prose
from tests.working import call, results, sql, workplace

WINDOW, ROUNDS = 16_384, 100
FILES = {
    f"part{number}.md": "\n".join(prose(20, f"{number} {line}") for line in range(600)).encode()[:50_000]
    for number in range(4)
}


class Reader(ModelEmulator):
    """Thinks, and reads on through the files, for a number of rounds."""

    def __init__(self, rounds=ROUNDS, **options):
        super().__init__(**{"context_window": WINDOW} | options)
        self.rounds, self.steps, self.notes, self.takes_notes = rounds, [], 0, True

    def next_script(self, request):
        if "Write notes for yourself" in request.turns[-1][1]:
            self.notes += 1
            return Script(f"Finding {self.notes}: the ferry sinks." * self.takes_notes)
        if "Step out of the story" in request.text:
            return Script("Much was said.")
        self.steps.append(request)
        if (done := len(self.steps) - 1) >= self.rounds:
            return Script("It holds together.")
        reads = [
            call("read_file", path=f"part{(done + n) % 4}.md", offset=done * 4 + 1)
            for n in range(1 + done % 2)
        ]
        return Script(f"Page {done}." * (done % 10 == 0), reasoning=prose(60, done), tool_calls=reads)


def sent(request):
    """Its messages, without the marks that move along for the cache."""

    def unmarked(fields):
        return {key: value for key, value in fields.items() if "cache" not in key}

    items = json.loads(
        json.dumps(request.body.get("messages") or request.body["input"]), object_hook=unmarked
    )
    for item in items:
        if isinstance(item.get("output"), list):
            item["output"] = item["output"][0]["text"]
    return [request.system, request.body["tools"], *items]


@pytest.mark.parametrize("provider", ["anthropic", "openai", "deepseek", "custom"])
async def test_a_hundred_rounds_of_large_files_fit_a_small_window(tmp_path, provider):
    assert {len(data) for data in FILES.values()} == {50_000}
    async with (
        Reader() as model,
        workplace(tmp_path, model, provider, WINDOW, work={"max_steps": 200}) as stage,
    ):
        await stage.say("Mira", "Check the continuity.", files=FILES)
        (post,) = stage.posts
        steps = list(model.steps)
        await stage.say("Mira", "Thanks.")

    assert model.rejected == []
    assert post.text.split("\n\n") == [*(f"Page {n}." for n in range(0, ROUNDS, 10)), "It holds together."]
    assert post.view.note == "150 steps."
    assert all("Check the continuity." in step.text for step in steps)
    assert all(len(results(step)[-1]) > 2000 for step in steps[1:])
    grew = [sent(after)[: len(sent(before))] == sent(before) for before, after in itertools.pairwise(steps)]
    assert grew.count(False) == model.notes <= ROUNDS // 3
    assert f"Finding {model.notes}: the ferry sinks." in steps[-1].text
    assert "read_file ×" in model.last_prompt
    if provider == "anthropic":
        assert sum('"thinking"' in json.dumps(step.body) for step in steps) == grew.count(True)
    billed = dict(sql(tmp_path, "SELECT action, count(*) FROM usage GROUP BY action"))
    assert (billed["reply"], billed["notes"]) == (ROUNDS + 2, model.notes)
    assert sql(tmp_path, "SELECT max(length(CAST(tool_rounds AS TEXT))) FROM messages")[0][0] < 100_000
    assert sql(tmp_path, "SELECT * FROM live_rounds") == []


async def test_a_long_history_is_summarised_to_make_room_for_the_run(tmp_path):
    async with Reader(rounds=0) as model, workplace(tmp_path, model, window=WINDOW) as stage:
        await stage.say("Mira", "Here.", files={"part0.md": FILES["part0.md"], "part1.md": FILES["part1.md"]})
        for number in range(4):
            await stage.say("Mira", prose(700, number))
        assert not stage.showing("Compacted")
        model.rounds, model.steps = 12, []
        await stage.say("Mira", "Now check it.")
        assert stage.showing("Compacted")
    assert model.rejected == []
    assert "Much was said." in model.steps[-1].text
    assert "Now check it." in model.steps[-1].text


async def test_a_window_that_is_smaller_than_configured_is_learned_in_the_run(tmp_path):
    async with Reader(20, context_window=6000) as model, workplace(tmp_path, model, "anthropic") as stage:
        model.takes_notes = False
        await stage.say("Mira", "Check it.", files={name: FILES[name] for name in ("part0.md", "part1.md")})
        assert stage.showing("It holds together.")
    assert 0 < len(model.rejected) < 4
    assert "I called read_file" in model.steps[-1].text


async def test_a_call_larger_than_the_window_is_carried_out_and_then_shortened(tmp_path):
    text = FILES["part0.md"].decode() * 2
    async with (
        ModelEmulator(context_window=WINDOW) as model,
        workplace(tmp_path, model, "anthropic", WINDOW) as stage,
    ):
        model.will_say(Script(tool_calls=[call("write_file", path="big.md", content=text)]), "Written.")
        await stage.say("Mira", "Write it out.")
        assert (await stage.command("Mira", "/files big.md")).file.data.decode() == text
    assert model.rejected == []
    assert model.requests[-1].body["messages"][1]["content"][0]["input"]["path"] == "big.md"
