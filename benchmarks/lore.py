"""The time to load a book of 5,000 entries, and to match it on each turn."""

import random
import statistics
import string
import time

from bot.cast import macros
from bot.cast.lore import Matcher
from bot.cast.records import Entry, Logic

ENTRIES = 5_000
TURNS = 500
BUDGET = 8_000
NAMES = {"char": "Sera", "user": "Mira"}


def word(rng):
    return "".join(rng.choices(string.ascii_lowercase, k=rng.randint(5, 10)))


def make_book(rng, common):
    """A tenth have a regex key, a fifth a CJK key and a fifth secondary keys. Half name another entry."""
    names = [
        "".join(chr(rng.randrange(0x4E00, 0x9FA5)) for _ in range(3)) if n % 5 == 1 else word(rng)
        for n in range(ENTRIES)
    ]
    entries = {}
    for n, name in enumerate(names):
        first = rf"/\b(?:{name}|{word(rng)})s?\b/i" if n % 10 == 0 else name
        # These need no literal text, so they run on every turn.
        second = rf"/\b[A-Z]{{3}}\d{{{n // 500 + 2}}}/" if n % 500 == 0 else word(rng)
        entries[str(n)] = Entry(
            keys=(first, second, f"{word(rng)} {word(rng)}"),
            secondary_keys=tuple(rng.sample(common, 2)) if n % 5 == 2 else (),
            logic=rng.choice(list(Logic)),
            content=" ".join(["{{char}}", *rng.choices(common, k=50), *rng.sample(names, n % 2)]),
            constant=n < 5,
            order=rng.randrange(200),
            sticky=4 * (n % 20 == 3),
        )
    return entries, names


def main():
    rng = random.Random(1)
    common = [word(rng) for _ in range(500)]
    entries, names = make_book(rng, common)
    began = time.perf_counter()
    matcher = Matcher(entries, lambda text: macros.expand(text, NAMES, "seed"))
    print(f"Loading {ENTRIES:,} entries: {(time.perf_counter() - began) * 1000:.0f} ms")

    messages, timers, times, fired = [], {}, [], 0
    for _ in range(TURNS):
        for speaker, words, keys in (("Sera", 200, 2), ("Mira", 40, 1)):
            messages.append(f"{speaker}: " + " ".join(rng.choices(common, k=words) + rng.sample(names, keys)))
        began = time.perf_counter()
        scan = matcher.scan(messages, 1, len(messages), timers, BUDGET, rng)
        times.append((time.perf_counter() - began) * 1000)
        timers = scan.timers
        fired += len(scan.fired)
    median, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
    print(f"A turn, with {fired / TURNS:.1f} entries firing: {median:.2f} ms, 95th percentile {slow:.2f} ms")
    print(f"The first turn: {times[0]:.2f} ms")


if __name__ == "__main__":
    main()
