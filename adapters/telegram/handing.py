"""Updates that pass through the database, from the webhook or the poller to the core that owns their chat."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import orjson
from telegram import Message

from adapters.telegram import ids, reading
from adapters.telegram.polling import UPDATE_KINDS, Job, Turns
from adapters.telegram.routing import is_our_command, persist
from adapters.telegram.transport import Api
from bot.events import Place
from bot.session.outage import BLIP_SECONDS
from bot.workers.handover import Handover, Parcel
from bot.workers.partitions import TELEGRAM_PARTITIONS, Kind, partition_of
from bot.workers.share import EVENTS, UnavailableError

_KEPT_SECONDS = 86_400  # As long as Telegram keeps them.
_LATE_SECONDS = 3
"""A post that has waited longer may have more behind it, and one reply should answer them all."""


@dataclass
class Sender:
    api: Api
    handover: Handover
    tell_of_outage: Callable[[Place], Awaitable[None]]
    divided: bool
    _failing_since: float | None = None

    def parcel_of(self, update: dict[str, Any], missed: bool = False) -> tuple[int, Parcel] | None:
        """With its chat. None for an update that has no chat, which no core would act on."""
        about: Any = next((update[kind] for kind in UPDATE_KINDS if kind in update), {})
        if (chat := (about.get("chat") or about.get("message", {}).get("chat", {})).get("id")) is None:
            return None
        partition = partition_of(ids.space_of(chat), False, {Kind.TELEGRAM: TELEGRAM_PARTITIONS})
        body = orjson.dumps([0 if missed else time.time(), update])
        address = str(partition) if self.divided else EVENTS
        return chat, Parcel(address, update["update_id"], time.time() + _KEPT_SECONDS, body)

    def plan(self, update: dict[str, Any], missed: bool) -> Job | None:
        """For the poller, which acknowledges an update once its job has ended."""
        if (found := self.parcel_of(update, missed)) is None:
            return None
        chat, parcel = found
        return Job((chat,), partial(persist, partial(self.send, update, parcel)))

    async def send(self, update: dict[str, Any], parcel: Parcel) -> None:
        try:
            await self.handover.send(parcel)
        except UnavailableError:
            self._failing_since = self._failing_since or time.monotonic()
            if "message" in update and time.monotonic() > self._failing_since + BLIP_SECONDS:
                await self._tell_if_addressed(Message.de_json(update["message"], self.api))
            raise
        self._failing_since = None

    async def _tell_if_addressed(self, message: Message) -> None:
        said = reading.read(message, self.api.bot)
        if reading.addresses(message, said, self.api.bot) or is_our_command(message, said, self.api.bot):
            await self.tell_of_outage(ids.place_of_message(message))


def take(turns: Turns, parcel: Parcel) -> asyncio.Task[None] | None:
    arrived, update = orjson.loads(parcel.body)
    return turns.start(update, time.time() - arrived > _LATE_SECONDS)
