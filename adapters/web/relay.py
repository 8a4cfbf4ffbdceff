"""Any worker takes any request, and passes it to the one that owns the session. Streams come back live."""

import asyncio
import contextlib
import re
import socket
from collections.abc import Iterator
from pathlib import Path

from starlette.responses import JSONResponse
from starlette.types import Message, Receive, Scope, Send

from adapters.web import app, server
from adapters.web.gate import EXPIRED, MAX_BODY_BYTES, Gate
from adapters.web.keys import Key
from adapters.web.platform import Web
from adapters.web.settings import WebSettings
from adapters.web.shared_keys import SharedKeys
from bot.hub import Hub
from bot.workers.partitions import REST, Kind, Partition
from bot.workers.share import MovingError, UnavailableError
from bot.workers.switchboard import Line, pack, unpack
from bot.workers.tenure import Duty, Tenure
from bot.workers.worker import Worker

_SESSION = re.compile(r"/api/sessions/([0-9]{1,19})/")
_PASSED_ON = (b"content-type", b"last-event-id")
"""The gate has dealt with the other headers, and a token is not to be stored."""
_UNAVAILABLE = (
    "This story cannot be reached just now. Look at it again in a moment, before you repeat anything."
)


class Relay:
    def __init__(self, settings: WebSettings, listener: socket.socket, token: str, worker: Worker) -> None:
        self._settings, self._listener, self._worker = settings, listener, worker
        self._keys = SharedKeys(token, settings.link_minutes * 60, worker.notes)
        self._closing = asyncio.Event()
        self._page = app.routes(None, self._closing)
        worker.services["web"] = self._answer

    @classmethod
    @contextlib.contextmanager
    def open(cls, settings: WebSettings, token_file: Path, worker: Worker) -> Iterator["Relay"]:
        with server.listen(settings, shared=hasattr(socket, "SO_REUSEPORT")) as listener:
            yield cls(settings, listener, server.token_of(settings, token_file), worker)

    async def serve(self) -> None:
        gate = Gate(self._route, self._keys, self._settings.public_url)
        await server.run(gate, self._settings, self._listener, self._closing)

    async def beside(self, duty: Duty, hub: Hub) -> None:
        """Do a duty, with its sessions open to the page."""
        server.open_atlas(hub, self._keys, self._settings, self._listener)
        if duty.kind is Kind.REST:
            await hub.attach(Web())
        await duty.serve(hub)

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not scope["path"].startswith("/api/"):
            await self._page(scope, receive, send)
            return
        begun = False

        async def watched(message: Message) -> None:
            nonlocal begun
            begun = True
            await send(message)

        try:
            partition = await self._partition(scope["path"], scope["state"]["key"])
            tenure = self._worker.tenures.get(partition)
            if tenure and tenure.hub:
                await self._serve_here(tenure, scope, receive, watched)
            else:
                await self._pass_on(partition, scope, receive, watched)
        except UnavailableError:
            if begun:
                await send({"type": "http.response.body"})
            else:
                await JSONResponse({"detail": _UNAVAILABLE}, 503, {"Retry-After": "2"})(scope, receive, send)

    async def _partition(self, path: str, key: Key) -> Partition:
        if key.visit:
            return self._worker.partition_of(key.visit.place)
        named = _SESSION.match(path)
        if named and int(named[1]) < 1 << 63:
            return await self._worker.partition_of_session(int(named[1]))
        return REST

    async def _serve_here(self, tenure: Tenure, scope: Scope, receive: Receive, send: Send) -> None:
        if tenure.hub is None:
            raise MovingError
        scope["state"] |= {"atlas": tenure.hub.atlas, "closing": tenure.ended}
        await self._page(scope, receive, send)

    async def _pass_on(self, partition: Partition, scope: Scope, receive: Receive, send: Send) -> None:
        body, more = bytearray(), True
        while more:
            message = await receive()
            if message["type"] == "http.disconnect":
                return
            body += message.get("body", b"")
            more = message.get("more_body", False)
            if len(body) > MAX_BODY_BYTES:
                detail = f"A request holds at most {MAX_BODY_BYTES // 1_000_000} MB."
                await JSONResponse({"detail": detail}, 413)(scope, receive, send)
                return
        query = [part for part in scope["query_string"].split(b"&") if not part.startswith(b"token=")]
        head = {
            "method": scope["method"],
            "path": scope["path"],
            "query": b"&".join(query).decode("latin-1"),
            "headers": _as_text([pair for pair in scope["headers"] if pair[0] in _PASSED_ON]),
            "key": self._keys.describe(scope["state"]["key"]),
        }

        async def bring_back() -> None:
            async with contextlib.aclosing(
                self._worker.ask(partition, "web", pack(head, bytes(body)))
            ) as frames:
                async for frame in frames:
                    message, chunk = unpack(frame)
                    await send(message | {"headers": _as_bytes(message["headers"]), "body": chunk})

        work = [bring_back(), receive(), self._closing.wait()]
        answering, *_ = tasks = [asyncio.ensure_future(each) for each in work]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        if not answering.cancelled():
            answering.result()
        elif self._closing.is_set():
            raise MovingError

    async def _answer(self, tenure: Tenure, line: Line) -> None:
        head, body = unpack(line.body)
        unread = [{"type": "http.request", "body": body}]

        async def receive() -> Message:
            if unread:
                return unread.pop()
            await line.hung_up.wait()
            return {"type": "http.disconnect"}

        async def send(message: Message) -> None:
            fields = {name: message[name] for name in ("type", "status", "more_body") if name in message}
            headers = _as_text(message.get("headers", ()))
            await line.say(pack(fields | {"headers": headers}, bytes(message.get("body", b""))))

        if (key := self._keys.described(head["key"])) is None:
            await JSONResponse({"detail": EXPIRED}, 401)({"type": "http"}, receive, send)
            return
        scope = {
            "type": "http",
            "method": head["method"],
            "path": head["path"],
            "query_string": head["query"].encode("latin-1"),
            "headers": _as_bytes(head["headers"]),
            "state": {"key": key},
        }
        await self._serve_here(tenure, scope, receive, send)


def _as_text(headers: list[tuple[bytes, bytes]]) -> list[list[str]]:
    return [[part.decode("latin-1") for part in pair] for pair in headers]


def _as_bytes(headers: list[list[str]]) -> list[tuple[bytes, bytes]]:
    return [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
