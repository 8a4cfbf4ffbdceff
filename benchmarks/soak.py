"""Whether memory levels off: the core and its database, with a model and a platform that keep nothing.

    python -m benchmarks.soak [TURNS] [SESSIONS]

Each session has a space and a person of its own, and they take turns, so every turn finds its room gone.
"""

import asyncio
import sys
import tempfile
import time

import psutil
import uvloop

from benchmarks.instant import InstantModel
from bot.events import Person, Place, Posted
from tests.stage import ListPlatform, Stage

_AT_ONCE = 20
_REPORTS = 10
_REPLY = "The lantern gutters, and something in the dark answers to your name. " * 8


class Forgetful(ListPlatform):
    finished = 0

    async def post(self, place, view, key):
        await self.revise(place, 0, view)
        return next(self.ids)

    async def revise(self, place, post, view):
        self.finished += not view.streaming and view.text == _REPLY.strip()


async def play(stage, turns, sessions):
    async def player(numbers):
        for turn in numbers:
            key = turn % sessions
            place, author = Place(f"test:space{key}", f"test:hall{key}"), Person(f"test:{key}", "Mira")
            post, text = next(stage.platform.ids), f"I take step {turn} down the stair."
            await stage.hub.receive(Posted(place=place, post=post, author=author, text=text, addressed=True))
            await stage.hub.idle(place)

    numbers = iter(turns)
    await asyncio.gather(*(player(numbers) for _ in range(_AT_ONCE)))


async def main(turns=50_000, sessions=10_000):
    model, process, step = InstantModel(lambda: _REPLY), psutil.Process(), turns // _REPORTS
    limits = {"enabled": True, "total_daily_tokens": 10**12}
    with tempfile.TemporaryDirectory() as folder:
        async with Stage(folder, backends=model.backends, platform=Forgetful(), limits=limits) as stage:
            print("   turns  replies   RSS MB  CPU ms a turn")
            for done in range(0, turns, step):
                began = time.process_time()
                await play(stage, range(done, done + step), sessions)
                cpu, rss = (time.process_time() - began) / step * 1000, process.memory_info().rss / 1e6
                print(f"{done + step:8} {stage.platform.finished:8} {rss:8.1f} {cpu:14.1f}", flush=True)


if __name__ == "__main__":
    uvloop.run(main(*map(int, sys.argv[1:])))
