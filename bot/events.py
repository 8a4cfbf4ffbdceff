"""What adapters tell the core: frozen facts with no platform object inside."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeAlias

PostId: TypeAlias = int
"""A platform's id for a post. Within a channel, later posts have larger ids."""

UNPOSTED: PostId = 0
"""Stands for the post of a message that the channel has not seen, such as one sent from the page.

It can be refused, as its author keeps the draft, and once it is stored the bot shows it.
"""


@dataclass(frozen=True, slots=True)
class Place:
    """A channel. Every id is minted by the adapter and starts with `"<platform>:"`."""

    space: str
    channel: str
    parent: str | None = None
    """The channel that this thread or topic hangs under, whose policy it inherits."""
    private: bool = False
    """One person's own chat with the bot."""

    @property
    def platform(self) -> str:
        return self.space.partition(":")[0]


@dataclass(frozen=True, slots=True)
class Person:
    id: str
    """`"<platform>:<id>"`, as in `access.owners`."""
    name: str
    admin: bool = False
    """An admin of the space by the platform's word. Read for commands, presses and reactions only."""
    bot: bool = False
    shared: bool = False
    """An identity that several people may post under, such as a group's own."""
    roles: tuple[str, ...] = ()
    """The ids of their roles in the space, as `"<platform>:role:<id>"`."""


@dataclass(frozen=True, slots=True)
class Upload:
    """A file that came with a post. It is downloaded only if the post counts."""

    name: str
    size: int
    read: Callable[[], Awaitable[bytes]]
    """Raises `OSError`, with no address in its text, if the download fails."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Posted:
    """Someone wrote in a channel. The core decides whether it counts."""

    place: Place
    post: PostId
    author: Person
    text: str
    """Markdown, without the mention that addressed the bot, and with other mentions as names."""
    addressed: bool
    """It mentions the bot, replies to it, or is in a private chat."""
    uploads: tuple[Upload, ...] = ()
    reply_to: PostId | None = None
    proxied: bool = False
    """A proxy bot posted it for a player. `author.name` is the proxy's, and outranks a persona."""
    replaces: PostId | None = None
    """The post that a proxy bot has reposted as this one. If it was stored, this one takes its place."""
    unfinished: bool = False
    """More pieces may follow (a long paste, an album), so the reply waits a moment."""
    continues: PostId | None = None
    """The previous piece of the same paste or album. The core joins them into one message."""
    missed: bool = False
    """Read back after downtime. The reply waits a moment, so that one answers them all."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Opening:
    """The post in the parent channel that a thread was started from."""

    post: PostId
    author: Person
    text: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    """Who asks for a command, presses a button or reacts, and where."""

    place: Place
    person: Person
    target: PostId | None = None
    """The post that was replied to, picked from a context menu, or reacted on."""
    target_author: Person | None = None
    """Who wrote that post, by the platform's word."""
    upload: Upload | None = None
    """The file that came with a command, or with the post that it replies to."""
    receipt: str | None = None
    """Unique to this event, where the platform may deliver it twice. A repeat does nothing."""
    on_slow_work: Callable[[], object] | None = None
    """Called if the command goes on to slow work, which the channel's later events need not wait for."""
