"""What pages and programs are shown. Ids are strings, because a JavaScript number cannot hold 63 bits."""

from dataclasses import dataclass, field
from typing import Literal

from bot.delivery import markup
from bot.delivery.platform import Button


@dataclass(slots=True)
class Prose:
    """Markdown with its markers taken out. A span is a style, two offsets in code points, and any address."""

    text: str
    spans: list[tuple[str, int, int, str]]

    @classmethod
    def of(cls, markdown: str, *, streaming: bool = False) -> "Prose":
        styled = markup.parse(markdown, streaming)
        return cls(styled.text, [(str(s.style), s.start, s.end, s.detail) for s in styled.spans])


@dataclass(slots=True)
class Listing:
    session_id: str
    title: str
    channel: str
    active_at: float


@dataclass(slots=True)
class Context:
    """The size of the next prompt, in tokens."""

    used: int
    limit: int
    parts: dict[str, int]


@dataclass(slots=True)
class Info:
    session_id: str
    title: str
    status: Literal["idle", "streaming", "compacting", "read_only"]
    mode: str
    model: str
    message_count: int
    turn_count: int
    acp_connected: bool
    mock_mode: bool
    mock_history_count: int | None
    context: Context


@dataclass(slots=True)
class Passage:
    """A message. `take` is its number among `takes` alternatives, and `cut` says that its text goes on."""

    id: str
    branch: str
    position: int
    turn: int
    role: Literal["user", "assistant"]
    kind: str
    author: str
    mine: bool
    character: str | None
    text: str
    prose: Prose
    cut: bool
    status: str
    note: str
    on_path: bool
    take: int
    takes: int
    files: list[str]
    tools: list[str]
    has_reasoning: bool
    reasoning: str | None = None


@dataclass(slots=True)
class Passages:
    messages: list[Passage]
    earlier: bool
    later: bool


@dataclass(slots=True)
class Branch:
    """A stretch of messages with no fork inside. Those with the same parent are takes."""

    id: str
    parent: str | None
    position: int
    turn: int
    on_path: bool
    name: str
    size: int
    head: str | None
    role: str | None
    author: str
    opening: str


@dataclass(slots=True)
class Branches:
    branches: list[Branch]
    next: str | None


@dataclass(slots=True)
class Candidate:
    number: int
    message_id: str
    votes: int
    chosen_by_me: bool
    vote: Button
    keep: Button


@dataclass(slots=True)
class Ballot:
    candidates: list[Candidate]
    voting: bool
    deadline: float | None


@dataclass(slots=True)
class Memory:
    """The summary that the model reads in place of the story up to `turn`."""

    text: str
    prose: Prose
    state: str
    turn: int
    edit: Button | None


@dataclass(slots=True)
class Decision:
    """What a running reply waits for: an approval, or leave to go on. `text` is plain."""

    text: str
    approval: bool
    yes: Button
    no: Button


@dataclass(slots=True)
class Waiting:
    """A queued message. `text` is its plain opening, and `buttons` are what the asker may do with it."""

    author: str
    text: str
    steers: bool
    buttons: list[Button]


@dataclass(slots=True)
class Queue:
    """Work mode's. `paused` says why it does not move."""

    waiting: list[Waiting]
    paused: str | None
    resume: Button | None


@dataclass(slots=True)
class Overview:
    """`may` names what this person may do to a turn that they took part in."""

    title: str
    topic: str
    mode: str
    model: str
    person: str
    role: str
    may: list[str]
    read_only: str | None
    busy: bool
    context: Context
    summary: Memory | None
    ballot: Ballot | None
    decision: Decision | None
    queue: Queue | None
    offer: tuple[Button, ...]
    """The choice of mode that a first message in `auto` waits for."""


@dataclass(slots=True)
class Spent:
    """`cost` is in US dollars, and leaves out models with no known price."""

    name: str
    calls: int
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cost: float | None


@dataclass(slots=True)
class Spending:
    """Of the session's whole space. Days are in UTC, and those with no use are left out."""

    days: list[Spent]
    people: list[Spent]
    models: list[Spent]
    actions: list[Spent]


@dataclass(slots=True)
class News:
    """One event of a stream. A field that is None is left out."""

    type: Literal["thinking", "chunk", "done", "error", "changed", "notice"]
    message_id: str | None = None
    content: str | None = None
    replace: bool | None = None
    status: str | None = None
    note: str | None = None
    has_thinking: bool | None = None
    thinking: str | None = None
    prose: Prose | None = None
    buttons: tuple[Button, ...] | None = None
    cursor: str | None = field(default=None, repr=False)
    """Where a reader who has had this event resumes."""
