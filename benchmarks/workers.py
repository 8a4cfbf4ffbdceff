"""Several workers on one PostgreSQL, as real processes. FORKTALE_TEST_POSTGRES names a local server.

    python -m benchmarks.workers failover discord|telegram|webhook [CHANNELS] [SEED]
    python -m benchmarks.workers cost discord|telegram [TURNS] [ROUNDS] [TURNS_A_SECOND]

`failover` kills one of three workers and freezes another while people post, and later thaws it.
`cost` compares one worker with three, with the platform's overall rate lifted, and as fast as they
go unless a rate is given. It needs Linux.
"""

import asyncio
import contextlib
import itertools
import os
import random
import re
import statistics
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

from tests import databases
from tests.emulators.discord import DiscordEmulator
from tests.emulators.models import ModelEmulator, Script
from tests.emulators.telegram import TelegramEmulator
from tests.workers.fleet import PROGRAM, Fleet, soon

FAULTS = (
    "rows written by a worker that was not the owner",
    "posts never stored",
    "posts stored twice",
    "stories out of order",
    "turns answered twice",
    "stories left unanswered",
    "replies missing from the screen",
    "finished replies on screen but not stored",
    "replies still open",
    "views still owed",
    "events left in the hand-over table",
    "identifies less than 5 s apart",
    "errors in the logs",
    "workers that SIGTERM did not end cleanly",
)
"""Each must be 0."""

_POSTS_A_SECOND = 6
_POST, _REPLY = re.compile(r"\bpost(\d+)x"), re.compile(r"\breply(\d+)x")
_UNTHROTTLED = (
    "from bot.workers.budgets import SharedMeter; "
    f"SharedMeter.resize = lambda meter, *_: setattr(meter, 'calls', 10**6); {PROGRAM}"
)


def emulator(platform):
    if platform != "discord":
        return TelegramEmulator(limits=False)
    chat = DiscordEmulator(limits=False)
    chat.add_servers(30)
    chat.gateway.recommended_shards = 3
    return chat


class Narrator(ModelEmulator):
    """Numbers its replies, notes which post each answers, and pauses in the middle for up to `pause`."""

    def __init__(self, dice, pause):
        super().__init__()
        self.dice, self.pause, self.answers = dice, pause, []

    def next_script(self, call):
        self.answers.append(_POST.findall(call.turns[-1][1])[-1])
        text = f"reply{len(self.answers) - 1}x and so the tale goes on to its end."
        script = Script(text, hold_after=3 if self.pause else None)
        asyncio.get_running_loop().call_later(self.dice.uniform(0, self.pause), script.release)
        self.requests.clear()
        return script


class Crowd:
    def __init__(self, fleet, model, channels):
        self.fleet, self.chat, self.model = fleet, fleet.chat, model
        self.channels, self.said_at = fleet.channels(channels), []

    async def say(self, channel):
        self.said_at.append(time.time())
        number = len(self.said_at) - 1
        await self.chat.say(channel, f"player{number % 50}", f"I write post{number}x.")
        return number

    async def turn(self, channel):
        """Until a finished reply to this post, or to a later one, is on screen."""
        number = await self.say(channel)

        def answered():
            posts = [post for post in self.chat.posts(channel)[-4:] if post.ours and "⬇" in post.buttons]
            return any(
                int(self.model.answers[int(n)]) >= number for p in posts for n in _REPLY.findall(p.text)
            )

        await soon(answered, 120)
        return time.time()

    async def chatter(self):
        while True:
            await self.say(self.model.dice.choice(self.channels))
            await asyncio.sleep(self.model.dice.expovariate(_POSTS_A_SECOND))

    def tally(self):
        fleet, stories = self.fleet, defaultdict(list)
        query = "SELECT topic_id, role, status, text FROM messages WHERE role IN ('user', 'assistant')"
        for topic, *message in fleet.sql.execute(f"{query} ORDER BY position"):
            stories[topic].append(message)
        orders = [
            [int(n) for r, _, text in s if r == "user" for n in _POST.findall(text)] for s in stories.values()
        ]
        posts = Counter(itertools.chain(*orders))
        replies = [
            (status, text) for s in stories.values() for role, status, text in s if role == "assistant"
        ]
        shown = [post for channel in self.channels for post in self.chat.posts(channel) if post.ours]
        closed = {
            n: post.text for post in shown if "⏹" not in post.buttons for n in _REPLY.findall(post.text)
        }
        stored = {n: text for _, text in replies for n in _REPLY.findall(text)}
        seen = {n for post in shown for n in _REPLY.findall(post.text)}
        answers = Counter(self.model.answers[int(number)] for number in seen | stored.keys())
        pairs = [(a[0], b[0]) for story in stories.values() for a, b in itertools.pairwise(story)]
        writes = fleet.writes()
        faults = (
            writes["foreign"],
            len(self.said_at) - len(posts),
            sum(count > 1 for count in posts.values()),
            sum(order != sorted(order) for order in orders),
            max(pairs.count(("assistant", "assistant")), sum(count > 1 for count in answers.values())),
            sum(story[-1][0] == "user" for story in stories.values()),
            sum(text not in closed.get(number, "") for number, text in stored.items()),
            len(closed.keys() - stored.keys()),
            sum(status == "streaming" for status, _ in replies),
            fleet.value("SELECT count(*) FROM slots WHERE owed IS NOT NULL"),
            fleet.value("SELECT count(*) FROM handovers"),
            self.chat.gateway.hasty_identifies if self.chat.name == "discord" else 0,
            len(re.findall(r" ERROR |Traceback", fleet.log)),
        )
        return dict(zip(FAULTS[:-1], faults, strict=True)) | {
            "rows written by the owner": writes["own"],
            "posts": len(self.said_at),
            "replies": len(replies),
            "replies interrupted": sum(status == "stopped" for status, _ in replies),
            "replies posted twice": len(shown) - len(replies),
        }


async def failover(platform, folder, channels=300, seed=0, *, calm=5):
    dice = random.Random(seed)
    async with (
        emulator(platform) as chat,
        Narrator(dice, pause=1.5) as model,
        Fleet(chat, model, folder, 3, webhook=platform == "webhook") as fleet,
    ):
        crowd = Crowd(fleet, model, channels)
        await asyncio.gather(*map(crowd.turn, crowd.channels))
        chatter = asyncio.create_task(crowd.chatter())
        await asyncio.sleep(calm + dice.random())
        # The slowest case: the frozen one also polls for everyone, or has the private chats.
        frozen = next(each for each in fleet.workers if f"{chat.name}/0" in each.partitions)
        killed = next(each for each in fleet.workers if each is not frozen)
        probes = {"killed": {}, "frozen": {}}
        for channel in crowd.channels:
            if fate := {killed: "killed", frozen: "frozen"}.get(fleet.owner(channel)):
                probes[fate][fleet.partition(channel)] = channel
        began = time.time()
        frozen.freeze()
        await killed.kill()
        waits = {fate: asyncio.gather(*map(crowd.turn, each.values())) for fate, each in probes.items()}
        figures = {}
        for fate, wait in waits.items():
            answered = max(await wait)
            numbers = ", ".join(f"'{name.partition('/')[2]}'" for name in probes[fate])
            moved = fleet.value(
                "SELECT max(at) FROM witness WHERE what = 'tenures' "
                f"AND about->>'kind' = '{fleet.kind:d}' AND about->>'number' IN ({numbers})"
            )
            figures[f"s until the {fate} worker's partitions all had a new owner"] = round(moved - began, 1)
            figures[f"s until each of those had finished a new reply ({fate})"] = round(answered - began, 1)
        frozen.thaw()
        await soon(lambda: frozen.log.count("Joined as") > 1)
        await fleet.settled()
        await asyncio.sleep(calm)
        chatter.cancel()
        await asyncio.gather(*map(crowd.turn, crowd.channels))
        with contextlib.suppress(TimeoutError):
            await soon(lambda: not any(map(crowd.tally().get, FAULTS)), 10)
        figures["partitions that the thawed one got back"] = len(fleet.partitions_of(frozen))
        living = [each.child for each in fleet.workers if each is not killed]
        for child in living:
            child.terminate()
        codes = [await asyncio.wait_for(child.wait(), 30) for child in living]
        return figures | crowd.tally() | {FAULTS[-1]: sum(map(bool, codes))}


def _stat(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def cpu_seconds(pid):
    """With its children, both those that run and those that have ended."""
    total = sum(map(int, _stat(pid)[11:15])) / os.sysconf("SC_CLK_TCK")
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (stat := _stat(entry.name))[1] == str(pid):
                total += sum(map(int, stat[11:13])) / os.sysconf("SC_CLK_TCK")
    return total


async def cost(platform, folder, size, turns, rate, channels=300, at_once=60):
    limits = {"enabled": True, "requests_per_minute": 10**6, "person_daily_tokens": 10**12}
    limits |= {"space_daily_tokens": 10**12, "total_daily_tokens": 10**12}
    async with (
        emulator(platform) as chat,
        Narrator(random.Random(0), pause=0) as model,
        Fleet(chat, model, folder, size, witness=False, program=_UNTHROTTLED, limits=limits) as fleet,
    ):
        crowd, server = Crowd(fleet, model, channels), int(_stat(fleet.value("SELECT pg_backend_pid()"))[1])

        async def play(count, rate=0):
            began, order = time.time(), itertools.count()

            async def player(own):
                for channel in itertools.islice(itertools.cycle(own), count // at_once):
                    await asyncio.sleep(rate and began + next(order) / rate - time.time())
                    await crowd.turn(channel)

            await asyncio.gather(*(player(crowd.channels[n::at_once]) for n in range(at_once)))
            return count // at_once * at_once

        def spent():
            return (
                sum(cpu_seconds(each.child.pid) for each in fleet.workers),
                cpu_seconds(server),
                time.time(),
            )

        await play(2 * channels)
        before = spent()
        done = await play(turns, rate)
        own, database, seconds = (now - then for now, then in zip(spent(), before, strict=True))
        return 1000 * own / done, 1000 * database / done, 1000 * (own + database) / done, done / seconds


def _in_a_new_database(measure, *arguments):
    with tempfile.TemporaryDirectory() as folder, databases.dropping():
        try:
            return asyncio.run(measure(arguments[0], folder, *arguments[1:]))
        finally:
            for log in Path(folder).glob("*.log"):
                if "Traceback" in (text := log.read_text()):
                    print(text, file=sys.stderr)


def main(what, platform, *numbers):
    if not databases.SERVER:
        sys.exit("Set FORKTALE_TEST_POSTGRES to a server's address.")
    numbers = [int(number) for number in numbers]
    try:
        if what == "failover":
            figures = _in_a_new_database(failover, platform, *numbers)
            for name in sorted(figures, key=lambda name: name in FAULTS):
                print(f"{figures[name]:8}  {name}")
            sys.exit(any(figures[name] for name in FAULTS))
        turns, rounds, rate = numbers + [3000, 3, 0][len(numbers) :]
        runs = {1: [], 3: []}
        print("workers  workers' ms  database's ms  ms a turn  turns a second")
        for _, size in itertools.product(range(rounds), runs):
            runs[size].append(_in_a_new_database(cost, platform, size, turns, rate))
            print("{:7}  {:11.2f}  {:13.2f}  {:9.2f}  {:14.0f}".format(size, *runs[size][-1]), flush=True)
        one, three = (statistics.median(run[2] for run in each) for each in runs.values())
        print(f"Medians: {one:.2f} ms with one, {three:.2f} ms with three ({three / one - 1:+.0%}).")
    finally:
        databases.finish()


if __name__ == "__main__":
    main(*sys.argv[1:])
