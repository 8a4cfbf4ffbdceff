"""Discord's gateway: identify, resume, intents, and a compressed stream of events."""

import asyncio
import json
import math
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from uuid import uuid4

from aiohttp import WSMsgType, web

MESSAGE_CONTENT = 1 << 15
IDENTIFY_SECONDS = 5


@dataclass
class _Session:
    intents: int
    shard: tuple[int, int]
    socket: web.WebSocketResponse | None
    outbox: asyncio.Queue[str]
    id: str = field(default_factory=lambda: uuid4().hex)
    events: list[str] = field(default_factory=list)

    def send(self, event: str, data: dict) -> None:
        if not self.intents & _intent_for(event, data):
            return
        if "content" in data and "guild_id" in data and not self.intents & MESSAGE_CONTENT:
            data = data if data["mentions"] else data | {"content": "", "attachments": []}
        text = json.dumps({"op": 0, "t": event, "s": len(self.events) + 1, "d": data})
        self.events.append(text)
        if self.socket is not None:
            self.outbox.put_nowait(text)

    def covers(self, guild_id: str | None) -> bool:
        """Private chats go to shard 0."""
        return (int(guild_id or 0) >> 22) % self.shard[1] == self.shard[0]


class Gateway:
    """A shard may have several sessions, as on Discord, and each gets its events."""

    def __init__(self, token: str, greet: Callable[[_Session], None]) -> None:
        self.content_intent_enabled = True
        self.identifies = 0
        self.recommended_shards = self.max_concurrency = 1
        self.hasty_identifies = 0  # By shards, less than 5 s after the last one of their bucket.
        self._token, self._greet = token, greet
        self._sessions: list[_Session] = []
        self._identified: dict[int, float] = {}

    @property
    def live(self) -> bool:
        return bool(self.live_shards)

    @property
    def live_shards(self) -> list[int]:
        return sorted(session.shard[0] for session in self._sessions if session.socket is not None)

    def describe(self, url: str) -> dict:
        limit = {"total": 1000, "remaining": 1000 - self.identifies, "reset_after": 86_400_000}
        limit["max_concurrency"] = self.max_concurrency
        return {"url": url, "shards": self.recommended_shards, "session_start_limit": limit}

    def emit(self, event: str, data: dict) -> None:
        """With no session the event is lost; with a session and no socket it waits for a resume."""
        for session in self._sessions:
            if session.covers(data["id"] if event.startswith("GUILD") else data.get("guild_id")):
                session.send(event, data)

    async def drop(self, *, resumable: bool) -> None:
        """Break the connections, as Discord does now and then."""
        sockets = [session.socket for session in self._sessions if session.socket is not None]
        for session in self._sessions:
            session.socket = None
        if not resumable:
            self._sessions = []
        for socket in sockets:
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
            for session in self._sessions:
                if session.socket is socket:
                    session.socket = None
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
            self._identify(_Session(data["intents"], tuple(data.get("shard", (0, 1))), socket, outbox), data)
        elif session := next((each for each in self._sessions if each.id == data["session_id"]), None):
            session.socket, session.outbox = socket, outbox
            for event in session.events[data["seq"] :]:
                outbox.put_nowait(event)
            session.send("RESUMED", {})
        else:
            outbox.put_nowait('{"op": 9, "d": false}')
        return None

    def _identify(self, session: _Session, data: dict) -> None:
        self.identifies += 1
        if "shard" in data:
            bucket, now = session.shard[0] % self.max_concurrency, time.monotonic()
            self.hasty_identifies += now < self._identified.get(bucket, -math.inf) + IDENTIFY_SECONDS
            self._identified[bucket] = now
        kept = (each for each in self._sessions if each.socket is not None or each.shard != session.shard)
        self._sessions = [*kept, session]
        self._greet(session)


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
