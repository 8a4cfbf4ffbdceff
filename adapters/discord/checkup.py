"""Check a Discord bot's set-up. It only reads, and opens no session, so a running bot is left alone."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

import discord
from discord.gateway import DiscordWebSocket
from discord.http import Route

from adapters.discord.client import (
    MISSING_INTENT,
    NO_GATEWAY,
    PERMISSIONS,
    WRONG_TOKEN,
    configure_library,
    log_in,
)
from adapters.discord.connection import Connection
from adapters.discord.lanes import NETWORK_FAULTS
from adapters.discord.rest import call
from adapters.discord.settings import DiscordSettings
from bot.delivery.platform import FloodWaitError, RejectedError, UnreachableError
from bot.errors import SetupError
from bot.findings import Finding, failure, good, warning

_GATEWAY_SECONDS = 10
_PAGE = 200
_NEEDED = {"view_channel": "View Channels", "send_messages": "Send Messages"}
_WANTED = {
    "send_messages_in_threads": "Send Messages in Threads",
    "read_message_history": "Read Message History",
    "create_public_threads": "Create Public Threads",
    "attach_files": "Attach Files",
    "manage_messages": "Manage Messages",
    "manage_webhooks": "Manage Webhooks",
}


class Checkup:
    def __init__(self, settings: DiscordSettings) -> None:
        self._settings = settings
        self.invite: str | None = None
        """Known once the token has been accepted."""

    async def findings(self) -> AsyncIterator[Finding]:
        configure_library(self._settings)
        client = Connection()
        try:
            own = await log_in(client, self._settings)
            self.invite = discord.utils.oauth_url(own.application, permissions=PERMISSIONS)
            yield good(f"The token works, for the bot {client.user}.")
            assert client.application
            for finding in _application(client.application):
                yield finding
            if not await _gateway_answers(client):
                yield failure(NO_GATEWAY)
            for finding in _permissions(await _servers(client), self.invite):
                yield finding
        except SetupError as error:
            yield failure(error, "token" if str(error) == WRONG_TOKEN else None)
        except (FloodWaitError, RejectedError, UnreachableError):
            yield warning("Discord did not list the bot's servers, so check its permissions again later.")
        finally:
            await client.close()


def _application(application: discord.AppInfo) -> list[Finding]:
    reads = application.flags.gateway_message_content or application.flags.gateway_message_content_limited
    found = [good("Message Content Intent is on.") if reads else failure(MISSING_INTENT)]
    portal = f"https://discord.com/developers/applications/{application.id}"
    if application.interactions_endpoint_url:
        fix = f"clear Interactions Endpoint URL at {portal}/information"
        found.append(failure(f"Discord sends commands and button presses to another address, so {fix}"))
    if application.bot_require_code_grant:
        fix = f"switch off Requires OAuth2 Code Grant at {portal}/bot"
        found.append(warning(f"The invite link will not add the bot to a server until you {fix}"))
    return found


async def _gateway_answers(client: discord.Client) -> bool:
    """Hang up before identifying, since Discord rations sessions."""
    address = DiscordWebSocket.DEFAULT_GATEWAY.with_query(v=10, encoding="json")
    try:
        async with asyncio.timeout(_GATEWAY_SECONDS):
            socket = await client.http.ws_connect(str(address))
            await socket.close()
    except NETWORK_FAULTS:
        return False
    return True


async def _servers(client: discord.Client) -> list[dict[str, Any]]:
    # The library's own listing drops the permissions that come with each server.
    servers: list[dict[str, Any]] = []
    while True:
        query = {"limit": _PAGE} | ({"after": servers[-1]["id"]} if servers else {})
        page = await call(client, Route("GET", "/users/@me/guilds"), params=query)
        servers += page
        if len(page) < _PAGE:
            return servers


def _permissions(servers: list[dict[str, Any]], invite: str) -> list[Finding]:
    if not servers:
        return [warning(f"The bot is in no server yet, so add it to one with {invite}")]
    found = []
    for server in servers:
        held = discord.Permissions(int(server["permissions"]))
        lacking = [label for name, label in (_NEEDED | _WANTED).items() if not getattr(held, name)]
        if lacking and not held.administrator:
            report = failure if lacking[0] in _NEEDED.values() else warning
            fix = f"add that to its role, or authorise it again with {invite}&guild_id={server['id']}"
            found.append(report(f'In "{server["name"]}" the bot lacks {", ".join(lacking)}, so {fix}'))
    if whole := len(servers) - len(found):
        where = f'"{servers[0]["name"]}"' if len(servers) == 1 else f"{whole} of {len(servers)} servers"
        found.insert(0, good(f"The bot has its permissions in {where}."))
    return found
