import logging

import pytest

from tests.emulators.discord import DiscordEmulator
from tests.harness import Bot, until

HALL = "hall"


class Server:
    """A running bot, as a Discord server's members see it."""

    def __init__(self, bot):
        self.bot, self.chat, self.model = bot, bot.chat, bot.model

    def replies(self, channel=HALL):
        return [post for post in self.chat.posts(channel) if post.ours and not post.only_for]

    def answers(self, person, channel=HALL):
        return [post for post in self.chat.posts(channel) if post.only_for == person]

    async def finished(self, words, channel=HALL):
        def found():
            return next((p for p in self.replies(channel) if words in p.text and "🔄" in p.buttons), None)

        return await until(found)

    async def turn(self, text, reply, channel=HALL, person="Mira", **options):
        self.model.will_say(reply)
        await self.chat.say(channel, person, text, **options)
        return await self.finished(reply[-20:], channel)

    async def quiet(self):
        for place, _ in await self.bot.hub.channels("discord"):
            await self.bot.hub.idle(place)

    def calls(self, route):
        return [call for call in self.chat.calls if call.route == route]

    def refusals(self):
        """Take the refused calls that a test has caused on purpose."""
        taken, self.chat.rejected = self.chat.rejected, []
        return "\n".join(taken)


@pytest.fixture
async def chat():
    async with DiscordEmulator(limits=False) as emulator:
        yield emulator


@pytest.fixture
async def server(chat, model, tmp_path, caplog):
    async with Bot(chat, model, tmp_path) as bot:
        yield Server(bot)
    assert chat.rejected == []
    assert chat.could_ping == []
    assert not [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]
