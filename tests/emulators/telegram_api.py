"""The half of the Telegram emulator that a bot talks to: the Bot API on loopback."""

import asyncio
import itertools
import json
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

from aiohttp import web

from tests.emulators import telegram_rules as rules
from tests.emulators.chat import Post
from tests.emulators.telegram_rules import ApiError, require
from tests.emulators.telegram_updates import OTHER_POLLER, UpdateQueue

TOKEN = "7000:emulated-Secret_token"
BOT = {"id": 7000, "is_bot": True, "first_name": "Forktale", "username": "forktale_bot"}
WRITES = {"sendMessage": "send", "sendDocument": "send", "editMessageText": "edit", "deleteMessage": "delete"}
ADMIN_RIGHTS = (
    *("manage_chat", "delete_messages", "manage_video_chats", "restrict_members", "promote_members"),
    *("change_info", "invite_users", "post_stories", "edit_stories", "delete_stories", "manage_topics"),
)


@dataclass(eq=False)
class Chat:
    raw: dict
    channels: dict[int | None, str]  # By topic; None is the chat itself.
    messages: dict[int, Post] = field(default_factory=dict)
    ids: Iterator[int] = field(default_factory=lambda: itertools.count(1))
    moved_to: int | None = None
    has_bot: bool = True


class BotApi:
    """Each `_api_*` method is the Bot API method of that name."""

    name = "telegram"

    def __init__(self, limits: bool = True) -> None:
        self.connected = False
        self.rejected: list[str] = []
        self.throttled = 0
        self.toasts: list[tuple[str, str]] = []
        self.writes: list[tuple[float, str, str]] = []
        self.refuse_deletes = False
        self.upload_limit = 50_000_000

        self.updates = UpdateQueue()
        self.calls: list[tuple[str, dict]] = []
        self.commands: dict[str, str] = {}
        self.pings: list[str] = []  # Mentions that Telegram found in the bot's posts.
        self.reactions: defaultdict[tuple[Post, int], list[str]] = defaultdict(list)  # By post and user.
        self.unanswered: dict[str, str] = {}  # Presses that still spin, and who made them.
        self.privacy_mode = False  # Reported by getMe; a bot that is an admin gets every post anyway.
        self.bot_is_admin = True
        self.admins = {"admin"}
        self.usernames: dict[str, str] = {}  # By person, where it is not their name and "_tg".
        self.fail_entities_once = False
        self.outages: dict[str, int] = {}  # Method, or "download" -> how many calls get a proxy's 502.
        self.gates: dict[str, asyncio.Event] = {}  # Method, or "download" -> what its calls wait for.

        self._flood = rules.FloodControl(limits)
        self._chats: dict[int, Chat] = {}
        self._channels: dict[str, tuple[Chat, int | None]] = {}
        self._history: defaultdict[str, list[Post]] = defaultdict(list)
        self._users: dict[str, dict] = {}
        self._files: list[bytes] = []

    async def __aenter__(self) -> Self:
        app = web.Application(client_max_size=2**26)
        app.router.add_post("/bot{token}/{method}", self._serve)
        app.router.add_get("/file/bot{token}/files/{index}", self._download)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.updates.close()
        await self._runner.cleanup()

    async def _weather(self, name: str, request: web.Request) -> None:
        if name in self.gates:
            await self.gates[name].wait()
        if self.outages.get(name):
            self.outages[name] -= 1
            # Proxies quote the address in their error pages, and the address holds the token.
            raise web.HTTPBadGateway(text=f"<html>No upstream for {request.path}</html>")

    async def _serve(self, request: web.Request) -> web.Response:
        method, call = request.match_info["method"], await _parameters(request)
        self.calls.append((method, call))
        await self._weather(method, request)
        try:
            if request.match_info["token"] != TOKEN:
                raise ApiError(401, "Unauthorized")
            if not (handler := getattr(self, f"_api_{method.lower()}", None)):
                raise ApiError(404, "Not Found")
            if method in WRITES:
                self._admit(WRITES[method], call)
            return web.json_response({"ok": True, "result": await handler(call)})
        except ApiError as error:
            if error.status == 429:
                self.throttled += 1
            elif error.description != OTHER_POLLER or self.updates.rival:  # A restart ousts its own poll.
                self.rejected.append(f"{method}: {error.description}")
            body = {"ok": False, "error_code": error.status, "description": error.description}
            extra = {"parameters": error.parameters} if error.parameters else {}
            return web.json_response(body | extra, status=error.status)

    async def _download(self, request: web.Request) -> web.Response:
        await self._weather("download", request)
        if request.match_info["token"] != TOKEN:
            raise web.HTTPNotFound
        return web.Response(body=self._files[int(request.match_info["index"])])

    def _admit(self, kind: str, call: dict) -> None:
        chat = self._chat(call)
        post = chat.messages.get(call.get("message_id", 0))
        channel = post.channel if post else chat.channels.get(call.get("message_thread_id"), "")
        self.writes.append((time.monotonic(), channel, kind))
        self._flood.admit(chat.raw["id"], counted=kind != "delete")

    def _chat(self, call: dict) -> Chat:
        require(call.get("chat_id") in self._chats, "chat not found")
        chat = self._chats[call["chat_id"]]
        if not chat.has_bot:
            raise ApiError(403, "Forbidden: bot was kicked from the supergroup chat")
        if chat.moved_to:
            text = "Bad Request: group chat was upgraded to a supergroup chat"
            raise ApiError(400, text, migrate_to_chat_id=chat.moved_to)
        return chat

    def _channel(self, call: dict) -> str:
        chat = self._chat(call)
        require(call.get("message_thread_id") in chat.channels, "message thread not found")
        return chat.channels[call.get("message_thread_id")]

    def _message(self, call: dict, verb: str) -> Post:
        post = self._chat(call).messages.get(call["message_id"])
        require(post and not post.deleted, f"message to {verb} not found")
        return post

    def _user(self, name: str) -> dict:
        fresh = {"id": 5001 + len(self._users), "is_bot": False}
        username = self.usernames.get(name.casefold(), f"{name.casefold()}_tg")
        return self._users.setdefault(name.casefold(), fresh) | {"first_name": name, "username": username}

    def _member(self, user: dict, admin: bool) -> dict:
        if not admin:
            return {"status": "member", "user": user}
        member = {"status": "administrator", "user": user, "is_anonymous": False, "can_be_edited": False}
        return member | {f"can_{right}": True for right in ADMIN_RIGHTS}

    def _new_message(
        self, channel: str, sender: dict, reply_to: Post | None = None, **fields: object
    ) -> Post:
        chat, topic = self._channels[channel]
        raw = {"message_id": next(chat.ids), "date": int(time.time()), "chat": chat.raw, "from": sender}
        if topic:
            raw |= {"message_thread_id": topic, "is_topic_message": True}
        elif reply_to and chat.raw["type"] == "supergroup" and not chat.raw.get("is_forum"):
            raw["message_thread_id"] = reply_to.raw.get("message_thread_id", reply_to.id)
        if quoted := reply_to or chat.messages.get(topic):
            raw["reply_to_message"] = {k: v for k, v in quoted.raw.items() if k != "reply_to_message"}
        post = Post(raw["message_id"], channel, sender["first_name"], sender is BOT, raw=raw | fields)
        post.quotes = reply_to.id if reply_to else None
        chat.messages[post.id] = post
        return post

    def _new_topic(self, chat: Chat, channel: str, creator: dict) -> Post:
        created = {"name": channel, "icon_color": 7322096}
        post = self._new_message(chat.channels[None], creator, forum_topic_created=created)
        post.raw |= {"message_thread_id": post.id, "is_topic_message": True}
        chat.channels[post.id] = channel
        self._channels[channel] = (chat, post.id)
        return post

    def _content(self, call: dict) -> dict:
        rules.check_text(call)
        rules.check_keyboard(call)
        if call.get("entities") and self.fail_entities_once:
            self.fail_entities_once = False
            require(False, "can't parse entities: Can't find end of the entity")
        entities = rules.with_detected(call["text"], call.get("entities", []))
        return {"text": call["text"].rstrip(), "entities": entities, "reply_markup": call.get("reply_markup")}

    def _show(self, post: Post, content: dict) -> dict:
        post.raw = {key: value for key, value in (post.raw | content).items() if value}
        post.text = content["text"]
        rows = post.raw.get("reply_markup", {}).get("inline_keyboard", [])
        post.buttons = {button["text"]: button["callback_data"] for row in rows for button in row}
        self.pings += [rules.covered(post.text, e) for e in content["entities"] if e["type"] == "mention"]
        return post.raw

    async def _api_getme(self, call: dict) -> dict:
        return BOT | {"can_join_groups": True, "can_read_all_group_messages": not self.privacy_mode}

    async def _api_getupdates(self, call: dict) -> list[dict]:
        self.connected = not (self.updates.webhook or self.updates.rival)
        return await self.updates.get(call)

    async def _api_setwebhook(self, call: dict) -> bool:
        self.updates.set_webhook(call)
        self.connected = True
        return True

    async def _api_deletewebhook(self, call: dict) -> bool:
        self.updates.webhook = False
        if call.get("drop_pending_updates"):
            self.updates.waiting.clear()
        return True

    async def _api_setmycommands(self, call: dict) -> bool:
        rules.check_commands(call["commands"])
        self.commands = {command["command"]: command["description"] for command in call["commands"]}
        return True

    async def _api_sendchataction(self, call: dict) -> bool:
        self._channel(call)
        return True

    async def _api_sendmessage(self, call: dict) -> dict:
        channel, content = self._channel(call), self._content(call)
        return self._show(self._send(channel, call), content)

    async def _api_senddocument(self, call: dict) -> dict:
        channel, (name, data) = self._channel(call), call["document"]
        if len(data) > self.upload_limit:
            raise ApiError(413, "Request Entity Too Large")
        require(data, "file must be non-empty")
        require(rules.width(call.get("caption", "")) <= 1024, "message caption is too long")
        post = self._send(channel, call)
        post.text, post.file = call.get("caption", ""), (name, data)
        self._files.append(data)
        key = str(len(self._files) - 1)
        document = {"file_id": key, "file_unique_id": key, "file_size": len(data), "file_name": name}
        post.raw |= {"document": document} | ({"caption": post.text} if post.text else {})
        return post.raw

    def _send(self, channel: str, call: dict) -> Post:
        quoted = None
        if reply := call.get("reply_parameters"):
            quoted = self._chat(call).messages.get(reply["message_id"])
            quoted = quoted if quoted and not quoted.deleted else None
            require(quoted or reply.get("allow_sending_without_reply"), "message to be replied not found")
        post = self._new_message(channel, BOT, quoted)
        self._history[channel].append(post)
        return post

    async def _api_editmessagetext(self, call: dict) -> dict:
        post, content = self._message(call, "edit"), self._content(call)
        require(post.ours, "message can't be edited")
        changed = any(post.raw.get(key) != (value or None) for key, value in content.items())
        require(
            changed, "message is not modified: specified new message content and reply markup are the same"
        )
        return self._show(post, content | {"edit_date": int(time.time())})

    async def _api_deletemessage(self, call: dict) -> bool:
        post = self._message(call, "delete")
        require(not self.refuse_deletes and (post.ours or self.bot_is_admin), "message can't be deleted")
        post.deleted = True
        return True

    async def _api_deletemessagereaction(self, call: dict) -> bool:
        require(self._chat(call).raw["type"] != "private" and self.bot_is_admin, "not enough rights")
        self.reactions.pop((self._message(call, "react"), call["user_id"]), None)
        return True

    async def _api_answercallbackquery(self, call: dict) -> bool:
        require(rules.width(call.get("text", "")) <= 200, "MESSAGE_TOO_LONG")
        person = self.unanswered.pop(call["callback_query_id"], None)
        require(person, "query is too old and response timeout expired or query ID is invalid")
        if call.get("text"):
            self.toasts.append((person, call["text"]))
        return True

    async def _api_getchatadministrators(self, call: dict) -> list[dict]:
        require(self._chat(call).raw["type"] != "private", "there are no administrators in the private chat")
        return [
            self._member(each, True) for each in [*map(self._user, self.admins), *[BOT] * self.bot_is_admin]
        ]

    async def _api_getchatmember(self, call: dict) -> dict:
        self._chat(call)
        name = next((name for name, user in self._users.items() if user["id"] == call["user_id"]), None)
        return (
            self._member(self._user(name), name in self.admins)
            if name
            else self._member(BOT, self.bot_is_admin)
        )

    async def _api_createforumtopic(self, call: dict) -> dict:
        chat = self._chat(call)
        require(chat.raw.get("is_forum"), "the chat is not a forum")
        require(self.bot_is_admin, "not enough rights to create a topic")
        require(1 <= len(call["name"].strip()) <= 128, "TOPIC_TITLE_EMPTY")
        post = self._new_topic(chat, call["name"], BOT)
        return {"message_thread_id": post.id, **post.raw["forum_topic_created"]}

    async def _api_getfile(self, call: dict) -> dict:
        index = call["file_id"]
        size = len(self._files[int(index)])
        require(size <= rules.MAX_DOWNLOAD, "file is too big")
        return {"file_id": index, "file_unique_id": index, "file_size": size, "file_path": f"files/{index}"}


async def _parameters(request: web.Request) -> dict:
    """A JSON body, or a form in which everything but strings is JSON."""
    if request.content_type == "application/json":
        return await request.json()
    strings = ("text", "name", "action", "file_id", "callback_query_id", "parse_mode", "caption")
    call = {}
    for key, value in (await request.post()).items():
        if isinstance(value, web.FileField):
            with value.file as stream:
                call[key] = value.filename, stream.read()
        else:
            call[key] = value if key in strings else json.loads(value)
    return call
