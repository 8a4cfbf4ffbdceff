"""When a model fails before its first text, the one that its table names as `fallback` takes over."""

import logging
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from bot import metrics
from bot.context.budget import Backend
from bot.models.interface import ContextOverflowError, ModelError, Reply
from bot.moderation.ledger import LimitError

if TYPE_CHECKING:
    from bot.session.calls import Call

log = logging.getLogger(__name__)

_REST_SECONDS = 30
"""For so long a model that failed is passed over in that space, so that not every turn waits for it."""


async def covering(
    call: "Call", reply: Reply, attempt: Callable[[], Awaitable[None]], needs: int = 0
) -> None:
    """`attempt` asks `call.backend` for `reply`. A fallback must have room for `needs` tokens."""
    passed: list[Backend] = []
    while True:
        backend, spare = call.backend, _spare(call, needs)
        if spare is None or time.monotonic() >= backend.rests_until:
            try:
                return await attempt()
            except ContextOverflowError:
                raise
            except ModelError as error:
                if spare is None or isinstance(error, LimitError) or reply.text or reply.steps:
                    for rested in passed:  # A retry has more hope with them.
                        rested.rests_until = 0
                    raise
                log.warning("Falling back on the model %s. %s", spare.name, error)
                backend.rests_until = time.monotonic() + _REST_SECONDS
        metrics.sink.fell_back(backend.name)
        passed.append(backend)
        call.stands_in_for, call.backend = call.stands_in_for or backend.name, spare
        reply.reasoning, reply.usage, reply.ending, reply.memory = "", None, None, None


def room_in(call: "Call", backend: Backend) -> int:
    """The most that a prompt for a fallback may hold."""
    # The story's scale was measured on another tokenizer, so one below 1 is not trusted.
    return backend.budget(backend.window, max(1, call.session.token_scale)).total


def noted(call: "Call", note: str) -> str:
    if not (call.stands_in_for and call.reply.text):
        return note
    return f"{note} Written by {call.backend.name}, as {call.stands_in_for} did not answer.".lstrip()


def _spare(call: "Call", needs: int) -> Backend | None:
    if (name := call.backend.settings.fallback) is None:
        return None
    place = call.payer.place
    spare = call.core.backend(place, call.payer.space.policy(place), name)
    # A channel may be kept to certain models so that its text goes to no other provider.
    return spare if spare.name == name and room_in(call, spare) >= needs else None
