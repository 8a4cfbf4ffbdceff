"""The real core and database on a platform that is only a list, for tests of the rules themselves."""

import asyncio
import contextlib
import itertools
from dataclasses import dataclass

from adapters.cli.config import Config
from bot.context.backends import open_backends
from bot.delivery.platform import Abilities, Pace, PostGoneError, View
from bot.delivery.splitting import split
from bot.events import Person, Place, Posted, Request, Upload
from bot.hub import Hub
from storage.database import Database
from tests import databases

HALL = Place("test:space", "test:hall")


@dataclass(eq=False)
class Shown:
    id: int
    place: Place
    view: View

    @property
    def text(self):
        return self.view.text

    @property
    def labels(self):
        return [button.label for button in self.view.buttons]


class ListPlatform:
    name = "test"

    def __init__(self, **abilities):
        self.abilities = Abilities(**{"private_answers": True, "form_length": 4000} | abilities)
        self.shown: dict[int, Shown] = {}
        self.ids = itertools.count(1)
        self.threads, self.files = False, []

    def pace(self, place):
        return Pace(place.channel, (), 0.01)

    def split(self, text):
        return split(text, lambda part: len(part) <= 1800)

    def link(self, place, post):
        return f"https://chat.example/{post}"

    async def post(self, place, view, key):
        post = next(self.ids)
        self.shown[post] = Shown(post, place, view)
        return post

    async def post_file(self, place, file):
        self.files.append(file)
        return await self.post(place, View("", note=f"File: {file.name}"), "")

    async def revise(self, place, post, view):
        if post not in self.shown:
            raise PostGoneError
        self.shown[post].view = view

    async def remove(self, place, post):
        self.shown.pop(post, None)

    async def typing(self, place):
        pass

    async def opening(self, place):
        return None

    async def open_thread(self, place, title):
        return Place(place.space, f"test:thread{next(self.ids)}", place.channel) if self.threads else None


class Stage:
    """`tables` are config tables. `backends` stands in for the configured models, if given.

    People are named by strings, and "admin" is a moderator. Each call waits until the channel is
    quiet again, unless `wait=False`.
    """

    def __init__(self, folder, *, backends=None, platform=None, **tables):
        self.url = databases.ready_url(folder)
        self.tables = {"access": {"open": True}, "limits": {"enabled": False}} | tables
        self.platform, self.backends, self.place = platform or ListPlatform(), backends, HALL

    async def __aenter__(self):
        self.database = await Database.open(self.url)
        await self._start()
        return self

    async def __aexit__(self, *_):
        await self._stack.aclose()
        await self.database.aclose()

    async def _start(self):
        config = Config.model_validate(self.tables)
        self._stack = stack = contextlib.AsyncExitStack()
        backends = self.backends or await stack.enter_async_context(open_backends(config.models))
        self.hub = await stack.enter_async_context(Hub.open(config, self.database, backends))
        await self.hub.attach(self.platform)

    async def crash(self):
        """Drop everything that is running, and start again on the same database."""
        await self._stack.aclose()
        await self._start()

    async def quiet(self):
        async with asyncio.timeout(30):
            await self.hub.idle(self.place)

    async def say(self, name, text, *, wait=True, addressed=True, files=None, **fields):
        post = next(self.platform.ids)
        uploads = tuple(Upload(key, len(data), _reader(data)) for key, data in (files or {}).items())
        fields |= {"text": text, "addressed": addressed, "uploads": uploads}
        await self.hub.receive(Posted(place=self.place, post=post, author=person(name), **fields))
        return await self._settled(post, wait)

    async def command(self, name, line, *, target=None, wait=True):
        """`target` is a post's id, or one of `posts`."""
        command, _, text = line.removeprefix("/").partition(" ")
        request = Request(place=self.place, person=person(name), target=getattr(target, "id", target))
        return await self._settled(await self.hub.command(request, command, text), wait)

    async def import_file(self, name, file_name, data, *, wait=True):
        upload = Upload(file_name, len(data), _reader(data))
        request = Request(place=self.place, person=person(name), upload=upload)
        return await self._settled(await self.hub.command(request, "import"), wait)

    async def press(self, name, holder, label, *, wait=True):
        """Press the first button of a post or an answer whose label contains `label`."""
        buttons = getattr(holder, "view", holder).buttons
        action = next(button.action for button in buttons if label in button.label)
        answer = await self.hub.press(Request(place=self.place, person=person(name)), action)
        return await self._settled(answer, wait)

    async def submit(self, name, answer, text):
        request = Request(place=self.place, person=person(name))
        return await self._settled(await self.hub.press(request, answer.form.action, text), True)

    @property
    def posts(self):
        """What the bot shows in the channel, oldest first."""
        return [post for post in self.platform.shown.values() if post.place.channel == self.place.channel]

    def showing(self, words):
        """The latest post with these words in its text or note, or None."""
        return next((p for p in reversed(self.posts) if words in f"{p.text}\n{p.view.note}"), None)

    async def _settled(self, result, wait):
        if wait:
            await self.quiet()
        return result


def person(name):
    return Person(f"test:{name.lower()}", name, admin=name == "admin")


def _reader(data):
    async def read():
        return data

    return read
