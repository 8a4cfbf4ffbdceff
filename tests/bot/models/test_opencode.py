"""The real OpenCode agent, in a network namespace where the model emulator is all that it can reach."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from bot.models.factory import open_model
from bot.models.interface import Reply, ToolCall
from bot.models.settings import ModelSettings
from tests.bot.models.agents import Telling, has_ended, until
from tests.emulators.models import Call, ModelEmulator, Script

CONFINED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
OFFLINE = ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")


class AgentsModel(ModelEmulator):
    """Keeps its scripts for the conversation: OpenCode also asks for a title, with no tools."""

    def next_script(self, call: Call) -> Script:
        return super().next_script(call) if call.body.get("tools") else Script("A title")

    @property
    def latest(self) -> list[tuple[str, str]]:
        return next(call.turns for call in reversed(self.requests) if call.body.get("tools"))


def settings(server: ModelEmulator, folder) -> ModelSettings:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{server.url}/v1", "apiKey": server.api_key},
        "models": {"story-model": {"limit": {"context": 128_000, "output": 4096}}},
    }
    config = {
        "model": "emulator/story-model",
        "enabled_providers": ["emulator"],
        "share": "disabled",
        "provider": {"emulator": provider},
    }
    env = {f"OPENCODE_DISABLE_{name}": "1" for name in OFFLINE}
    env |= {"HOME": str(folder / "home"), "OPENCODE_CONFIG_CONTENT": json.dumps(config)}
    return ModelSettings(provider="acp", command="opencode", args=["acp"], env=env, folder=folder / "work")


def missing() -> str | None:
    if not shutil.which("opencode"):
        return "opencode is not on PATH: npm install opencode-ai@1.19.5"
    if not shutil.which("unshare") or subprocess.run([*CONFINED, "true"], capture_output=True).returncode:
        return "a network namespace cannot be made here: it needs Linux, unshare and ip"
    return None


@pytest.mark.timeout(300)
def test_opencode(tmp_path, pytestconfig):
    if reason := missing():
        (pytest.fail if os.environ.get("FORKTALE_TEST_ALL") == "1" else pytest.skip)(reason)

    command = [*CONFINED, sys.executable, "-m", __name__, str(tmp_path)]
    ran = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True, timeout=280)

    assert ran.returncode == 0, ran.stderr
    assert ran.stdout.split() == ["kept", "asked", "seeded", "stopped", "closed"]


async def history_outlives_the_process(server: AgentsModel, story: Telling) -> None:
    server.will_say(Script("A dragon wakes.", reasoning="Caves have dragons."), "It yawns.", "It purrs.")
    first = await story.say("Mira: We enter the cave.")
    assert (first.text, first.reasoning) == ("A dragon wakes.", "Caves have dragons."), first
    assert first.usage.input_tokens and first.usage.output_tokens == 3, first
    await story.say("Mira: I poke it.")
    session = story.memory["session"]

    (process,) = psutil.Process().children()
    await story.lose_agent(process.pid)
    reply = await story.say("Mira: I offer it cheese.")

    assert (reply.text, story.memory["session"]) == ("It purrs.", session), reply
    # Turns of their own, so they come from the agent's history and not from a transcript.
    assert [text for role, text in server.latest if role == "assistant"] == ["A dragon wakes.", "It yawns."]
    sent = [text for role, text in server.latest if role == "user"]
    for words in ("We enter the cave.", "I poke it.", "I offer it cheese."):
        assert sum(words in text for text in sent) == 1, sent
    print("kept")


async def commands_need_approval(server: AgentsModel, story: Telling, folder) -> None:
    asked = []

    async def approve(question: str) -> bool:
        asked.append(question)
        return "touch allowed" in question

    for name, status in (("allowed", "completed"), ("refused", "failed")):
        arguments = json.dumps({"command": f"touch {name}", "description": "Make a file"})
        server.will_say(Script(tool_calls=[ToolCall(name, "bash", arguments)]))
        reply = await story.say(f"Mira: Make the file {name}.", Reply(approve=approve))
        assert [step.status for step in reply.steps] == [status], reply
        assert f"touch {name}" in asked.pop()
    assert [file.name for file in (folder / "work" / story.key).iterdir()] == ["allowed"]
    print("asked")


async def an_edit_leaves_nothing_behind(server: AgentsModel, story: Telling) -> None:
    del story.turns[2:]
    await story.say("Mira: I run.")
    history = str(server.latest)
    assert "A dragon wakes." in history and "I run." in history and "I poke it." not in history, history
    print("seeded")


async def a_stop_reaches_the_model(server: AgentsModel, story: Telling) -> None:
    server.will_say(Script("It chases you far", hold_after=2), "You hide.")
    task, _ = await story.begin("Mira: I look back.")
    task.cancel()
    await until(lambda: any(call.cancelled and call.body.get("tools") for call in server.requests))
    assert (await story.say("Mira: I hide.")).text == "You hide."
    print("stopped")


async def closing_ends_a_running_command(server: AgentsModel, story: Telling) -> None:
    arguments = json.dumps({"command": "sleep 100", "description": "Wait"})
    server.will_say(Script("Waiting.", tool_calls=[ToolCall("wait", "bash", arguments)]))
    task, _ = await story.begin("Mira: Wait.", approve=lambda _: asyncio.sleep(0, True))

    def running() -> dict[int, str]:
        with suppress(psutil.NoSuchProcess):
            return {child.pid: child.name() for child in psutil.Process().children(recursive=True)}
        return {}

    await until(lambda: "sleep" in running().values())
    pids = running()
    task.cancel()
    await asyncio.wait([task])
    await story.model.close()
    await until(lambda: all(map(has_ended, pids)))
    print("closed")


async def main(folder) -> None:
    async with asyncio.timeout(240), AgentsModel() as server:
        story = Telling(await open_model("main", settings(server, folder)))
        try:
            await history_outlives_the_process(server, story)
            await commands_need_approval(server, story, folder)
            await an_edit_leaves_nothing_behind(server, story)
            await a_stop_reaches_the_model(server, story)
            await closing_ends_a_running_command(server, story)
        finally:
            await story.model.close()
        assert server.rejected == []


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
