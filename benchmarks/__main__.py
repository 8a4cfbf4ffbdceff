"""Time every command through Discord, Telegram, HTTP and the terminal, on stories of several sizes.

The program, the emulators and the model share one process, so each figure includes the emulators' work.
The platforms' rate limits are lifted on both sides. Exits with 1 if anything is over its limit.
"""

import argparse
import asyncio
import logging
import random
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.commands import relay, report
from benchmarks.commands.interfaces import INTERFACES, RefusedError
from benchmarks.commands.recipes import RECIPES, without_a_recipe
from benchmarks.commands.stories import Story
from benchmarks.commands.timing import running

LARGEST_BULK_IN_CHAT = 10_000


def options():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--sizes", nargs="+", type=int, default=[10, 1000, 100_000], metavar="MESSAGES", help="10 or more")
    add("--interfaces", nargs="+", choices=INTERFACES, default=list(INTERFACES))
    add("--commands", nargs="+", default=[], metavar="NAME", help="such as fork, mod or 'mod audit'")
    add("--kinds", nargs="+", choices=("quick", "model", "bulk"), default=("quick", "model", "bulk"))
    add("--samples", type=int, default=3, help="of each command; the median counts")
    add("--seed", type=int, default=random.randrange(10**6))
    add("--keep", type=Path, metavar="FOLDER", help="keep the stories here, for later runs with this seed")
    add("--cpu", action="store_true", help="show and judge CPU time, for a busy machine")
    chosen = parser.parse_args()
    if min(chosen.sizes) < 10 or chosen.samples < 1:
        parser.error("a story has at least 10 messages, and a command at least one sample")
    wanted = {name: [r for r in RECIPES if f"{r.label} ".startswith(f"/{name} ")] for name in chosen.commands}
    if unknown := [name for name, found in wanted.items() if not found]:
        parser.error(f"there is no recipe for {unknown[0]}")
    named = [recipe for recipe in RECIPES if not wanted or any(recipe in each for each in wanted.values())]
    chosen.recipes = [recipe for recipe in named if recipe.kind in chosen.kinds]
    chosen.clock = "cpu_ms" if chosen.cpu else "ms"
    return chosen


def why_not(recipe, name, size):
    if recipe.kind == "bulk" and size > LARGEST_BULK_IN_CHAT and name != "terminal":
        return f"bulk work on over {LARGEST_BULK_IN_CHAT:,} messages is timed in the terminal alone"
    return INTERFACES[name]().lacks(recipe)


async def measure(chosen, story, name):
    """Recipes share a running program where they can."""
    runs, results = {}, {}
    for recipe in chosen.recipes:
        if not why_not(recipe, name, story.size):
            runs.setdefault((recipe.story, recipe.alone and recipe), []).append(recipe)
    for (state, alone), recipes in runs.items():
        async with running(INTERFACES[name], story, state) as bench:
            for recipe in recipes:
                try:
                    samples = [await bench.sample(recipe) for _ in range(1 if alone else chosen.samples)]
                    result = sorted(samples, key=lambda s: getattr(s, chosen.clock))[len(samples) // 2]
                except (RefusedError, TimeoutError) as error:
                    result = f"it did not work. {str(error) or 'No answer came.'}"
                results[recipe, name, story.size] = result
    return results


async def main(chosen, folder):
    began, results, sizes = time.monotonic(), {}, sorted(set(chosen.sizes))
    floors = {name: await relay.floor(name) for name in chosen.interfaces if name in relay.RELAYS}
    for size in sizes:
        story = Story(folder, size, chosen.seed)
        print(f"{time.monotonic() - began:4.0f} s  building {size:,} messages", file=sys.stderr)
        await story.build()
        for name in chosen.interfaces:
            print(f"{time.monotonic() - began:4.0f} s  {name}", file=sys.stderr)
            results |= await measure(chosen, story, name)

    print(*report.table(results, chosen.recipes, chosen.interfaces, sizes, floors, chosen.clock), sep="\n")
    left_out = {(n, why_not(r, n, size)) for r in chosen.recipes for n in chosen.interfaces for size in sizes}
    print("", *sorted(f"- {name}: {why}." for name, why in left_out if why), sep="\n")
    misses = [f"/{name} has no recipe." for name in without_a_recipe()]
    misses += report.misses(results, chosen.clock)
    print(*(f"MISS {miss}" for miss in misses), sep="\n")
    print(
        f"{len(results)} figures, {len(misses)} misses; seed {chosen.seed}, {time.monotonic() - began:.0f} s."
    )
    return bool(misses)


if __name__ == "__main__":
    logging.basicConfig(level=logging.ERROR)
    arguments = options()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(asyncio.run(main(arguments, (arguments.keep or Path(scratch)).resolve())))
