"""The bill's ceiling. The most that a call can cost is set aside before it, so calls cannot overshoot."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from bot.context.prices import Rates
from bot.errors import Refusal
from bot.models.interface import ModelError
from bot.moderation.limits import DAY, Limit, Period
from storage.records import Spent

_WARN_AT = 0.8
_AMPLE_OUTPUT = 4096
"""With less than this to spare, a call first waits for the others to show what they really cost."""
_LEAST_OUTPUT = 16


class LimitError(ModelError):
    """A call was not made, because of a limit or a pause."""


def today() -> int:
    return int(time.time() // DAY)


def first_day(period: Period, day: int) -> int:
    return day - (time.gmtime(day * DAY).tm_mday - 1) * (period == "month")


def amount_of(tokens: int, cost: float | None) -> Spent:
    return Spent(tokens, tokens * (cost is None), cost or 0)


@dataclass(eq=False, slots=True)
class _Account:
    days: dict[int, Spent] = field(default_factory=dict)
    holds: set["Hold"] = field(default_factory=set)
    turned_away: dict[str, float] = field(default_factory=dict)
    """By measure, what the last call that did not fit would have needed."""


@dataclass(eq=False, slots=True)
class Hold:
    accounts: Sequence[str]
    limits: Sequence[Limit]
    most_output: int
    amount: Spent
    settled: asyncio.Event = field(default_factory=asyncio.Event)


class Ledger:
    def __init__(self, history: Iterable[tuple[str, int, Spent]]) -> None:
        self._accounts: defaultdict[str, _Account] = defaultdict(_Account)
        self._month = first_day("month", today())
        for account, day, spent in history:
            self._accounts[account].days[day] = spent

    def spent(self, limit: Limit) -> float:
        account, first = self._accounts.get(limit.account), first_day(limit.period, today())
        days = account.days.items() if account else ()
        return float(sum(getattr(spent, limit.measure) for day, spent in days if day >= first))

    def require_room(self, limits: Sequence[Limit], rates: Rates | None) -> None:
        """Refuse at once what would only be turned away once its reply had begun."""
        for limit in binding(limits, rates):
            account = self._accounts.get(limit.account)
            if limit.amount - self.spent(limit) <= (
                account.turned_away.get(limit.measure, 0) if account else 0
            ):
                raise Refusal(_reached(limit))

    async def reserve(
        self, accounts: Sequence[str], limits: Sequence[Limit], rates: Rates | None, size: int, output: int
    ) -> Hold:
        """For a prompt of `size` tokens. Near a limit, the hold allows less than `output` in reply."""
        prompt = amount_of(size, rates and size * max(rates.input, rates.cache_write))
        each = amount_of(1, rates and rates.output)
        limits = binding(limits, rates)
        while True:
            most, tightest = min(
                ((self._affordable(limit, prompt, each), limit) for limit in limits), default=(math.inf, None)
            )
            if tightest is None or most >= min(output, _AMPLE_OUTPUT):
                break
            account = self._accounts[tightest.account]
            if account.holds:
                await next(iter(account.holds)).settled.wait()
            elif most >= min(output, _LEAST_OUTPUT):
                break
            else:
                needed = prompt.plus(each, min(output, _LEAST_OUTPUT))
                account.turned_away[tightest.measure] = getattr(needed, tightest.measure)
                raise LimitError(_reached(tightest))
        output = int(min(output, most))
        hold = Hold(accounts, limits, output, prompt.plus(each, output))
        for name in accounts:
            self._accounts[name].holds.add(hold)
        return hold

    def settle(self, hold: Hold, used: Spent) -> list[str]:
        """Returns a warning for each limit that this has brought near."""
        day, before = today(), [self.spent(limit) for limit in hold.limits]
        self._forget_before(first_day("month", day))
        for name in hold.accounts:
            account = self._accounts[name]
            account.holds.discard(hold)
            account.days[day] = account.days.get(day, Spent()).plus(used)
        hold.settled.set()
        return [
            f"Over {_WARN_AT:.0%} of the limit of {limit} is used. {limit.lifts()}"
            for limit, was in zip(hold.limits, before, strict=True)
            if was < limit.amount * _WARN_AT <= was + getattr(used, limit.measure)
        ]

    def _affordable(self, limit: Limit, prompt: Spent, each: Spent) -> float:
        """How many tokens of output the limit leaves room for."""
        held = sum(getattr(hold.amount, limit.measure) for hold in self._accounts[limit.account].holds)
        left: float = limit.amount - self.spent(limit) - held - getattr(prompt, limit.measure)
        price: float = getattr(each, limit.measure)
        return left / price if price else math.copysign(math.inf, left)

    def _forget_before(self, month: int) -> None:
        if month != self._month:
            self._month = month
            busy = {name: _Account(holds=old.holds) for name, old in self._accounts.items() if old.holds}
            self._accounts = defaultdict(_Account, busy)


def binding(limits: Sequence[Limit], rates: Rates | None) -> list[Limit]:
    """A model with no known price comes under token limits, and a free one under no money limit."""
    measures = ("tokens", "unpriced_tokens" if rates is None else "cost" if any(rates) else "")
    return [limit for limit in limits if limit.measure in measures]


def _reached(limit: Limit) -> str:
    return f"The limit of {limit} has been reached. {limit.lifts()}"
