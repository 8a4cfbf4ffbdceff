"""The four ways in. Each `command` returns once the asker has the answer."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import replace

import aiohttp

from adapters.terminal.lines import Lines
from adapters.terminal.platform import PLACE
from adapters.terminal.platform import Terminal as TerminalPlatform
from adapters.terminal.transcript import Transcript
from adapters.web.shapes import Answered
from bot.atlas.visits import OPERATOR
from bot.commands.catalogue import find
from bot.events import Place
from tests.emulators.discord import DiscordEmulator
from tests.emulators.discord_interactions import SUBMIT
from tests.emulators.discord_world import GUILD
from tests.emulators.telegram import TelegramEmulator

CHANNEL = "hall"
WEB_TOKEN = "a-token-for-the-benchmark"


class RefusedError(Exception):
    """The command did not do its work, so its time would mean nothing."""


class WatchedHub:
    """The hub as an adapter gets it. It reports answers, and lifts the platform's rate limits."""

    def __init__(self, hub):
        self._hub = hub
        self.answers, self.announced, self.received = asyncio.Queue(), asyncio.Event(), asyncio.Event()

    def __getattr__(self, name):
        return getattr(self._hub, name)

    async def attach(self, platform):
        paced = platform.pace
        platform.pace = lambda place: replace(paced(place), rates=())
        platform.abilities = replace(platform.abilities, overall=None)
        await self._hub.attach(platform)

    async def command(self, *arguments):
        self.answers.put_nowait(answer := await self._hub.command(*arguments))
        return answer

    async def press(self, *arguments):
        self.answers.put_nowait(answer := await self._hub.press(*arguments))
        return answer

    async def announce(self, *arguments):
        await self._hub.announce(*arguments)
        self.announced.set()

    async def receive(self, posted):
        answer = await self._hub.receive(posted)
        self.received.set()
        return answer


async def soon(condition):
    while not condition():  # noqa: ASYNC110
        await asyncio.sleep(0.001)


def accepted(answer):
    if answer and answer.refused:
        raise RefusedError(answer.text)
    return answer


class Interface(AsyncExitStack):
    name: str
    hub: WatchedHub
    connected = True

    def tables(self):
        return {}

    def lacks(self, recipe):
        """Why the recipe cannot be given here, if it cannot."""

    async def old_post(self):
        """The id of a post that can stand for an early message."""

    async def begin(self, port):
        pass


class _ChatApp(Interface):
    def tables(self):
        return {self.name: self.chat.config()}

    @property
    def connected(self):
        return self.chat.connected

    async def __aenter__(self):
        self.chat = await self.enter_async_context(self.emulator(limits=False))
        self.asker, self.mira = self.chat.person_id("admin"), self.chat.person_id("Mira")
        return self

    async def old_post(self):
        self.old = await self.chat.say(CHANNEL, "admin", "Long ago.", mention=False)
        return self.old.id

    async def say(self, text):
        self.hub.received.clear()
        await self.chat.say(CHANNEL, "admin", text)
        await self.hub.received.wait()

    async def _send(self, channel, line, target, file):
        command, text = find(*line.removeprefix("/").partition(" ")[::2])
        upload = file and (file.name, file.read_bytes())
        target = self.old if target else None
        return await self.chat.command(channel, "admin", command.name, text, target=target, file=upload)

    def _holder(self, label):
        return next(p for p in reversed(self.chat.posts(CHANNEL)) if any(label in b for b in p.buttons))


class Discord(_ChatApp):
    name, emulator = "discord", DiscordEmulator

    @property
    def place(self):
        return Place(f"discord:{GUILD}", f"discord:{self.chat.channel(CHANNEL).id}")

    @property
    def mention(self):
        return self.chat.mention("Mira")

    async def command(self, line, *, target=None, file=None, private=False):
        return await self._shown(await self._send(CHANNEL, line, target, file))

    async def press(self, _answer, label):
        return await self._shown(await self.chat.press(self._holder(label), label, "admin"))

    async def _shown(self, interaction):
        answers = [await self.hub.answers.get()]
        if interaction.kind == SUBMIT:  # A form's submission, after the answer that opened it.
            answers.append(await self.hub.answers.get())
        if answers[-1]:
            await soon(lambda: not interaction.spinning)
        return accepted(answers[-1])


class Telegram(_ChatApp):
    name, emulator = "telegram", TelegramEmulator

    @property
    def place(self):
        space = f"telegram:{self.chat._open(CHANNEL).raw['id']}"
        return Place(space, space)

    @property
    def mention(self):
        return self.mira

    async def command(self, line, *, target=None, file=None, private=False):
        channel, before = "@admin" if private else CHANNEL, self._said()
        await self._send(channel, line, target, file)
        return await self._shown(channel, before)

    async def press(self, _answer, label):
        before = self._said()
        await self.chat.press(self._holder(label), label, "admin")
        return await self._shown(CHANNEL, before)

    def _said(self):
        self.hub.announced.clear()
        return len(self.chat.writes) + len(self.chat.toasts)

    async def _shown(self, channel, before):
        answer = accepted(await self.hub.answers.get())
        if answer and answer.file:
            await soon(lambda: self.chat.posts(channel)[-1].file)
        elif answer and answer.text and channel == CHANNEL and not self.chat.unanswered:
            await self.hub.announced.wait()
        elif answer and answer.text:
            await soon(lambda: len(self.chat.writes) + len(self.chat.toasts) > before)
        return answer


class Http(Interface):
    name, place = "http", Place("web:api", "web:1", private=True)
    asker, mira, mention = OPERATOR.id, "web:mira", "web:mira"

    def lacks(self, recipe):
        return recipe.command.takes_file and "the API takes no files"

    async def begin(self, port):
        headers = {"Authorization": f"Bearer {WEB_TOKEN}"}
        client = aiohttp.ClientSession(f"http://127.0.0.1:{port}", headers=headers)
        self._client = await self.enter_async_context(client)
        async with client.get("/api/sessions") as response:
            self._session = (await response.json())["sessions"][-1]["session_id"]

    async def _post(self, route, body):
        current = self.hub._core.room(self.place).session
        path = f"/api/sessions/{current.id if current else self._session}/{route}"
        async with self._client.post(path, json=body) as response:
            data = await response.read()
            if not response.ok:
                raise RefusedError(data.decode())
            return Answered.model_validate_json(data) if data else None

    async def say(self, text):
        await self._post("messages", {"message": text})

    async def command(self, line, *, target=None, file=None, private=False):
        return await self._post("commands", {"command": line, "message_id": target and str(target)})

    async def press(self, answer, label):
        action = next(button.action for button in answer.buttons if label in button.label)
        return await self._post("presses", {"action": action})


class Terminal(Interface):
    """Lines go in as the prompt would hand them over. Drawing them on a screen is left out."""

    name, place = "terminal", PLACE
    asker, mira, mention = "terminal:local", "terminal:mira", "terminal:mira"

    def lacks(self, recipe):
        return recipe.far_back and "it cannot point at a message"

    async def begin(self, port):
        transcript = Transcript()

        async def show(post, view):
            transcript.update(post, view)

        platform = TerminalPlatform(show, live=False)
        self._transcript, self._lines = transcript, Lines(self.hub, platform, transcript)
        await self.hub.attach(platform)

    async def say(self, text):
        accepted(await self._lines.send(text))

    async def command(self, line, *, target=None, file=None, private=False):
        return accepted(await self._lines.send(f"{line} {file or ''}"))

    async def press(self, answer, label):
        self._transcript.asked = answer.buttons
        return await self.command(f"/{[label in each.label for each in answer.buttons].index(True) + 1}")


INTERFACES = {each.name: each for each in (Discord, Telegram, Http, Terminal)}
