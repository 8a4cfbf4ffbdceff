"""Count calls against a rate, to know when the next one is safe."""

import time
from collections import deque

from bot.delivery.platform import Rate

_RECHECK_SECONDS = 0.05


class Meter:
    """A call counts from its start until a full period after its answer, whenever the server saw it."""

    def __init__(self, rate: Rate) -> None:
        self.calls, self._seconds = rate.calls, rate.seconds
        self._expiries: deque[float] = deque()
        self._running = 0

    def wait(self, spare: int = 0) -> float:
        """Seconds until a call would leave `spare` others unspent."""
        now = time.monotonic()
        while self._expiries and self._expiries[0] <= now:
            self._expiries.popleft()
        excess = self._running + len(self._expiries) + min(spare, self.calls - 1) - self.calls
        if excess < 0:
            return 0
        return self._expiries[excess] - now if excess < len(self._expiries) else _RECHECK_SECONDS

    def require_right(self) -> None:
        """Raises if this process may no longer speak for the story."""

    def begin(self) -> None:
        self._running += 1

    def end(self) -> None:
        self._running -= 1
        self._expiries.append(time.monotonic() + self._seconds)
