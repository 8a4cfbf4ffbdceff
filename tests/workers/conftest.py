import asyncio
import contextlib

import pytest

from adapters.cli import working
from adapters.cli.config import Config
from bot.workers.partitions import TELEGRAM_PARTITIONS, Kind, partition_of
from tests import databases
from tests.emulators.telegram import TelegramEmulator
from tests.harness import Bot, until
from tests.workers.fleet import TOKEN, free_port


@pytest.fixture
async def chat():
    async with TelegramEmulator(limits=False) as emulator:
        yield emulator


class Team:
    """Workers in this process, which start faster than `Fleet`'s. They share only the database."""

    def __init__(self, chat, model, folder, size=2, **tables):
        self.chat, self.size = chat, size
        self.tables = Bot(chat, model, folder, **tables).tables
        self.url = self.tables["storage"]["url"]
        self.workers, self.pages, self.tasks = [], {}, {}

    async def __aenter__(self):
        async with contextlib.AsyncExitStack() as stack:
            for _ in range(self.size):
                port = free_port()
                config = Config.model_validate(self.tables | {"web": {"port": port, "token": TOKEN}})
                worker, serve = await working.prepare(config, stack)
                self.workers.append(worker)
                self.pages[worker], self.tasks[worker] = (
                    f"http://127.0.0.1:{port}",
                    asyncio.create_task(serve()),
                )
                stack.push_async_callback(self.stop, worker)
            await self.settled()
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_):
        await self._stack.aclose()

    async def stop(self, worker):
        self.tasks[worker].cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await self.tasks[worker]

    async def settled(self):
        def even():
            living = [worker for worker, task in self.tasks.items() if not task.done()]
            serving = [[p.kind for p, tenure in each.tenures.items() if tenure.hub] for each in living]
            shares = {kinds.count(Kind.TELEGRAM) for kinds in serving}
            return shares == {TELEGRAM_PARTITIONS // len(living)} and any(
                Kind.REST in each for each in serving
            )

        await until(even, 40)

    def tenure(self, channel):
        space = f"telegram:{self.chat._open(channel).raw['id']}"
        partition = partition_of(space, False, {Kind.TELEGRAM: TELEGRAM_PARTITIONS})
        owners = (worker for worker, task in self.tasks.items() if not task.done())
        return next(worker.tenures[partition] for worker in owners if partition in worker.tenures)

    def owner(self, channel):
        return self.tenure(channel).worker

    def other(self, channel):
        return next(worker for worker in self.workers if worker is not self.owner(channel))

    def group_of(self, worker, name="hall"):
        return next(f"{name}{n}" for n in range(1000) if self.owner(f"{name}{n}") is worker)

    def value(self, query):
        return databases.query(self.url, query)[0][0]


async def says(chat, channel, words):
    """The bot's finished post that holds them."""

    def found():
        return [
            post
            for post in chat.posts(channel)
            if post.ours and words in post.text and "⏹" not in post.buttons
        ]

    return (await until(found, 30))[-1]
