import asyncio
import re
import subprocess
import sys
from dataclasses import replace

import pytest

from bot.context.tokens import count
from bot.models.interface import ToolCall
from storage import workspace
from tests.bot.agent.desk import call, desk_on
from tests.bot.formats.samples import word_file

LONG = "".join(f"Line {number}: the tide came in over the salt road.\n" for number in range(1, 1101))
WORD = word_file("<p><r><t>Ilse has green eyes.</t></r></p>")


@pytest.fixture
async def desk(stage):
    async with desk_on(stage) as opened:
        yield opened


async def test_attachments_are_files_until_their_message_is_deleted(stage):
    await stage.say("Mira", "Kept.", files={"../a.txt": b"one"})
    post = await stage.say("Mira", "Mine.", files={"draft.docx": WORD})
    async with desk_on(stage) as desk:
        assert "Ilse has green eyes." in await desk.ok("read_file", path="draft.docx")
        assert (await desk.run("send_file", path="draft.docx")).file.data == WORD
        assert "draft.docx" in await desk.ok("grep_search", pattern="green")
        assert "Ilse has green" in await desk.ok("search_story", query="Ilse's eyes")
        await stage.command("Mira", "/delete", target=post)
        assert await desk.files() == {".._a.txt": b"one"}
        assert "green" not in await desk.ok("search_story", query="Ilse's eyes")


async def test_writes_overlay_an_attachment_until_it_is_posted_again(stage):
    await stage.say("Mira", "Here.", files={"a.txt": b"one", "b.txt": b"bee", "c.txt": b"sea"})
    async with desk_on(stage) as desk:
        await desk.ok("edit_file", path="a.txt", old="one", new="two")
        await desk.ok("move_file", path="b.txt", to="lore/")
        await desk.ok("delete_file", path="c.txt")
        assert await desk.files() == {"a.txt": b"two", "lore/b.txt": b"bee"}
        await stage.say("Mira", "Again.", files={"a.txt": b"three"})
        assert (await desk.files())["a.txt"] == b"three"
        await desk.ok("write_file", path="a.txt", content="!", append=True)
        assert (await desk.files())["a.txt"] == b"three!"


async def test_editing_a_document_makes_a_text_copy(stage):
    await stage.say("Mira", "Here.", files={"draft.docx": WORD})
    async with desk_on(stage) as desk:
        await desk.ok("edit_file", path="draft.docx", old="green", new="grey")
        assert "edit that" in await desk.error("edit_file", path="draft.docx", old="green", new="blue")
        files = await desk.files()
        assert files["draft.docx"] == WORD
        assert files["draft.md"].strip() == b"Ilse has grey eyes."


async def test_a_copy_is_independent_and_other_sessions_see_nothing(desk, stage):
    await desk.ok("write_file", path="a.txt", content="one")
    other = replace(desk.workspace, session_id=2)
    assert not await other.listing()
    async with stage.database.transaction() as db:
        workspace.copy(db, desk.workspace.session_id, 2)
    await desk.ok("write_file", path="a.txt", content="two")
    assert (await other.file("a.txt")).data == b"one"


@pytest.mark.parametrize("path", ["../x", "a/../../x", "/x", "/workspace/../x", "a\\b", "a\0", "", "x" * 300])
async def test_bad_paths_are_refused(desk, path):
    for tool, more in {"write_file": {"content": "x"}, "read_file": {}, "send_file": {}}.items():
        assert "unexpectedly" not in await desk.error(tool, path=path, **more)
    assert not await desk.files()


async def test_caps_refuse_a_write_and_lose_nothing(stage):
    async with desk_on(stage, workspace_mb=0.002, workspace_files=2) as desk:
        await desk.ok("write_file", path="a", content="x" * 1500)
        assert "0.002 MB" in await desk.error("write_file", path="a", content="y" * 2001)
        assert "0.002 MB" in await desk.error("edit_file", path="a", old="x", new="yy", replace_all=True)
        assert "file and a folder" in await desk.error("write_file", path="a/b", content="")
        await desk.ok("write_file", path="/workspace/./b", content="")
        assert "2 files" in await desk.error("write_file", path="c", content="")
        assert "exists already" in await desk.error("move_file", path="b", to="a")
        assert "limit of 1 kB" in await desk.error("send_file", path="a")
        assert await desk.files() == {"a": b"x" * 1500, "b": b""}


async def test_edits_are_exact_and_do_not_undo_each_other(desk):
    await desk.ok("write_file", path="a", content="red red blue green")
    assert "2 times" in await desk.error("edit_file", path="a", old="red", new="x")
    assert "not in a" in await desk.error("edit_file", path="a", old="pink", new="x")
    await asyncio.gather(*(desk.ok("edit_file", path="a", old=o, new=o.upper()) for o in ("blue", "green")))
    assert await desk.files() == {"a": b"red red BLUE GREEN"}


@pytest.mark.parametrize(
    "text", [LONG, "short\n" + "潮が満ちる。word " * 900 + "\n\nend\n"], ids=["lines", "one line"]
)
async def test_following_the_pages_reads_every_character_once(desk, text):
    await desk.ok("write_file", path="a", content=text)
    read, onward = "", {}
    while True:
        page = await desk.ok("read_file", path="a", tokens=700, **onward)
        assert count(page) <= 700
        body, _, footer = page.partition(":\n")[2].partition("\n[Go on with")
        onward = {key: int(value) for key, value in re.findall(r"(\w+)=(\d+)", footer)}
        read += body + "\n" * ("column" not in onward)
        if not onward:
            break
    assert read == text


async def test_a_second_read_is_brief_only_while_the_first_is_visible(desk):
    await desk.ok("write_file", path="a", content=LONG[:2000])
    first = await desk.ok("read_file", path="a")
    assert "unchanged" in await desk.ok("read_file", path="./a", visible=desk.uses)
    assert await desk.ok("read_file", path="a", visible=desk.uses[-1:]) == first
    await desk.ok("edit_file", path="a", old="Line 20: the tide", new="Line 20: the fog")
    diff = await desk.ok("read_file", path="a", visible=desk.uses)
    assert "\n-Line 20: the tide" in diff
    assert "\n+Line 20: the fog" in diff
    assert "Line 5:" not in diff


async def test_only_the_main_agent_is_pointed_to_spawn_agent(desk):
    await desk.ok("write_file", path="a", content=LONG)
    reader = desk.toolbox.read_only()
    for made in (call("read_file", path="a"), call("grep_search", pattern="tide")):
        assert "spawn_agent" in (await desk.toolbox.run(made, 500)).text
        assert "spawn_agent" not in (await reader.run(made, 500)).text
    assert (await reader.run(call("delete_file", path="a"), 500)).is_error
    assert "a" in await desk.files()


async def test_with_shortening_off_results_are_whole(stage):
    async with desk_on(stage, shorten=False) as desk:
        await desk.ok("write_file", path="a", content=LONG)
        for _ in range(2):
            assert LONG.strip() in await desk.ok("read_file", path="a", tokens=100, visible=desk.uses)


async def test_grep_groups_by_file_and_repeats_nothing(desk):
    await desk.ok("write_file", path="lore/a.md", content="Ilse/1\nother\nIlse/1\nilse/2")
    await desk.ok("write_file", path="b.txt", content="Ilse/3")
    found = await desk.ok("grep_search", pattern=r"^ilse/\d", path="**/*.md", ignore_case=True)
    assert found.split("\n")[1:] == ["lore/a.md", "  1,3: Ilse/1", "  4: ilse/2"]
    for pattern in ("(", "((a{999}){999}){999}"):
        assert "cannot be used" in await desk.error("grep_search", pattern=pattern)


async def test_a_pattern_that_would_never_end_is_stopped(desk):
    await desk.ok("write_file", path="a", content="a" * 80 + "!")
    assert "simplify" in await desk.error("grep_search", pattern="^(a|aa)+$")


async def test_the_story_search_stays_on_the_path(stage):
    await stage.say("Mira", "The lantern belongs to Osric.")
    post = await stage.say("Mira", "The key is under the heron.")
    async with desk_on(stage) as desk:
        assert "Mira: The key is under the heron." in await desk.ok("search_story", query="heron")
        await stage.command("Mira", "/resend The key is lost.", target=post)
        found = await desk.ok("search_story", query="heron lantern")
        assert "Osric" in found
        assert "heron" not in found


@pytest.mark.parametrize(
    ("name", "arguments", "words"),
    [
        ("fly", "{}", "no tool fly"),
        ("run_shell", '{"command": "true"}', "no tool run_shell"),
        ("read_file", '{"path": ', "not valid JSON"),
        ("read_file", '{"path": "\\ud800"}', "not valid JSON"),
        ("read_file", "[" * 5000, "not valid JSON"),
        ("read_file", "[]", "JSON object"),
        ("read_file", "", "path: Field required"),
        ("read_file", '{"path": "a", "offset": "top"}', "offset"),
    ],
    ids=range(8),
)
async def test_a_bad_call_is_a_tool_error(desk, name, arguments, words):
    made = ToolCall("1", name, arguments)
    assert desk.toolbox.describe(made) == f"Trying {name}"
    assert await desk.toolbox.needs_approval(made) is None
    result = await desk.toolbox.run(made, 500)
    assert result.is_error
    assert words in result.text


def test_the_toolbox_does_not_import_the_mcp_sdk():
    code = "import sys, bot.agent.toolbox; sys.exit('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


async def test_every_parameter_states_its_type(desk):
    assert all(
        "type" in each for tool in desk.toolbox.tools for each in tool.parameters["properties"].values()
    )


async def test_a_limit_reads_only_those_lines(desk):
    await desk.ok("write_file", path="a", content="one\ntwo\nthree\n")
    page = await desk.ok("read_file", path="a", offset=2, limit=1)
    assert page == "a, lines 2-2 of 3:\ntwo\n[Go on with offset=3.]"


async def test_part_of_a_page_that_changed_is_a_diff_with_the_files_line_numbers(desk):
    await desk.ok("write_file", path="a", content="".join(f"Line {n} of the tides.\n" for n in range(1, 200)))
    await desk.ok("read_file", path="a", offset=50)
    await desk.ok("edit_file", path="a", old="Line 70 of", new="Line 70 in")
    diff = await desk.ok("read_file", path="a", offset=50, limit=60, visible=desk.uses)
    assert diff.split("\n")[1:5] == [
        "@@ -69,3 +69,3 @@",
        " Line 69 of the tides.",
        "-Line 70 of the tides.",
        "+Line 70 in the tides.",
    ]
