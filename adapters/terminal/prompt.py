"""The chat for a person: one prompt that stays open, so that commands work while replies stream."""

import asyncio
import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Final

from prompt_toolkit import PromptSession
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import AnyFormattedText, merge_formatted_text
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.patch_stdout import StdoutProxy

from adapters.terminal.completion import CommandCompleter
from adapters.terminal.lines import QUIT, Lines, is_command, is_quit
from adapters.terminal.platform import PLACE, Terminal
from adapters.terminal.screen import Screen
from adapters.terminal.transcript import Transcript, hint, printable
from bot.delivery.platform import Form
from bot.hub import Hub

_WELCOME: Final = "Forktale. Write to play; /help lists the commands, and Ctrl-D leaves."


async def serve(hub: Hub) -> None:
    with _log_above_prompt():
        await _Chat(hub).run()


@contextmanager
def _log_above_prompt() -> Iterator[None]:
    """A line written straight to the terminal would land in the middle of what the prompt has drawn."""
    with StdoutProxy() as proxy, ExitStack() as restore:
        for handler in logging.getLogger().handlers:
            if (
                isinstance(handler, logging.StreamHandler)
                and handler.stream is sys.stderr
                and sys.stderr.isatty()
            ):
                restore.callback(handler.setStream, handler.setStream(proxy))
        yield


class _Chat:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._transcript = Transcript()
        self._screen = Screen(self._transcript)
        self._terminal = Terminal(self._screen.show, live=True)
        self._lines = Lines(hub, self._terminal, self._transcript)
        self._entered: asyncio.Queue[tuple[str, Form | None]] = asyncio.Queue()
        self._form: Form | None = None
        self._waiting: asyncio.Task[None] | None = None
        self._session: PromptSession[None] = PromptSession(
            self._message,
            completer=CommandCompleter(hub, self._lines.request),
            complete_while_typing=Condition(lambda: self._input.text.startswith("/")),
            key_bindings=self._keys(),
            erase_when_done=True,
        )
        self._input: Buffer = self._session.default_buffer
        self._input.accept_handler = self._accept

    async def run(self) -> None:
        await self._screen.remark(_WELCOME)
        await self._hub.attach(self._terminal)
        await self._hub.recap(self._lines.request.place)
        self._watch()
        # A closed terminal ends the input too.
        with suppress(EOFError):
            await self._session.prompt_async(pre_run=self._start_worker, set_exception_handler=False)

    def _start_worker(self) -> None:
        self._session.app.create_background_task(self._work())

    async def _work(self) -> None:
        try:
            while True:
                line, form = await self._entered.get()
                if is_quit(line):
                    break
                await self._submit(line, form)
            # What was written so far is then stored and in the scrollback.
            if self._busy:
                await self._hub.command(self._lines.request, "stop")
                await self._hub.idle(PLACE)
        except Exception as fault:
            self._session.app.exit(exception=fault)
        else:
            self._session.app.exit()

    async def _submit(self, line: str, form: Form | None) -> None:
        await self._screen.echo(line)
        if form:
            answer = await self._hub.press(self._lines.request, form.action, line)
        else:
            answer = await self._lines.send(line)
        self._watch()
        if answer is None:
            return
        self._transcript.asked = answer.buttons or self._transcript.asked
        if answer.form:
            self._fill(answer.form.text, answer.form)
        elif answer.refused and (form or not is_command(line)):
            self._fill(line, form)
        await self._screen.answer(answer)

    def _fill(self, text: str, form: Form | None) -> None:
        self._form = form
        self._input.document = Document(text + self._input.text)
        self._session.app.invalidate()

    def _watch(self) -> None:
        if not self._busy:
            self._waiting = asyncio.create_task(self._hub.idle(PLACE))
            self._waiting.add_done_callback(lambda _: self._session.app.invalidate())
        self._session.app.invalidate()

    @property
    def _busy(self) -> bool:
        return self._waiting is not None and not self._waiting.done()

    def _message(self) -> AnyFormattedText:
        if self._form:
            hints = f"{printable(self._form.title)}: Enter saves, Alt-Enter adds a line, Ctrl-C cancels."
        else:
            status = "Writing… Ctrl-C stops.   " if self._busy else ""
            hints = status + hint(self._transcript.buttons)
        return merge_formatted_text([self._screen.above_prompt(hints), [("bold", "> ")]])

    def _accept(self, buffer: Buffer) -> bool:
        if buffer.text.strip() or self._form:
            self._entered.put_nowait((buffer.text, self._form))
            self._form = None
        return False

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()

        @keys.add("c-c")
        @keys.add("<sigint>")
        def interrupt(event: KeyPressEvent) -> None:
            if self._busy and not self._form:
                self._entered.put_nowait(("/stop", None))
            elif self._form or self._input.text:
                self._form = None
                self._input.reset()
            else:
                event.app.create_background_task(self._screen.remark("Ctrl-D or /quit leaves."))

        @keys.add("c-d", filter=Condition(lambda: not self._input.text))
        def leave(event: KeyPressEvent) -> None:
            self._entered.put_nowait((QUIT, None))

        @keys.add("escape", "enter")
        def add_line(event: KeyPressEvent) -> None:
            self._input.insert_text("\n")

        return keys
