"""Which limits a request comes under: the owner's, and those that a space's moderators set below them."""

import calendar
import math
import time
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias, cast

from bot.config import Limits
from bot.errors import Refusal
from bot.events import Person, Place
from bot.session.policy import Space

DAY = 86_400
_MINUTE = 60

Measure: TypeAlias = Literal["requests", "tokens", "unpriced_tokens", "cost"]
Period: TypeAlias = Literal["minute", "day", "month"]

EVERYTHING = "all"
EACH_PERSON, EACH_CHANNEL, THE_SPACE = "person", "channels", "space"


class Limit(NamedTuple):
    account: str
    measure: Measure
    period: Period
    amount: float
    whose: str
    """Finishes the phrase "$2.00 a day …"."""

    def __str__(self) -> str:
        return f"{amount_text(self.measure, self.amount)} a {self.period} {self.whose}"

    def lifts(self) -> str:
        today = time.gmtime()
        if self.period == "month":
            return f"It lifts on 1 {calendar.month_name[today.tm_mon % 12 + 1]}."
        hours, minutes = divmod(math.ceil((DAY - time.time() % DAY) / _MINUTE), 60)
        return f"It lifts in {f'{hours} h ' * bool(hours)}{minutes} min, at midnight UTC."


def amount_text(measure: Measure, amount: float) -> str:
    if measure == "cost":
        return f"${amount:,.{4 if 0 < abs(amount) < 0.1 else 2}f}"
    return f"{amount:,.0f} {measure.replace('_', ' ')}".removesuffix("s" * (amount == 1))


@dataclass(frozen=True, slots=True)
class Payer:
    """Whom a request counts against."""

    space: Space
    place: Place
    person: Person
    operator: bool
    """They run the program, so only the limits on everything apply."""

    @property
    def accounts(self) -> list[str]:
        """A thread's use also counts for its channel, or a new thread would be a way round a limit."""
        space, channels = self.place.space, filter(None, [self.place.channel, self.place.parent])
        inside = [f"{space} {each}" for each in (self.person.id, *channels)]
        return [EVERYTHING, f"person {self.person.id}", space, *inside]

    def limits(self, config: Limits) -> list[Limit]:
        if not config.enabled:
            return []
        found = [*self.owners_limits(config), *self._moderators()]
        return [limit for limit in found if limit.account == EVERYTHING] if self.operator else found

    def owners_limits(self, config: Limits) -> Iterator[Limit]:
        person, space = f"person {self.person.id}", self.place.space
        yield Limit(person, "requests", "minute", config.requests_per_minute, "for each person")
        for account, whose, dollars, tokens in (
            (person, "for each person", config.person_daily_usd, config.person_daily_tokens),
            (space, "for this space", config.space_daily_usd, config.space_daily_tokens),
            (EVERYTHING, "for the whole bot", config.total_daily_usd, config.total_daily_tokens),
        ):
            yield Limit(account, "cost", "day", dollars, whose)
            yield Limit(account, "unpriced_tokens", "day", tokens, whose)
        if config.total_monthly_usd is not None:
            yield Limit(EVERYTHING, "cost", "month", config.total_monthly_usd, "for the whole bot")

    def _moderators(self) -> Iterator[Limit]:
        place, person = self.place, self.person.id
        targets = {
            THE_SPACE: (place.space, "for this space"),
            EACH_PERSON: (f"{place.space} {person}", "for each person here"),
            EACH_CHANNEL: (f"{place.space} {place.parent or place.channel}", "for each channel"),
            f"person={person}": (f"{place.space} {person}", "for you"),
            f"channel={place.parent}": (f"{place.space} {place.parent}", "for this channel"),
            f"channel={place.channel}": (f"{place.space} {place.channel}", "for this channel"),
        }
        for target, measure, period, amount in set_in(self.space):
            if target in targets:
                yield Limit(targets[target][0], measure, period, amount, targets[target][1])


def set_in(space: Space) -> Iterator[tuple[str, Measure, Period, float]]:
    """The moderators' limits, each with its target."""
    for standing in space.standings["limit"].values():
        target, measure, period = standing.subject.split()
        yield target, cast(Measure, measure), cast(Period, period), float(standing.detail)


class RequestLog:
    """The last minute's requests."""

    def __init__(self) -> None:
        self._order: deque[str] = deque()
        self._times: defaultdict[str, deque[float]] = defaultdict(deque)

    def spend(self, limits: Sequence[Limit], count: int) -> None:
        """All `count` requests, or none."""
        now, rates = time.monotonic(), [limit for limit in limits if limit.measure == "requests"]
        self._forget_before(now - _MINUTE)
        for limit in rates:
            if count > limit.amount:
                raise Refusal(f"The limit is {limit}, and that needs {count}.")
            if (excess := len(self._times.get(limit.account, ())) + count - int(limit.amount)) > 0:
                seconds = math.ceil(self._times[limit.account][excess - 1] + _MINUTE - now)
                raise Refusal(f"The limit is {limit}. Try again in {seconds} s.")
        for account in {limit.account for limit in rates}:
            self.add(account, count)

    def add(self, account: str, count: int = 1) -> None:
        now = time.monotonic()
        self._forget_before(now - _MINUTE)
        self._order.extend([account] * count)
        self._times[account].extend([now] * count)

    def _forget_before(self, moment: float) -> None:
        while self._order and (times := self._times[self._order[0]])[0] <= moment:
            account = self._order.popleft()
            times.popleft()
            if not times:
                del self._times[account]
