"""An ACP agent behind the core: the same views, and a history that stays right."""

import asyncio

import pytest

from tests.adapters.web.client import joined, serving_alone, web_table
from tests.bot.models.agents import kill, lines_of
from tests.emulators.acp_agent import ScriptedAgent
from tests.harness import until
from tests.working import story, workplace

ASKING = {
    "ask": {"toolCallId": "1", "title": "bash", "rawInput": {"command": "rm old.md"}},
    "kinds": ["allow_once", "reject_once"],
}


@pytest.fixture
def agent(tmp_path):
    return ScriptedAgent(tmp_path / "agent")


@pytest.fixture
async def stage(model, agent, tmp_path, mode):
    async with workplace(tmp_path, model, main=agent.config("resume"), defaults={"mode": mode}) as running:
        yield running


def said(prompt):
    return [text for role, text in lines_of(prompt) if role in ("user", "assistant")]


@pytest.mark.parametrize("mode", ["chat", "work"])
async def test_only_the_news_is_sent_until_the_path_changes(stage, agent):
    agent.will({"update": "tool_call", "toolCallId": "1", "title": "Read"}, "Reply 1.")
    await stage.say("Mira", "One.")
    await kill(agent.prompts[0]["pid"])
    await stage.crash()
    await stage.say("Mira", "Two.")
    await stage.command("Mira", "/regen")
    await stage.say("Mira", "Three.")
    await stage.command("Mira", "/compact")
    await stage.say("Mira", "Four.")
    first, second, again, third, summary, fourth = agent.prompts
    assert (said(second), second["sessionId"]) == (["Mira: Two."], first["sessionId"])
    assert said(again) == ["Mira: One.", "Reply 1.", "Mira: Two."]
    assert (said(third), third["sessionId"]) == (["Mira: Three."], again["sessionId"])
    assert len({each["sessionId"] for each in (first, again, summary, fourth)}) == 4
    assert said(fourth)[0].startswith("[The story so far]\nReply 5.")


@pytest.mark.parametrize("mode", ["chat", "work"])
async def test_its_steps_and_requests_use_the_same_posts(stage, agent):
    agent.will(ASKING, {"wait": "for cancel"})
    await stage.say("Mira", "Tidy up.")
    question = stage.showing("command: rm old.md")
    assert (await stage.press("Mira", question, "Approve")).refused
    await stage.press("admin", question, "Approve", wait=False)
    await until(lambda: stage.showing("Step 1: bash") and agent.calls("permission"))
    await stage.command("Mira", "/stop")

    agent.will(ASKING)
    await stage.say("Mira", "Again.")
    await stage.press("admin", stage.showing("rm old.md"), "Deny")
    assert [each["optionId"] for each in agent.calls("permission")] == ["id-allow_once", "id-reject_once"]
    assert stage.showing("1 step.").labels[0] == "🔄"


@pytest.mark.parametrize("mode", ["work"])
async def test_a_request_ends_with_the_agents_process(stage, agent):
    agent.will(ASKING)
    await stage.say("Mira", "Tidy up.")
    question = stage.showing("rm old.md")
    await stage.crash()
    await stage.quiet()
    assert (question.labels, "No longer asked" in question.view.note) == ([], True)
    assert stage.showing("Interrupted by a restart.")


@pytest.mark.parametrize("mode", ["auto"])
async def test_the_classifier_is_allowed_nothing(stage, agent, tmp_path):
    agent.will(ASKING, "NO")
    await stage.say("Mira", "Hello.")
    assert [each["optionId"] for each in agent.calls("permission")] == ["id-reject_once"]
    assert story(tmp_path) == ["Hello.", "Reply 2."]


async def test_an_unlisted_space_never_reaches_it(model, agent, tmp_path):
    async with workplace(tmp_path, model, main=agent.config(), listed=False) as stage:
        await stage.say("Mira", "Hello.")
        assert stage.showing('add "test:space" to work.spaces')
        stage.tables["models"]["plain"] = model.config()
        await stage.crash()
        assert "allowed here: plain." in (await stage.command("admin", "/model main")).text
        await stage.command("Mira", "/regen")
        assert story(tmp_path) == ["Hello.", "Reply 1."]
    assert agent.calls("initialize") == []


@pytest.mark.parametrize("mode", ["work"])
async def test_no_steering_is_promised(stage, agent, tmp_path):
    agent.will(ASKING, "Tidied.")
    await stage.say("Mira", "Tidy up.")
    await stage.command("Mira", "/steer Gently.")
    assert stage.showing("Queued: it is next.").labels == ["✏ Edit", "✕ Remove"]
    assert "cannot be steered" in (await stage.command("Mira", "/steer 1")).text
    await stage.press("admin", stage.showing("rm old.md"), "Deny")
    assert story(tmp_path) == ["Tidy up.", "Tidied.", "Gently.", "Reply 2."]


async def test_the_http_api_says_whether_it_is_connected(agent, tmp_path):
    tables = {"models": {"main": agent.config("resume")}, "work": {"spaces": ["web:api"]}}
    async with serving_alone(tmp_path, web_table(), **tables) as api:
        session = await api.create()
        assert (await session.get("/info"))["acp_connected"] is False
        assert joined(await session.chat("One.")) == "Reply 1."
        assert (await session.get("/info"))["acp_connected"] is True
        await kill(agent.prompts[0]["pid"])
        async with asyncio.timeout(30):
            while (info := await session.get("/info"))["acp_connected"]:
                assert info["status"] == "idle"
        assert joined(await session.chat("Two.")) == "Reply 2."
        assert (await session.get("/info"))["acp_connected"] is True
