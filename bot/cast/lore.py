"""Which lore goes into a prompt, by SillyTavern's rules."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from bot.cast.keys import Allowance, Expression, Index, Key, Text, read_key
from bot.cast.macros import hidden_keys
from bot.cast.records import Entry, Logic
from bot.context import tokens

DEFAULT_DEPTH = 2
MAX_DEPTH = 100
MAX_SCANNED = 10_000
"""The characters read from the start of each message, and of each entry in recursion."""
MAX_PASSES = 30

# SillyTavern puts this before each message, and regex keys use it to ask who spoke.
_START = "\x01"
_OVER_BUDGET = "over the budget"
_SHOWN = 60

Timers = dict[str, list[int]]
"""For an entry, the message counts at which it fired, stops being sticky and stops cooling down."""


class Firing(NamedTuple):
    id: str
    why: str


@dataclass(frozen=True, slots=True)
class Scan:
    fired: list[Firing]
    """In print order, without those of `Matcher.constant`."""
    timers: Timers
    skipped: list[Firing]
    """Entries that matched and were left out."""


@dataclass(eq=False)
class _Lore:
    id: str
    entry: Entry
    place: int
    keys: list[Key]
    secondary: list[Key]
    expand: Callable[[str], str]
    mentions: frozenset[Key] | None = None
    """The keys in its content, once they are known."""

    @cached_property
    def content(self) -> str:
        return self.expand(self.entry.content)

    @cached_property
    def cost(self) -> int:
        return 0 if self.entry.ignore_budget else tokens.count(self.content)

    @cached_property
    def groups(self) -> list[str]:
        return list(dict.fromkeys(filter(None, map(str.strip, self.entry.group.split(",")))))

    @property
    def stable(self) -> bool:
        """Whether it is the same on every turn, and so can sit in the cached part of a prompt."""
        entry = self.entry
        timed = entry.cooldown or entry.delay or entry.delay_until_recursion or entry.sticky
        return entry.constant and entry.probability >= 100 and not timed and not self.groups


def _by_priority(lore: Iterable[_Lore]) -> list[_Lore]:
    return sorted(lore, key=lambda one: (-one.entry.order, one.place))


def _in_print_order(lore: Iterable[_Lore]) -> list[_Lore]:
    return sorted(lore, key=lambda one: (one.entry.order, one.place))


class Matcher:
    """Build one for a set of entries and keep it. It holds nothing that belongs to a branch."""

    def __init__(self, entries: Mapping[str, Entry], expand: Callable[[str], str]) -> None:
        shared_key = cache(read_key)

        def keys(written: Iterable[str], entry: Entry) -> list[Key]:
            texts = (expand(key).strip() for key in written)
            return [shared_key(text, entry.case_sensitive, entry.whole_words) for text in texts if text]

        self._lore = {
            id: _Lore(id, entry, place, keys(entry.keys, entry), keys(entry.secondary_keys, entry), expand)
            for place, (id, entry) in enumerate(entries.items())
            if entry.enabled
        }
        every = self._lore.values()
        keyed = [lore for lore in every if not lore.entry.constant]
        self._stable = _by_priority(lore for lore in every if lore.stable)
        self._unstable = [lore for lore in every if lore.entry.constant and not lore.stable]
        self._levels = sorted({n for lore in every if (n := lore.entry.delay_until_recursion) > 0})
        self._deepest = max((lore.entry.scan_depth or 0 for lore in keyed), default=0)
        self._keys = dict.fromkeys(key for lore in keyed for key in lore.keys + lore.secondary)
        self._index = Index(self._keys)
        self._owners: dict[Key, list[_Lore]] = defaultdict(list)
        for lore in keyed:
            for key in lore.keys:
                self._owners[key].append(lore)

    def constant(self, budget: int) -> list[str]:
        """The always-on entries that fit, in print order. They have first call on the budget."""
        return [lore.id for lore in _in_print_order(self._fitting(budget))]

    def timed_out(self) -> list[str]:
        """The regex keys that were switched off for being slow."""
        return [key.written for key in self._keys if isinstance(key, Expression) and key.timed_out]

    def scan(
        self, messages: Sequence[str], fresh: int, count: int, timers: Timers, budget: int, rng: random.Random
    ) -> Scan:
        """Match `messages`, oldest first, of which `fresh` are unanswered, in a chat of `count`."""
        # A timer from this point or later belongs to a turn that was taken back.
        running = {id: list(t) for id, t in timers.items() if id in self._lore and t[0] < count < t[2]}
        sticky = {self._lore[id] for id, timer in running.items() if count < timer[1]}
        constant = self._fitting(budget)
        choice = _Choice(budget - sum(lore.cost for lore in constant), sticky, rng)
        choice.skipped.update(dict.fromkeys(set(self._stable).difference(constant), _OVER_BUDGET))
        reading = _Reading(self._index, messages, max(DEFAULT_DEPTH, fresh), self._deepest)

        waiting = {*sticky, *self._unstable, *self._owning(reading.candidates)}.difference(self._stable)
        unread, levels, level = constant, iter(self._levels), 0
        for _ in range(MAX_PASSES):
            matched: dict[_Lore, str] = {}
            for lore in _by_priority(waiting):
                if count < lore.entry.delay:
                    continue
                if why := "sticky" if lore in sticky else reading.why(lore, level):
                    waiting.remove(lore)
                    if lore.id in running and lore not in sticky:
                        choice.skipped[lore] = "cooling down"
                    else:
                        matched[lore] = why
            unread = [lore for lore in unread + choice.admit(matched) if not lore.entry.prevent_recursion]
            if choice.full or not (unread or level):
                break
            # A later level of delayed entries opens only when recursion has run dry.
            if not level:
                level = next(levels, 1)
            elif not unread and not (level := next(levels, 0)):
                break
            waiting.update(lore for lore in self._owning(reading.add(unread)) if not choice.settled(lore))
            unread = []

        for lore in choice.fired.keys() - sticky:
            until = count + max(0, lore.entry.sticky)
            if (free := until + max(0, lore.entry.cooldown)) > count:
                running[lore.id] = [count, until, free]
        return Scan(_listed(choice.fired), dict(sorted(running.items())), _listed(choice.skipped))

    def _owning(self, keys: Iterable[Key]) -> set[_Lore]:
        return {lore for key in keys for lore in self._owners.get(key, ())}

    def _fitting(self, budget: int) -> list[_Lore]:
        fitting = []
        for lore in self._stable:
            if budget >= 0:
                budget -= lore.cost
            if budget >= 0 or lore.entry.ignore_budget:
                fitting.append(lore)
        return fitting


def _listed(reasons: Mapping[_Lore, str]) -> list[Firing]:
    return [Firing(lore.id, reasons[lore]) for lore in _in_print_order(reasons)]


class _Reading:
    """What one scan has read: the chat, and then the lore that went in."""

    def __init__(self, index: Index, messages: Sequence[str], depth: int, deepest: int) -> None:
        self._index, self._depth = index, depth
        recent = messages[-min(MAX_DEPTH, max(depth, deepest)) :]
        self._newest_first = [_START + message[:MAX_SCANNED] for message in reversed(recent)]
        self._allowance = Allowance()
        self._chats: dict[int, Text] = {}
        self._checked: dict[tuple[Key, int], bool] = {}
        self._sources: dict[Key, _Lore] = {}
        self.candidates = index.candidates("\n".join(self._newest_first))

    def add(self, unread: Iterable[_Lore]) -> set[Key]:
        """Read these entries, and return the keys that no earlier one had."""
        new: dict[Key, _Lore] = {}
        for lore in unread:
            for key in self._mentions(lore):
                if key not in self._sources:
                    self._sources[key] = new[key] = lore
        return set(new)

    def why(self, lore: _Lore, level: int) -> str:
        """What makes `lore` match, if anything. `level` is 0 until recursion begins."""
        entry = lore.entry
        if entry.delay_until_recursion > level or (level and entry.exclude_recursion):
            return ""
        if entry.constant:
            return "always on"
        depth = self._depth if entry.scan_depth is None else entry.scan_depth
        key = next((key for key in lore.keys if self._in_chat(key, depth) or key in self._sources), None)
        if not key:
            return ""
        present = [other in self._sources or self._in_chat(other, depth) for other in lore.secondary]
        if present and not _satisfied(entry.logic, present):
            return ""
        named = f"key “{_short(key.written)}”"
        if self._in_chat(key, depth):
            return named
        source = self._sources[key].entry
        if source.secret or not source.title.strip():
            return f"{named} in another entry"
        return f"{named} in the entry {_short(source.title)}"

    def _in_chat(self, key: Key, depth: int) -> bool:
        depth = min(depth, len(self._newest_first))
        if key not in self.candidates or depth <= 0:
            return False
        if (key, depth) not in self._checked:
            if depth not in self._chats:
                self._chats[depth] = Text("\n".join(self._newest_first[:depth]))
            self._checked[key, depth] = key.found(self._chats[depth], self._allowance)
        return self._checked[key, depth]

    def _mentions(self, lore: _Lore) -> frozenset[Key]:
        if lore.mentions is not None:
            return lore.mentions
        hidden = "".join(f"\n{lore.expand(key)}" for key in hidden_keys(lore.entry.content))
        text = Text(_START + lore.content[:MAX_SCANNED] + hidden[:MAX_SCANNED])
        found = frozenset(k for k in self._index.candidates(text.written) if k.found(text, self._allowance))
        # If time ran out, some keys were never tried.
        if not self._allowance.spent:
            lore.mentions = found
        return found


def _satisfied(logic: Logic, present: list[bool]) -> bool:
    met = any(present) if logic in (Logic.ANY, Logic.NONE) else all(present)
    return met == (logic in (Logic.ANY, Logic.ALL))


def _short(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _SHOWN else line[: _SHOWN - 1] + "…"


class _Choice:
    """Decides which of the matching entries go in: by group, then by chance, then by budget."""

    def __init__(self, room: int, sticky: set[_Lore], rng: random.Random) -> None:
        self._room, self._sticky, self._rng = room, sticky, rng
        self._won: set[str] = set()
        self.fired: dict[_Lore, str] = {}
        self.skipped: dict[_Lore, str] = {}

    @property
    def full(self) -> bool:
        return self._room < 0

    def settled(self, lore: _Lore) -> bool:
        return lore in self.fired or lore in self.skipped

    def admit(self, matched: Mapping[_Lore, str]) -> list[_Lore]:
        """Take one pass's matches, highest order first, and return those that went in."""
        self._thin_groups(matched)
        admitted = []
        for lore in sorted(matched, key=lambda one: one not in self._sticky):
            if lore in self.skipped:
                continue
            chance = 100 if lore in self._sticky else lore.entry.probability
            if chance < 100 and self._rng.random() * 100 >= chance:
                self.skipped[lore] = f"lost its {chance}% roll"
                continue
            if not self.full:
                self._room -= lore.cost
            if self.full and not lore.entry.ignore_budget:
                self.skipped[lore] = _OVER_BUDGET
                continue
            self.fired[lore] = matched[lore]
            self._won.update(lore.groups)
            admitted.append(lore)
        return admitted

    def _thin_groups(self, matched: Iterable[_Lore]) -> None:
        groups: dict[str, list[_Lore]] = defaultdict(list)
        for lore in matched:
            for name in lore.groups:
                groups[name].append(lore)
        for name, members in groups.items():
            rivals = [lore for lore in members if lore not in self.skipped]
            winner = self._winner(rivals) if rivals and name not in self._won else None
            self.skipped.update(
                (lore, "lost to another in its group") for lore in rivals if lore is not winner
            )

    def _winner(self, rivals: list[_Lore]) -> _Lore:
        favoured = [lore for lore in rivals if lore in self._sticky]
        favoured += [lore for lore in rivals if lore.entry.group_override]
        weights = [min(max(0, lore.entry.group_weight), 10**9) for lore in rivals]
        if favoured or len(rivals) == 1 or not any(weights):
            return (favoured or rivals)[0]
        return self._rng.choices(rivals, weights)[0]
