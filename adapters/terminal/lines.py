"""Turns a line of input into a post, a command or a press."""

import getpass
import re
from typing import Final

from adapters.terminal.platform import PLACE, Terminal
from adapters.terminal.transcript import Transcript
from bot.delivery.platform import Answer
from bot.events import Person, Posted, Request
from bot.hub import Hub

QUIT: Final = "/quit"
_COMMAND: Final = re.compile(r"/(?P<name>[^\s/]\S*)\s*(?P<text>.*)", re.DOTALL)
_PRESS: Final = re.compile(r"/([0-9]{1,4})")


class Lines:
    def __init__(self, hub: Hub, terminal: Terminal, transcript: Transcript) -> None:
        self.request = Request(place=PLACE, person=Person("terminal:local", _login_name(), admin=True))
        self._hub = hub
        self._terminal = terminal
        self._transcript = transcript

    async def send(self, line: str) -> Answer | None:
        buttons, self._transcript.asked = self._transcript.buttons, ()
        if press := _PRESS.fullmatch(line.strip()):
            if not 1 <= int(press[1]) <= len(buttons):
                self._transcript.asked = buttons
                return Answer(f"There is no button {press[1]} at the moment.", refused=True)
            return await self._hub.press(self.request, buttons[int(press[1]) - 1].action)
        if command := _COMMAND.fullmatch(line.strip()):
            return await self._hub.command(self.request, command["name"], command["text"])
        post = self._terminal.next_post()
        return await self._hub.receive(
            Posted(place=PLACE, post=post, author=self.request.person, text=line, addressed=True)
        )


def is_command(line: str) -> bool:
    return _COMMAND.fullmatch(line.strip()) is not None


def is_quit(line: str) -> bool:
    return line.strip().lower() == QUIT


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (ImportError, KeyError, OSError):
        # A container may run under a user id that has no name.
        return "Player"
