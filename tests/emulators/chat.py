"""What the Discord and Telegram emulators have in common, so that one scenario runs on both.

Channels and people are named by strings and exist from first use. The channel "@mira" is Mira's
private chat. The person "admin" is an admin of the space. Each other channel is a text channel of
one server on Discord, and a group of its own on Telegram.
"""

from dataclasses import dataclass, field
from typing import Protocol


@dataclass(eq=False)
class Post:
    """A post as people see it, updated in place."""

    id: int
    channel: str
    author: str
    ours: bool
    text: str = ""
    buttons: dict[str, str] = field(default_factory=dict)  # Caption -> action.
    quotes: int | None = None
    only_for: str | None = None
    deleted: bool = False
    file: tuple[str, bytes] | None = None  # What the bot attached.
    raw: dict = field(default_factory=dict, repr=False)


class ChatEmulator(Protocol):
    """An async context manager that serves on loopback. `limits=False` lifts its rate limits."""

    name: str  # The config table: "discord" or "telegram".
    connected: bool  # Set once the bot can take events and commands; a harness clears it to restart.
    rejected: list[str]  # Every call that was refused, other than by a rate limit.
    throttled: int
    toasts: list[tuple[str, str]]  # Person and text of answers that are not posts.
    writes: list[tuple[float, str, str]]  # time.monotonic(), channel, "send" | "edit" | "delete"; 429s too.
    refuse_deletes: bool
    upload_limit: int

    def config(self) -> dict:
        """The config table that points a bot here."""

    def person_id(self, person: str) -> str: ...
    def mention(self, person: str) -> str:
        """What to put in a command's text to pick or mention them."""

    def set_admin(self, person: str, admin: bool) -> None: ...
    def set_present(self, channel: str, present: bool) -> None:
        """Add the bot to the channel's space, or remove it."""

    def posts(self, channel: str) -> list[Post]:
        """Those not deleted, oldest first."""

    def flood(self, channel: str, seconds: int) -> None:
        """Answer the next write in `channel` with a 429, and all until the wait has passed."""

    async def say(self, channel, person, text, *, mention=True, reply_to=None, file=None, bot=False) -> Post:
        """`file` is (name, bytes)."""

    async def command(self, channel, person, name, text="", *, target=None, file=None) -> None:
        """`name` may be "mod set". A `target` post is replied to, or picked from the context menu."""

    async def press(self, post, caption, person) -> None:
        """Press the first button whose caption contains `caption`."""

    async def react(self, post, emoji, person) -> None: ...
    async def edit(self, post, text) -> None: ...
    async def delete(self, post) -> None: ...
    async def thread(self, channel, name, *, on=None) -> None:
        """Open a thread (started from the post `on`) or forum topic as the channel `name`."""
