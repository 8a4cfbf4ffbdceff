"""Discord's gateway: identify, resume, intents, and a compressed stream of events."""

import asyncio
import json
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from uuid import uuid4

from aiohttp import WSMsgType, web

MESSAGE_CONTENT = 1 << 15


@dataclass
class _Session:
    intents: int
    id: str = field(default_factory=lambda: uuid4().hex)
    events: list[str] = field(default_factory=list)


class Gateway:
    def __init__(self, token: str, greet: Callable[[str], None]) -> None:
        self.content_intent_enabled = True
        self.identifies = 0
        self._token, self._greet = token, greet
        self._session: _Session | None = None
        self._socket: web.WebSocketResponse | None = None
        self._outbox: asyncio.Queue[str] = asyncio.Queue()

    @property
    def live(self) -> bool:
        return self._socket is not None

    def emit(self, event: str, data: dict) -> None:
        """With no session the event is lost; with a session and no socket it waits for a resume."""
        session = self._session
        if session is None or not session.intents & _intent_for(event, data):
            return
        if "content" in data and "guild_id" in data and not session.intents & MESSAGE_CONTENT:
            data = data if data["mentions"] else data | {"content": "", "attachments": []}
        text = json.dumps({"op": 0, "t": event, "s": len(session.events) + 1, "d": data})
        session.events.append(text)
        if self.live:
            self._outbox.put_nowait(text)

    async def drop(self, *, resumable: bool) -> None:
        """Break the connection, as Discord does now and then."""
        socket, self._socket = self._socket, None
        if not resumable:
            self._session = None
        if socket is not None:
            await socket.close(code=4000)

    async def serve(self, request: web.Request) -> web.WebSocketResponse:
        socket, outbox = web.WebSocketResponse(timeout=0.2), asyncio.Queue[str]()
        await socket.prepare(request)
        pump = asyncio.create_task(_pump(outbox, socket, request.query.get("compress") == "zlib-stream"))
        outbox.put_nowait(json.dumps({"op": 10, "d": {"heartbeat_interval": 41250}}))
        try:
            async for frame in socket:
                if frame.type is WSMsgType.TEXT and (code := self._take(frame.json(), socket, outbox)):
                    await socket.close(code=code)
        finally:
            pump.cancel()
            if self._socket is socket:
                self._socket = None
        return socket

    def _take(self, packet: dict, socket: web.WebSocketResponse, outbox: asyncio.Queue[str]) -> int | None:
        """Act on one packet. Returns a close code if it is refused."""
        op, data = packet["op"], packet["d"]
        if op == 1:
            outbox.put_nowait('{"op": 11}')
        elif op not in (2, 6):
            return 4001
        elif data["token"] != self._token:
            return 4004
        elif op == 2:
            members_or_presences = data["intents"] & (1 << 1 | 1 << 8)
            if members_or_presences or (
                data["intents"] & MESSAGE_CONTENT and not self.content_intent_enabled
            ):
                return 4014
            self.identifies += 1
            self._session, self._socket, self._outbox = _Session(data["intents"]), socket, outbox
            self._greet(self._session.id)
        elif self._session and self._session.id == data["session_id"]:
            self._socket, self._outbox = socket, outbox
            for event in self._session.events[data["seq"] :]:
                outbox.put_nowait(event)
            self.emit("RESUMED", {})
        else:
            outbox.put_nowait('{"op": 9, "d": false}')
        return None


def _intent_for(event: str, data: dict) -> int:
    if event.startswith("MESSAGE_REACTION"):
        return 1 << 10 if "guild_id" in data else 1 << 13
    if event.startswith("MESSAGE"):
        return 1 << 9 if "guild_id" in data else 1 << 12
    return 1 if event.startswith(("GUILD", "CHANNEL", "THREAD")) else -1


async def _pump(outbox: asyncio.Queue[str], socket: web.WebSocketResponse, compressed: bool) -> None:
    stream = zlib.compressobj(1)
    while True:
        text = await outbox.get()
        try:
            if compressed:
                await socket.send_bytes(stream.compress(text.encode()) + stream.flush(zlib.Z_SYNC_FLUSH))
            else:
                await socket.send_str(text)
        except ConnectionError:
            return
