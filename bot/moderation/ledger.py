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
from storage import usage
from storage.database import Db
from storage.records import Spent

_WARN_AT = 0.8
_AMPLE_OUTPUT = 4096
"""With less than this to spare, a call first waits for the others to show what they really cost."""
_LEAST_OUTPUT = 16
_TURNED_AWAY_SECONDS = 60
_NOTHING = Spent()


class LimitError(ModelError):
    """A call was not made, because of a limit or a pause."""


class NoRoomError(LimitError):
    def __init__(self, limit: Limit, needed: float) -> None:
        too_big = f"This story's prompt alone is over the limit of {limit}. Try /compact or /topic."
        super().__init__(too_big if needed > limit.amount > 0 else _reached(limit))
        self.limit = limit


def today() -> int:
    return int(time.time() // DAY)


def first_day(period: Period, day: int) -> int:
    return day - (time.gmtime(day * DAY).tm_mday - 1) * (period == "month")


def amount_of(tokens: int, cost: float | None) -> Spent:
    return Spent(tokens, tokens * (cost is None), cost or 0)


def priced(rates: Rates | None, size: int) -> tuple[Spent, Spent]:
    """The most that a prompt of `size` tokens costs, and one token of output."""
    prompt = amount_of(size, rates and size * max(rates.input, rates.cache_write))
    return prompt, amount_of(1, rates and rates.output)


@dataclass(eq=False, slots=True)
class _Account:
    """Kept small, since each person and channel that is active in a month has one."""

    month: Spent = _NOTHING
    day: int = 0
    that_day: Spent = _NOTHING
    holds: list["Hold"] = field(default_factory=list)

    def add(self, day: int, spent: Spent) -> None:
        self.month = self.month.plus(spent)
        if day >= self.day:
            self.day, self.that_day = day, self.that_day.plus(spent) if day == self.day else spent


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
        self._turned_away: dict[tuple[str, ...], tuple[float, Limit, str]] = {}
        for account, day, spent in history:
            self._accounts[account].add(day, spent)

    def spent(self, limit: Limit) -> float:
        account, first = self._accounts.get(limit.account), first_day(limit.period, today())
        if account is None or account.day < first:
            return 0
        return float(getattr(account.month if limit.period == "month" else account.that_day, limit.measure))

    def turn_away(self, accounts: Sequence[str], error: NoRoomError) -> None:
        """Only for this person in this channel, since someone else's prompt may be smaller."""
        now = time.monotonic()
        self._turned_away = {key: each for key, each in self._turned_away.items() if each[0] > now}
        self._turned_away[tuple(accounts)] = now + _TURNED_AWAY_SECONDS, error.limit, str(error)

    def require_room(self, accounts: Sequence[str], limits: Sequence[Limit], rates: Rates | None) -> None:
        """Refuse at once what would only be turned away once its reply had begun."""
        until, tightest, reason = self._turned_away.get(tuple(accounts), (0, None, ""))
        for limit in binding(limits, rates):
            if self.spent(limit) >= limit.amount:
                raise Refusal(_reached(limit))
            if limit == tightest and time.monotonic() < until:
                raise Refusal(reason)

    async def reserve(
        self, accounts: Sequence[str], limits: Sequence[Limit], rates: Rates | None, size: int, output: int
    ) -> Hold:
        """For a prompt of `size` tokens. Near a limit, the hold allows less than `output` in reply."""
        limits, (prompt, each) = binding(limits, rates), priced(rates, size)
        while isinstance(most := self._fit(limits, prompt, each, output), Limit):
            await next(iter(self._accounts[most.account].holds)).settled.wait()
        return self._open(Hold(accounts, limits, most, prompt.plus(each, most)))

    def _open(self, hold: Hold) -> Hold:
        for name in hold.accounts:
            self._accounts[name].holds.append(hold)
        return hold

    def settle(self, hold: Hold, used: Spent) -> list[str]:
        """Returns a warning for each limit that this has brought near."""
        day, before = today(), [self.spent(limit) for limit in hold.limits]
        self._forget_before(first_day("month", day))
        for name in hold.accounts:
            account = self._accounts[name]
            account.holds.remove(hold)
            account.add(day, used)
        hold.settled.set()
        return [
            f"Over {_WARN_AT:.0%} of the limit of {limit} is used. {limit.lifts()}"
            for limit, was in zip(hold.limits, before, strict=True)
            if was < limit.amount * _WARN_AT <= was + getattr(used, limit.measure)
        ]

    def record(self, db: Db, accounts: Iterable[str], day: int, spent: Spent) -> None:
        """Store what was settled."""
        usage.spend(db, accounts, day, spent)

    async def refresh(self, limits: Sequence[Limit]) -> None:
        """Make `spent` current, where other processes spend too."""

    def _fit(self, limits: Sequence[Limit], prompt: Spent, each: Spent, output: int) -> int | Limit:
        """The tokens of output to allow, or else the limit whose running calls have to end first."""
        most, tightest = min(
            ((self._affordable(limit, prompt, each), limit) for limit in limits), default=(math.inf, None)
        )
        if tightest is not None and most < min(output, _AMPLE_OUTPUT):
            if self._held(tightest.account) is not None:
                return tightest
            if most < min(output, _LEAST_OUTPUT):
                needed = getattr(prompt.plus(each, min(output, _LEAST_OUTPUT)), tightest.measure)
                raise NoRoomError(tightest, needed)
        return int(min(output, most))

    def _held(self, account: str) -> Spent | None:
        """None if no call is running."""
        amounts = [hold.amount for hold in self._accounts[account].holds]
        return Spent(*map(sum, zip(*amounts, strict=True))) if amounts else None

    def _affordable(self, limit: Limit, prompt: Spent, each: Spent) -> float:
        """How many tokens of output the limit leaves room for."""
        held = getattr(self._held(limit.account) or Spent(), limit.measure)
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
