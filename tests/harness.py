"""Run the real program in this process, against emulators on loopback."""

import asyncio
import contextlib

from adapters.cli import serving
from adapters.cli.config import Config
from tests import databases


async def until(condition, seconds=15):
    """The condition's first true value."""
    async with asyncio.timeout(seconds):
        while not (value := condition()):  # noqa: ASYNC110
            await asyncio.sleep(0.005)
    return value


class Bot:
    """`tables` are merged over a config that serves everyone, without limits."""

    def __init__(self, chat, model, folder, provider="custom", **tables):
        self.chat, self.model, self.folder = chat, model, folder
        self.tables = {
            "storage": {"url": databases.ready_url(folder)},
            chat.name: chat.config(),
            "models": {"main": {"context_window": 128_000} | model.config(provider)},
            "access": {"open": True},
            "limits": {"enabled": False},
        }
        for name, table in tables.items():
            self.tables[name] = self.tables.get(name, {}) | table
        self.hub = self._task = None

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, *_):
        await self.stop()

    async def start(self):
        self.chat.connected = False
        self._task = asyncio.create_task(self._serve(Config.model_validate(self.tables)))
        await until(lambda: self.chat.connected or self._task.done())
        if self._task.done():
            task, self._task = self._task, None
            task.result()

    async def stop(self):
        if task := self._task:
            self._task = None
            task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await task

    async def restart(self):
        await self.stop()
        await self.start()

    async def _serve(self, config):
        async with serving.open_hub(config) as self.hub:
            await serving.serve(self.hub, serving.platforms(config))
