"""The bot's own webhooks. They are found again by listing them, so no token is ever stored.

A channel has one for all its characters and threads. A picture needs an address, and a webhook's own
avatar is the only one that takes no post in the channel, so each picture gets a webhook while there
is room. Its name holds the picture's fingerprint.
"""

import asyncio
import base64
import hashlib
import logging
import time
from dataclasses import dataclass, field
from typing import Any

import discord
from discord.http import Route

from adapters.discord import rest
from adapters.discord.rest import RefusedError
from bot.delivery.pacing import Meter
from bot.delivery.platform import Rate, Turn

log = logging.getLogger(__name__)

_NAME = "Forktale"
_MOST_FOR_PICTURES = 12  # Of a channel's 15. Proxy bots need some too.
_POSTS = Rate(30, 60)  # For all of a channel's webhooks. No header announces it.
_RETRY_SECONDS = 300


@dataclass(frozen=True, slots=True)
class Webhook:
    id: str
    name: str
    token: str = field(repr=False)


class ChannelWebhooks:
    def __init__(self, client: discord.Client, channel_id: int) -> None:
        self.posts = Meter(_POSTS)
        self._client = client
        self._channel_id = channel_id
        self._ours: dict[str, Webhook] | None = None
        self._foreign = 0
        self._refused_until = 0.0
        self._finding = asyncio.Lock()
        self._writing = asyncio.Lock()

    def get(self, webhook_id: str) -> Webhook | None:
        return (self._ours or {}).get(webhook_id)

    def lose(self) -> None:
        """One has been deleted or moved, and others may have gone with it."""
        self._ours = None

    async def load(self, turn: Turn) -> None:
        async with self._finding:
            if self._ours is not None or time.monotonic() < self._refused_until:
                return
            if (listed := await self._manage("GET", turn)) is not None:
                # Only a webhook that the application made can carry buttons.
                own_id = str(self._client.application_id)
                ours = [each for each in listed if each.get("application_id") == own_id and each.get("token")]
                self._ours = {each["id"]: _webhook(each) for each in ours}
                self._foreign = len(listed) - len(ours)

    async def showing(self, picture: bytes | None, turn: Turn) -> Webhook | None:
        """The webhook with this PNG, or failing that the one with none."""
        await self.load(turn)
        async with self._finding:
            return (picture and await self._ensure(picture, turn)) or await self._ensure(None, turn)

    async def call(self, method: str, webhook: Webhook, post: int | None = None, **options: Any) -> Any:
        # Keyed by channel, the library keeps one budget for all of these, and no token in its keys.
        path = "/webhooks/{hook}/{secret}" + ("/messages/{post}" if post else "")
        route = Route(
            method, path, hook=webhook.id, secret=webhook.token, post=post, channel_id=self._channel_id
        )
        async with self._writing:
            return await rest.call(self._client, route, secret=True, **options)

    async def _ensure(self, picture: bytes | None, turn: Turn) -> Webhook | None:
        if (ours := self._ours) is None:
            return None
        name = f"{_NAME} {hashlib.blake2b(picture, digest_size=5).hexdigest()}" if picture else _NAME
        if found := next((each for each in ours.values() if each.name == name), None):
            return found
        full = picture and len(ours) + self._foreign >= _MOST_FOR_PICTURES
        if full or time.monotonic() < self._refused_until:
            return None
        avatar = {"avatar": f"data:image/png;base64,{base64.b64encode(picture).decode()}"} if picture else {}
        self._ours = None  # If no answer comes, it may have been made all the same.
        created = await self._manage("POST", turn, json={"name": name} | avatar)
        self._ours = ours
        return ours.setdefault(created["id"], _webhook(created)) if created else None

    async def _manage(self, method: str, turn: Turn, **options: Any) -> Any:
        route = Route(method, "/channels/{channel_id}/webhooks", channel_id=self._channel_id)
        try:
            async with turn():
                return await rest.call(self._client, route, **options)
        except RefusedError as error:
            # Discord bans an address that keeps making refused calls.
            self._refused_until = time.monotonic() + _RETRY_SECONDS
            log.warning("No webhook for characters in channel %d. %s", self._channel_id, error)
            return None


def _webhook(data: dict[str, Any]) -> Webhook:
    return Webhook(data["id"], data["name"], data["token"])
