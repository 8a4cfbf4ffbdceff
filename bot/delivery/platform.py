"""What the core needs from a chat service. SDK types and errors stay behind this protocol."""

from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

from bot.events import Opening, Place, PostId


@dataclass(frozen=True, slots=True)
class Button:
    label: str
    action: str
    """At most 64 bytes, unique within a view. The adapter hands it back to `Hub.press` unread."""


@dataclass(frozen=True, slots=True)
class Speaker:
    """A character. `Hub.avatar` gives the picture for its id."""

    name: str
    id: int | None = None


@dataclass(frozen=True, slots=True)
class File:
    name: str
    data: bytes = field(repr=False)


@dataclass(frozen=True, slots=True)
class View:
    """How one post should look. At least one of `text` and `note` is not blank."""

    text: str
    """Prose in the Markdown of `bot.delivery.markup`."""
    note: str = ""
    """One short line of plain text under the prose, drawn quietly. It is not part of the story."""
    buttons: tuple[Button, ...] = ()
    """In order. The adapter wraps them into rows."""
    quote: PostId | None = None
    """A post to reply to, without a ping. It may be gone."""
    streaming: bool = False
    speaker: Speaker | None = None
    """`Platform.post` and `revise` show the name with `names.headed`."""
    continued: bool = False
    """A later part of a text that needs several posts."""


@dataclass(frozen=True, slots=True)
class Form:
    """A request for long text. Its submission goes to `Hub.press` with `action`."""

    title: str
    text: str
    action: str


@dataclass(frozen=True, slots=True)
class Answer:
    """What a command says to the person who asked. `text` is Markdown, of any length."""

    text: str = ""
    buttons: tuple[Button, ...] = ()
    form: Form | None = None
    refused: bool = False
    file: File | None = None
    quiet_seconds: float = 0
    """Where everyone sees it, it is not posted again for this long."""


@dataclass(frozen=True, slots=True)
class Rate:
    calls: int
    seconds: float


@dataclass(frozen=True, slots=True)
class Pace:
    """A budget for sends, edits and deletions. Channels with the same `key` share it."""

    key: str
    rates: tuple[Rate, ...]
    preview_seconds: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Abilities:
    overall: Rate | None = None
    """The budget of the whole bot, across channels."""
    row_width: int = 8
    form_length: int = 0
    """The longest text that a form can hold; 0 where there are no forms."""
    file_bytes: int = 10_000_000
    """The largest file that an `Answer` can carry."""
    private_answers: bool = False
    """In a group, only the asker sees an `Answer`."""
    keeps_drafts: bool = False
    """A send can be refused, because nobody else has seen it and its author still has the text."""
    voices: "Voices | None" = None
    """How to post under a character's own name, where that can be done."""
    hears_deletions: bool = True
    age_restricted: Callable[[Place], bool] = lambda _: False
    channel_name: Callable[[Place], str] = lambda _: ""
    """Empty if it is not known. Does no I/O."""
    trusted: bool = False
    """Whoever is here runs the program, and so is an owner."""
    reactions: Mapping[str, str] = field(default_factory=dict)
    """Emoji, as `bare_emoji` gives them, and the command line that each runs."""


def bare_emoji(emoji: str) -> str:
    """Platforms and people add a variation selector to some emoji, or leave it out."""
    return emoji.replace("\ufe0f", "")


class PostGoneError(Exception):
    """The post was deleted, or can no longer be changed."""


class VoiceLostError(Exception):
    """The voice can no longer post, nor change what it has posted."""


class FloodWaitError(Exception):
    """The platform asks for silence in this budget."""

    def __init__(self, seconds: float) -> None:
        super().__init__(seconds)
        self.seconds = seconds


class UnreachableError(Exception):
    """A network or server fault. The same call may work later."""


class RejectedError(Exception):
    """The platform will not take this call (no permission, no such channel). The text says why."""


Turn: TypeAlias = Callable[[], AbstractAsyncContextManager[None]]
"""Entered around an API call that is not a write, to count it against the whole bot's budget."""


class Voices(Protocol):
    """Posts under characters' names. A post keeps its name, and only its own voice can change it.

    A voice is a string that the core stores with the post, unread. Errors are as for `Platform`.
    """

    def possible(self, place: Place) -> bool: ...

    async def choose(self, place: Place, speaker: Speaker, turn: Turn) -> str:
        """The voice for a speaker's next post, or "" if there is none."""

    async def regain(self, place: Place, turn: Turn) -> None:
        """Get ready to change earlier posts. Makes no call if that has been done."""

    async def post(self, place: Place, view: View, voice: str) -> tuple[PostId, str] | None:
        """The post and the voice to store for it, or None if this one has to be a plain post."""

    async def revise(self, place: Place, post: PostId, view: View, voice: str) -> None: ...

    async def remove(self, place: Place, post: PostId, voice: str) -> None:
        """Raises `RejectedError` if the voice is lost and there is no other way."""

    async def made_since(self, place: Place, speaker: Speaker, voice: str, since: float) -> list[PostId]:
        """The speaker's latest posts, newest first. These have no key that would spot a resend."""


class Platform(Protocol):
    """Calls that do I/O raise only the errors above, with no secret in their text.

    Each write is one API call where it can be, because the core counts it as one.
    """

    @property
    def name(self) -> str:
        """The prefix of this platform's ids."""

    @property
    def abilities(self) -> Abilities: ...

    def pace(self, place: Place) -> Pace: ...

    def split(self, text: str) -> list[str]:
        """Cut prose into parts that each fit one post, leaving room for a name and a 200-character note."""

    def link(self, place: Place, post: PostId) -> str | None:
        """An address that jumps to a post, where the platform has one."""

    async def post(self, place: Place, view: View, key: str) -> PostId:
        """Show `view`. Never pings anyone. `key` (25 characters at most) is the same on a resend."""

    async def post_file(self, place: Place, file: File) -> PostId:
        """Give the channel a file of at most `Abilities.file_bytes`. A model chose its name and content."""

    async def revise(self, place: Place, post: PostId, view: View) -> None:
        """Replace a post. An unchanged view succeeds; a deleted post raises `PostGoneError`."""

    async def remove(self, place: Place, post: PostId) -> None:
        """Delete one of our posts. One already gone succeeds; one too old raises `RejectedError`."""

    async def typing(self, place: Place) -> None:
        """Show for about five seconds that a reply is coming."""

    async def opening(self, place: Place) -> Opening | None:
        """The post that this thread was started from. Asked only where `place.parent` is set."""

    async def open_thread(self, place: Place, title: str) -> Place | None:
        """Create a thread or topic beside `place`, or return None where that cannot be done."""
