"""One run: what people see of it, how it ends, and what it leaves in the story."""

import pytest

from bot.delivery.platform import RejectedError
from bot.models.interface import ToolCall
from tests.bot.formats.samples import word_file
from tests.emulators.models import Script
from tests.harness import until
from tests.working import call, calling, results, sql, story, workplace

DRAFT = {"draft.md": b"The ferry left at dawn.\nIt sank at noon.\n"}


async def test_one_post_shows_the_progress_and_then_the_answer(stage, model):
    thinking = Script("It sank.", hold_after=0)
    model.will_say(calling("read_file", "Let me look.", path="draft.md"), thinking)
    await stage.say("Mira", "What happens?", files=DRAFT, wait=False)
    post = await until(lambda: stage.showing("Step 1: Reading draft.md"))
    assert (post.text, post.labels) == ("Let me look.", ["⏹"])
    thinking.release()
    await stage.quiet()
    assert stage.posts == [post]
    assert (post.text, post.view.note) == ("Let me look.\n\nIt sank.", "1 step.")

    await stage.say("Mira", "Thanks.")
    before, after = model.requests[1].turns, model.requests[2].turns
    assert after == [*before, ("assistant", "It sank."), ("user", "Mira: Thanks.")]
    listed = await stage.press("Ines", await stage.press("Ines", post, "⋯"), "Steps")
    assert listed.text == '✓ 1 read_file {"path": "draft.md"}'


async def test_bad_calls_go_back_to_the_model_as_errors(stage, model):
    bad = [
        call("launch"),
        ToolCall("x", "read_file", "{"),
        call("read_file", path="../x"),
        call("spawn_agent"),
    ]
    model.will_say(Script(tool_calls=bad), "Sorry.")
    await stage.say("Mira", "Go.")
    assert [text[:6] for text in results(model.requests[1])] == ["Error:"] * 4
    assert stage.showing("Sorry.")


@pytest.mark.parametrize("how", ["stop", "crash", "failure"])
async def test_however_a_run_is_cut_off_it_can_go_on_with_every_call_answered(stage, model, tmp_path, how):
    inner = Script("Reading.", hold_after=0)
    batch = [
        call("write_file", path="a.md", content="A"),
        call("spawn_agent", task="Read."),
        call("list_dir"),
    ]
    model.will_say(calling("list_dir", "First."), Script("Second.", tool_calls=batch), inner)
    await stage.say("Mira", "Go.", wait=False)
    await inner.held.wait()
    if how == "failure":
        model.will_say(Script(status=400))
        inner.release()
    else:
        await (stage.crash() if how == "crash" else stage.command("Mira", "/stop"))
    await stage.quiet()
    (post,) = stage.posts
    assert post.text == "First.\n\nSecond."

    model.will_say(calling("list_dir"), "Done.")
    await stage.press("Mira", post, "Continue")
    assert (post.text, post.view.note) == ("First.\n\nSecond.\n\nDone.", "5 steps.")
    await stage.say("Mira", "Thanks.")
    answers = results(model.requests[-1])
    assert ["interrupted" in text for text in answers[1:]] == [False, *[how != "failure"] * 2, False]
    assert [model.last_prompt.count(words) for words in ("First.", "Second.", "Done.")] == [1, 1, 1]
    assert sql(tmp_path, "SELECT * FROM live_rounds") == []


async def test_a_run_with_no_text_yet_is_a_take_worth_keeping(stage, model):
    model.will_say(calling("write_file", path="a.md", content="A"), Script(status=400), "Afresh.")
    await stage.say("Mira", "Go.")
    await stage.command("Mira", "/regen briefly")
    assert "2/2" in stage.showing("Afresh.").labels
    assert results(model.requests[-1]) == []
    assert "briefly" in model.last_prompt


async def test_the_step_limit_pauses_and_asks(model, tmp_path):
    async with workplace(tmp_path, model, work={"max_steps": 2}) as stage:
        model.will_say(*(calling("list_dir") for _ in range(4)), "Done.")
        await stage.say("Mira", "Go.")
        question = stage.showing("I have taken 2 steps")
        await stage.say("Ines", "Me next.")
        assert (await stage.press("Ines", question, "Go on")).refused
        assert len(model.requests) == 2

        await stage.crash()
        await stage.press("Mira", question, "Go on")
        assert (question.labels, len(model.requests)) == ([], 4)
        await stage.press("Ines", stage.showing("I have taken 2 steps"), "Stop")
        await stage.press("Mira", stage.showing("Paused at the step limit."), "Continue")
        assert story(tmp_path) == ["Go.", "Done."]
        assert len(results(model.requests[-1])) == 4


async def test_a_sub_agent_reads_in_its_own_context_and_is_billed(stage, model, tmp_path):
    model.will_say(
        calling("spawn_agent", task="When does it sink?"),
        Script(tool_calls=[call("read_file", path="draft.md"), call("delete_file", path="draft.md")]),
        "At noon, line 2.",
        "Noon.",
    )
    await stage.say("Mira", "A private aside.", files=DRAFT)
    inner, outer = model.requests[2:]
    assert "private aside" not in inner.text
    assert "It sank at noon." in results(inner)[0]
    assert "no tool delete_file" in results(inner)[1]
    assert results(outer) == ["At noon, line 2."]
    billed = sql(tmp_path, "SELECT action FROM usage ORDER BY id")
    assert [action for (action,) in billed] == ["reply", "subagent", "subagent", "reply"]


async def test_a_spending_limit_ends_a_run_between_steps(model, tmp_path):
    async with workplace(tmp_path, model, limits={"person_daily_tokens": 8000}) as stage:
        model.will_say(*(calling("list_dir") for _ in range(30)))
        await stage.say("Mira", "Go.")
        assert "limit" in stage.posts[0].view.note
    assert 2 < len(model.requests) < 10
    assert sql(tmp_path, "SELECT count(*), sum(input_tokens) < 8000 FROM usage") == [(len(model.requests), 1)]


async def test_a_server_that_takes_no_tools_still_answers(stage, model):
    model.will_say(
        calling("list_dir"), "Empty.", Script(status=400, error="story-model does not support tools")
    )
    for text in ("Look.", "Hello.", "Again."):
        await stage.say("Mira", text)
    assert ["tools" in request.body for request in model.requests] == [True, True, True, False, False]
    assert results(model.requests[-1]) == []
    assert "spawn_agent" not in model.last_prompt
    assert [post.text for post in stage.posts if post.text] == ["Empty.", "Reply 4.", "Reply 5."]
    assert stage.showing("does not take tools")


async def test_so_does_the_mock(model, tmp_path):
    async with workplace(tmp_path, model, main={"provider": "mock"}) as stage:
        await stage.say("Mira", "Hello.")
        assert stage.showing("Mock reply 1")


async def test_so_does_a_context_too_small_for_tools(model, tmp_path):
    async with workplace(tmp_path, model, defaults={"context_tokens": 600}) as stage:
        await stage.say("Mira", "Hello.")
        assert stage.showing("The tools do not fit")
        assert "tools" not in model.requests[0].body


async def test_files_are_sent_listed_and_follow_a_fork(stage, model):
    model.will_say(
        calling("write_file", path="notes/plan.md", content="Sink it."),
        calling("send_file", path="notes/plan.md"),
    )
    await stage.say("Mira", "Plan it.", files=DRAFT)
    assert [(file.name, file.data) for file in stage.platform.files] == [("plan.md", b"Sink it.")]
    assert "no file plan.txt" in (await stage.command("Ines", "/files plan.txt")).text

    await stage.press("admin", await stage.command("admin", "/fork"), "Resume")
    listing = (await stage.command("Ines", "/files")).text
    assert listing.splitlines()[:2] == ["draft.md (41 B)", "notes/plan.md (8 B)"]
    assert (await stage.command("Ines", "/files plan.md")).file.data == b"Sink it."


async def test_a_file_that_cannot_be_posted_is_a_tool_error(stage, model):
    async def refuse(place, file):
        raise RejectedError("no permission to attach files")

    stage.platform.post_file = refuse
    model.will_say(calling("send_file", path="draft.md"))
    await stage.say("Mira", "Send it back.", files=DRAFT)
    assert "could not be posted (no permission" in results(model.requests[1])[0]


async def test_the_soul_and_its_overlay_are_frozen_at_the_first_reply(stage, model):
    assert (await stage.command("Mira", "/soul You are rude.")).refused
    await stage.command("admin", "/soul You are a dry archivist.")
    await stage.command("admin", "/character create Brenna: A smith who hums.")
    await stage.say("Mira", "Hello.")
    first = model.requests[0].system
    assert first.index("dry archivist") < first.index("A smith who hums.") < first.index("spawn_agent")

    assert "keeps the one" in (await stage.command("admin", "/soul You are a poet.")).text
    await stage.command("admin", "/character leave Brenna")
    await stage.crash()
    await stage.say("Mira", "Again.")
    assert model.requests[1].system == first

    await stage.command("admin", "/new")
    await stage.say("Mira", "Hello.")
    assert "a poet" in model.last_prompt
    assert "Brenna" not in model.last_prompt
    await stage.command("admin", "/mod set system_visible false")
    assert (await stage.command("Mira", "/soul")).refused


async def test_the_context_counts_the_tools_and_a_summary_keeps_their_prefix(stage, model):
    model.will_say(calling("read_file", path="draft.md"))
    await stage.say("Mira", "Read it.", files=DRAFT)
    lines = dict(
        line.partition(": ")[::2] for line in (await stage.command("Mira", "/context")).text.split("\n")
    )
    assert 600 < int(lines["Tools"].replace(",", "")) < model.requests[0].input_tokens
    await stage.command("Mira", "/compact")
    run, summary = model.requests[1:]
    assert (summary.system, summary.body["tools"]) == (run.system, run.body["tools"])
    assert summary.turns[: len(run.turns)] == run.turns


async def test_an_exchange_that_used_a_tool_asks_before_its_cache_is_broken(stage, model):
    model.will_say(calling("list_dir"))
    prompt = await stage.say("Mira", "Look.")
    assert "cached context" in (await stage.command("Mira", "/delete", target=prompt)).text


async def test_sub_agents_wait_at_the_step_limit_too(model, tmp_path):
    async with workplace(tmp_path, model, work={"max_steps": 3}) as stage:
        helping = [calling("list_dir"), calling("list_dir"), "A report."]
        helpers = [call("spawn_agent", task=task) for task in ("One.", "Two.")]
        model.will_say(Script(tool_calls=helpers), *helping, *helping, "Done.")
        await stage.say("Mira", "Go.")
        assert len(model.requests) == 6
        await stage.press("Mira", stage.showing("I have taken 3 steps"), "Go on")
        assert story(tmp_path) == ["Go.", "Done."]
        assert results(model.requests[-1]) == ["A report."] * 2


async def test_space_around_a_steps_words_does_not_break_the_prefix(stage, model):
    model.will_say(calling("list_dir", "\nLet me look.\n\n"), "Empty.")
    await stage.say("Mira", "Look.")
    await stage.say("Mira", "Thanks.")
    before, after = (request.body["messages"] for request in model.requests[1:])
    assert after[: len(before)] == before


async def test_an_erasure_takes_a_document_that_the_model_moved(stage, model, tmp_path):
    await stage.say("Ines", "Any docx will do.")
    model.will_say(calling("move_file", path="draft.docx", to="a/b.docx"))
    await stage.say("Mira", "Sort it.", files={"draft.docx": word_file("<p><r><t>Zanzibar.</t></r></p>")})
    assert "a/b.docx" in (await stage.command("Ines", "/files")).text
    await stage.press("Mira", await stage.command("Mira", "/privacy forget"), "Forget")
    assert sql(tmp_path, "SELECT path FROM workspace_files WHERE data IS NOT NULL") == []


async def test_a_file_is_shown_whole_or_only_glimpsed(stage, model):
    await stage.say("Mira", "Short.", files={"a.md": b"tide " * 2000})
    await stage.say("Mira", "Long.", files={"b.md": b"fog " * 20_000})
    assert model.last_prompt.count("tide") == 2000
    assert 500 < model.last_prompt.count("fog") <= 1000
