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
    share = hub.share

    async def await_turn() -> None:
        while (limit := (await _gateway(client))["session_start_limit"])["remaining"] <= _SPARE_SESSIONS:
            log.warning("Discord allows only %d more sessions today; waiting for more.", limit["remaining"])
            await asyncio.sleep(min(max(limit["reset_after"] / 1000, 1), _ASK_AGAIN_SECONDS))
        await share.turn(f"identify {share.number % limit['max_concurrency']}", _IDENTIFY_SECONDS)

    client = Connection((share.number, share.total), await_turn)
    await serving.serve(settings, hub, client)


async def _gateway(client: Connection) -> Any:
    try:
        return await client.http.request(Route("GET", "/gateway/bot"))
    except (discord.HTTPException, discord.RateLimited, *NETWORK_FAULTS) as error:
        raise SetupError(f"Discord did not say how to connect ({type(error).__name__}); try again.") from None
