"""The tools as the loop sees them. No method raises: whatever goes wrong comes back as a tool error."""

import asyncio
import json
import logging
import unicodedata
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Self

from pydantic import ValidationError

from bot.agent.file_reading import ListDir, ReadFile
from bot.agent.file_writing import DeleteFile, EditFile, MoveFile, SendFile, WriteFile
from bot.agent.leaf import LONGEST_APPROVAL, Bench, Leaf, Result
from bot.agent.mcp_servers import Servers
from bot.agent.mcp_tools import CallTool, FindTools, LoadTool
from bot.agent.sandbox import Sandbox
from bot.agent.searching import GrepSearch, SearchStory
from bot.agent.settings import WorkSettings
from bot.agent.shell import RunShell
from bot.agent.shortening import DELEGATE, shorten
from bot.agent.workspace import MB, ToolError, Workspace
from bot.context.tokens import count
from bot.models.interface import Tool, ToolCall
from storage.database import Database, UnavailableError
from storage.records import ToolUse

__all__ = ["Result", "ToolError", "Toolbox", "Workshop", "Workspace", "shorten"]

log = logging.getLogger(__name__)

_READING: tuple[type[Leaf], ...] = (ReadFile, ListDir, GrepSearch, SearchStory)
_WRITING: tuple[type[Leaf], ...] = (WriteFile, EditFile, MoveFile, DeleteFile, SendFile)
_UNSHORTENED_TOKENS = 250_000
_LONGEST_DESCRIPTION = 60


class Workshop:
    """What all runs share. Entering it raises `SetupError` if the shell is on and cannot be sandboxed."""

    def __init__(self, settings: WorkSettings) -> None:
        self.settings = settings
        self._servers, self._sandbox = Servers(settings), Sandbox(settings)

    async def __aenter__(self) -> Self:
        if self.settings.shell:
            await self._sandbox.check()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._servers.close()

    def workspace(self, database: Database, session_id: int, topic_id: int) -> Workspace:
        return Workspace(database, self.settings, session_id, topic_id)

    async def toolbox(
        self,
        database: Database,
        session_id: int,
        topic_id: int,
        reply_id: int,
        *,
        listed: bool,
        file_bytes: int = 10 * MB,
    ) -> "Toolbox":
        """The tools of one run. `file_bytes` is the most that the platform can post.

        This waits for MCP servers that are not loaded on demand, so call it outside the writer.
        """
        leaves = [*_READING, *_WRITING]
        if listed and self.settings.shell:
            leaves.append(RunShell)
        if listed and self._servers.on_demand:
            leaves += [FindTools, LoadTool, CallTool]
        workspace = self.workspace(database, session_id, topic_id)
        bench = Bench(workspace, reply_id, self._servers, self._sandbox, file_bytes, can_delegate=True)
        return Toolbox(bench, leaves, await self._servers.upfront() if listed else ())


class Toolbox:
    def __init__(self, bench: Bench, leaves: Sequence[type[Leaf]], upfront: Sequence[Tool] = ()) -> None:
        self._bench, self._changing = bench, asyncio.Lock()
        self._leaves = {leaf.tool: leaf for leaf in leaves}
        self._upfront = {tool.name for tool in upfront}
        own = [FindTools.naming(bench.servers) if leaf is FindTools else leaf.offer() for leaf in leaves]
        self.tools: tuple[Tool, ...] = (*own, *upfront)
        """The same bytes in the same order for every run, whatever has been loaded."""

    def read_only(self) -> "Toolbox":
        """For a sub-agent. Nothing in it needs approval, changes anything or mentions `spawn_agent`."""
        return Toolbox(replace(self._bench, can_delegate=False), _READING)

    def only_reads(self, call: ToolCall) -> bool:
        return self._leaves.get(call.name) in _READING

    def describe(self, call: ToolCall) -> str:
        """A few words on one line, such as "Reading draft.md". They hold the model's text: escape them."""
        try:
            words = self._parse(call).describe()
        except ToolError:
            words = f"Trying {call.name}"
        words = _visible(" ".join(words[:1000].split()))
        return words if len(words) <= _LONGEST_DESCRIPTION else f"{words[: _LONGEST_DESCRIPTION - 1]}…"

    async def needs_approval(self, call: ToolCall) -> str | None:
        """The text to show, whole and as code, to whoever decides. None if `run` may go ahead."""
        try:
            return await self._approval(self._parse(call))
        except ToolError:
            return None  # `run` says what is wrong, and never runs an unapproved call.
        except Exception:
            log.exception("Could not check the tool %.64r", call.name)
            return None

    async def run(
        self, call: ToolCall, tokens: int, visible: Sequence[ToolUse] = (), *, approved: bool = False
    ) -> Result:
        """Carry out a call, with a result of at most `tokens`. Cancel to stop it.

        `visible` are the earlier calls whose results the next prompt will hold whole, oldest first.
        A call for which `needs_approval` gave a text runs only with `approved`.
        """
        if not self._bench.workspace.settings.shorten:
            tokens, visible = _UNSHORTENED_TOKENS, ()
        try:
            leaf = self._parse(call)
            if not approved and await self._approval(leaf):
                raise ToolError("This call needs approval, and has none; make it again to ask.")
            # Two edits of one file, made in one round, must not both start from the old text.
            async with self._changing if isinstance(leaf, (*_WRITING, RunShell)) else nullcontext():
                result = await leaf.run(replace(self._bench, tokens=tokens, visible=visible))
        except ToolError as error:
            result = Result(f"Error: {error}", is_error=True)
        except UnavailableError:
            result = Result("Error: the database is away, so this call may not have been carried out.", True)
        except Exception:
            log.exception("The tool %.64r failed", call.name)
            result = Result("Error: the tool failed unexpectedly; the bot's log has the cause.", True)
        text = result.text.encode(errors="replace").decode().replace("\0", "\ufffd")
        if (size := count(text)) > tokens:
            heavy = self._bench.can_delegate and self.only_reads(call)
            hint = f"\n{DELEGATE}" if heavy and size > 2 * tokens > 8 * count(DELEGATE) else ""
            text = await asyncio.to_thread(shorten, call.name, text, tokens - count(hint)) + hint
        return replace(result, text=text)

    async def _approval(self, leaf: Leaf) -> str | None:
        text = await leaf.approval(self._bench)
        if text and len(text) > LONGEST_APPROVAL:
            raise ToolError(f"A call that needs approval has at most {LONGEST_APPROVAL:,} characters.")
        return text and _visible(text)

    def _parse(self, call: ToolCall) -> Leaf:
        # Models often call a loaded tool by its own name, which is as good as going through call_tool.
        direct = call.name in self._upfront or (CallTool.tool in self._leaves and "__" in call.name)
        if call.name not in self._leaves and not direct:
            raise ToolError(f"There is no tool {call.name[:64]}. The tools are {', '.join(self._leaves)}.")
        try:
            arguments = json.loads(call.arguments.strip() or "{}")
            json.dumps(arguments, ensure_ascii=False, allow_nan=False).encode()
        except (ValueError, RecursionError):
            raise ToolError("The arguments are not valid JSON.") from None
        if not isinstance(arguments, dict):
            raise ToolError("The arguments must be a JSON object.")
        if direct:
            return CallTool(name=call.name, arguments=arguments)
        try:
            return self._leaves[call.name].model_validate(
                {k: v for k, v in arguments.items() if v is not None}
            )
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:5])
            raise ToolError(f"Bad arguments for {call.name} ({'; '.join(problems)}).") from None


def _visible(text: str) -> str:
    """Control and direction marks could make a command look like another."""
    hidden = {
        c for c in set(text) - {"\n", "\t"} if unicodedata.category(c) in ("Cc", "Cf", "Cs", "Zl", "Zp")
    }
    return text.translate({ord(c): c.encode("unicode_escape").decode() for c in hidden})
