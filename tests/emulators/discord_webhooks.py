"""Webhooks: the bot's own, and those through which proxy bots repost. PluralKit's API is here too."""

import asyncio
import base64
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from aiohttp import web

from tests.emulators import discord_rules as rules
from tests.emulators.chat import Post
from tests.emulators.discord_api import Call
from tests.emulators.discord_interactions import Interactions
from tests.emulators.discord_rules import ApiError, TooFastError, Window, require
from tests.emulators.discord_world import BOT, BOT_NAME, GUILD, PRIVATE, Channel, timestamp

PLURALKIT, TUPPERBOX = "466378653216014359", "431544605209788416"
WEBHOOK_SECRET = "s3cr3t-of-a-webhook"
_POST = "/webhooks/{application}/{token}/messages/{post}"


@dataclass(eq=False)
class Webhook:
    id: str
    channel: Channel
    name: str
    application: str | None
    avatar: bytes | None = None

    @property
    def token(self) -> str:
        return f"{WEBHOOK_SECRET}-{self.id}"


class Webhooks(Interactions):
    def __init__(self, limits: bool) -> None:
        super().__init__(limits)
        self.webhooks: dict[str, Webhook] = {}
        self.lost_answers = 0  # How many webhook posts will be made, and then answered with a 502.
        self.overall_floods = 0  # How many webhook calls will meet the global limit.
        self.look_ups: list[int] = []  # The posts that PluralKit was asked about.
        self.early_look_ups = 0  # How many will come before PluralKit has saved its record.
        self.pluralkit_open = asyncio.Event()
        self.pluralkit_open.set()
        self._proxied: dict[int, dict] = {}

    def routes(self) -> dict[str, Callable[[Call], Any]]:
        return super().routes() | {
            "GET /channels/{channel}/webhooks": self._list_webhooks,
            "POST /channels/{channel}/webhooks": self._create_webhook,
            f"PATCH {_POST}": self._edit_webhook_post,
            f"DELETE {_POST}": lambda call: self.withdraw(self._webhook_post(call)),
        }

    def application(self) -> web.Application:
        app = super().application()
        app.router.add_get("/pluralkit/messages/{post}", self._look_up)
        return app

    def add_webhook(self, channel: str, name: str, application: str | None = None) -> Webhook:
        webhook = Webhook(self.mint(), self.channel(channel), name, application)
        self.webhooks[webhook.id] = webhook
        return webhook

    def avatar_of(self, post: Post) -> bytes | None:
        return self.webhooks[post.raw["webhook_id"]].avatar

    def copy_of(self, original: Post, name: str, text: str, bot: str = PLURALKIT) -> Post:
        """A proxy bot's repost, not yet published. PluralKit shows a reply as an embed."""
        channel = self.channels[original.channel]
        copy = self._webhook_draft(
            self.add_webhook((channel.parent or channel).name, "Proxy", bot), channel, name
        )
        self.type_in(copy, text)
        if bot == PLURALKIT:
            self._proxied[copy.id] = {"original": str(original.id), "sender": original.raw["author"]["id"]}
            if original.quotes:
                link = f"https://discord.com/channels/{GUILD}/{channel.id}/{original.quotes}"
                copy.raw["embeds"] = [{"type": "rich", "description": f"**[Reply to:]({link})** …"}]
        return copy

    async def _look_up(self, request: web.Request) -> web.Response:
        post = int(request.match_info["post"])
        self.look_ups.append(post)
        await self.pluralkit_open.wait()
        if self.early_look_ups:
            self.early_look_ups -= 1
        elif post in self._proxied:
            return web.json_response({"id": str(post)} | self._proxied[post])
        return web.json_response({"message": "Message not found.", "code": 20006}, status=404)

    def _webhooks_in(self, call: Call) -> tuple[Channel, list[Webhook]]:
        channel = self._channel_of(call, rules.MANAGE_WEBHOOKS)
        if channel.parent or channel.type == PRIVATE:
            raise ApiError(400, 50024, "Cannot execute action on this channel type")
        return channel, [each for each in self.webhooks.values() if each.channel is channel]

    def _list_webhooks(self, call: Call) -> list[dict]:
        return [_describe(each) for each in self._webhooks_in(call)[1]]

    def _create_webhook(self, call: Call) -> dict:
        channel, present = self._webhooks_in(call)
        if len(present) >= 15:
            raise ApiError(400, 30007, "Maximum number of webhooks reached (15)")
        _check_name(call.body["name"])
        webhook = self.add_webhook(channel.name, call.body["name"], BOT)
        if avatar := call.body.get("avatar"):
            require(avatar.startswith("data:image/png;base64,"), "avatar")
            webhook.avatar = base64.b64decode(avatar.partition(",")[2])
        return _describe(webhook)

    def _follow_up(self, call: Call) -> dict | None:
        if call.path["application"] == BOT:
            return super()._follow_up(call)
        webhook, channel = self._aim(call)
        require(not call.body.keys() & {"message_reference", "nonce"}, "not a field of a webhook post")
        require(webhook.application or not call.body.get("components"), "components need an application")
        name = call.body.get("username", webhook.name)
        _check_name(name)
        post = self.fill(self._webhook_draft(webhook, channel, name), call.body)
        if self.lost_answers:
            self.lost_answers -= 1
            raise ApiError(502, 0, "Bad Gateway")
        return post.raw if call.query.get("wait") == "true" else None

    def _edit_webhook_post(self, call: Call) -> dict:
        post = self._webhook_post(call)
        require(not call.body.keys() & {"username", "avatar_url"}, "not a field of an edit")
        post.raw["edited_timestamp"] = timestamp()
        return self.fill(post, call.body).raw

    def _webhook_post(self, call: Call) -> Post:
        webhook, channel = self._aim(call)
        post = next((p for p in self.posts(channel.name) if str(p.id) == call.path["post"]), None)
        if post is None or post.raw.get("webhook_id") != webhook.id:
            raise ApiError(404, 10008, "Unknown Message")
        if channel.archived:
            raise ApiError(400, 50083, "Thread is archived")
        return post

    def _aim(self, call: Call) -> tuple[Webhook, Channel]:
        if (webhook := self.webhooks.get(call.path["application"])) is None:
            raise ApiError(404, 10015, "Unknown Webhook")
        if call.path["token"] != webhook.token:
            raise ApiError(401, 50027, "Invalid Webhook Token")
        if self.overall_floods:
            self.overall_floods -= 1
            raise TooFastError(0.1, overall=True)
        self.spend(call, webhook.id, Window(5, 2) if self._limits else Window(1000, 1))
        if "thread_id" not in call.query:
            return webhook, webhook.channel
        for thread in self.channels.values():
            if thread.parent is webhook.channel and thread.id == call.query["thread_id"]:
                return webhook, thread
        raise ApiError(400, 10003, "Unknown Channel")

    def _webhook_draft(self, webhook: Webhook, channel: Channel, name: str) -> Post:
        post = self.draft(channel, BOT_NAME, webhook_id=webhook.id, application_id=webhook.application)
        post.raw["author"] |= {"id": webhook.id, "username": name, "global_name": None}
        post.author, post.ours = name, webhook.application == BOT
        return post


def _check_name(name: str) -> None:
    reserved = re.search("clyde|discord|```", name, re.IGNORECASE) or name in ("everyone", "here")
    require(1 <= len(name) <= 80 and not reserved, "username")


def _describe(webhook: Webhook) -> dict:
    data = {"id": webhook.id, "type": 1, "name": webhook.name, "avatar": None, "guild_id": GUILD}
    data |= {"channel_id": webhook.channel.id, "application_id": webhook.application}
    return data | ({"token": webhook.token} if webhook.application in (BOT, None) else {})
