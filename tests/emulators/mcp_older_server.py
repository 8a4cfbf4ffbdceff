"""An MCP server of 2025, with sessions and event streams. It speaks the wire format itself."""

import json
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.test_utils import TestServer


class OlderServer:
    def __init__(self):
        self.tools = [{"name": "echo", "inputSchema": {"type": "object"}}]
        self.answer = {"result": {"content": [{"type": "text", "text": "Echo."}]}}
        self.session = 0
        """Only the newest is known, so adding one lets the client's expire."""
        self.calls = []
        self.streams = True
        """False answers with plain JSON."""

    @asynccontextmanager
    async def serving(self):
        """Yields a `[work.mcp.NAME]` table."""
        app = web.Application()
        app.router.add_post("/mcp", self._serve)
        async with TestServer(app) as site:
            yield {"url": str(site.make_url("/mcp"))}

    async def _serve(self, request):
        message = await request.json()
        if message["method"] == "initialize":
            self.session += 1
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "older", "version": "1"}}
            answer = {"result": {"protocolVersion": "2025-06-18", **about}}
        elif (session := request.headers.get("Mcp-Session-Id")) != str(self.session):
            return web.Response(status=404 if session else 400)
        elif "id" not in message:
            return web.Response(status=202)
        elif message["method"] == "tools/list":
            refused = {"error": {"code": -32602, "message": "Invalid cursor"}}
            listed = {"result": {"tools": self.tools, "nextCursor": ""}}
            answer = refused if "cursor" in message.get("params", {}) else listed
        else:
            self.calls.append(message["params"]["name"])
            answer = self.answer
        event = json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer})
        headers = {"Content-Type": "text/event-stream", "Mcp-Session-Id": str(self.session)}
        if not self.streams:
            return web.Response(body=event.encode(), headers=headers | {"Content-Type": "application/json"})
        return web.Response(body=f"event: message\ndata: {event}\n\n".encode(), headers=headers)
