"""A scripted model on loopback that serves Anthropic Messages, OpenAI Responses and Chat Completions."""

import asyncio
import json
from collections import deque
from typing import Self

from aiohttp import web

from tests.emulators.models_rules import Rejection, check, failure, read_call
from tests.emulators.models_script import Call, Script
from tests.emulators.models_streams import STREAMS, error_event

__all__ = ["Call", "ModelEmulator", "Script"]

ROUTES = {
    "/v1/messages": "anthropic",
    "/openai/v1/responses": "openai",
    "/deepseek/chat/completions": "deepseek",
    "/v1/chat/completions": "custom",
}
BASE_PATHS = {"anthropic": "", "openai": "/openai/v1", "deepseek": "/deepseek", "custom": "/v1"}


class ModelEmulator:
    """An async context manager. With nothing queued, the Nth request is answered with "Reply N."."""

    api_key = "sk-emulator-5ecret0123456789"

    def __init__(self, *, context_window: int = 1_000_000) -> None:
        self.context_window = context_window
        self.silently_keeps: int | None = None  # Like Ollama, read no more tokens than this and say nothing.
        self.lists: dict[str, dict] = {}  # Answers to GET requests, by path.
        self.models = {"story-model"}
        self.requests: list[Call] = []
        self.rejected: list[str] = []  # Every refusal that no script asked for.
        self.url = ""
        self._scripts: deque[Script] = deque()
        self._arrival = asyncio.Condition()

    async def __aenter__(self) -> Self:
        app = web.Application(client_max_size=64 << 20)
        app.add_routes([web.post(path, self._serve) for path in ROUTES])
        app.router.add_get("/{path:.*}", self._list)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._runner.cleanup()

    def config(self, provider: str = "custom") -> dict:
        """The `[models.X]` table that points a bot here."""
        return {
            "provider": provider,
            "model": "story-model",
            "base_url": self.url + BASE_PATHS[provider],
            "api_key": self.api_key,
        }

    def will_say(self, *replies: str | Script) -> None:
        """Queue one reply for each coming request. A request that breaks a rule takes none."""
        self._scripts.extend(Script(reply) if isinstance(reply, str) else reply for reply in replies)

    @property
    def last_prompt(self) -> str:
        return self.requests[-1].text

    async def wait_for_requests(self, count: int) -> None:
        async with self._arrival:
            await self._arrival.wait_for(lambda: len(self.requests) >= count)

    async def _list(self, request: web.Request) -> web.Response:
        found = self.lists.get(request.path)
        return web.json_response(found or {"error": "Not found"}, status=200 if found else 404)

    async def _serve(self, request: web.Request) -> web.StreamResponse:
        call = read_call(ROUTES[request.path], await request.json())
        call.headers = {name.lower(): value for name, value in request.headers.items()}
        call.connection = request.transport.get_extra_info("peername")[1]
        self.requests.append(call)
        try:
            script = self._script_for(call)
            async with self._arrival:
                self._arrival.notify_all()
            return await self._answer(request, call, script)
        except asyncio.CancelledError:
            call.cancelled = True
            raise
        except ConnectionError:
            call.cancelled = True
            return web.Response()
        finally:
            call.finished.set()

    def _script_for(self, call: Call) -> Script | Rejection:
        try:
            check(call, api_key=self.api_key, models=self.models, window=self.context_window)
        except Rejection as rejection:
            self.rejected.append(rejection.message)
            return rejection
        call.kept_tokens = self.silently_keeps
        return self.next_script(call)

    def next_script(self, call: Call) -> Script:
        return self._scripts.popleft() if self._scripts else Script(f"Reply {len(self.requests)}.")

    async def _answer(
        self, request: web.Request, call: Call, script: Script | Rejection
    ) -> web.StreamResponse:
        if isinstance(script, Rejection):
            return await self._reject(request, call, script)
        if script.status:
            if script.hold_after is not None:
                await script.hold()
            body = failure(call.provider, Rejection(script.status, script.error, script.code))
            headers = {} if script.retry_after is None else {"Retry-After": str(script.retry_after)}
            return web.json_response(body, status=script.status, headers=headers | script.headers)

        response = await _open_stream(request)
        sent = 0
        for kind, event in STREAMS[call.provider](call, script):
            if kind != "other" and sent == script.hold_after:
                await script.hold()
            if kind == "end" and script.fault:
                break
            await response.write(_frame(event))
            sent += kind == "word"
        if script.fault == "error":
            await response.write(_frame(error_event(call.provider, script.error, script.code)))
        elif script.fault == "drop":
            request.transport.close()
            return response
        await response.write_eof()
        return response

    async def _reject(self, request: web.Request, call: Call, rejection: Rejection) -> web.StreamResponse:
        if not rejection.in_stream:
            return web.json_response(failure(call.provider, rejection), status=rejection.status)
        response = await _open_stream(request)
        failed = {"status": "failed", "error": {"code": rejection.code, "message": rejection.message}}
        await response.write_eof(_frame({"type": "response.failed", "response": failed}))
        return response


async def _open_stream(request: web.Request) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    return response


def _frame(event: dict | str) -> bytes:
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()
