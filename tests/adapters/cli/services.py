"""The emulators, with what only `init` and `doctor` ask of them."""

import discord

from tests.emulators.discord import DiscordEmulator
from tests.emulators.discord_world import GUILD
from tests.emulators.telegram import TelegramEmulator
from tests.emulators.telegram_api import TOKEN

# What the invite link has to ask for: Discord's bits for the permissions in docs/setup.md.
INVITED = sum(1 << bit for bit in (6, 10, 11, 13, 14, 15, 16, 29, 35, 38))


def server(name, number=0, **changes):
    permissions = discord.Permissions(INVITED)
    permissions.update(**changes)
    listed = {"id": str(int(GUILD) + number), "name": name, "permissions": str(permissions.value)}
    return listed | {"icon": None, "banner": None, "owner": False, "features": []}


class Discord(DiscordEmulator):
    def __init__(self):
        super().__init__(limits=False)
        self.listed = [server("The Guild")]
        self.portal = {}

    def routes(self):
        return super().routes() | {"GET /users/@me/guilds": self._servers}

    def describe_application(self):
        flags = (1 << 19) * self.gateway.content_intent_enabled
        return super().describe_application() | {"flags": flags, "flags_new": str(flags)} | self.portal

    def _servers(self, call):
        later = [each for each in self.listed if int(each["id"]) > int(call.query.get("after", 0))]
        return later[: min(200, int(call.query["limit"]))]


class Telegram(TelegramEmulator):
    async def _api_getwebhookinfo(self, call):
        url = f"https://hooks.example/{TOKEN}" if self.updates.webhook else ""
        return {"url": url, "has_custom_certificate": False, "pending_update_count": 0}
