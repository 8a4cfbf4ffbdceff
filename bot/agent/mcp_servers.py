"""Connections to the operator's MCP servers, opened when first needed and again after they die."""

import asyncio
import logging
import os
import re
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO, cast

from bot.agent.mcp_shapes import LONGEST_NAME, offered, public_name, text_of
from bot.agent.settings import McpServer, WorkSettings
from bot.agent.workspace import ToolError
from bot.models.interface import Tool

if TYPE_CHECKING:
    from httpx2 import Response
    from mcp import Client

log = logging.getLogger(__name__)

_MOST_PAGES = 100
_SHORTEST_SECRET = 6
_CONNECT_SECONDS = 30


class Server:
    def __init__(self, name: str, settings: McpServer) -> None:
        self.name, self.settings = name, settings
        self.known: dict[str, Tool] = {}
        """Its tools when it last answered, by the names that the model uses."""
        self._own_names: dict[str, str] = {}
        self._opening: asyncio.Future[Client | str] | None = None
        self._closing = asyncio.Event()
        self._owners: set[asyncio.Task[None]] = set()
        self._secrets, self._status = _secrets(settings), 0

    def is_safe(self, name: str) -> bool:
        return self._own_names.get(name) in self.settings.safe

    async def tools(self) -> dict[str, Tool]:
        await self._client()
        return self.known

    async def current_tools(self) -> dict[str, Tool]:
        """Asks again, since a server may change its tools at any time."""
        if self._opening and self._opening.done() and not self._closing.is_set():
            client, closing = await self._client(), self._closing
            try:
                async with asyncio.timeout(_CONNECT_SECONDS):
                    await self._list(client)
            except Exception:
                closing.set()  # A new connection lists them, or says what is wrong.
        return await self.tools()

    async def call(self, name: str, arguments: dict[str, Any], *, again: bool = False) -> tuple[str, bool]:
        """The result, and whether it is an error. Never repeated if it may have had its effect."""
        client, closing = await self._client(), self._closing
        from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

        try:
            async with asyncio.timeout(self.settings.seconds):
                result = await client.call_tool(self._own_names.get(name, name), arguments)
        except Exception as error:
            if isinstance(error, SessionNotFoundError) and not again:
                closing.set()  # The session expired, so the server turned the call away.
                return await self.call(name, arguments, again=True)
            if isinstance(error, MCPError) and not isinstance(error, ConnectionClosedError):
                # Some servers refuse a session that they have forgotten with another status.
                if self._status >= 400:
                    closing.set()
                return self._redact(str(error)), True
            closing.set()
            raise ToolError(
                f"The {self.name} server did not answer ({self._cause(error)}), so the call may or may not "
                "have had its effect. The next call reconnects."
            ) from None
        return self._redact(text_of(result)), bool(result.is_error)

    async def close(self) -> None:
        self._closing.set()
        if self._opening and not self._opening.done():
            for owner in self._owners:
                owner.cancel()
        await asyncio.gather(*self._owners, return_exceptions=True)

    async def _client(self) -> "Client":
        if self._opening is None or self._closing.is_set():
            self._opening, self._closing = asyncio.get_running_loop().create_future(), asyncio.Event()
            owner = asyncio.create_task(self._own(self._opening, self._closing))
            self._owners.add(owner)
            owner.add_done_callback(self._owners.discard)
        # Shielded, since other runs may be waiting for the same connection.
        if isinstance(client := await asyncio.shield(self._opening), str):
            raise ToolError(f"The {self.name} server cannot be reached ({client}).")
        return client

    async def _own(self, opening: "asyncio.Future[Client | str]", closing: asyncio.Event) -> None:
        """The SDK's client must be closed by the task that opened it."""
        cause, self._status = "it was closed", 0
        try:
            async with asyncio.timeout(_CONNECT_SECONDS) as limit, AsyncExitStack() as stack:
                client = await self._connect(stack)
                await self._list(client)
                limit.reschedule(None)
                opening.set_result(client)
                await closing.wait()
        except Exception as error:
            cause = f"it answered HTTP {self._status}" if self._status >= 400 else self._cause(error)
            log.warning("The MCP server %s failed: %s", self.name, cause)
        finally:
            closing.set()
            if not opening.done():
                opening.set_result(cause)

    async def _connect(self, stack: AsyncExitStack) -> "Client":
        # The import takes most of a second, which other channels should not wait for.
        await asyncio.to_thread(__import__, "mcp.client.client")
        import httpx2
        from mcp import Client, StdioServerParameters
        from mcp.client.stdio import stdio_client
        from mcp.client.streamable_http import streamable_http_client

        from bot.agent import mcp_bodies

        # The SDK's own log quotes addresses and whatever a server sends.
        logging.getLogger("mcp").setLevel(logging.CRITICAL)
        settings = self.settings
        if settings.url:
            headers = {key: value.get_secret_value() for key, value in settings.headers.items()}
            hooks = {"response": [self._note_status, mcp_bodies.limit]}
            http = httpx2.AsyncClient(
                headers=mcp_bodies.UNCOMPRESSED | headers, timeout=None, event_hooks=hooks
            )
            await stack.enter_async_context(http)
            transport = streamable_http_client(
                settings.url.get_secret_value(),
                http_client=http,
                max_sse_event_size=mcp_bodies.LARGEST,
                keep_open_on_network_error=True,
            )
        else:
            env = {key: value.get_secret_value() for key, value in settings.env.items()}
            program = StdioServerParameters(command=settings.command, args=list(settings.args), env=env)
            # Its error output may quote its secrets.
            nowhere = stack.enter_context(await asyncio.to_thread(Path(os.devnull).open, "w"))
            transport = stdio_client(program, cast(TextIO, nowhere))
        # A result that breaks the server's own schema is still the result of a call that was made.
        return await stack.enter_async_context(Client(transport, validate_tool_results=False))

    async def _note_status(self, response: "Response") -> None:
        """The SDK's errors do not tell a wrong key from a wrong address."""
        if response.request.method == "POST":  # A server is free to refuse the others.
            self._status = response.status_code

    async def _list(self, client: "Client") -> None:
        from mcp.types.version import MODERN_PROTOCOL_VERSIONS

        # An empty cursor is a cursor, but older servers also end their lists with one.
        ends = (None,) if client.protocol_version in MODERN_PROTOCOL_VERSIONS else (None, "")
        listed, cursor = [], None
        for _ in range(_MOST_PAGES):
            page = await client.list_tools(cursor=cursor)
            listed += page.tools
            if (cursor := page.next_cursor) in ends:
                break
        named = {public_name(self.name, tool.name): tool for tool in sorted(listed, key=lambda t: t.name)}
        self._own_names = {name: tool.name for name, tool in named.items()}
        self.known = {
            name: Tool(name, self._redact(tool.description or ""), tool.input_schema)
            for name, tool in named.items()
        }

    def _cause(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, TimeoutError):
            return "it took too long"
        if isinstance(error, FileNotFoundError):
            return "its command was not found"
        words = re.sub(r"https?://\S+", "its address", self._redact(str(error)))
        return " ".join(words.split())[:200] or type(error).__name__

    def _redact(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[secret]")
        return text


class Servers:
    def __init__(self, settings: WorkSettings) -> None:
        self._all = {name: Server(name, server) for name, server in sorted(settings.mcp.items())}
        self.on_demand = [
            server
            for server in self._all.values()
            if (settings.on_demand if server.settings.on_demand is None else server.settings.on_demand)
        ]

    async def upfront(self) -> list[Tool]:
        """The tools that stand in every request. A server that has died keeps its place in the list."""
        servers = [server for server in self._all.values() if server not in self.on_demand]
        await asyncio.gather(*(s.tools() for s in servers if not s.known), return_exceptions=True)
        return [offered(tool) for server in servers for tool in server.known.values()]

    async def find(self, name: str) -> tuple[Server, Tool]:
        server = self._all.get(name.partition("__")[0])
        tool = server and ((await server.tools()).get(name) or (await server.current_tools()).get(name))
        if not server or not tool:
            raise ToolError(f"There is no tool {name[:LONGEST_NAME]}; find_tools lists them.")
        return server, tool

    async def close(self) -> None:
        await asyncio.gather(*(server.close() for server in self._all.values()))


def _secrets(settings: McpServer) -> list[str]:
    """Longest first. Hiding a short value, such as "1" or "UTC", would garble results."""
    values = [value.get_secret_value() for value in (*settings.env.values(), *settings.headers.values())]
    values += [value.get_secret_value().rpartition(" ")[2] for value in settings.headers.values()]
    if settings.url:
        url = settings.url.get_secret_value()
        values += [url, *re.findall(r"=([^&]+)", url)]
    return sorted({value for value in values if len(value) >= _SHORTEST_SECRET}, key=len, reverse=True)
