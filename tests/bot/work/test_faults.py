"""A run whose provider or database fails under it."""

import asyncio
from functools import partial

import pytest

from tests import databases
from tests.emulators.models import ModelEmulator, Script
from tests.working import call, calling, results, sql, story, workplace


@pytest.mark.parametrize("second", ["anthropic", "openai", "deepseek"])
@pytest.mark.parametrize("delegated", [False, True], ids=["run", "sub-agent"])
async def test_the_fallback_takes_over_in_the_middle(model, tmp_path, second, delegated):
    main = model.config("anthropic") | {"context_window": 128_000, "fallback": "spare"}
    async with ModelEmulator() as spare:
        models = {"spare": spare.config(second) | {"context_window": 128_000}}
        writing = call("write_file", path="a.md", content="A", append=True)
        calls = [writing, *[call("spawn_agent", task="Read.")] * delegated]
        model.will_say(Script("First.", reasoning="A private plan.", tool_calls=calls), Script(status=401))
        spare.will_say(*["A report."] * delegated, calling("list_dir"), "Done.")
        async with workplace(tmp_path, model, main=main, models=models) as stage:
            await stage.say("Mira", "Go.")
            assert "Written by spare" in stage.showing("First.\n\nDone.").view.note
            assert (await stage.command("Mira", "/files a.md")).file.data == b"A"
    assert spare.rejected == []
    assert results(spare.requests[-1])[0].startswith("Wrote a.md")
    assert "private plan" not in str([request.body for request in spare.requests])


@databases.sqlite_only
@pytest.mark.parametrize("tables", [["workspace_files", "live_rounds"], ["live_rounds"], ["workspace_files"]])
async def test_a_database_that_takes_no_writes_costs_no_step(stage, model, tmp_path, tables):
    run = partial(asyncio.to_thread, databases.query, stage.url)
    second = calling("write_file", "Second.", path="a.md", content="B", append=True)
    second.hold_after = 0
    model.will_say(calling("write_file", "First.", path="a.md", content="A"), second, "Done.")
    await stage.say("Mira", "Go.", wait=False)
    await second.held.wait()
    for table in tables:  # A missing table is the same class of error as a full disk.
        await run(f"CREATE TRIGGER no_{table} BEFORE INSERT ON {table} BEGIN SELECT * FROM missing; END")
    second.release()
    await stage.quiet()
    for table in tables:
        await run(f"DROP TRIGGER no_{table}")
    if "live_rounds" in tables:
        await stage.press("Mira", stage.showing("could not save my progress"), "Continue")

    assert story(tmp_path) == ["Go.", "First.\n\nSecond.\n\nDone."]
    wrote, failed = results(model.requests[-1])
    assert (wrote[:10], "may not have been carried out" in failed) == ("Wrote a.md", True)
    assert (await stage.command("Mira", "/files a.md")).file.data == b"A"
    assert sql(tmp_path, "SELECT count(*) FROM usage") == [(3,)]


async def test_a_limit_that_refuses_the_notes_drops_no_steps(model, tmp_path):
    page = {"a.md": b"".join(b"Line %d of the tide tables.\n" % n for n in range(4000))}
    tables = {"limits": {"person_daily_tokens": 1_000_000}, "defaults": {"context_tokens": 4000}}

    def reading():
        return [calling("read_file", path="a.md", offset=1 + 100 * n) for n in range(12)]

    async with workplace(tmp_path, model, **tables) as stage:
        model.will_say(*reading())
        await stage.say("Mira", "Read.", files=page)
    before = next(n for n, request in enumerate(model.requests) if "Write notes" in request.text)
    spent = sql(tmp_path, "SELECT input_tokens + output_tokens FROM usage ORDER BY id")[:before]

    tables["limits"]["person_daily_tokens"] = sum(each for (each,) in spent) + 2500
    (again := tmp_path / "again").mkdir()
    async with ModelEmulator() as other, workplace(again, other, **tables) as stage:
        other.will_say(*reading())
        await stage.say("Mira", "Read.", files=page)
        assert "limit" in stage.posts[0].view.note
    assert len(other.requests) == before
    assert '"notes"' not in str(sql(again, "SELECT CAST(tool_rounds AS TEXT) FROM messages"))
