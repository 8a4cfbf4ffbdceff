"""Updates that pass through the database, from the webhook or the poller to the core that owns their chat."""

import asyncio
import time
from typing import Any

import orjson

from adapters.telegram import ids
from adapters.telegram.polling import UPDATE_KINDS, Job, Turns
from adapters.telegram.routing import persist
from bot.workers.handover import Handover, Parcel
from bot.workers.partitions import TELEGRAM_PARTITIONS, Kind, partition_of
from bot.workers.share import EVENTS

_KEPT_SECONDS = 86_400  # As long as Telegram keeps them.
_LATE_SECONDS = 3
"""A post that has waited longer may have more behind it, and one reply should answer them all."""


def parcel_of(update: dict[str, Any], *, divided: bool, missed: bool = False) -> tuple[int, Parcel] | None:
    """With its chat. None for an update that has no chat, which no core would act on."""
    about: Any = next((update[kind] for kind in UPDATE_KINDS if kind in update), {})
    if (chat := (about.get("chat") or about.get("message", {}).get("chat", {})).get("id")) is None:
        return None
    partition = partition_of(ids.space_of(chat), False, {Kind.TELEGRAM: TELEGRAM_PARTITIONS})
    body = orjson.dumps([0 if missed else time.time(), update])
    address = str(partition) if divided else EVENTS
    return chat, Parcel(address, update["update_id"], time.time() + _KEPT_SECONDS, body)


def plan_sending(handover: Handover, update: dict[str, Any], missed: bool) -> Job | None:
    """For the poller, which acknowledges an update once its job has ended."""
    if (found := parcel_of(update, divided=True, missed=missed)) is None:
        return None
    chat, parcel = found
    return Job((chat,), lambda: persist(lambda: handover.send(parcel)))


def take(turns: Turns, parcel: Parcel) -> asyncio.Task[None] | None:
    arrived, update = orjson.loads(parcel.body)
    return turns.start(update, time.time() - arrived > _LATE_SECONDS)
