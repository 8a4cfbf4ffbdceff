import asyncio
import os
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

import pyte
import pytest

from tests.adapters.terminal.conftest import CHAT, ENVIRONMENT
from tests.emulators.models import ModelEmulator, Script

termios = pytest.importorskip("termios")

CTRL_C, CTRL_D, CTRL_U, UP = "\x03", "\x04", "\x15", "\x1b[A"

ROWS, COLUMNS = 300, 120


class Glass(pyte.Screen):
    """Too tall to scroll. A program redraws only the cells that change, so lines are read off the screen."""

    def __init__(self) -> None:
        super().__init__(COLUMNS, ROWS)
        self.lines_drawn: list[str] = []

    def draw(self, text: str) -> None:
        first = self.cursor.y
        super().draw(text)
        cells = (self.buffer[y][x].data for y in range(first, self.cursor.y + 1) for x in range(COLUMNS))
        self.lines_drawn.append("".join(cells).strip())


class Keyboard:
    """A person at a pseudo-terminal."""

    def __init__(self, terminal: int, process: asyncio.subprocess.Process) -> None:
        self.terminal, self.process = terminal, process
        self.output = b""
        self._glass = Glass()
        self._stream = pyte.ByteStream(self._glass)
        self._drawn = asyncio.Event()

    def read(self) -> None:
        with suppress(OSError):
            data = os.read(self.terminal, 65536)
            self.output += data
            self._stream.feed(data)
        self._drawn.set()

    def types(self, keys: str) -> None:
        self._glass.lines_drawn.clear()
        os.write(self.terminal, keys.encode())

    async def sees(self, *texts: str) -> None:
        """Wait until each text has stood on a line that was drawn since the last keys."""
        with suppress(TimeoutError):
            async with asyncio.timeout(30):
                while not all(text in self._recent for text in texts):
                    self._drawn.clear()
                    await self._drawn.wait()
                return
        pytest.fail(f"{texts} did not appear in {self._recent!r}")

    @property
    def _recent(self) -> str:
        return "\n".join(self._glass.lines_drawn)


@pytest.fixture
async def mira(model: ModelEmulator, tmp_path: Path) -> AsyncIterator[Keyboard]:
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (ROWS, COLUMNS))
    process = await asyncio.create_subprocess_exec(
        *CHAT,
        cwd=tmp_path,
        env=ENVIRONMENT,
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        start_new_session=True,
    )
    keyboard = Keyboard(ours, process)
    asyncio.get_running_loop().add_reader(ours, keyboard.read)
    try:
        await keyboard.sees("/help", ">")
        yield keyboard
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
        asyncio.get_running_loop().remove_reader(ours)
        os.close(ours)
        os.close(theirs)
    assert b"Traceback" not in keyboard.output


async def test_the_prompt_works_while_replies_stream(mira: Keyboard, model: ModelEmulator) -> None:
    model.will_say(
        Script(["*Thunder\x1b]52;c;eA==\x07", " never"], hold_after=1),
        Script("Lightning never", hold_after=1),
    )
    mira.types("I wait.\r")
    await mira.sees("Thunder")
    assert re.search(rb"\x1b\[[0-9;]*\b3mThunder", mira.output), "an open action is in italics already"

    mira.types("/below\r")
    await mira.sees("1 of 2", "2 of 2", "Lightning")
    mira.types("Too soon.\r")
    await mira.sees("still being written")
    mira.types(CTRL_C)
    await mira.sees("/stop", "Thunder", "Lightning", "regenerate")
    for call in model.requests:
        await call.finished.wait()
    assert [call.cancelled for call in model.requests] == [True, True]

    mira.types("\r")
    await mira.sees("Reply 3.")
    assert "Too soon." in model.last_prompt, "the refused draft was still in the input line"
    assert b"\x1b]52" not in mira.output


async def test_buttons_forms_pastes_history_and_completion(mira: Keyboard, model: ModelEmulator) -> None:
    model.will_say("A sword.", "A bow.")
    mira.types("\x1b[200~One line,\rand another.\x1b[201~\r")
    await mira.sees("A sword.", "/1 regenerate")
    assert "Mira: One line,\nand another." in model.last_prompt

    mira.types("/1\r")
    await mira.sees("A bow.", "2/2")
    mira.types("/branch prev\r")
    await mira.sees("A sword.", "1/2")

    mira.types("/edit\r")
    await mira.sees("Enter saves", "A sword.")
    mira.types(" It glows.\r")
    await mira.sees("It glows.", "/1")
    mira.types("I take it.\r")
    await mira.sees("Reply 3.", "regenerate")
    assert "A sword. It glows." in model.last_prompt

    mira.types(UP)
    await mira.sees("I take it.")
    mira.types(f"{CTRL_U}/comp")
    await mira.sees("/compact")
    mira.types(f"{CTRL_U}/model ")
    await mira.sees("main")
    mira.types(f"{CTRL_U}/quit\r")
    assert await mira.process.wait() == 0


async def test_leaving_during_a_reply_stops_it_and_keeps_its_text(
    mira: Keyboard, model: ModelEmulator
) -> None:
    model.will_say(Script("Thunder never", hold_after=1))
    mira.types("I wait.\r")
    await mira.sees("Thunder")
    mira.types(CTRL_D)
    await mira.sees("Thunder")
    assert await mira.process.wait() == 0
