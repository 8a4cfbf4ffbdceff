"""Rows as the core sees them. Field names are column names."""

from typing import Any, Literal, NamedTuple, NotRequired, TypeAlias, TypedDict

Status: TypeAlias = Literal["streaming", "done", "stopped", "failed"]
SessionMode: TypeAlias = Literal["chat", "work", "auto"]
QueueState: TypeAlias = Literal["waiting", "stopped", "failed", "branch", "error"]
"""Any but the first is the reason for a pause."""

Kind: TypeAlias = Literal["", "prose", "chapter", "roll", "hidden"]
"""Prose is a person's part of the manuscript. A hidden message is kept, but left out of prompts."""

TURN = 1 << 16
"""A person's message stands at a multiple of this, and the replies to it just above."""


class Attachment(TypedDict):
    name: str
    digest: str
    shown: str
    """What the model reads of it, fixed when it is posted so that the prompt stays stable."""
    image: NotRequired[str]
    """The media type, for a picture."""
    base: NotRequired[str]
    """The digest of an earlier version. While the prompt holds that, `changes` stands for this one."""
    changes: NotRequired[str]


class ToolUse(TypedDict):
    id: str
    name: str
    arguments: str
    result: str
    failed: NotRequired[Literal["yes"]]
    said: NotRequired[str]
    """On a round's first call: the part of the reply's text that came just before."""
    notes: NotRequired[str]
    """On a round's first call: what stands for all earlier rounds, which prompts no longer hold."""


class Message(NamedTuple):
    id: int
    topic_id: int
    run_id: int
    position: int
    role: Literal["user", "assistant"]
    author_id: str
    """For a reply, whoever asked for it."""
    author_name: str
    text: str
    tokens: int
    status: Status = "done"
    note: str = ""
    """Why a reply ended as it did."""
    attachments: list[Attachment] | None = None
    deleted_at: float | None = None
    kind: Kind = ""
    character_id: int | None = None
    """For a reply, the library's character who speaks it under `author_name`."""
    lore: dict[str, Any] | None = None
    """What the lore scan that ended at this message found, or None if there was none."""
    tool_rounds: list[list[ToolUse]] | None = None
    """For a reply, the calls that came before its text. `tokens` counts them."""
    quotes: int | None = None
    """The position of the earlier message that its post replied to."""

    @property
    def turn_start(self) -> int:
        return self.position - self.position % TURN

    @property
    def is_begun(self) -> bool:
        """Whether a reply has anything to keep or to go on from."""
        return bool(self.text or self.tool_rounds)


class Run(NamedTuple):
    """A stretch of messages with no fork inside. Runs with the same parent are takes."""

    id: int
    topic_id: int
    parent_id: int | None
    start: int
    selected: bool = True
    on_path: bool = True
    name: str = ""
    deleted_at: float | None = None


class Deletion(TypedDict):
    by: str
    message: int | None
    run: int | None


class Session(NamedTuple):
    id: int
    channel_id: str
    topic_id: int
    host_id: str | None
    active_at: float
    mode: SessionMode | None = None
    """None follows the channel's policy. The first message fixes it."""
    started: bool = False
    title: str = ""
    model: str | None = None
    system: str | None = None
    reply_due: float | None = None
    """When the posts at the end of the path are to get their reply."""
    last_deletion: Deletion | None = None
    token_scale: float = 1.0
    """The provider's count over our estimate."""
    requested_at: float = 0
    pauses: list[int] | None = None
    """The seconds between its latest requests."""
    note: str = ""
    """The author's note, which players do not see."""
    has_personas: bool = False
    canon: dict[str, int] | None = None
    """By topic id, the position up to which only moderators may change the story."""
    soul: str | None = None
    """Work mode's persona, as it stood at the first reply."""
    queue: QueueState | None = None
    """None while nothing is queued."""
    agent: dict[str, Any] | None = None
    """By model, what an outside agent needs to find its own session again."""


class Queued(NamedTuple):
    """A message that waits. It keeps its id when it joins the story, so its posts point at it already."""

    id: int
    session_id: int
    author_id: str
    author_name: str
    text: str
    attachments: list[Attachment] | None
    post: int | None
    steers: bool
    slot_id: int | None
    """The notice that shows its place."""
    after_id: int | None
    """The newest message when it was queued."""
    quotes: int | None


class Question(NamedTuple):
    """What a running reply waits for a person to decide."""

    id: int
    """Also that of the slot which shows it."""
    message_id: int
    kind: Literal["call", "agent", "steps"]
    text: str
    deadline: float
    asker_id: str
    asker_name: str
    call: int = 0
    """Which of the last round's calls it is about."""


class Topic(NamedTuple):
    id: int
    session_id: int
    name: str


class Channel(NamedTuple):
    id: str
    space_id: str
    parent_id: str | None
    private: bool
    session_id: int | None = None
    told_listening: bool = False


class Slot(NamedTuple):
    """A place on screen: the posts that show one reply, status or notice."""

    id: int
    channel_id: str
    kind: Literal["reply", "candidate", "status", "notice"]
    message_id: int | None = None
    quote: int | None = None
    marked: bool = False
    """It shows a message that has left the path."""


class Owed(NamedTuple):
    slot: Slot
    channel: Channel
    view: dict[str, Any]
    version: int


class Post(NamedTuple):
    """A platform's post: a piece of a person's message, or a part of one of our slots."""

    space_id: str
    id: int
    channel_id: str
    message_id: int | None = None
    slot_id: int | None = None
    size: int = 0
    """How many characters of the message came from this piece."""
    digest: str = ""
    """Of what the post was last known to show."""
    speaker: str = ""
    """The name of the character that it was posted for."""
    voice: str = ""
    """What it was posted through, if not the bot's own account."""


class Summary(NamedTuple):
    """Covers the positions `first` to `last` of one path.

    A leaf is written from messages and any other from its children. One with an anchor covers the
    whole story up to that message, and is what a prompt holds.
    """

    id: int
    topic_id: int
    first: int
    last: int
    end_id: int
    """The last message of the stretch, which tells its path from others with the same positions."""
    level: int
    children: list[int]
    text: str = ""
    state: Literal["stale", "mechanical", "written", "edited"] = "stale"
    anchor_id: int | None = None
    live: bool = False
    """Swapped in. Until then it is only prepared."""


class Passage(NamedTuple):
    id: int
    message_id: int
    source: str
    """The attachment's name, or nothing for the message's own text."""
    text: str


class Pin(NamedTuple):
    id: int
    session_id: int
    text: str
    author_id: str
    message_id: int | None = None


class Item(NamedTuple):
    """A character, whose data is its card, or a lorebook."""

    id: int
    space_id: str
    kind: Literal["character", "book"]
    name: str
    data: dict[str, Any]


class Persona(NamedTuple):
    session_id: int
    person_id: str
    name: str
    description: str


class Contest(NamedTuple):
    """Takes that are shown side by side until one is kept. A topic has at most one."""

    id: int
    topic_id: int
    takes: list[int]
    """Message ids, in the order of their numbers."""
    deadline: float | None = None
    """None until a vote is opened."""
    voting: bool = False
    tally_slot: int | None = None


class UsageRow(NamedTuple):
    id: int
    space_id: str
    channel_id: str
    session_id: int
    message_id: int | None
    """The reply that it wrote, if it wrote one."""
    person_id: str
    action: str
    provider: str
    model: str
    estimate: int
    """Our own count of the input."""
    reported: bool
    """False where the provider gave no usage, so that the figures are estimates."""
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    created_at: float
    person_name: str = ""
    cost: float | None = None
    """In US dollars; None if the price was not known, or was not looked up because limits are off."""
    saved: float = 0
    """What the cache took off the cost."""


class Spent(NamedTuple):
    tokens: int = 0
    unpriced_tokens: int = 0
    """Those of models with no known price."""
    cost: float = 0

    def plus(self, other: "Spent", times: int = 1) -> "Spent":
        tokens, unpriced, cost = other
        return Spent(
            self.tokens + tokens * times, self.unpriced_tokens + unpriced * times, self.cost + cost * times
        )


class UsageTotal(NamedTuple):
    key: str
    """The person, channel, model, action or day that it is for."""
    name: str
    calls: int
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    cost: float | None
    saved: float


class Standing(NamedTuple):
    """What a moderator, or a person for themselves, has decided about someone or somewhere in a space."""

    space_id: str
    kind: Literal["moderator", "blocked", "opted_out", "paused", "limit", "log", "name", "removed"]
    subject: str
    """A person, role or channel. For a limit, which one it is."""
    until: float | None = None
    detail: str = ""


class AuditEntry(NamedTuple):
    id: int
    """Also its time, in nanoseconds."""
    space_id: str
    channel_id: str
    actor_id: str
    actor_name: str
    action: str
    message_id: int | None = None
    subject_id: str = ""
    """Whose words `before` holds, or whom it was done to."""
    detail: str = ""
    before: str = ""
