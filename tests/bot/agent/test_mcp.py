import json
import re
import sys
from urllib.parse import urlsplit

import pytest
from pydantic import ValidationError

from bot.agent.settings import WorkSettings
from tests.bot.agent.desk import call, desk_on
from tests.emulators.mcp_server import over_http, over_stdio


async def test_the_real_time_server(stage):
    time = {"command": sys.executable, "args": ["-m", "mcp_server_time"], "safe": ["convert_time"]}
    async with desk_on(stage, mcp={"time": time}) as desk:
        assert (await desk.ok("find_tools", query="convert timezones")).startswith("time__convert_time: ")
        assert "target_timezone" in await desk.ok("load_tool", name="time__convert_time")
        noon = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
        assert "+9.0h" in await desk.ok(
            "call_tool", name="time__convert_time", arguments=noon, approved=False
        )
        assert "Nowhere" in await desk.error("time__get_current_time", timezone="Nowhere")


async def test_a_hundred_tools_never_enter_the_request(stage):
    async with over_http() as (table, calls):
        async with desk_on(stage, mcp={"studio": table}) as desk:
            before = desk.toolbox.tools
            assert len((await desk.ok("find_tools")).split("\n")) == 100
            assert (await desk.ok("find_tools", query="delete invoices")).startswith("studio__delete_invoice")
            assert '"reason"' in await desk.ok("load_tool", name="studio__delete_invoice")
        async with desk_on(stage, mcp={"studio": table}) as restarted:
            assert restarted.toolbox.tools == before
            assert "invoice" not in repr(before)
            await restarted.ok("call_tool", name="studio__delete_invoice", arguments='{"id": "7"}')
            assert "needs id" in await restarted.error("call_tool", name="studio__delete_invoice")
            assert "no tool" in await restarted.error("call_tool", name="studio__fly")
        assert calls == [("delete_invoice", {"id": "7"})]


@pytest.mark.parametrize("on_demand", [True, False])
async def test_only_safe_tools_run_unapproved_and_only_in_listed_spaces(stage, on_demand):
    async with over_http(faults=True) as (table, calls):
        work = {"mcp": {"studio": table | {"safe": ["get_event"]}}, "on_demand": on_demand}
        async with desk_on(stage, **work) as desk:
            names = [tool.name for tool in desk.toolbox.tools]
            assert ("studio__get_event" in names, "find_tools" in names) == (not on_demand, on_demand)
            assert all(re.fullmatch(r"[\w-]{1,64}", name) for name in names)
            assert await desk.toolbox.needs_approval(call("studio__get_event", id="1")) is None
            shown = await desk.toolbox.needs_approval(call("studio__delete_event", id="1"))
            assert shown == 'studio__delete_event {\n "id": "1"\n}'
            await desk.ok("studio__get_event", id="1", approved=False)
            await desk.error("studio__delete_event", id="1", approved=False)
        async with desk_on(stage, listed=False, **work) as desk:
            await desk.error("studio__get_event", id="2")
            await desk.error("call_tool", name="studio__get_event", arguments={"id": "2"})
        assert calls == [("get_event", {"id": "1"})]


async def test_a_dead_program_is_started_again_and_its_secrets_stay_in(stage, monkeypatch):
    monkeypatch.setenv("BOT_SECRET", "swordfish")
    table = over_stdio(10, faults=True) | {"env": {"KEY": "open-sesame"}}
    async with desk_on(stage, mcp={"studio": table}) as desk:
        environment = json.loads(await desk.ok("studio__environment"))
        assert environment["KEY"] == "[secret]"
        assert "BOT_SECRET" not in environment
        assert await desk.ok("studio__picture") == "[image left out]"
        await desk.error("studio__fail")
        odd = (await desk.ok("find_tools", query="odd")).partition(":")[0]
        first = json.loads(await desk.ok(odd))
        assert first["tool"].startswith("odd.name/")
        assert "did not answer" in await desk.error("studio__die")
        assert json.loads(await desk.ok(odd))["process"] != first["process"]


async def test_an_http_server_that_hangs_or_goes_away_is_reconnected(stage, caplog):
    async with over_http(faults=True, token="open-sesame") as (table, _):
        port = urlsplit(table["url"]).port
        async with desk_on(
            stage, mcp={"studio": table | {"headers": {"Authorization": "Bearer mistaken"}}}
        ) as desk:
            assert "HTTP 401" in await desk.error("find_tools")
    table |= {"headers": {"Authorization": "Bearer open-sesame"}, "seconds": 1}
    async with desk_on(stage, mcp={"studio": table}) as desk:
        async with over_http(faults=True, token="open-sesame", port=port):
            assert "too long" in await desk.error("studio__hang")
            await desk.ok("studio__get_event", id="1")
        assert "did not answer" in await desk.error("studio__get_event", id="1")
        async with over_http(token="open-sesame", port=port):
            await desk.ok("studio__get_event", id="1")
    assert not re.search("mistaken|open-sesame", caplog.text + repr(desk.uses) + repr(desk.workshop.settings))


async def test_a_missing_program_is_a_tool_error(stage, tmp_path):
    async with desk_on(stage, mcp={"gone": {"command": str(tmp_path / "gone")}}) as desk:
        assert "command was not found" in await desk.error("find_tools", query="anything")


@pytest.mark.parametrize(
    "servers",
    [
        {"a": {}},
        {"a": {"command": "x", "url": "http://127.0.0.1/open-sesame"}},
        {"a": {"url": "open-sesame"}},
        {"a": {"command": "x", "headers": {"Key": "open-sesame"}}},
        {"a__b": {"command": "x"}},
    ],
)
def test_a_bad_server_table_is_refused_without_its_values(servers):
    with pytest.raises(ValidationError) as refusal:
        WorkSettings.model_validate({"mcp": servers})
    assert "open-sesame" not in str(refusal.value)


async def test_the_best_match_comes_loaded_if_it_fits_and_long_json_comes_packed(stage):
    async with over_http() as (table, _), desk_on(stage, mcp={"studio": table}) as desk:
        found = await desk.ok("find_tools", query="list events")
        assert found.startswith(await desk.ok("load_tool", name="studio__list_event"))
        assert found.count("Parameters: ") == 1
        assert "Parameters" not in await desk.ok("find_tools", query="list events", tokens=150)
        assert '\n{"id":"event-20",' in await desk.ok("studio__list_event")
