"""Characters' posts, made through webhooks under their own names and pictures."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

import discord
from discord.http import Route

from adapters.discord import drawing, rest
from adapters.discord.places import cached_channel, link_to, own_permissions, snowflake
from adapters.discord.rest import RefusedError
from adapters.discord.webhooks import ChannelWebhooks
from adapters.recent import Recent
from bot.delivery.platform import PostGoneError, RejectedError, Speaker, Turn, View, VoiceLostError
from bot.events import Place, PostId

_NAME_LENGTH = 80
_RESERVED = re.compile(
    r"(?i)(?<=d)(?=iscord)|(?<=c)(?=lyde)|(?<=^e)(?=veryone$)|(?<=^h)(?=ere$)|(?<=`)(?=``)"
)
_HAIR_SPACE = "\u200a"
_LINKED = "+link"
"""Ends the voice of a post that shows its quote, so that edits keep the link."""
_STRAYS_AMONG = 20
_CLOCK_SKEW_SECONDS = 5
MOST_CHANNELS = 4096
"""More than the bot can post in within a minute, for which a channel's count of posts has to last."""


class WebhookVoices:
    """A voice is a webhook's id."""

    def __init__(self, client: discord.Client, avatar: Callable[[int], Awaitable[bytes | None]]) -> None:
        self._client = client
        self._avatar = avatar
        self._channels: Recent[int, ChannelWebhooks] = Recent(MOST_CHANNELS)

    def possible(self, place: Place) -> bool:
        if place.private:
            return False
        if (channel := self._channel(place, place.parent or place.channel)) is None:
            return True  # The gateway has not described it yet, so Discord will have to say.
        may = own_permissions(channel)
        # A webhook would go on posting where moderators have silenced the bot.
        return may.manage_webhooks and (may.send_messages_in_threads if place.parent else may.send_messages)

    async def choose(self, place: Place, speaker: Speaker, turn: Turn) -> str:
        if not self.possible(place):
            return ""
        picture = await self._avatar(speaker.id) if speaker.id else None
        webhook = await self._webhooks(place).showing(picture, turn)
        return webhook.id if webhook else ""

    async def regain(self, place: Place, turn: Turn) -> None:
        if self.possible(place):
            await self._webhooks(place).load(turn)

    async def post(self, place: Place, view: View, voice: str) -> tuple[PostId, str] | None:
        assert view.speaker
        posts = self._webhooks(place).posts
        if posts.wait():
            return None
        # A webhook cannot reply. Right under its prompt, a post needs nothing to point there.
        newest = getattr(self._channel(place, place.channel), "last_message_id", None)
        voice += _LINKED if view.quote and newest and newest > view.quote else ""
        body = _body(place, view, voice) | {"username": username(view.speaker.name), "flags": drawing.FLAGS}
        posts.begin()
        try:
            sent = await self._call("POST", place, voice, json=body)
        except RefusedError:
            return None  # Discord has unpublished rules for names.
        finally:
            posts.end()
        return int(sent["id"]), voice

    async def revise(self, place: Place, post: PostId, view: View, voice: str) -> None:
        edit = partial(self._call, "PATCH", place, voice, post, json=_body(place, view, voice))
        await rest.change(self._client, snowflake(place.channel), edit)

    async def remove(self, place: Place, post: PostId, voice: str) -> None:
        channel_id = snowflake(place.channel)
        with suppress(PostGoneError):
            try:
                await rest.change(self._client, channel_id, partial(self._call, "DELETE", place, voice, post))
            except VoiceLostError:
                if not own_permissions(self._channel(place, place.parent or place.channel)).manage_messages:
                    raise RejectedError("Its webhook is gone, and the bot lacks Manage Messages.") from None
                path = "/channels/{channel_id}/messages/{message_id}"
                route = Route("DELETE", path, channel_id=channel_id, message_id=post)
                await rest.change(self._client, channel_id, partial(rest.call, self._client, route))

    async def made_since(self, place: Place, speaker: Speaker, voice: str, since: float) -> list[PostId]:
        route = Route("GET", "/channels/{channel_id}/messages", channel_id=snowflake(place.channel))
        try:
            latest = await rest.call(self._client, route, params={"limit": _STRAYS_AMONG})
        except RefusedError:
            return []
        return [
            int(post["id"])
            for post in latest
            if (post.get("webhook_id"), post["author"]["username"]) == (voice, username(speaker.name))
            and discord.utils.snowflake_time(int(post["id"])).timestamp() > since - _CLOCK_SKEW_SECONDS
        ]

    async def _call(
        self, method: str, place: Place, voice: str, post: int | None = None, **options: Any
    ) -> Any:
        webhooks = self._webhooks(place)
        if (webhook := webhooks.get(voice.removesuffix(_LINKED))) is None:
            raise VoiceLostError
        query = {"thread_id": str(snowflake(place.channel))} if place.parent else {}
        query |= {} if post else {"wait": "true"}
        try:
            return await webhooks.call(method, webhook, post, params=query, **options)
        except RefusedError as error:
            if error.code not in (rest.UNKNOWN_WEBHOOK, rest.INVALID_WEBHOOK_TOKEN):
                raise
            webhooks.lose()
            raise VoiceLostError from None

    def _webhooks(self, place: Place) -> ChannelWebhooks:
        home = snowflake(place.parent or place.channel)
        webhooks = self._channels[home] = self._channels.get(home) or ChannelWebhooks(self._client, home)
        return webhooks

    def _channel(self, place: Place, channel: str) -> discord.abc.GuildChannel | discord.Thread | None:
        return cached_channel(self._client, snowflake(place.space), snowflake(channel))


def username(name: str) -> str:
    """The nearest name that Discord takes. A hair space, which barely shows, breaks a reserved word."""
    name = _RESERVED.sub(_HAIR_SPACE, " ".join(name.split()))[:_NAME_LENGTH].strip()
    return name + "." * (len(name) == 1) or "Character"


def _body(place: Place, view: View, voice: str) -> dict[str, Any]:
    body = drawing.message_body(view)
    if view.quote and voice.endswith(_LINKED):
        linked = f"-# [↩ In reply](<{link_to(place, view.quote)}>)\n{body['content']}"
        if len(linked) <= drawing.CONTENT_LENGTH:
            body["content"] = linked
    return body
