"""An outside agent's updates, questions and faults, and the life of its process."""

import asyncio
from pathlib import Path

import pytest

from bot.errors import SetupError
from bot.models.interface import ContextOverflowError, Ending, ModelError, Reply, Step, Usage
from tests.bot.models.agents import Telling, has_ended, lines_of, until

ALL_KINDS = ["allow_always", "allow_once", "reject_always", "reject_once"]
SHELL = {"toolCallId": "a", "title": "Bash"}


def text(words: str) -> dict:
    return {"type": "text", "text": words}


async def test_thoughts_steps_and_usage_reach_the_reply(agent, tell):
    used = {"totalTokens": 110, "inputTokens": 100, "outputTokens": 10, "cachedReadTokens": 60}
    agent.will(
        {"update": "agent_thought_chunk", "content": text("Look first.")},
        "Looking.",
        {"update": "tool_call", "toolCallId": "a", "title": "Read\nlore.md"},
        {"update": "tool_call", "toolCallId": "b", "title": "Search", "status": "in_progress"},
        {"update": "tool_call_update", "toolCallId": "a", "status": "completed"},
        *[{"update": "token_usage", "usage": used}] * 2,
        {"update": "usage_update", "used": 5, "size": 1000},
        {"update": "from_the_future"},
        *"Found.",
    )
    shown = []
    reply = Reply(on_text=lambda: shown.append(list(reply.steps)))

    await (await tell()).say("One.", reply)

    assert (reply.text, reply.reasoning, reply.ending) == ("Looking.\n\nFound.", "Look first.", Ending.DONE)
    assert reply.steps == [Step("a", "Read lore.md", "completed"), Step("b", "Search", "failed")]
    assert [Step("a", "Read lore.md")] in shown
    assert reply.usage == Usage(200, 20, 120)


@pytest.mark.parametrize(
    ("answer", "usage"),
    [({}, Usage(90)), ({"usage": {"totalTokens": 97, "inputTokens": 90, "outputTokens": 7}}, Usage(90, 7))],
)
async def test_usage_that_comes_only_at_the_end(agent, tell, answer, usage):
    agent.will({"update": "usage_update", "used": 90, "size": 1000}, {"stopReason": "end_turn", **answer})

    assert (await (await tell()).say("One.")).usage == usage


@pytest.mark.parametrize(("reason", "ending"), [("max_tokens", Ending.LENGTH), ("refusal", Ending.REFUSED)])
async def test_endings(agent, tell, reason, ending):
    agent.will("Well", {"stopReason": reason})

    assert (await (await tell()).say("One.")).ending is ending


@pytest.mark.parametrize(
    ("kinds", "approved", "picked", "questions"),
    [
        (ALL_KINDS, True, "id-allow_once", 1),
        (ALL_KINDS, False, "id-reject_once", 1),
        (["allow_always", "reject_once"], True, "id-reject_once", 0),
        (["allow_once", "reject_always"], False, None, 1),
    ],
)
async def test_permission_is_only_ever_for_once(agent, tell, kinds, approved, picked, questions):
    agent.will({"ask": SHELL, "kinds": kinds})
    asked = []

    async def approve(question):
        asked.append(question)
        return approved

    await (await tell()).say("One.", Reply(approve=approve))

    assert (agent.calls("permission")[0].get("optionId"), len(asked)) == (picked, questions)


async def test_a_question_shows_all_that_would_be_done(agent, tell):
    content = [
        {"type": "content", "content": text("Runs a command")},
        {"type": "diff", "path": "/w/lore.md", "oldText": "elf", "newText": "orc"},
    ]
    agent.will(
        {"update": "tool_call", **SHELL, "rawInput": {"command": "ls \u202e\rhunter2-key", "timeout": 5}},
        {"ask": {"toolCallId": "a", "content": content}, "kinds": ALL_KINDS},
    )
    asked = []

    async def approve(question):
        asked.append(question)
        return False

    await (await tell(env={"KEY": "hunter2-key"})).say("One.", Reply(approve=approve))

    assert asked == [
        "Bash\ncommand: ls \\u202e\\r[KEY]\ntimeout: 5\nRuns a command\n"
        "in /w/lore.md, replace:\nelf\nwith:\norc"
    ]


async def test_an_open_question_outlasts_the_timeout_that_silence_does_not(agent, tell):
    story = await tell(idle_timeout=2)
    answer = asyncio.get_running_loop().create_future()
    agent.will("May I?", {"ask": SHELL, "kinds": ALL_KINDS}, "Done.")
    agent.will({"wait": "for cancel"})
    task, reply = await story.begin("One.", approve=lambda _: answer)
    await until(lambda: reply.steps)

    with pytest.raises(ModelError, match="silent for too long"):
        await Telling(story.model, "b2").say("Hello?")
    answer.set_result(True)

    assert (await task).text == "May I?\n\nDone."
    await until(lambda: agent.calls("session/cancel"))


async def test_a_stop_cancels_the_turn_and_its_question(agent, tell):
    story = await tell()
    answer, asked = asyncio.get_running_loop().create_future(), []
    agent.will("May I?", {"ask": SHELL, "kinds": ALL_KINDS}, {"wait": "for cancel"})
    task, reply = await story.begin("One.", approve=lambda question: asked.append(question) or answer)
    await until(lambda: asked)

    task.cancel()

    await until(lambda: agent.calls("permission") and agent.calls("session/cancel"))
    assert task.cancelled() and answer.cancelled()
    assert agent.calls("permission")[0]["outcome"] == "cancelled"
    assert (reply.memory, reply.steps) == ({}, [Step("a", "Bash", "failed")])
    await story.say("Two.")
    assert ("assistant", "May I?") in lines_of(agent.prompts[1])
    assert len(agent.calls("initialize")) == 1


async def test_an_agent_that_ignores_a_stop_is_ended(agent, tell):
    agent.will("Busy", {"wait": "for ever"})
    task, _ = await (await tell(idle_timeout=2)).begin("One.")

    task.cancel()

    await until(lambda: has_ended(agent.prompts[0]["pid"]))


@pytest.mark.parametrize("how", ["close", "idle", "crash"])
async def test_the_agents_children_end_with_it(agent, tell, how):
    story = await tell(keep_alive=0.01 if how == "idle" else 600)
    assert not agent.calls("initialize")
    agent.will({"spawn": "child"}, "Started.", *[{"die": ""}] * (how == "crash"))

    (result,) = await asyncio.gather(story.say("One."), return_exceptions=True)
    if how == "close":
        await story.model.close()

    assert isinstance(result, ModelError) == (how == "crash")
    (spawned,) = agent.calls("child")
    await until(lambda: has_ended(spawned["pid"]) and has_ended(spawned["child"]))
    assert (await story.say("Two.")).text == "Reply 2."


async def test_each_story_has_a_folder_inside_the_root(agent, tell):
    model = (await tell()).model

    for key in ("a1", "b2", "../..", ""):
        await Telling(model, key).say("One.")

    folders = {Path(call["cwd"]) for call in agent.calls("session/new")}
    assert len(folders) == 4
    assert folders <= set((agent.folder / "work").iterdir())


async def test_the_agent_gets_its_own_variables_and_not_the_bots(agent, tell, monkeypatch):
    monkeypatch.setenv("DISCORD_TOKEN", "the-bots-token")

    await (await tell(env={"KEY": "the-agents-key"})).say("One.")

    env = agent.calls("environment")[0]["env"]
    assert (env["KEY"], env.get("DISCORD_TOKEN")) == ("the-agents-key", None)


async def test_the_model_setting_picks_the_agents_model(agent, tell):
    await (await tell("models", model="large")).say("One.")

    (choice,) = agent.calls("session/set_config_option")
    assert (choice["configId"], choice["value"]) == ("llm", "large")


async def test_no_secret_reaches_a_chat_or_the_log(agent, tell, caplog):
    leak = "Bad hunter2-key and inner-value at https://models.example/v1"
    story = await tell(env={"KEY": "hunter2-key", "CONFIG": '{"options": {"apiKey": "inner-value"}}'})
    agent.will({"error": {"code": -32603, "message": "Internal error", "data": {"details": leak}}})
    agent.will("So", {"die": leak})

    with pytest.raises(ModelError, match=r"failed \(Internal error: Bad \[KEY\] and \[CONFIG\] at …\)"):
        await story.say("One.")
    with pytest.raises(ModelError):
        await story.say("Two.")

    assert "saying: Bad [KEY] and [CONFIG] at …" in caplog.text


@pytest.mark.parametrize(
    ("answer", "kind", "words"),
    [
        ({"error": {"code": -32000, "message": "Authentication required"}}, ModelError, "not logged in"),
        ({"error": {"code": -32003, "message": "Quota exceeded"}}, ModelError, "used up its quota"),
        ({"error": {"code": -32004, "message": "Overloaded"}}, ModelError, "is overloaded"),
        ({"error": {"code": -32603, "message": "prompt is too long"}}, ContextOverflowError, "too long"),
        ({"stopReason": "cancelled"}, ModelError, "cancelled its own reply"),
        ({"stopReason": ["odd"]}, ModelError, "unknown shape"),
    ],
)
async def test_a_failed_turn_says_why(agent, tell, answer, kind, words):
    agent.will(answer)

    with pytest.raises(kind, match=words):
        await (await tell()).say("One.")


@pytest.mark.parametrize(
    ("abilities", "changes", "words"),
    [
        ([], {"args": ["-c", "print('Usage: ...')"]}, "did not start"),
        (["mute"], {"idle_timeout": 0.1}, "silent for too long"),
        (["future"], {}, "another version of ACP"),
        ([], {"model": "large"}, "no choice of model"),
        ([], {"folder": __file__}, "no working folder"),
    ],
)
async def test_an_agent_that_cannot_begin_says_why(tell, abilities, changes, words):
    with pytest.raises(ModelError, match=words):
        await (await tell(*abilities, **changes)).say("One.")


@pytest.mark.parametrize(("command", "words"), [("", "names no command"), ("no-such-agent acp", "not found")])
async def test_a_bad_command_is_refused_at_start(tell, command, words):
    with pytest.raises(SetupError, match=words):
        await tell(command=command)
