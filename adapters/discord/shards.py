"""One gateway shard for each partition. Discord's limits on new sessions are for the whole bot."""

import asyncio
import logging
from typing import Any

import discord
from discord.http import Route

from adapters.discord import client as serving
from adapters.discord.connection import Connection
from adapters.discord.lanes import NETWORK_FAULTS
from adapters.discord.settings import DiscordSettings
from bot.errors import SetupError
from bot.hub import Hub
from bot.workers.share import Share

log = logging.getLogger(__name__)

_IDENTIFY_SECONDS = 5.25  # Discord's 5, and time for the packet to get there.
_SPARE_SESSIONS = 20
"""Discord resets the token of a bot that uses up its day's sessions."""
_ASK_AGAIN_SECONDS = 600


async def count(settings: DiscordSettings) -> int:
    """As configured, or else as Discord recommends."""
    serving.configure_library(settings)
    client = Connection()
    try:
        await serving.log_in(client, settings)
        return settings.shards or int((await _gateway(client))["shards"])
    finally:
        await client.close()


async def serve(settings: DiscordSettings, hub: Hub) -> None:
    await serving.serve(settings, hub, _Shard(hub.share))


class _Shard(Connection):
    def __init__(self, share: Share) -> None:
        super().__init__(share.number, share.total)
        self._share, self._bucket = share, ""

    async def connect(self, *, reconnect: bool = True) -> None:
        # Before the socket opens, since the library gives a new one only a minute to be ready.
        await self._await_turn()
        await super().connect(reconnect=reconnect)

    async def before_identify_hook(self, shard_id: int | None, *, initial: bool = False) -> None:
        await super().before_identify_hook(shard_id, initial=initial)
        if not initial:
            await self._await_turn()
        self._share.prolong_turn(self._bucket, _IDENTIFY_SECONDS)

    async def _await_turn(self) -> None:
        while (limit := (await _gateway(self))["session_start_limit"])["remaining"] <= _SPARE_SESSIONS:
            log.warning("Discord allows only %d more sessions today; waiting for more.", limit["remaining"])
            await asyncio.sleep(min(max(limit["reset_after"] / 1000, 1), _ASK_AGAIN_SECONDS))
        self._bucket = f"identify {self._share.number % limit['max_concurrency']}"
        await self._share.turn(self._bucket, _IDENTIFY_SECONDS)


async def _gateway(client: Connection) -> Any:
    try:
        return await client.http.request(Route("GET", "/gateway/bot"))
    except (discord.HTTPException, discord.RateLimited, *NETWORK_FAULTS) as error:
        raise SetupError(f"Discord did not say how to connect ({type(error).__name__}); try again.") from None
