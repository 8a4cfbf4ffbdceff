"""The core's `Platform`, on Discord."""

import io
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import discord
from discord.http import Route, handle_message_parameters

from adapters.discord import drawing, incoming, rest
from adapters.discord.places import (
    NAME,
    Own,
    cached_channel,
    channel_name,
    is_age_restricted,
    link_to,
    mint,
    own_permissions,
    person_of,
    snowflake,
)
from adapters.discord.rest import RefusedError
from bot.delivery import names
from bot.delivery.platform import Abilities, File, Pace, PostGoneError, Rate, View, Voices
from bot.events import Opening, Place, PostId

_CHANNEL_RATES = (Rate(5, 5),)
_PREVIEW_SECONDS = 1.4
_UPLOAD_BYTES = 10 * 2**20
_THREAD_NAME_LENGTH = 100


class DiscordPlatform:
    name = NAME

    def __init__(
        self, client: discord.Client, own: Own, reactions: Mapping[str, str], voices: Voices
    ) -> None:
        self._client = client
        self._own = own
        self._call = partial(rest.call, client)
        self.abilities = Abilities(
            overall=Rate(45, 1),
            row_width=drawing.ROW_WIDTH,
            form_length=drawing.FORM_LENGTH,
            file_bytes=_UPLOAD_BYTES,
            private_answers=True,
            voices=voices,
            age_restricted=partial(is_age_restricted, client),
            channel_name=partial(channel_name, client),
            reactions=reactions,
        )

    def pace(self, place: Place) -> Pace:
        return Pace(place.channel, _CHANNEL_RATES, _PREVIEW_SECONDS)

    def split(self, text: str) -> list[str]:
        return drawing.split(text)

    def link(self, place: Place, post: PostId) -> str:
        return link_to(place, post)

    async def post(self, place: Place, view: View, key: str) -> PostId:
        route = _route("POST", "/messages", place.channel)
        body = drawing.message_body(names.headed(view)) | {
            "flags": drawing.FLAGS,
            "nonce": key,
            "enforce_nonce": True,
        }
        quote = {"message_id": str(view.quote), "fail_if_not_exists": False}
        try:
            sent = await self._call(route, json=body | {"message_reference": quote} if view.quote else body)
        except RefusedError as error:
            if error.code != rest.REPLY_NEEDS_HISTORY:
                raise
            sent = await self._call(route, json=body)
        post = int(sent["id"])
        if _face(sent) != _face(body):
            # Discord knew the nonce, and gave back the post as an earlier attempt left it.
            with suppress(PostGoneError):
                await self.revise(place, post, view)
        return post

    async def post_file(self, place: Place, file: File) -> PostId:
        upload = discord.File(io.BytesIO(file.data), file.name)
        with handle_message_parameters(file=upload) as body:
            route = _route("POST", "/messages", place.channel)
            return int((await self._call(route, files=body.files, form=body.multipart))["id"])

    async def revise(self, place: Place, post: PostId, view: View) -> None:
        await self._change("PATCH", place, post, json=drawing.message_body(names.headed(view)))

    async def remove(self, place: Place, post: PostId) -> None:
        with suppress(PostGoneError):
            await self._change("DELETE", place, post)

    async def typing(self, place: Place) -> None:
        await self._call(_route("POST", "/typing", place.channel))

    async def opening(self, place: Place) -> Opening | None:
        thread = self._client.get_partial_messageable(
            snowflake(place.channel), guild_id=snowflake(place.space)
        )
        with rest.platform_errors(self._client):
            first = await anext(aiter(thread.history(limit=1, after=discord.Object(0))), None)
        # A thread made from a post begins with a pointer to it; a forum post begins with the post
        # itself. Either way the thread has that post's id.
        pointed = first.reference.resolved if first and first.reference else None
        for starter in (first, pointed):
            if isinstance(starter, discord.Message) and starter.id == thread.id:
                reading = await incoming.read(starter, self._own)
                return Opening(post=starter.id, author=person_of(starter.author), text=reading.text)
        return None

    async def open_thread(self, place: Place, title: str) -> Place | None:
        home = place.parent or place.channel
        channel = cached_channel(self._client, snowflake(place.space), snowflake(home))
        name = " ".join(title.split())[:_THREAD_NAME_LENGTH] or "Story"
        body: dict[str, Any]
        if isinstance(channel, discord.ForumChannel) and own_permissions(channel).send_messages:
            body = {"message": drawing.message_body(View("", note=name))}
        elif isinstance(channel, discord.TextChannel) and own_permissions(channel).create_public_threads:
            kinds = discord.ChannelType
            body = {"type": (kinds.news_thread if channel.is_news() else kinds.public_thread).value}
        else:
            return None
        try:
            thread = await self._call(_route("POST", "/threads", home), json=body | {"name": name})
        except RefusedError:
            return None
        return Place(place.space, mint(int(thread["id"])), parent=home)

    async def _change(self, method: str, place: Place, post: PostId, **options: Any) -> None:
        route = _route(method, "/messages/{message_id}", place.channel, message_id=post)
        await rest.change(self._client, snowflake(place.channel), partial(self._call, route, **options))


def _route(method: str, tail: str, channel: str, **parameters: Any) -> Route:
    return Route(method, "/channels/{channel_id}" + tail, channel_id=snowflake(channel), **parameters)


def _face(message: dict[str, Any]) -> tuple[str, list[str]]:
    rows = message.get("components", ())
    return message["content"], [button["custom_id"] for row in rows for button in row["components"]]
