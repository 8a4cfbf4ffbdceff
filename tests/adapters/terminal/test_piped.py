import asyncio
from asyncio.subprocess import PIPE, Process
from pathlib import Path

from tests.adapters.terminal.conftest import CHAT, ENVIRONMENT
from tests.emulators.models import ModelEmulator, Script


async def start(folder: Path) -> Process:
    # Input and output are UTF-8 whatever the locale says.
    environment = ENVIRONMENT | {"PYTHONIOENCODING": "ascii"}
    return await asyncio.create_subprocess_exec(
        *CHAT, cwd=folder, env=environment, stdin=PIPE, stdout=PIPE, stderr=PIPE
    )


async def chat(folder: Path, lines: str) -> list[str]:
    process = await start(folder)
    output, errors = await process.communicate(lines.encode())
    assert process.returncode == 0
    assert b"Traceback" not in errors
    return output.decode().splitlines()


async def test_each_line_gets_one_clean_reply_and_a_restart_goes_on(
    model: ModelEmulator, tmp_path: Path
) -> None:
    model.will_say("*nods* 你好 🧙", "Red\x1b\x9b\x07 alert.", "And more.", "Heron.")
    lines = "\ufeffThe ship is Heron ⛵\r\n\r\n  \r\n// an aside, not a command\r\nGo on.\r\n/continue"
    assert await chat(tmp_path, lines) == ["*nods* 你好 🧙", "Red alert.", "And more."]

    assert await chat(tmp_path, "Its name?\n") == ["Heron."]
    assert "Mira: The ship is Heron ⛵" in model.last_prompt
    assert not {"\ufeff", "\r"} & set(model.last_prompt)


async def test_commands_and_buttons_move_between_takes(model: ModelEmulator, tmp_path: Path) -> None:
    model.will_say("A sword.", "A bow.", "An axe.")
    output = await chat(tmp_path, "I look.\n/REGEN\n/1\n/below\n/nope\n/99\n/quit\nNever sent.\n")
    assert output[:4] == ["A sword.", "A bow.", "A sword.", "An axe."]
    assert "/help" in output[4]
    assert output[5:] == ["There is no button 99 at the moment."]
    assert len(model.requests) == 3


async def test_a_failed_reply_keeps_its_text_and_says_so(model: ModelEmulator, tmp_path: Path) -> None:
    model.will_say(Script("The door", fault="early_end"), *["The door opens."] * 2)
    text, note, *retries = await chat(tmp_path, "I knock.\n/regen\n/regen\n")
    assert [text, *retries] == ["The door", "The door opens.", "The door opens."]
    assert note


async def test_quit_does_not_wait_for_the_pipe_to_close(model: ModelEmulator, tmp_path: Path) -> None:
    process = await start(tmp_path)
    process.stdin.write(b"Hello\n")
    assert (await process.stdout.readline()).strip() == b"Reply 1."
    process.stdin.write(b"/quit\n")
    assert await process.stderr.read() == b""
    assert await process.wait() == 0
