"""Each scenario runs on both platforms, through their real libraries."""

import logging

import pytest

from tests.emulators.discord import DiscordEmulator
from tests.emulators.telegram import TelegramEmulator
from tests.harness import Bot, until

HALL = "hall"


class Group:
    """One channel of a running bot, as its members see it."""

    def __init__(self, bot):
        self.bot, self.chat, self.model = bot, bot.chat, bot.model

    @property
    def screen(self):
        return [post for post in self.chat.posts(HALL) if post.ours and not post.only_for]

    def showing(self, words, button=""):
        fitting = (p for p in self.screen if words in p.text and (not button or button in "".join(p.buttons)))
        return next(fitting, None)

    async def sees(self, words, button=""):
        return await until(lambda: self.showing(words, button))

    async def is_told(self, words):
        """Wait for an answer, whichever way the platform gives it."""

        def said():
            return [p.text for p in self.chat.posts(HALL) if p.ours] + [text for _, text in self.chat.toasts]

        await until(lambda: any(words in text for text in said()))

    async def turn(self, person, text, reply):
        self.model.will_say(reply)
        await self.chat.say(HALL, person, text)
        return await self.sees(reply, "🔄")

    async def quiet(self):
        for place, _ in await self.bot.hub.channels(self.chat.name):
            await self.bot.hub.idle(place)


@pytest.fixture(params=[DiscordEmulator, TelegramEmulator], ids=lambda kind: kind.name)
async def chat(request, caplog):
    async with request.param(limits=False) as emulator:
        yield emulator
    assert not [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]


@pytest.fixture
async def group(chat, model, tmp_path):
    async with Bot(chat, model, tmp_path) as bot:
        yield Group(bot)
    assert chat.rejected == []
    assert model.rejected == []
