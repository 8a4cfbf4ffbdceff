"""An outside agent's process, and the connection that all stories share."""

import asyncio
import logging
import os
import secrets
import signal
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Final, Self, TypeVar, cast

import acp
from acp import schema
from acp.connection import StreamDirection, StreamEvent
from acp.transports import default_environment
from pydantic import ValidationError

from bot.models.acp_failures import AgentFailure, Trouble
from bot.models.acp_turn import AgentTurn, answer
from bot.models.failures import scrubbed
from bot.models.settings import ModelSettings

log = logging.getLogger(__name__)
# The SDK skips an update of a kind that it does not know, but first logs it as an error, content and all.
logging.getLogger("acp.connection").addFilter(
    lambda record: not (record.exc_info and isinstance(record.exc_info[1], ValidationError))
)

LONGEST_CALL: Final = 60.0
EXIT_GRACE: Final = 2.0
POLL: Final = 0.05

Result = TypeVar("Result")


class AgentProcess:
    def __init__(self, process: Process, settings: ModelSettings, hide: Callable[[str], str]) -> None:
        self.turns: dict[str, AgentTurn] = {}
        """By session. Updates for any other are dropped, such as the history that a load replays."""
        self._process, self._settings, self._hide = process, settings, hide
        self._sessions: set[str] = set()
        self._able = schema.AgentCapabilities()
        self._last_words = b""
        self._closing = asyncio.Event()
        self._prompts: dict[int, str] = {}
        self.connection = acp.connect_to_agent(
            cast(acp.Client, self), process.stdin, process.stdout, observers=[self._catch_usage]
        )
        self._keeper = asyncio.create_task(self._keep())

    @classmethod
    async def start(
        cls, program: str, settings: ModelSettings, root: Path, hide: Callable[[str], str]
    ) -> Self:
        # Left alone, OpenCode runs commands unasked, and takes orders from anyone on a loopback port.
        guards = {"OPENCODE_PERMISSION": '{"*":"ask"}', "OPENCODE_SERVER_PASSWORD": secrets.token_urlsafe()}
        own = {name: value.get_secret_value() for name, value in settings.env.items()}
        try:
            # The SDK's own spawner cannot make a process group, so it would leave the agent's children.
            process = await asyncio.create_subprocess_exec(
                *(program, *settings.args),
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
                cwd=root,
                env=default_environment() | guards | own,
                start_new_session=True,
            )
        except (OSError, ValueError):
            raise AgentFailure(Trouble.NO_START) from None
        agent = cls(process, settings, hide)
        try:
            await agent._shake_hands()
        except BaseException:
            await agent.close()
            raise
        return agent

    @property
    def alive(self) -> bool:
        return self._process.returncode is None and not self._closing.is_set()

    @property
    def sees(self) -> bool:
        prompts = self._able.prompt_capabilities
        return self._settings.vision and bool(prompts and prompts.image)

    async def new_session(self, folder: Path) -> str:
        opened = await self.call(self.connection.new_session(cwd=str(folder)))
        await self._adopt(opened.session_id, opened.config_options)
        return opened.session_id

    async def reopen(self, session: str, folder: Path) -> bool:
        """Whether the agent still has `session`, which an earlier process may have begun."""
        if session in self._sessions:
            return True
        ways: list[tuple[bool | None, Callable[..., Awaitable[Any]]]] = [
            (self._offers("resume"), self.connection.resume_session),
            (self._able.load_session, self.connection.load_session),
        ]
        for way in (way for offered, way in ways if offered):
            with suppress(acp.RequestError):
                opened = await self.call(way(session_id=session, cwd=str(folder), mcp_servers=[]))
                await self._adopt(session, opened.config_options)
                return True
        return False

    async def discard(self, session: str) -> None:
        """Let the agent free a session that will never be used again, and erase it if it can."""
        with suppress(acp.RequestError, ConnectionError, AgentFailure, ValueError):
            if session in self._sessions and self._offers("close"):
                await self.call(self.connection.close_session(session_id=session))
            if self._offers("delete"):
                await self.call(self.connection.delete_session(session_id=session))
        self._sessions.discard(session)

    async def call(self, request: Awaitable[Result]) -> Result:
        """For all but prompts. An agent that leaves one of these unanswered is stuck, and is ended."""
        try:
            async with asyncio.timeout(min(LONGEST_CALL, self._settings.idle_timeout)):
                return await request
        except TimeoutError:
            self._closing.set()
            raise AgentFailure(Trouble.SILENT) from None

    async def close(self) -> None:
        self._closing.set()
        await asyncio.shield(self._keeper)

    async def session_update(self, session_id: str, update: object, **_: Any) -> None:
        if turn := self.turns.get(session_id):
            turn.take(update)

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **_: Any,
    ) -> schema.RequestPermissionResponse:
        turn = self.turns.get(session_id)
        return await turn.permit(tool_call, options) if turn else answer(options, None)

    def _catch_usage(self, event: StreamEvent) -> None:
        """OpenCode counts tokens in a field of its answer to a prompt, which the SDK drops."""
        message = event.message
        if event.direction is StreamDirection.OUTGOING:
            if message.get("method") == "session/prompt":
                self._prompts[message["id"]] = message["params"]["sessionId"]
        elif "method" not in message and isinstance(message.get("id"), int):
            turn = self.turns.get(self._prompts.pop(message["id"], ""))
            with suppress(LookupError, TypeError, ValidationError):
                if turn:
                    turn.final_usage = schema.Usage.model_validate(message["result"]["usage"])

    async def _shake_hands(self) -> None:
        counting = schema.ClientSessionCapabilities(token_usage=schema.TokenUsageCapabilities())
        ours = schema.ClientCapabilities(session=counting)
        try:
            hello = await self.call(self.connection.initialize(acp.PROTOCOL_VERSION, ours))
        except (ConnectionError, ValueError):
            raise AgentFailure(Trouble.NO_START) from None
        if hello.protocol_version != acp.PROTOCOL_VERSION:
            raise AgentFailure(Trouble.VERSION)
        self._able = hello.agent_capabilities or self._able

    def _offers(self, ability: str) -> bool:
        return getattr(self._able.session_capabilities, ability, None) is not None

    async def _adopt(self, session: str, options: list[Any] | None) -> None:
        if wanted := self._settings.model:
            option = next((option for option in options or () if option.category == "model"), None)
            if option is None:
                raise AgentFailure(Trouble.NO_CHOICE)
            if option.current_value != wanted:
                choice = self.connection.set_config_option(
                    config_id=option.id, session_id=session, value=wanted
                )
                await self.call(choice)
        self._sessions.add(session)

    async def _keep(self) -> None:
        """Own the process to its end. Its exit is polled, because a child of its may hold the pipes open."""
        listening = asyncio.create_task(self._read_errors())
        try:
            while self.alive:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._closing.wait(), 10 * POLL)
            await self.connection.close()
            assert self._process.stdin
            self._process.stdin.close()
            await self._exit_within(EXIT_GRACE)
        finally:
            failed = self._process.returncode
            with suppress(ProcessLookupError, PermissionError):
                if sys.platform == "win32":
                    self._process.kill()
                else:
                    os.killpg(self._process.pid, signal.SIGKILL)
            await self._exit_within(EXIT_GRACE)
            await asyncio.wait([listening], timeout=EXIT_GRACE)
            listening.cancel()
        if failed:
            last_line = self._hide(self._last_words.decode(errors="replace")).strip().rpartition("\n")[2]
            words = scrubbed(last_line) or "nothing"
            log.warning(
                "The agent %s ended with status %d, saying: %s", self._settings.command, failed, words
            )

    async def _exit_within(self, seconds: float) -> None:
        for _ in range(round(seconds / POLL)):
            if self._process.returncode is not None:
                return
            await asyncio.sleep(POLL)

    async def _read_errors(self) -> None:
        assert self._process.stderr
        while chunk := await self._process.stderr.read(65_536):
            self._last_words = (self._last_words + chunk)[-65_536:]
