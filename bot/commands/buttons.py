"""A button is a command with its target and argument filled in, so it outlives restarts."""

from typing import NamedTuple

from bot.delivery.platform import Button


class Press(NamedTuple):
    command: str
    target: int = 0
    text: str = ""
    seal: str = ""
    """What the presser has agreed to, or what they saw when a form was opened."""

    @property
    def action(self) -> str:
        return f"{self.command}|{self.target:x}|{self.seal}|{self.text}"

    @classmethod
    def read(cls, action: str) -> "Press":
        """Raises ValueError for an action that is not ours."""
        command, target, seal, text = action.split("|", 3)
        return cls(command, int(target, 16) % (1 << 63), text, seal)


def button(label: str, command: str, target: int = 0, text: str = "", seal: str = "") -> Button:
    return Button(label, Press(command, target, text, seal).action)
