"""Who lets a call run on the operator's machine, and what they are shown."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from bot.delivery import markup
from tests.emulators import mcp_server
from tests.emulators.models import Script
from tests.harness import until
from tests.working import call, calling, results, sql, workplace


@pytest.fixture
async def studio():
    """Settings for a server whose tools need approval, and the calls that reached it."""
    async with mcp_server.over_http(10) as (table, calls):
        yield {"mcp": {"studio": table}}, calls


def deleting(key="7"):
    return call("call_tool", name="studio__delete_character", arguments={"id": key})


async def ask(stage, model, *calls):
    model.will_say(Script("One moment.", reasoning="Hm.", tool_calls=calls or [deleting()]), "Finished.")
    await stage.say("Mira", "Delete it.")
    return stage.showing("Approve this?")


@pytest.mark.parametrize(("askers", "decider"), [(False, "admin"), (True, "admin"), (True, "Mira")])
async def test_only_the_allowed_person_decides_and_only_once(model, tmp_path, studio, askers, decider):
    work, calls = studio
    async with workplace(tmp_path, model, work=work | {"askers_approve": askers}) as stage:
        await stage.command("Hana", "/new")
        await stage.command("admin", "/mod set control anyone")
        question = await ask(stage, model)
        offered = question.view
        for name in ["Tobin", "Hana", *["Mira"] * (not askers)]:
            for label in ("Approve", "Deny"):
                assert "moderator decides" in (await stage.press(name, question, label)).text
        assert calls == []

        assert await stage.press(decider, question, "Approve") is None
        assert "already" in (await stage.press("admin", offered, "Approve")).text
        assert calls == [("delete_character", {"id": "7"})]
        assert (question.view.note, question.labels) == (f"{decider} approved it.", [])
    assert (f"test:{decider.lower()}",) in sql(
        tmp_path, "SELECT actor_id FROM audit WHERE action LIKE 'approved%'"
    )


async def test_a_denial_a_time_out_and_a_stop_run_nothing(model, tmp_path, studio):
    work, calls = studio
    async with workplace(tmp_path, model, work=work) as stage:
        await stage.press("admin", await ask(stage, model), "Deny")
        assert "a person denied" in results(model.requests[-1])[-1]
        question = await ask(stage, model)
        offered = question.view
        await stage.command("Ines", "/stop")
        assert "No longer asked" in question.view.note
        assert (await stage.press("admin", offered, "Approve")).refused
        await stage.say("Mira", "Well?")
        assert "interrupted" in results(model.requests[-1])[-1]

        stage.tables["work"]["approval_seconds"] = 0.05
        await stage.crash()
        await ask(stage, model)
        await until(lambda: stage.showing("Nobody decided in time, so it was denied."))
        await stage.quiet()
        assert "nobody approved" in results(model.requests[-1])[-1]
    assert calls == model.rejected == sql(tmp_path, "SELECT * FROM questions") == []


@pytest.mark.parametrize("gently", [False, True], ids=["crash", "shutdown"])
async def test_a_pending_approval_survives_a_restart_and_no_call_runs_twice(model, tmp_path, studio, gently):
    work, calls = studio
    async with workplace(tmp_path, model, "anthropic", work=work) as stage:
        first = await ask(stage, model, deleting("1"), deleting("2"), deleting("3"))
        await stage.press("admin", first, "Approve")
        for _ in range(2):
            if gently:
                await stage.hub.wind_down()
            await stage.crash()
            await stage.quiet()
        await stage.press("admin", stage.showing('"id": "2"'), "Approve")
        await stage.press("admin", stage.showing('"id": "3"'), "Deny")
        assert [post.text for post in stage.posts if "Approve" not in post.text] == [
            "One moment.\n\nFinished."
        ]
        assert "Hm." in (await stage.command("Mira", "/reasoning")).text
    assert [arguments["id"] for _, arguments in calls] == ["1", "2"]
    assert ["Error" in text for text in results(model.requests[-1])] == [False, False, True]
    assert model.last_prompt.count("One moment.") == 1
    assert model.rejected == []


async def test_an_unlisted_space_has_no_outside_tools(model, tmp_path, studio):
    work, calls = studio
    async with workplace(tmp_path, model, listed=False, work=work) as stage:
        assert await ask(stage, model) is None
    assert "find_tools" not in str(model.requests[0].body["tools"])
    assert "no tool call_tool" in results(model.requests[1])[0]
    assert calls == []


async def test_the_real_time_server_is_found_loaded_and_called_on_one_tool_list(model, tmp_path):
    program = str(Path(sys.executable).with_name("mcp-server-time"))
    server = {"command": program, "args": ["--local-timezone", "UTC"], "safe": ["convert_time"]}
    noon = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    model.will_say(
        calling("find_tools", query="convert time"),
        calling("load_tool", name="time__convert_time"),
        calling("call_tool", name="time__convert_time", arguments=noon),
    )
    async with workplace(tmp_path, model, work={"mcp": {"time": server}}) as stage:
        await stage.say("Mira", "What is noon in Tokyo?")
    assert "+9.0h" in results(model.requests[3])[2]
    assert all(request.body["tools"] == model.requests[0].body["tools"] for request in model.requests)


@pytest.mark.skipif(
    not shutil.which("bwrap") and os.environ.get("FORKTALE_TEST_ALL") != "1",
    reason="bubblewrap is not installed",
)
async def test_a_shell_command_is_shown_whole_as_code_and_runs_in_the_sandbox(model, tmp_path):
    lines = [f"echo '**{n}** [a](https://x.example) @everyone ||hidden||' >> out.txt" for n in range(60)]
    command = "\n".join(["cat > /dev/null <<'END'", "```", "`" * 12, "END", *lines, "wc -l < out.txt"])
    async with workplace(tmp_path, model, work={"shell": True}) as stage:
        await ask(stage, model, call("run_shell", command=command))
        parts = [post for post in stage.posts if "out.txt" in post.text]
        shown = []
        for styled in (markup.parse(post.text) for post in parts):
            (code,) = (span for span in styled.spans if span.style is not markup.Style.BOLD)
            assert code.style is markup.Style.PRE
            shown.append(styled.text[code.start : code.end])
        assert len(parts) > 1
        assert "\n".join(shown).replace("\u200b", "") == command
        await stage.press("admin", parts[-1], "Approve")
    assert results(model.requests[-1]) == ["Exit code 0. Wrote: out.txt.\n60"]
