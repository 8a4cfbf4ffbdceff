"""The floor: the same libraries and emulators answering a command with no storage and no rules."""

import asyncio
import contextlib
import statistics

import aiohttp
import discord
import telegram
import uvicorn
import yarl
from fastapi import FastAPI

from benchmarks.commands.interfaces import CHANNEL, soon
from benchmarks.commands.timing import free_port, sampling
from tests.emulators.discord import DiscordEmulator
from tests.emulators.telegram import TelegramEmulator


@contextlib.asynccontextmanager
async def _beside(work):
    task = asyncio.create_task(work)
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


@contextlib.asynccontextmanager
async def _discord():
    async with (
        DiscordEmulator(limits=False) as chat,
        discord.Client(intents=discord.Intents(guilds=True)) as bot,
    ):
        config, _ = chat.config(), chat.channel(CHANNEL)
        discord.http.Route.BASE = config["api_url"]
        discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(config["gateway_url"])

        @bot.event
        async def on_interaction(interaction):
            await interaction.response.send_message("Here.", ephemeral=True)

        await bot.login(config["token"])
        only = {"type": 1, "name": "ping", "description": "Answer."}
        await bot.http.bulk_upsert_global_commands(bot.application_id, [only])
        async with _beside(bot.connect()):
            await bot.wait_until_ready()
            yield lambda: chat.command(CHANNEL, "admin", "ping")


@contextlib.asynccontextmanager
async def _telegram():
    async with TelegramEmulator(limits=False) as chat:
        config, sent = chat.config(), asyncio.Queue()
        async with telegram.Bot(config["token"], base_url=f"{config['api_url']}/bot") as bot:

            async def relay():
                offset = None
                while True:
                    for update in await bot.get_updates(offset, timeout=30):
                        offset = update.update_id + 1
                        sent.put_nowait(await bot.send_message(update.message.chat_id, "Here."))

            async def ask():
                await chat.command(CHANNEL, "admin", "ping")
                await sent.get()

            async with _beside(relay()):
                yield ask


@contextlib.asynccontextmanager
async def _http():
    app, port = FastAPI(), free_port()

    @app.post("/")
    async def answer(body: dict) -> dict:
        return body

    server = uvicorn.Server(uvicorn.Config(app, port=port, log_config=None, lifespan="off", ws="none"))
    serving = asyncio.create_task(server.serve())
    await soon(lambda: server.started)
    async with aiohttp.ClientSession() as client:

        async def ask():
            async with client.post(f"http://127.0.0.1:{port}/", json={"command": "/ping"}) as response:
                await response.json()

        yield ask
    server.should_exit = True
    await serving


RELAYS = {"discord": _discord, "telegram": _telegram, "http": _http}


async def floor(name):
    """Median milliseconds. The terminal has no transport to compare with."""
    times = []
    async with asyncio.timeout(60), RELAYS[name]() as ask:
        for _ in range(21):
            await asyncio.sleep(0.005)
            with sampling() as sample:
                await ask()
            times.append(sample.ms)
    return statistics.median(times)
