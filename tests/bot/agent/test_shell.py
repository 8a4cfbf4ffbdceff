import asyncio
import shutil
import socket
import uuid

import psutil
import pytest

from bot.errors import SetupError
from tests.bot.agent.desk import call, desk_on
from tests.bot.formats.samples import word_file

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")


@pytest.fixture
async def desk(stage):
    async with desk_on(stage, shell=True, workspace_mb=1, workspace_files=20, shell_memory_mb=100) as opened:
        await opened.ok("write_file", path="lore/é.txt", content="b\na\n")
        yield opened


async def test_a_command_changes_the_workspace(desk):
    text = await desk.ok(
        "run_shell", command="sort lore/é.txt | tee out; rm -r lore; ln out twin; chmod 0 out"
    )
    assert text == "Exit code 0. Deleted: lore/é.txt. Wrote: out, twin.\na\nb"
    assert await desk.files() == {"out": b"a\nb\n", "twin": b"a\nb\n"}
    assert await desk.error("run_shell", command="echo no >&2; exit 3") == "Exit code 3.\nno"


async def test_a_document_has_its_text_beside_it(stage):
    await stage.say("Mira", "Here.", files={"a.docx": word_file("<p><r><t>Three short words.</t></r></p>")})
    async with desk_on(stage, shell=True) as desk:
        assert await desk.ok("run_shell", command="wc -w < a.docx.txt") == "Exit code 0.\n3"
        assert list(await desk.files()) == ["a.docx"]


async def test_nothing_runs_unapproved_or_in_an_unlisted_space(desk, stage):
    shown = await desk.toolbox.needs_approval(call("run_shell", command="touch a\n# \u202e\r"))
    assert shown == "touch a\n# \\u202e\\r"
    assert "needs approval" in await desk.error("run_shell", command="touch a", approved=False)
    assert "6,000" in await desk.error("run_shell", command="touch a #" + "x" * 6000, approved=False)
    async with desk_on(stage, listed=False, shell=True) as unlisted:
        assert "no tool" in await unlisted.error("run_shell", command="touch a")
    assert "a" not in await desk.files()


async def test_the_outside_is_out_of_reach(desk, tmp_path, monkeypatch):
    monkeypatch.setenv("BOT_SECRET", "swordfish")
    (outside := tmp_path / "outside").write_text("swordfish")
    assert "swordfish" not in await desk.error("run_shell", command=f"env; cat {outside}")
    text = await desk.ok("run_shell", command=f"ln -s {outside} link; ln -s {tmp_path} folder; mkfifo pipe")
    assert "folder, link, pipe" in text
    assert list(await desk.files()) == ["lore/é.txt"]
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = f"echo hello > /dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        assert "refused" in await desk.error("run_shell", command=command)


async def test_output_may_reach_its_limit(desk):
    await desk.ok("run_shell", command="yes 123456789 | head -c 1000000")


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("touch new; yes", "printed more than 1 MB"),
        ("head -c 5000000 /dev/zero > new", "No space left"),
        ("truncate -s 50M new", "larger than the workspace"),
        ("touch {1..30}", "at most 20 files"),
        ("dd if=/dev/zero of=/dev/null bs=200M count=1", "memory exhausted"),
        ("for i in 1 2 3; do dd if=/dev/zero bs=60M count=1 | sleep 30 & done; wait", "100 MB of memory"),
        ("sh -c 'for i in $(seq 80); do sleep 30 & done'", "fork"),
    ],
)
async def test_limits_hold_and_the_workspace_survives(desk, command, words):
    assert words in await desk.error("run_shell", command=command)
    assert await desk.files() == {"lore/é.txt": b"b\na\n"}


async def test_a_slow_command_is_stopped(stage):
    async with desk_on(stage, shell=True, shell_seconds=0.5) as desk:
        assert "more than 0.5 seconds" in await desk.error("run_shell", command="sleep 100")


async def test_a_stop_ends_detached_processes_too(desk):
    mark = f"100.{uuid.uuid4().int % 10**9}"
    running = asyncio.create_task(desk.run("run_shell", command=f"setsid sleep {mark} & sleep {mark}"))
    sleepers = []
    while len(sleepers) < 2:
        await asyncio.sleep(0.02)
        sleepers = [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", mark]]
    running.cancel()
    await asyncio.wait([running])
    assert not psutil.wait_procs(sleepers, timeout=20)[1]


async def test_without_bubblewrap_nothing_runs(desk, stage, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "not installed" in await desk.error("run_shell", command="true")
    with pytest.raises(SetupError, match="bubblewrap is not installed"):
        async with desk_on(stage, shell=True):
            pass
