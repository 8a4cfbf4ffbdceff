"""What is within a limit works in little memory, and what is past it gets a tool error."""

import tracemalloc

from bot.agent.shortening import shorten
from bot.agent.workspace import MB, line_count, lines_of
from tests.bot.agent.desk import call, desk_on
from tests.emulators.mcp_older_server import OlderServer


def test_lines_are_parted_alike_at_any_length():
    for text in ("", "\n", "a", "a\n\n", "ab\n" * 70_000, "\n" * 140_000, "a" * 70_000 + "\n\nb"):
        lines = text.removesuffix("\n").split("\n")
        assert (list(lines_of(text)), line_count(text)) == (lines, len(lines))


async def test_short_lines_take_little_more_memory_than_their_text(stage):
    text = "ab\n" * 600_000 + "The end."
    async with desk_on(stage) as desk:
        await desk.ok("write_file", path="a.txt", content=text)
        await desk.ok("grep_search", pattern="a")
        tracemalloc.start()
        try:
            assert "of 600001:" in await desk.ok("read_file", path="a.txt")
            assert "where the search stopped" in await desk.ok("grep_search", pattern="a")
            short = shorten("call_tool", text, 100).split("\n")
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert peak < 8 * len(text)
    assert f"[… {600_001 - len(short) + 1:,} lines left out …]" in short
    assert short[-1] == "The end."


async def test_a_plain_json_answer_has_the_limit_of_an_event(stage):
    older = OlderServer()
    older.streams = False
    content = older.answer["result"]["content"][0]
    async with older.serving() as table, desk_on(stage, mcp={"old": table}) as desk:
        content["text"] = "a" * 16 * MB
        assert "limit of 16 MB" in await desk.error("old__echo")
        content["text"] = "Echo."
        assert await desk.ok("old__echo") == "Echo."


async def test_deeply_nested_arguments_are_a_tool_error(stage):
    async with OlderServer().serving() as table, desk_on(stage, mcp={"old": table}) as desk:
        deep = {"name": "old__echo", "arguments": "[" * 100_000}
        assert desk.toolbox.describe(call("call_tool", **deep)) == "Trying call_tool"
        assert "nested too deeply" in await desk.error("call_tool", **deep)
        wide = '{"a":' + "[" * 500 + "0," * 10_000 + "0" + "]" * 500 + "}"
        refusal = await desk.error("call_tool", name="old__echo", arguments=wide, approved=False)
        assert "at most 6,000 characters" in refusal
