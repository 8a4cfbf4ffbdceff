"""What the protocol lets a server do."""

import pytest

from bot.models.factory import open_model
from bot.models.interface import Prompt, Turn
from bot.models.settings import ModelSettings
from tests.bot.agent.desk import desk_on
from tests.bot.models.helpers import ask
from tests.emulators.mcp_older_server import OlderServer
from tests.emulators.models import ModelEmulator


@pytest.fixture
def older():
    return OlderServer()


@pytest.fixture
async def desk(stage, older):
    async with older.serving() as table, desk_on(stage, mcp={"old": table}) as desk:
        yield desk


async def test_an_expired_session_costs_no_call(older, desk):
    await desk.ok("old__echo")
    older.session += 1
    assert await desk.ok("old__echo") == "Echo."
    older.session += 1
    assert await desk.ok("find_tools") == "old__echo"
    assert older.calls == ["echo", "echo"]


async def test_tools_may_come_and_go(older, desk):
    assert await desk.ok("find_tools") == "old__echo"
    older.tools.append(older.tools[0] | {"name": "shout"})
    await desk.ok("old__shout")
    del older.tools[0]
    assert await desk.ok("find_tools") == "old__shout"


async def test_a_servers_own_error_is_no_lost_connection(older, desk):
    older.answer = {"error": {"code": -32000, "message": "The ticket is locked."}}
    for _ in range(2):
        assert await desk.error("old__echo") == "Error: The ticket is locked."
    assert older.session == 1


async def test_a_result_counts_though_it_breaks_its_own_schema(older, desk):
    older.tools[0]["outputSchema"] = {"type": "object", "required": ["id"]}
    assert await desk.ok("old__echo") == "Echo."


async def test_a_large_result_is_shortened_and_not_lost(older, desk):
    older.answer["result"]["content"][0]["text"] = f"{'word ' * 200}\n" * 1100 + "The end."
    assert (await desk.ok("old__echo")).endswith("The end.")


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
async def test_a_schema_with_alternatives_does_not_spoil_the_request(stage, older, provider):
    either = [{"properties": {name: {"type": "string"}}, "required": [name]} for name in ("id", "title")]
    older.tools[0]["inputSchema"] = {"type": "object", "anyOf": either}
    async with older.serving() as table, desk_on(stage, mcp={"old": table}, on_demand=False) as desk:
        tool = desk.toolbox.tools[-1]
    async with ModelEmulator() as server:
        model = await open_model("main", ModelSettings(**server.config(provider)))
        try:
            await ask(model, Prompt("", [Turn("user", "Find it.")], [tool]))
        finally:
            await model.close()

    assert list(tool.parameters["properties"]) == ["id", "title"]
    assert '"required": ["title"]' in tool.description
