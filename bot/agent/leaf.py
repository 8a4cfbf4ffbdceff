"""What every tool is made of."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import BaseModel, ConfigDict

from bot.agent.workspace import Workspace
from bot.delivery.platform import File
from bot.models.interface import Tool
from storage.records import ToolUse

if TYPE_CHECKING:
    from bot.agent.mcp_servers import Servers
    from bot.agent.sandbox import Sandbox

LONGEST_APPROVAL = 6000


@dataclass(frozen=True, slots=True)
class Result:
    text: str
    is_error: bool = False
    file: File | None = None
    """For the caller to post in the channel."""


@dataclass(frozen=True, slots=True)
class Bench:
    """What one call works with."""

    workspace: Workspace
    reply_id: int
    servers: "Servers"
    sandbox: "Sandbox"
    file_bytes: int
    can_delegate: bool
    tokens: int = 0
    visible: Sequence[ToolUse] = ()


class Leaf(BaseModel):
    """A call with valid arguments. The docstring and fields of a subclass are what the model is told."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    tool: ClassVar[str]

    @classmethod
    @cache
    def offer(cls) -> Tool:
        schema = cls.model_json_schema()
        properties: dict[str, Any] = {
            name: {key: value for key, value in field.items() if key in ("type", "description", "items")}
            for name, field in schema["properties"].items()
        }
        parameters = {"type": "object", "properties": properties, "required": schema.get("required", [])}
        return Tool(cls.tool, " ".join(schema["description"].split()), parameters)

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    async def run(self, bench: Bench) -> Result: ...

    async def approval(self, bench: Bench) -> str | None:
        """All that the call would do, if someone must agree to it first."""
        return None
