"""Connects Forktale to Discord and serves it until cancelled."""

import asyncio
import logging
from functools import partial

import discord
import yarl
from discord.gateway import DiscordWebSocket
from discord.http import Route

from adapters.discord import commands
from adapters.discord.connection import Connection, GatewayUnreachableError
from adapters.discord.inbox import Inbox
from adapters.discord.lanes import NETWORK_FAULTS, Lanes
from adapters.discord.listener import Listener
from adapters.discord.places import Own
from adapters.discord.platform import DiscordPlatform
from adapters.discord.settings import DiscordSettings
from adapters.discord.voices import WebhookVoices
from bot.delivery.platform import bare_emoji
from bot.errors import SetupError
from bot.hub import Hub

log = logging.getLogger(__name__)

PERMISSIONS = discord.Permissions(
    view_channel=True,
    send_messages=True,
    send_messages_in_threads=True,
    create_public_threads=True,
    read_message_history=True,
    embed_links=True,
    attach_files=True,
    add_reactions=True,
    manage_messages=True,
    manage_webhooks=True,
)

_LOGIN_SECONDS = 20
_AUTHENTICATION_FAILED = 4004
WRONG_TOKEN = (
    "Discord does not accept the bot token, so get a new one with Reset Token on the Bot page at "
    "https://discord.com/developers/applications and set it as discord.token or DISCORD_TOKEN."
)
MISSING_INTENT = (
    "Discord will not let this bot read messages, so switch on Message Content Intent on the Bot page at "
    "https://discord.com/developers/applications and save."
)
NO_GATEWAY = (
    "Discord's gateway could not be reached, so check that the network allows WebSockets "
    "and any discord.gateway_url setting."
)


async def serve(settings: DiscordSettings, hub: Hub, shard: Connection | None = None) -> None:
    configure_library(settings)
    client, lanes = shard or Connection(), Lanes()
    try:
        own = await log_in(client, settings)
        if hub.share.number == 0:
            invite = discord.utils.oauth_url(own.application, permissions=PERMISSIONS)
            log.info("Signed in to Discord as %s. Add it to a server with %s", client.user, invite)
            lanes.start(partial(commands.sync, client, own.application))
        reactions = {bare_emoji(emoji): line for emoji, line in settings.reactions.items()}
        listener = Listener(
            client, hub, lanes, reactions, Inbox(own, hub, lanes, settings, await hub.proxied_spaces())
        )
        await listener.expect_gap()
        await hub.attach(DiscordPlatform(client, own, reactions, WebhookVoices(client, hub.avatar)))
        await _listen(client, listener)
    finally:
        await lanes.close()
        await client.close()


def configure_library(settings: DiscordSettings) -> None:
    # The library takes these as class attributes only.
    if settings.api_url:
        Route.BASE = settings.api_url.rstrip("/")
    if settings.gateway_url:
        DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(settings.gateway_url)
    discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False
    # Its debug lines hold people's messages and interaction tokens.
    logging.getLogger("discord").setLevel(logging.WARNING)


async def log_in(client: Connection, settings: DiscordSettings) -> Own:
    token = settings.token.get_secret_value().strip() if settings.token else ""
    if not (token and token.isascii() and token.isprintable()):
        raise SetupError(WRONG_TOKEN)
    try:
        async with asyncio.timeout(_LOGIN_SECONDS):
            await client.login(token)
    except discord.LoginFailure:
        raise SetupError(WRONG_TOKEN) from None
    except (discord.HTTPException, discord.RateLimited, *NETWORK_FAULTS) as error:
        cause = f"status {error.status}" if isinstance(error, discord.HTTPException) else type(error).__name__
        raise SetupError(
            f"Discord could not be reached ({cause}), so check the network and any discord.api_url setting."
        ) from None
    assert client.user and client.application_id
    return Own(client.user.id, client.application_id)


async def _listen(client: Connection, listener: Listener) -> None:
    try:
        await client.listen(listener.handlers(), listener.expect_gap)
    except discord.PrivilegedIntentsRequired:
        raise SetupError(MISSING_INTENT) from None
    except GatewayUnreachableError:
        raise SetupError(NO_GATEWAY) from None
    except discord.ConnectionClosed as error:
        if error.code != _AUTHENTICATION_FAILED:
            raise
        raise SetupError(WRONG_TOKEN) from None
