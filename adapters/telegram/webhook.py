"""Telegram's webhook. An update is acknowledged only once it is stored, so any worker can take it."""

import asyncio
import logging
import os
import secrets
import socket

import orjson
from aiohttp import web
from telegram.error import BadRequest, TelegramError

from adapters.telegram.handing import Sender
from adapters.telegram.polling import FIRST_PAUSE, LONGEST_PAUSE, UPDATE_KINDS
from adapters.telegram.settings import TelegramSettings
from adapters.telegram.transport import Api
from bot.errors import SetupError
from bot.workers.share import UnavailableError

log = logging.getLogger(__name__)

SECRET_HEADER = "X-Telegram-Bot-Api-Secret-Token"
_MOST_BYTES = 1 << 20


async def register(api: Api, settings: TelegramSettings) -> None:
    request = {
        "url": settings.webhook_url,
        "secret_token": _secret(settings),
        "allowed_updates": UPDATE_KINDS,
    }
    pause = FIRST_PAUSE
    while True:
        try:
            await api.call("setWebhook", request)
        except BadRequest as error:
            raise SetupError(f"Telegram refused telegram.webhook_url ({error.message}).") from None
        except TelegramError as error:
            log.warning("Could not set the Telegram webhook (%s); trying again.", error)
            await asyncio.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE)
        else:
            return


async def serve(settings: TelegramSettings, sender: Sender) -> None:
    """Until cancelled. It answers on any path, since a proxy may have changed that."""
    secret = _secret(settings).encode()

    async def receive(request: web.Request) -> web.Response:
        if not secrets.compare_digest(
            request.headers.get(SECRET_HEADER, "").encode(errors="replace"), secret
        ):
            return web.Response(status=403, text="The secret is wrong.")
        try:
            update = orjson.loads(await request.read())
            found = sender.parcel_of(update)
            if type(update["update_id"]) is not int or not 0 <= update["update_id"] < 1 << 63:
                raise ValueError
        except (ValueError, KeyError, TypeError, AttributeError):
            return web.Response(status=400, text="That is not an update.")
        try:
            if found:
                await sender.send(update, found[1])
        except UnavailableError:
            return web.Response(status=503, text="It could not be stored; send it again.")
        return web.Response()

    app = web.Application(client_max_size=_MOST_BYTES)
    app.router.add_post("/{path:.*}", receive)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await _listen(runner, settings, shared=sender.divided and hasattr(socket, "SO_REUSEPORT"))
        await asyncio.Future()
    finally:
        await runner.cleanup()


async def _listen(runner: web.AppRunner, settings: TelegramSettings, *, shared: bool) -> None:
    host, port = settings.webhook_host, settings.webhook_port
    try:
        await web.TCPSite(runner, host, port, reuse_port=shared).start()
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0
        raise SetupError(
            f"Cannot serve Telegram's webhook on {host}:{port} "
            f"({os.strerror(number) if number > 0 else 'no such host'}); "
            "change telegram.webhook_host or telegram.webhook_port."
        ) from None
    log.info("Telegram's webhook is served on %s port %d.", host, runner.addresses[0][1])


def _secret(settings: TelegramSettings) -> str:
    assert settings.webhook_secret
    return settings.webhook_secret.get_secret_value()
