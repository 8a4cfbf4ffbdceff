"""Serve the page and the API inside the bot's own event loop."""

import asyncio
import contextlib
import logging
import socket
from collections.abc import Generator
from pathlib import Path

import uvicorn

from adapters.web import app
from adapters.web.gate import Gate
from adapters.web.keys import Keys, token_kept_in
from adapters.web.platform import Web
from adapters.web.settings import WebSettings
from bot.errors import SetupError
from bot.hub import Hub

log = logging.getLogger(__name__)

_SHUTDOWN_SECONDS = 2
_SHORT_TOKEN = 16
_LOOPBACK = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Generator[None]:
        """The command line handles them, and stops every adapter in order."""
        yield


async def serve(settings: WebSettings, token_file: Path, hub: Hub) -> None:
    """Until cancelled. `token_file` is used if the config has no token."""
    with listen(settings) as listener:
        keys, closing = Keys(token_of(settings, token_file), settings.link_minutes * 60), asyncio.Event()
        await hub.attach(Web())
        open_atlas(hub, keys, settings, listener)
        await run(app.build(hub.atlas, keys, settings.public_url, closing), settings, listener, closing)


def token_of(settings: WebSettings, token_file: Path) -> str:
    token = settings.token.get_secret_value() if settings.token else token_kept_in(token_file)
    if len(token) < _SHORT_TOKEN:
        log.warning("web.token is short enough to guess; give it %d characters or more.", _SHORT_TOKEN)
    return token


def open_atlas(hub: Hub, keys: Keys, settings: WebSettings, listener: socket.socket) -> None:
    address = settings.public_url or _local(settings, listener)
    # After the #, because a browser sends that part to no server, log or other site.
    hub.atlas.open(lambda visit: f"{address}/#key={keys.issue(visit)}", keys.withdraw)


async def run(gate: Gate, settings: WebSettings, listener: socket.socket, closing: asyncio.Event) -> None:
    config = uvicorn.Config(
        gate,
        log_config=None,
        log_level=logging.ERROR,
        access_log=False,  # An EventSource's address holds its token.
        lifespan="off",
        ws="none",
        server_header=False,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    server = _Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    log.info("The story map and the API are at %s", _local(settings, listener))
    try:
        await asyncio.shield(serving)
    finally:
        closing.set()
        server.should_exit = True
        await asyncio.wait([serving])


def _local(settings: WebSettings, listener: socket.socket) -> str:
    host = _LOOPBACK.get(settings.host, settings.host)
    return f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"


def listen(settings: WebSettings, *, shared: bool = False) -> socket.socket:
    """Workers on one machine share the port."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, reuse_port=shared)
    except (OSError, TypeError, UnicodeError) as error:
        cause = (getattr(error, "strerror", None) or str(error)).partition(" (while")[0]
        where = f"{settings.host} port {settings.port}"
        raise SetupError(
            f"Cannot serve the page on {where} ({cause}); change web.port or web.host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Connections inherit it.
    return listener
