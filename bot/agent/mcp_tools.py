"""MCP tools on demand.

Loading one only puts its schema in a result, and `call_tool` takes any. So the request's tool list never
changes, and what is loaded is whatever the path shows, after a restart or a regenerate too.
"""

import asyncio
import json
import re
from collections import Counter
from dataclasses import replace
from typing import Any

from pydantic import Field, field_validator

from bot.agent.leaf import LONGEST_APPROVAL, Bench, Leaf, Result
from bot.agent.mcp_servers import Server, Servers
from bot.agent.shortening import packed
from bot.agent.workspace import ToolError
from bot.context.terms import terms
from bot.context.tokens import count
from bot.models.interface import Tool

_FOUND = 8
_SUMMARY = 120


class FindTools(Leaf):
    """Search the outside tools by keyword; the best match comes loaded. An empty query lists all names."""

    tool = "find_tools"
    query: str = ""

    @classmethod
    def naming(cls, servers: Servers) -> Tool:
        """From the config alone, so that it is the same whichever servers are up."""
        names = (f"{s.name} ({s.settings.description})".removesuffix(" ()") for s in servers.on_demand)
        offer = cls.offer()
        return replace(offer, description=f"{offer.description} Servers: {', '.join(names)}.")

    def describe(self) -> str:
        return f"Looking for tools: {self.query}".removesuffix(": ")

    async def run(self, bench: Bench) -> Result:
        tools: list[Tool] = []
        problems: list[str] = []

        async def ask(server: Server) -> None:
            try:
                tools.extend((await server.current_tools()).values())
            except ToolError as error:
                problems.append(str(error))

        await asyncio.gather(*map(ask, bench.servers.on_demand))
        if problems and not tools:
            raise ToolError(" ".join(sorted(problems)))
        tools.sort(key=lambda tool: tool.name)
        if best := _best(tools, _words(self.query[:400])):
            lines = [f"{tool.name}: {_summary(tool)}" for tool in best]
            # A step to load it would send the whole prompt again, which costs far more than a schema.
            loaded = [_described(best[0]), *lines[1:]]
            if count("\n".join([*problems, *loaded])) <= bench.tokens:
                lines = loaded
        else:
            lines = ["Nothing matches. These are all the tools."] * bool(self.query) + [t.name for t in tools]
        return Result("\n".join([*sorted(problems), *lines]) or "The servers offer no tools.")


class LoadTool(Leaf):
    """Get the description and parameters of a tool that find_tools named, for call_tool."""

    tool = "load_tool"
    name: str

    def describe(self) -> str:
        return f"Loading {self.name}"

    async def run(self, bench: Bench) -> Result:
        _, tool = await bench.servers.find(self.name)
        return Result(_described(tool))


class CallTool(Leaf):
    """Call an outside tool whose parameters you have seen."""

    tool = "call_tool"
    name: str
    arguments: dict[str, Any] = Field(default_factory=dict)

    @field_validator("arguments", mode="before")
    @classmethod
    def _decode(cls, value: Any) -> Any:
        """Some models write a nested object as a string."""
        try:
            return json.loads(value) if isinstance(value, str) else value
        except RecursionError:
            raise ValueError("it is nested too deeply") from None

    def describe(self) -> str:
        return f"Calling {self.name}"

    async def approval(self, bench: Bench) -> str | None:
        if (await self._server(bench)).is_safe(self.name):
            return None
        # Indenting multiplies the size by the depth, so stop once it is too long to be approved.
        text = f"{self.name} "
        for piece in json.JSONEncoder(ensure_ascii=False, indent=1).iterencode(self.arguments):
            if len(text := text + piece) > LONGEST_APPROVAL:
                break
        return text

    async def run(self, bench: Bench) -> Result:
        text, failed = await (await self._server(bench)).call(self.name, self.arguments)
        if bench.workspace.settings.shorten:
            text = await asyncio.to_thread(packed, text)
        return Result(f"Error: {text}" if failed else text, failed)

    async def _server(self, bench: Bench) -> Server:
        """A model that guessed the arguments gets the schema, before anyone is asked to approve."""
        server, tool = await bench.servers.find(self.name)
        if missing := [key for key in tool.parameters.get("required") or () if key not in self.arguments]:
            raise ToolError(f"{tool.name} needs {', '.join(missing)}.\n{_parameters(tool)}")
        return server


def _described(tool: Tool) -> str:
    return f"{tool.name}: {tool.description}\n{_parameters(tool)}"


def _parameters(tool: Tool) -> str:
    return f"Parameters: {json.dumps(tool.parameters, ensure_ascii=False, separators=(',', ':'))}"


def _summary(tool: Tool) -> str:
    return re.split(r"(?<=\.) |\n", tool.description.strip())[0][:_SUMMARY]


def _words(text: str) -> set[str]:
    return terms(re.sub(r"[_./-]|(?<=[a-z])(?=[A-Z])", " ", text))


def _best(tools: list[Tool], wanted: set[str]) -> list[Tool]:
    """Rare words count for more, and words in the name for double."""
    hits = [
        [*_words(tool.name) & wanted, *_words(f"{tool.name} {tool.description}") & wanted] for tool in tools
    ]
    holders = Counter(word for words in hits for word in set(words))
    scores = [sum(holders[word] ** -0.5 for word in sorted(words)) for words in hits]
    ranked = sorted(zip(scores, tools, strict=True), key=lambda pair: -pair[0])
    return [tool for score, tool in ranked[:_FOUND] if score]
