"""Finding lore keys in a text, at a cost that hardly grows with the number of keys.

One Aho-Corasick pass over the case-folded text names the keys that may be there, regular
expressions included, by the literal text they need. Only those are then checked by their own rules.
"""

import importlib
import string
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from bot.cast.patterns import Pattern, translate

if TYPE_CHECKING:
    import regex

KEY_SECONDS = 0.025
SCAN_SECONDS = 0.075
"""Once regular expressions have used this much of a scan, no more of them are started."""
SCAN_CHARACTERS = 500_000_000
"""Once plain keys have read this much, no more are tried. It takes thousands of keys that start alike."""

# JavaScript's idea of a word, which lets `钟楼` match inside a sentence and a Cyrillic stem inflect.
_WORD = frozenset(string.ascii_letters + string.digits + "_")
# A start is enough to name a candidate, and it bounds the automaton and the matches at one place.
_NEEDLE = 16
# Matches overlap, so the list of them can be far larger than the text.
_PIECE = 10_000
# What a turn of a loop in Python costs, in characters that `find` would read meanwhile.
_NEAR_MISS = 500


@dataclass
class Text:
    written: str

    @cached_property
    def lower(self) -> str:
        return self.written.lower()


@dataclass(slots=True)
class Allowance:
    """What one scan has left. Time is the processor's, so a busy host loses no lore."""

    seconds: float = SCAN_SECONDS
    characters: int = SCAN_CHARACTERS

    @property
    def spent(self) -> bool:
        return self.seconds <= 0 or self.characters <= 0


@dataclass(eq=False, slots=True)
class Plain:
    written: str
    case_sensitive: bool
    whole_words: bool

    def found(self, text: Text, allowance: Allowance) -> bool:
        key, hay = (self.written, text.written) if self.case_sensitive else (self.written.lower(), text.lower)
        anywhere = not self.whole_words or len(key.split()) > 1
        at = 0
        while allowance.characters > 0:
            start = hay.find(key, at)
            allowance.characters -= (len(hay) if start < 0 else start) - at
            if start < 0:
                break
            end = start + len(key)
            if anywhere or (hay[start - 1 : start] not in _WORD and hay[end : end + 1] not in _WORD):
                return True
            allowance.characters -= _NEAR_MISS + len(key)
            at = start + 1
        return False


@dataclass(eq=False, slots=True)
class Expression:
    written: str
    pattern: Pattern
    timed_out: bool = False
    _compiled: "regex.Pattern[str] | None" = field(default=None, repr=False)

    def found(self, text: Text, allowance: Allowance) -> bool:
        if self.timed_out or allowance.seconds <= 0:
            return False
        # Compiling waits for first use, as it would be most of the cost of loading a book.
        began = time.thread_time()
        self._compiled = self._compiled or self._compile()
        try:
            return bool(self._compiled.search(text.written, timeout=KEY_SECONDS, concurrent=False))
        except (TimeoutError, MemoryError):
            self.timed_out = True
            return False
        finally:
            allowance.seconds -= time.thread_time() - began

    def _compile(self) -> "regex.Pattern[str]":
        import regex

        try:
            return regex.compile(self.pattern.source, regex.VERSION0, cache_pattern=False)
        except regex.error:
            return regex.compile(regex.escape(self.written), regex.IGNORECASE)


Key = Plain | Expression


def read_key(written: str, case_sensitive: bool, whole_words: bool) -> Key:
    pattern = translate(written) if written.startswith("/") else None
    if not pattern:
        return Plain(written, case_sensitive, whole_words)
    # Left to the first scan, the import would use up its allowance.
    importlib.import_module("regex")
    return Expression(written, pattern)


class Index:
    def __init__(self, keys: Iterable[Key]) -> None:
        self._unindexed: list[Key] = []
        self._by_needle: dict[str, list[Key]] = defaultdict(list)
        for key in keys:
            needles = key.pattern.needles if isinstance(key, Expression) else (key.written,)
            for needle in needles:
                self._by_needle[_fold(needle)[:_NEEDLE]].append(key)
            if not needles:
                self._unindexed.append(key)
        self._automaton = None
        if self._by_needle:
            from ahocorasick_rs import AhoCorasick, Implementation

            self._automaton = AhoCorasick(
                list(self._by_needle), store_patterns=True, implementation=Implementation.ContiguousNFA
            )

    def candidates(self, text: str) -> set[Key]:
        """Every key that is in `text`, and some that are not."""
        keys = set(self._unindexed)
        if self._automaton:
            folded, needles = _fold(text), set[str]()
            for piece in {folded[at : at + _PIECE + _NEEDLE] for at in range(0, len(folded), _PIECE)}:
                needles.update(self._automaton.find_matches_as_strings(piece, overlapping=True))
            for needle in needles:
                keys.update(self._by_needle[needle])
        return keys


def _fold(text: str) -> str:
    # The automaton refuses lone surrogates, which JSON can carry.
    return text.casefold().encode(errors="replace").decode()
