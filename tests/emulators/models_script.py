"""What a test tells the model emulator to say, and what the emulator records."""

import asyncio
import json
import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal

from bot.models.interface import ToolCall


@dataclass(eq=False)
class Script:
    """One reply. `text` streams word by word; a list gives the exact chunks instead."""

    text: str | list[str] = ""
    _: KW_ONLY
    reasoning: str = ""
    tool_calls: Sequence[ToolCall] = ()
    ending: Literal["done", "length", "refused"] = "done"
    hold_after: int | None = None
    """Pause after this many words (0 is before the first) until `release`."""
    status: int | None = None
    """Fail with this HTTP status. Clients retry 429 and 5xx, and each try takes a script."""
    retry_after: float | str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    fault: Literal["early_end", "error", "drop"] | None = None
    """After the text: a clean end with no terminal event, an error event, or a closed connection."""
    error: str = "The server had an error."
    code: str | None = None
    cached_tokens: int = 0
    held: asyncio.Event = field(default_factory=asyncio.Event, init=False, repr=False)
    """Set once the stream has reached its pause."""
    _released: asyncio.Event = field(default_factory=asyncio.Event, init=False, repr=False)

    @property
    def words(self) -> list[str]:
        return re.findall(r"\s*\S+|\s+", self.text) if isinstance(self.text, str) else self.text

    def release(self) -> None:
        self._released.set()

    async def hold(self) -> None:
        self.held.set()
        await self._released.wait()


@dataclass(eq=False)
class Call:
    """One request, with its prompt in the same shape whichever API carried it."""

    provider: str
    body: dict = field(repr=False)
    system: str
    turns: list[tuple[str, str]]
    """Role and text. A tool's result has the role "tool"."""
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    connection: int = 0
    """The client's port, which is the same for calls that shared a connection."""
    kept_tokens: int | None = None
    cancelled: bool = False
    """The client hung up before the end. It is final once `finished` is set."""
    finished: asyncio.Event = field(default_factory=asyncio.Event, repr=False)

    @property
    def text(self) -> str:
        return "\n".join([self.system, *(text for _, text in self.turns)])

    @property
    def input_tokens(self) -> int:
        sent = len((self.text + self._tool_text).encode(errors="replace")) // 4 + 1
        return min(sent, self.kept_tokens or sent)

    @property
    def _tool_text(self) -> str:
        """The tools on offer, the calls made, and the thinking that went back with them."""
        items = self.body.get("messages") or self.body.get("input") or []
        blocks = [part for item in items if isinstance(item.get("content"), list) for part in item["content"]]
        found = [
            *self.body.get("tools", ()),
            *(made["function"] for item in items for made in item.get("tool_calls", ())),
            *(item["arguments"] for item in items if "arguments" in item),
            *(item["reasoning_content"] for item in items if item.get("reasoning_content")),
            *(part[key] for part in blocks for key in ("input", "thinking") if key in part),
        ]
        return "".join(each if isinstance(each, str) else json.dumps(each) for each in found)
