"""On PostgreSQL, `forktale run` is a worker: it serves its part of the spaces, however many others run."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine
from functools import partial
from pathlib import Path
from typing import Any

from adapters.cli import lifecycle, serving
from adapters.cli.config import Config
from bot.context.backends import open_backends
from bot.hub import Hub
from bot.workers.partitions import TELEGRAM_PARTITIONS, Kind
from bot.workers.tenure import Duty
from bot.workers.worker import Worker


async def run(config: Config) -> None:
    lifecycle.allow_many_connections()
    async with contextlib.AsyncExitStack() as stack:
        worker, serve = await prepare(config, stack)
        seconds = config.operations.shutdown_seconds
        lifecycle.stop_on_sigterm(seconds, partial(_hand_over, worker, seconds))
        lifecycle.end_start_up()
        await serve()


async def prepare(
    config: Config, stack: contextlib.AsyncExitStack
) -> tuple[Worker, Callable[[], Coroutine[Any, Any, None]]]:
    """Check every token first, so that a worker with nothing to do yet still reports a bad one."""
    database = await serving.open_database(config)
    stack.push_async_callback(database.aclose)
    backends = await stack.enter_async_context(open_backends(config.models))
    worker = Worker(config, database, backends, config.storage.url)
    servers: list[Callable[[], Coroutine[Any, Any, None]]] = []
    duties = [Duty(Kind.REST, 1, _keep_the_rest)]
    if config.metrics:
        from adapters.cli import metrics

        servers.append(partial(metrics.serve, config.metrics, None))
    if config.discord.token:
        from adapters.discord import shards

        duties.append(
            Duty(Kind.DISCORD, await shards.count(config.discord), partial(shards.serve, config.discord))
        )
    if config.telegram.token:
        from adapters.telegram import client, handing, webhook

        api = await stack.enter_async_context(client.signed_in(config.telegram))
        duties.append(
            Duty(Kind.TELEGRAM, TELEGRAM_PARTITIONS, partial(client.serve_with, api, config.telegram))
        )
        if config.telegram.webhook_url:
            sender = handing.Sender(api, worker.handover, worker.tell_of_outage, divided=True)
            servers.append(partial(webhook.serve, config.telegram, sender))
    if config.web:
        from adapters.web.relay import Relay

        relay = stack.enter_context(Relay.open(config.web, Path("data/web-token"), worker))
        duties = [Duty(each.kind, each.total, partial(relay.beside, each)) for each in duties]
        servers.append(relay.serve)
    return worker, partial(_serve, worker, [*servers, partial(worker.run, duties)])


async def _serve(worker: Worker, parts: list[Callable[[], Coroutine[Any, Any, None]]]) -> None:
    *_, working = tasks = [asyncio.create_task(part()) for part in parts]
    try:
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in ended:
            task.result()
    finally:
        worker.grace = 0
        try:
            await asyncio.wait([working])
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)


async def _keep_the_rest(hub: Hub) -> None:
    """With no page to serve, only the daily sweep runs there."""
    hub.share.attached()
    await asyncio.Future()


def _hand_over(worker: Worker, seconds: float, cancel: lifecycle.Cancel) -> lifecycle.Cancel:
    """The worker ends by itself, once its partitions have gone."""
    worker.grace = seconds
    return cancel
