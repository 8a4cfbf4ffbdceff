"""Discord's REST API for channels and commands, with its token check, permissions and rate limits."""

import asyncio
import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from aiohttp import web

from tests.emulators import discord_rules as rules
from tests.emulators.chat import Post
from tests.emulators.discord_rules import ApiError, TooFastError, Window, require
from tests.emulators.discord_world import BOT, BOT_NAME, FORUM, PRIVATE, TOKEN, Channel, World, timestamp

_MESSAGES = "/channels/{channel}/messages"
_WRITES = {
    f"POST {_MESSAGES}": "send",
    f"PATCH {_MESSAGES}/{{post}}": "edit",
    f"DELETE {_MESSAGES}/{{post}}": "delete",
}


@dataclass
class Call:
    route: str
    path: dict[str, str]
    query: dict[str, str]
    body: Any
    headers: dict[str, str] = field(default_factory=lambda: {"Via": "1.1 google"})  # Of the answer.


class Api(World):
    def __init__(self, limits: bool) -> None:
        super().__init__()
        self.calls: list[Call] = []
        self.rejected: list[str] = []
        self.throttled = 0
        self.writes: list[tuple[float, str, str]] = []
        self.could_ping: list[dict] = []  # Writes that left some kind of mention switched on.
        self.refuse_deletes = False
        self.upload_limit = 10 * 2**20
        self.outages: list[int] = []  # Statuses with which to answer the next writes.
        self.downloads_open = asyncio.Event()
        self.downloads_open.set()
        self._limits = limits
        self._overall = Window(50, 1)
        self._windows: dict[tuple[str, str], Window] = {}
        self._floods: dict[str, Window] = {}
        self._nonces: dict[str, Post] = {}

    def flood(self, channel: str, seconds: int) -> None:
        self._floods[channel] = Window(0, seconds)

    def routes(self) -> dict[str, Callable[[Call], Any]]:
        return {
            "GET /users/@me": lambda _: self.user(BOT_NAME) | {"mfa_enabled": False, "locale": "en-US"},
            "GET /gateway/bot": lambda _: self.gateway.describe(self.gateway_url),
            "GET /oauth2/applications/@me": lambda _: self.describe_application(),
            "GET /applications/{application}/commands": lambda _: self.commands,
            "PUT /applications/{application}/commands": self._set_commands,
            "GET /guilds/{guild}/members/{user}": lambda call: self.member(self.name_of(call.path["user"])),
            "GET /channels/{channel}": lambda call: self.describe(self._channel_of(call)),
            "PATCH /channels/{channel}": self._change_thread,
            "POST /channels/{channel}/threads": self._create_thread,
            "POST /channels/{channel}/typing": self._typing,
            f"GET {_MESSAGES}": self._history,
            f"POST {_MESSAGES}": self._send,
            f"PATCH {_MESSAGES}/{{post}}": self._edit,
            f"DELETE {_MESSAGES}/{{post}}": self._delete,
            f"DELETE {_MESSAGES}/{{post}}/reactions/{{emoji}}/{{user}}": self._remove_reaction,
        }

    def application(self) -> web.Application:
        app = web.Application(client_max_size=25 * 2**20)
        for route, handler in self.routes().items():
            method, path = route.split()
            app.router.add_route(method, f"/api/v10{path}", partial(self._serve, route, handler))
        app.router.add_get("/gateway", self.gateway.serve)
        app.router.add_get("/attachments/{file}/{name}", self._download)
        app.router.add_route("*", "/{path:.*}", self._unknown)
        return app

    def fill(self, post: Post, body: dict) -> Post:
        """Write the fields that `body` names into `post`, if Discord would take them."""
        content = (body.get("content", post.raw["content"]) or "").strip()
        rows = body.get("components", post.raw["components"]) or []
        file = body.get("files[0]")
        rules.check_message(content, rows, attached=bool(file or post.raw["attachments"]))
        if file:
            if len(file[1]) > self.upload_limit:
                raise ApiError(413, 40005, "Request entity too large")
            post.file, post.raw["attachments"] = file, [self.attach(*file)]
        if rules.could_ping(body):
            self.could_ping.append(body)
        numbers = iter(range(1, 99))
        rows = [
            row | {"id": next(numbers), "components": [b | {"id": next(numbers)} for b in row["components"]]}
            for row in rows
        ]
        post.raw |= {"content": content, "components": rows, "flags": body.get("flags", post.raw["flags"])}
        return self.publish(post)

    async def _serve(self, route: str, handler: Callable[[Call], Any], request: web.Request) -> web.Response:
        call = Call(route, dict(request.match_info), dict(request.query), await _body(request))
        self.calls.append(call)
        headers = call.headers
        try:
            if "token" not in call.path:
                if request.headers.get("Authorization") != f"Bot {TOKEN}":
                    raise ApiError(401, 0, "401: Unauthorized")
                self._count(call)
            status, result = 201 if route.endswith("/threads") else 200, handler(call)
        except ApiError as error:
            status, result = error.status, error.body
            if isinstance(error, TooFastError):
                self.throttled += 1
                headers["Retry-After"] = str(math.ceil(result["retry_after"]))
                headers["X-RateLimit-Scope"] = "global" if result["global"] else "user"
                headers |= {"X-RateLimit-Global": "true"} if result["global"] else {}
            else:
                self.rejected.append(f"{route}: {error}")
        if result is None:
            return web.Response(status=204, headers=headers)
        # discord.py takes the body for text if the content type has a charset.
        headers["Content-Type"] = "application/json"
        return web.Response(status=status, headers=headers, body=json.dumps(result).encode())

    def _count(self, call: Call) -> None:
        write = _WRITES.get(call.route)
        if write:
            name = self._channel_of(call).name
            self.writes.append((time.monotonic(), name, write))
            if self.outages:
                raise ApiError(self.outages.pop(0), 0, "Server trouble")
            flood = self._floods.get(name)
            if flood and (flood.wait or not flood.closes):
                flood.spend()
                raise TooFastError(flood.wait)
        if self._limits and not self._overall.spend():
            raise TooFastError(self._overall.wait, overall=True)
        budget = Window(5, 5) if write and self._limits else Window(1000, 1)
        self.spend(call, call.path.get("channel", ""), budget)

    def spend(self, call: Call, owner: str, budget: Window) -> None:
        """Count a call against its route's budget for one channel or webhook."""
        window, headers = self._windows.setdefault((call.route, owner), budget), call.headers
        allowed = window.spend()
        headers["X-RateLimit-Bucket"] = f"{hash(call.route):x}"
        headers["X-RateLimit-Limit"] = str(window.calls)
        headers["X-RateLimit-Remaining"] = str(window.left)
        headers["X-RateLimit-Reset"] = f"{time.time() + window.wait:.3f}"
        headers["X-RateLimit-Reset-After"] = f"{window.wait + 0.001:.3f}"
        if not allowed:
            raise TooFastError(window.wait)

    async def _unknown(self, request: web.Request) -> web.Response:
        self.rejected.append(f"{request.method} {request.path}: no such route")
        return web.Response(status=404)

    async def _download(self, request: web.Request) -> web.Response:
        await self.downloads_open.wait()
        data = self.files.get(request.match_info["file"])
        return web.Response(status=404) if data is None else web.Response(body=data)

    def _set_commands(self, call: Call) -> list[dict]:
        rules.check_commands(call.body)
        defaults = {"type": 1, "description": "", "default_member_permissions": None, "nsfw": False}
        self.commands = [
            defaults
            | _without_falsy(each)
            | {"id": self.mint(), "application_id": BOT, "version": self.mint()}
            for each in call.body
        ]
        self.connected = self.gateway.live
        return self.commands

    def _channel_of(self, call: Call, needs: int = 0) -> Channel:
        channel = next((each for each in self.channels.values() if each.id == call.path["channel"]), None)
        if channel is None:
            raise ApiError(404, 10003, "Unknown Channel")
        if not channel.allows(rules.VIEW_CHANNEL):
            raise ApiError(403, 50001, "Missing Access")
        if not channel.allows(needs):
            raise ApiError(403, 50013, "Missing Permissions")
        return channel

    def _post_to_change(self, call: Call, needs: int = 0) -> Post:
        channel = self._channel_of(call, needs)
        post = _find(channel, call.path["post"])
        if post is None:
            raise ApiError(404, 10008, "Unknown Message")
        if channel.archived:
            raise ApiError(400, 50083, "Thread is archived")
        return post

    def _writable(self, call: Call) -> Channel:
        in_thread = self._channel_of(call).parent
        channel = self._channel_of(call, rules.SEND_IN_THREADS if in_thread else rules.SEND_MESSAGES)
        if channel.locked:
            raise ApiError(403, 160005, "Thread is locked")
        if channel.type == FORUM:
            raise ApiError(400, 50008, "Cannot send messages in a non-text channel")
        return channel

    def _typing(self, call: Call) -> None:
        self._writable(call)

    def _change_thread(self, call: Call) -> dict:
        thread = self._writable(call)
        require(thread.parent and call.body.keys() == {"archived"}, "only archiving is emulated")
        self.set_archived(thread, call.body["archived"])
        return self.describe(thread)

    def _create_thread(self, call: Call) -> dict:
        forum = self._channel_of(call).type == FORUM
        parent = self._channel_of(call, rules.SEND_MESSAGES if forum else rules.CREATE_THREADS)
        if parent.parent or parent.type == PRIVATE:
            raise ApiError(400, 50024, "Cannot execute action on this channel type")
        require(1 <= len(call.body["name"]) <= 100, "thread name")
        require("message" in call.body if forum else call.body.get("type") == 11, "thread kind")
        thread = self.start_thread(parent, call.body["name"])
        if forum:
            self.fill(self.draft(thread, BOT_NAME, id=thread.id), call.body["message"])
        return self.describe(thread)

    def _history(self, call: Call) -> list[dict]:
        channel, limit = self._channel_of(call), int(call.query.get("limit", 50))
        require(1 <= limit <= 100, "limit")
        if not channel.allows(rules.READ_HISTORY):
            return []
        posts = [post for post in channel.posts if not post.deleted and not post.only_for]
        if "after" in call.query:
            posts = [post for post in posts if post.id > int(call.query["after"])][:limit]
        elif "before" in call.query:
            posts = [post for post in posts if post.id < int(call.query["before"])]
        return [post.raw for post in reversed(posts[-limit:])]

    def _send(self, call: Call) -> dict:
        channel, nonce, quoted = self._writable(call), call.body.get("nonce"), None
        require(len(nonce or "") <= 25, "nonce is over 25 characters")
        if call.body.get("enforce_nonce") and nonce in self._nonces:
            return self._nonces[nonce].raw
        if reference := call.body.get("message_reference"):
            if not channel.allows(rules.READ_HISTORY):
                raise ApiError(400, 160002, "Cannot reply without permission to read message history")
            quoted = _find(channel, str(reference["message_id"]))
            require(quoted or reference.get("fail_if_not_exists") is False, "unknown message_reference")
        post = self.fill(self.draft(channel, BOT_NAME, quoted), call.body)
        if nonce:
            self._nonces[nonce] = post
        return post.raw

    def _edit(self, call: Call) -> dict:
        post = self._post_to_change(call)
        if not post.ours:
            raise ApiError(403, 50005, "Cannot edit a message authored by another user")
        post.raw["edited_timestamp"] = timestamp()
        return self.fill(post, call.body).raw

    def _delete(self, call: Call) -> None:
        post = self._post_to_change(call)
        if self.refuse_deletes or not (post.ours or self._channel_of(call).allows(rules.MANAGE_MESSAGES)):
            raise ApiError(403, 50013, "Missing Permissions")
        self.withdraw(post)

    def _remove_reaction(self, call: Call) -> None:
        if self._channel_of(call).type == PRIVATE:
            raise ApiError(403, 50003, "Cannot execute action on a DM channel")
        post = self._post_to_change(call, rules.MANAGE_MESSAGES)
        emoji, user = call.path["emoji"], call.path["user"]
        if (post.id, emoji, user) in self.reactions:
            self.reactions.remove((post.id, emoji, user))
            self.gateway.emit("MESSAGE_REACTION_REMOVE", self.reaction_event(post, emoji, user))


async def _body(request: web.Request) -> Any:
    """A form's JSON, with each file as (name, bytes) under its field's name."""
    if request.content_type != "multipart/form-data":
        return await request.json() if request.can_read_body else None
    form = await request.post()
    body = json.loads(form["payload_json"])
    for key, value in form.items():
        if isinstance(value, web.FileField):
            with value.file as stream:
                body[key] = value.filename, stream.read()
    return body


def _find(channel: Channel, post_id: str) -> Post | None:
    return next((p for p in channel.posts if str(p.id) == post_id and not p.deleted and not p.only_for), None)


def _without_falsy(command: dict) -> dict:
    """Discord does not hand back `required: false`, empty option lists and the like."""
    kept = {key: value for key, value in command.items() if value}
    return kept | ({"options": [_without_falsy(o) for o in kept["options"]]} if "options" in kept else {})
