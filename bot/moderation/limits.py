"""How often one person may set a model to work."""

import math
import time
from collections import Counter, deque

from bot.config import Limits
from bot.errors import Refusal
from bot.events import Person

_MINUTE = 60


class RequestLimit:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._recent: deque[tuple[float, str]] = deque()
        self._counts: Counter[str] = Counter()

    def spend(self, person: Person, count: int = 1) -> None:
        """All `count` requests, or none."""
        if not self._limits.enabled:
            return
        now, most = time.monotonic(), self._limits.requests_per_minute
        while self._recent and self._recent[0][0] <= now - _MINUTE:
            _, person_id = self._recent.popleft()
            self._counts[person_id] -= 1
            if not self._counts[person_id]:
                del self._counts[person_id]
        if count > most:
            raise Refusal(f"The limit is {most} requests a minute for each person, and that needs {count}.")
        if (excess := self._counts[person.id] + count - most) > 0:
            oldest = [at for at, person_id in self._recent if person_id == person.id][excess - 1]
            seconds = math.ceil(oldest + _MINUTE - now)
            raise Refusal(f"The limit is {most} requests a minute for each person. Try again in {seconds} s.")
        self._recent.extend([(now, person.id)] * count)
        self._counts[person.id] += count
