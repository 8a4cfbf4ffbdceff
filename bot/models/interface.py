"""The one streaming interface that every model back end meets."""

import base64
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal, Protocol


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """JSON as the model wrote it, which may be malformed."""


@dataclass(frozen=True, slots=True)
class Native:
    """A reply that called tools, in its provider's own form, with the reasoning that must go back."""

    source: str
    """The provider and model that wrote it. Any other ignores it."""
    items: list[dict[str, Any]]


@dataclass(frozen=True, slots=True)
class Image:
    media_type: str
    data: bytes

    @property
    def encoded(self) -> str:
        return base64.b64encode(self.data).decode()

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.encoded}"


@dataclass(frozen=True, slots=True)
class Turn:
    role: Literal["user", "assistant", "tool"]
    text: str
    tool_calls: tuple[ToolCall, ...] = ()
    answers: str | None = None
    """For a tool turn, the id of its call."""
    images: tuple[Image, ...] = ()
    native: Native | None = None
    """For an assistant turn that is unchanged since it was written, its `Reply.native`."""
    is_error: bool = False
    """For a tool turn, whether its call failed."""

    @property
    def marked_text(self) -> str:
        """For an API that has no field for `is_error`."""
        unmarked = self.is_error and not self.text.lower().startswith("error")
        return f"Error: {self.text}" if unmarked else self.text


@dataclass(frozen=True, slots=True)
class Prompt:
    """User and assistant turns alternate, none is blank, and the assistant's is neither first nor last."""

    system: str
    turns: Sequence[Turn]
    tools: Sequence[Tool] = ()
    cache_key: str = ""
    """The same for all branches of one story."""
    tail: str = ""
    """Ends the last turn, behind the last cache breakpoint. The next request will not hold it."""
    pauses: Sequence[int] = ()
    """The seconds between this story's latest requests, which decide how long a cache should live."""
    max_output_tokens: int | None = None
    """Lowers the model's own cap, to fit a small window."""
    memory: Mapping[str, Any] = field(default_factory=dict)
    """The latest `Reply.memory` of this story and model. A stale or missing one costs time, never history."""
    aside: bool = False
    """Not part of the story, such as a summary. An outside agent keeps none of it and is allowed nothing."""

    def pauses_between(self, short: int, long: int) -> bool:
        """Whether a cache that lives `long` seconds would have survived where a `short` one expired."""
        return any(short < pause <= long for pause in self.pauses)


@dataclass(frozen=True, slots=True)
class Usage:
    input_tokens: int = 0
    """All input, cached or not."""
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


class Ending(StrEnum):
    DONE = "done"
    LENGTH = "length"
    TOOL_CALLS = "tool_calls"
    REFUSED = "refused"


@dataclass(frozen=True, slots=True)
class Step:
    """A tool call that an outside agent runs by itself."""

    id: str
    title: str
    status: Literal["pending", "in_progress", "completed", "failed"] = "pending"


async def _deny(question: str) -> bool:
    return False


@dataclass(slots=True)
class Reply:
    """Filled in as a model streams, so what arrived before a stop or a failure is still here."""

    on_text: Callable[[], None] = lambda: None
    """Called after `text` grows or `steps` change. It must be cheap."""
    text: str = ""
    """Story text only: never reasoning, inline or not. It only grows, and may stay empty."""
    reasoning: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)
    """Filled in at the end, and only if the ending is `TOOL_CALLS`."""
    usage: Usage | None = None
    """None until the provider reports any."""
    ending: Ending | None = None
    native: Native | None = None
    steps: list[Step] = field(default_factory=list)
    """In the order they began. A step that changes is replaced in its place."""
    approve: Callable[[str], Awaitable[bool]] = _deny
    """Asks whether an outside agent may act. A moderator must see the exact text, which is untrusted.

    It is called for one question at a time, must bound its own wait, and is cancelled if the turn ends.
    """
    memory: dict[str, Any] | None = None
    """Small JSON with no story text, for the next `Prompt.memory`. None leaves the stored one as it is.

    It must be stored after a stop or a failure too.
    """


class ModelError(Exception):
    """A call failed for good. The text is one sentence for a chat: cause and fix, no secret or URL."""


class ContextOverflowError(ModelError):
    """The prompt does not fit the model's window."""

    def __init__(self, message: str, window: int | None = None) -> None:
        super().__init__(message)
        self.window = window
        """The window in tokens, if the provider named it."""


class Model(Protocol):
    async def stream(self, prompt: Prompt, reply: Reply) -> None:
        """Write the answer into `reply` and set its ending, or raise `ModelError`. Cancel to stop."""

    async def window(self) -> int | None:
        """How many tokens the model can hold, if its server says. Never raises."""

    async def close(self) -> None: ...
