"""The chat for scripts: one line in, its finished replies out, as plain Markdown."""

import asyncio
import io
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import suppress

from adapters.terminal.lines import Lines, is_quit
from adapters.terminal.platform import PLACE, Terminal
from adapters.terminal.transcript import Transcript, hint, printable
from bot.delivery.platform import View
from bot.events import PostId
from bot.hub import Hub


async def serve(hub: Hub) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Windows would encode a pipe in a code page that has no emoji.
        sys.stdout.reconfigure(encoding="utf-8")
    transcript = Transcript()
    output: list[str] = []

    async def show(post: PostId, view: View | None) -> None:
        if news := transcript.update(post, view):
            output.extend((news.text.removeprefix(news.known).strip(), news.note))

    async def settle() -> None:
        # Printed here and not in `show`, so that a closed pipe ends the chat instead of one delivery.
        await hub.idle(PLACE)
        for text in filter(None, output):
            print(printable(text), flush=True)
        output.clear()

    terminal = Terminal(show, live=False)
    lines = Lines(hub, terminal, transcript)
    await hub.attach(terminal)
    await settle()
    async for line in _input_lines():
        if is_quit(line):
            return
        if line.strip() and (answer := await lines.send(line)):
            transcript.asked = answer.buttons or transcript.asked
            output.extend((answer.text, hint(answer.buttons)))
        await settle()


async def _input_lines() -> AsyncIterator[str]:
    loop = asyncio.get_running_loop()
    arrived: asyncio.Queue[str | None] = asyncio.Queue()

    def read() -> None:
        # The loop is closed, and raises RuntimeError, if the chat ended before its input did.
        with suppress(RuntimeError):
            try:
                with open(
                    sys.stdin.fileno(), encoding="utf-8-sig", errors="replace", closefd=False
                ) as stream:
                    for line in stream:
                        loop.call_soon_threadsafe(arrived.put_nowait, line.removesuffix("\n"))
            finally:
                loop.call_soon_threadsafe(arrived.put_nowait, None)

    # The loop cannot watch a file or a Windows pipe, and its own threads would hold up Ctrl-C.
    threading.Thread(target=read, daemon=True).start()
    while (line := await arrived.get()) is not None:
        yield line
