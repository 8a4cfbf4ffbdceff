"""Wire storage, the core and the platforms together, and take them apart in order."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from adapters.cli.config import Config
from adapters.cli.lifecycle import without_modules
from adapters.web.settings import WebSettings
from bot.context.backends import open_backends
from bot.errors import SetupError
from bot.hub import Hub
from bot.workers.share import OnePlatform, Share
from storage.database import CannotOpenError, Database, is_postgres, sqlite_path

Adapter: TypeAlias = Callable[[Hub], Coroutine[Any, Any, None]]


def platforms(config: Config) -> list[Adapter]:
    """Those that are configured. An SDK is imported only then."""
    adapters: list[Adapter] = []
    if config.discord.token:
        from adapters.discord import client as discord

        adapters.append(partial(discord.serve, config.discord))
    if config.telegram.token:
        # For Telegram Passport and httpx's command line, which would take 10 MB.
        with without_modules("cryptography", "httpx._main"):
            from adapters.telegram import client as telegram

        adapters.append(partial(telegram.serve, config.telegram))
    if config.web:
        adapters.append(partial(_web, config.web, config.storage.url))
    if config.metrics and adapters:
        from adapters.cli import metrics

        adapters.insert(0, partial(metrics.serve, config.metrics))
    return adapters


async def _web(settings: WebSettings, database_url: str, hub: Hub) -> None:
    from adapters.web import server

    database = sqlite_path(database_url)
    await server.serve(settings, (database.parent if database else Path("data")) / "web-token", hub)


def terminal() -> list[Adapter]:
    from adapters.terminal import chat

    return [chat.serve]


def lone_share(config: Config) -> Share:
    """On PostgreSQL only the terminal's chat runs alone, and workers may be serving the other spaces."""
    return OnePlatform("terminal") if is_postgres(config.storage.url) else Share()


async def open_database(config: Config) -> Database:
    try:
        return await Database.open(config.storage.url, serving=True)
    except CannotOpenError as error:
        raise SetupError(str(error)) from None


@contextlib.asynccontextmanager
async def open_hub(config: Config, share: Share | None = None) -> AsyncIterator[Hub]:
    async with (
        contextlib.aclosing(await open_database(config)) as database,
        open_backends(config.models) as backends,
        Hub.open(config, database, backends, share) as hub,
    ):
        yield hub


async def serve(hub: Hub, adapters: Sequence[Adapter]) -> None:
    """Until an adapter ends, or this is cancelled."""
    tasks = [asyncio.create_task(adapter(hub)) for adapter in adapters]
    try:
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in ended:
            task.result()
    finally:
        await hub.wind_down()
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
