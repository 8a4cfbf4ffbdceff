"""A command is written once. Slash commands, buttons, reactions, help and the reference all come from it."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from bot.delivery.platform import Answer
from bot.events import Person, PostId, Upload
from bot.session.scene import Scene
from storage.records import Message


@dataclass(frozen=True, slots=True)
class Given:
    """What came with a command, typed or in a button, before it is checked and becomes a `Call`."""

    text: str = ""
    message_id: int = 0
    seal: str = ""
    about: str = ""


@dataclass(frozen=True, slots=True)
class Call:
    name: str
    text: str = ""
    target: Message | None = None
    """The message that was pointed at. It is in the current topic, but perhaps not on the path."""
    seal: str = ""
    upload: Upload | None = None
    about: str = ""
    """For a form's text, what the form was opened on."""
    post: PostId | None = None
    """The post that was replied to or picked, whether or not it is in the story."""
    pointed_at: Person | None = None
    """Who wrote that post."""


@dataclass(frozen=True, slots=True)
class Later:
    """Slow work that gives the answer. It starts once the command has committed, outside the writer."""

    work: Callable[[], Awaitable[Answer | None]]


Run: TypeAlias = Callable[[Scene, Call], Awaitable[Answer | Later | None]]
Suggest: TypeAlias = Callable[[Scene, Sequence[str]], Awaitable[Sequence[str]]]


@dataclass(frozen=True, slots=True)
class Option:
    """Optional text. A platform that has typed options joins them with spaces into `Call.text`."""

    name: str
    help: str
    suggest: Suggest | None = None
    kind: Literal["text", "person", "person_or_role"] = "text"
    """A platform with pickers offers one, and passes the id that it has minted for the choice."""
    unset: str = ""
    """Joined in its place if it is left out and a later one is given, which could be mistaken for it."""


@dataclass(frozen=True, slots=True)
class Command:
    name: str
    help: str
    run: Run
    family: str
    options: tuple[Option, ...] = ()
    targets: bool = False
    """It acts on the message replied to or picked, or else on the latest that fits."""
    menu: str | None = None
    moderators_only: bool = False
    takes_file: bool = False
    private_too: bool = False
    """Where a group sees every command, this one can be given for it from a private chat."""
    open_to_all: bool = False
    """To strangers, blocked people and paused channels too."""

    @property
    def usage(self) -> str:
        return " ".join([f"/{self.name}", *(f"[{option.name}]" for option in self.options)])


class Family:
    def __init__(self, title: str, **traits: Any) -> None:
        """`traits` are those of all its commands and buttons."""
        self.title, self._traits = title, traits
        self.commands: list[Command] = []
        self.button_actions: list[Command] = []

    def command(self, name: str, help: str, *options: Option, **traits: Any) -> Callable[[Run], Run]:
        """`traits` are the other fields of `Command`."""

        def register(run: Run) -> Run:
            self.commands.append(Command(name, help, run, self.title, options, **self._traits | traits))
            return run

        return register

    def button_action(self, run: Run) -> Run:
        """A command that only a button can give, named after its function."""
        self.button_actions.append(Command(run.__name__, "", run, self.title, targets=True, **self._traits))
        return run


def fixed(*values: str) -> Suggest:
    async def suggest(_scene: Scene, _typed: Sequence[str]) -> Sequence[str]:
        return values

    return suggest


def first_word(text: str) -> tuple[str, str]:
    """In lower case, and the rest as it was typed."""
    word, rest = [*text.split(maxsplit=1), "", ""][:2]
    return word.lower(), rest


def numbered(text: str, count: int) -> int | None:
    """The index that a typed number from 1 to `count` stands for."""
    return int(text) - 1 if text.isdecimal() and len(text) < 10 and 0 < int(text) <= count else None
