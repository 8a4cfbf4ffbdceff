"""discord.py's client, with only the intents, caches and event work that Forktale needs."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import discord
from discord.state import ConnectionState

log = logging.getLogger(__name__)

_IDENTIFY_SECONDS = 5  # Discord's gap between two gateway sessions.
_CLOSE_SECONDS = 1


class GatewayUnreachableError(Exception):
    """The first connection to the gateway failed."""


class _State(ConnectionState["Connection"]):
    """Discord echoes each of our posts and previews. Drop those before a `Message` is built."""

    def parse_message_create(self, data: Any) -> None:
        if not self._is_echo(data):
            super().parse_message_create(data)

    def parse_message_update(self, data: Any) -> None:
        if "author" in data and not self._is_echo(data):
            super().parse_message_update(data)

    def _is_echo(self, data: Any) -> bool:
        by_webhook = "webhook_id" in data and data.get("application_id") == str(self.application_id)
        return by_webhook or int(data["author"]["id"]) == self.self_id

    async def close(self) -> None:
        # The library leaves its wait for more servers running.
        if self._ready_task:
            self._ready_task.cancel()
        await super().close()


class Connection(discord.Client):
    def __init__(self, shard_id: int | None = None, shard_count: int | None = None) -> None:
        super().__init__(
            shard_id=shard_id,
            shard_count=shard_count,
            intents=discord.Intents(guilds=True, messages=True, reactions=True, message_content=True),
            allowed_mentions=discord.AllowedMentions.none(),
            max_messages=None,
            member_cache_flags=discord.MemberCacheFlags.none(),
            max_ratelimit_timeout=30,  # The least that the library takes.
        )
        self._routes: Mapping[str, Callable[..., None]] = {}
        self._before_new_session: Callable[[], Awaitable[None]] | None = None
        self._next_identify = 0.0

    async def listen(
        self, routes: Mapping[str, Callable[..., None]], before_new_session: Callable[[], Awaitable[None]]
    ) -> None:
        """Stay connected. `before_new_session` runs when a reconnect cannot resume."""
        self._routes, self._before_new_session = routes, before_new_session
        await self.connect()

    def dispatch(self, event: str, /, *args: Any, **kwargs: Any) -> None:
        if route := self._routes.get(event):
            try:
                route(*args)
            except Exception:  # It would end the connection.
                log.exception("The Discord event %s could not be handled.", event)
        elif event == "disconnect" and self.ws is None:
            # The library's retry assumes an earlier connection, and fails with an AttributeError.
            raise GatewayUnreachableError

    async def before_identify_hook(self, shard_id: int | None, *, initial: bool = False) -> None:
        if not initial and self._before_new_session:
            await asyncio.sleep(self._next_identify - self.loop.time())
            await self._before_new_session()
        self._next_identify = self.loop.time() + _IDENTIFY_SECONDS

    async def close(self) -> None:
        try:
            # On a dead network the closing handshake would take 30 s.
            await asyncio.wait_for(super().close(), _CLOSE_SECONDS)
        except TimeoutError:
            await self.http.close()

    def _get_state(self, **options: Any) -> Any:
        return _State(
            dispatch=self.dispatch, handlers=self._handlers, hooks=self._hooks, http=self.http, **options
        )
