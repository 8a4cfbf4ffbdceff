"""Turns a line of input into a post, a command or a press."""

import getpass
import re
from dataclasses import replace
from typing import Final

from adapters.terminal import files
from adapters.terminal.platform import PLACE, Terminal
from adapters.terminal.transcript import Transcript
from bot.commands.catalogue import find
from bot.delivery.markup import escape
from bot.delivery.platform import Answer
from bot.events import Person, Posted, Request
from bot.hub import Hub

QUIT: Final = "/quit"
_COMMAND: Final = re.compile(r"/(?P<name>[^\s/]\S*)\s*(?P<text>.*)", re.DOTALL)
_PRESS: Final = re.compile(r"/([0-9]{1,4})")


class Lines:
    def __init__(self, hub: Hub, terminal: Terminal, transcript: Transcript) -> None:
        self.request = Request(place=PLACE, person=Person("terminal:local", login_name(), admin=True))
        self._hub = hub
        self._terminal = terminal
        self._transcript = transcript

    async def send(self, line: str) -> Answer | None:
        buttons, self._transcript.asked = self._transcript.buttons, ()
        if press := _PRESS.fullmatch(line.strip()):
            if not 1 <= int(press[1]) <= len(buttons):
                self._transcript.asked = buttons
                return Answer(f"There is no button {press[1]} at the moment.", refused=True)
            return await files.saved(await self._hub.press(self.request, buttons[int(press[1]) - 1].action))
        if command := _COMMAND.fullmatch(line.strip()):
            return await files.saved(await self._command(command["name"], command["text"]))
        post = self._terminal.next_post()
        return await self._hub.receive(
            Posted(place=PLACE, post=post, author=self.request.person, text=line, addressed=True)
        )

    async def _command(self, name: str, text: str) -> Answer | None:
        found = find(name, text)
        if not (found and found[0].takes_file and found[1]):
            return await self._hub.command(self.request, name, text)
        rest, upload = files.take_path(text)
        if upload is None and not found[0].options:
            return Answer(f"There is no file at {escape(found[1])}.", refused=True)
        return await self._hub.command(replace(self.request, upload=upload), name, rest)


def is_command(line: str) -> bool:
    return _COMMAND.fullmatch(line.strip()) is not None


def is_quit(line: str) -> bool:
    return line.strip().lower() == QUIT


def login_name() -> str:
    try:
        return getpass.getuser()
    except (ImportError, KeyError, OSError):
        # A container may run under a user id that has no name.
        return "Player"
