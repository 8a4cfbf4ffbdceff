"""Refuse work politely before it piles up."""

import contextlib
from collections.abc import Iterator

from bot import metrics
from bot.errors import Refusal
from bot.moderation.ledger import LimitError

BUSY = "I am writing as many replies as I can at once. Try again in a moment."
BEHIND = "I am too far behind with my posts here. Try again once I have caught up."
MOST_OWED = 50
"""With this many posts waiting for one rate budget, nobody can ask for more."""
MOST_NOTICES = 60
"""With this many, even a refusal goes unsaid."""


class Capacity:
    """Counts model calls, those that wait on a spending limit included."""

    def __init__(self, most: int) -> None:
        self._most, self._running = most, 0

    def __len__(self) -> int:
        return self._running

    def require_room(self, calls: int, owed: int) -> None:
        """For `calls` more, in a channel where `owed` posts are waiting."""
        if owed >= MOST_OWED:
            metrics.sink.overloaded("deliveries")
            raise Refusal(BEHIND)
        if calls and self._running + calls > self._most:
            metrics.sink.overloaded("model_calls")
            raise Refusal(BUSY)

    @contextlib.contextmanager
    def taken(self) -> Iterator[None]:
        """Checks again, since a reply may be admitted long before it starts."""
        if self._running >= self._most:
            metrics.sink.overloaded("model_calls")
            raise LimitError(BUSY)
        self._running += 1
        try:
            yield
        finally:
            self._running -= 1
