"""Kill the real program at random moments under load, and count what that cost.

    python -m benchmarks.kills discord|telegram [KILLS] [SEED]

People post throughout, also while the bot is down. The truth comes from the emulators and the database.
"""

import asyncio
import contextlib
import itertools
import random
import re
import shutil
import sqlite3
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

from tests.emulators.discord import DiscordEmulator
from tests.emulators.models import ModelEmulator, Script
from tests.emulators.telegram import TelegramEmulator
from tests.harness import until
from tests.process import Process

PLATFORMS = {kind.name: kind for kind in (DiscordEmulator, TelegramEmulator)}
FAULTS = (
    "acknowledged but not stored",
    "stored, then lost",
    "never stored",
    "stored twice",
    "stored out of order",
    "turns answered twice",
    "replies missing from the screen",
    "replies on screen but not stored",
    "replies still open",
    "views still owed",
    "channels that no longer answer",
    "damaged databases",
    "errors in the log",
)
"""Each must be 0. The other counts are what a platform cannot rule out, or the size of the run."""

_POSTS_A_SECOND = 10
_POST, _REPLY = re.compile(r"\bpost(\d+)x"), re.compile(r"\breply(\d+)x")
_SETTLE_SECONDS = 90


class Narrator(ModelEmulator):
    """Numbers its replies, notes which post each one answers, and pauses in the middle of most."""

    def __init__(self, dice):
        super().__init__()
        self.dice, self.answers = dice, []

    def next_script(self, call):
        self.answers.append(_POST.findall(call.turns[-1][1])[-1])
        script = Script(f"reply{len(self.answers) - 1}x and so the tale goes on to its end.", hold_after=3)
        asyncio.get_running_loop().call_later(max(0, self.dice.uniform(-0.3, 1.2)), script.release)
        self.requests.clear()
        return script


class Record:
    """The database as a kill left it. A copy is read, so that the bot has to recover the file itself."""

    def __init__(self, folder):
        with tempfile.TemporaryDirectory() as copy:
            for file in Path(folder).glob("forktale.db*"):
                shutil.copy(file, copy)
            with contextlib.closing(sqlite3.connect(Path(copy, "forktale.db"))) as db:
                self.whole = db.execute("PRAGMA quick_check").fetchall() == [("ok",)]
                self.owed = db.execute("SELECT count(*) FROM slots WHERE owed IS NOT NULL").fetchone()[0]
                rows = db.execute("SELECT topic_id, role, status, text FROM messages ORDER BY position")
                self.stories = defaultdict(list)
                for topic, *message in rows:
                    if message[0] in ("user", "assistant"):
                        self.stories[topic].append(message)
        everything = [message for story in self.stories.values() for message in story]
        self.posts = Counter(n for role, _, text in everything if role == "user" for n in _POST.findall(text))
        self.replies = [(status, text) for role, status, text in everything if role == "assistant"]


class Run:
    def __init__(self, chat, model, bot, channels):
        self.chat, self.model, self.bot, self.dice = chat, model, bot, model.dice
        self.channels = [f"hall{number}" for number in range(channels)]
        self.said, self.stored = 0, set()
        self.found = defaultdict(set)

    async def say(self, channel):
        self.said += 1
        number = str(self.said)
        await self.chat.say(channel, self.dice.choice(["mira", "tobin", "sol"]), f"I write post{number}x.")
        return number

    async def crowd(self):
        while True:
            await self.say(self.dice.choice(self.channels))
            await asyncio.sleep(self.dice.expovariate(_POSTS_A_SECOND))

    def shown(self, channel=None):
        channels = [channel] if channel else self.channels
        return [post for each in channels for post in self.chat.posts(each) if post.ours]

    def answered(self, post):
        return {self.model.answers[int(number)] for number in _REPLY.findall(post.text)}

    async def silent_channels(self):
        """Post in every channel, and count those where that gets no finished reply."""
        waiting = {channel: await self.say(channel) for channel in self.channels}

        def silent():
            return sum(
                not any(number in self.answered(p) and "⬇" in p.buttons for p in self.shown(channel)[-3:])
                for channel, number in waiting.items()
            )

        with contextlib.suppress(TimeoutError):
            await until(lambda: not silent(), _SETTLE_SECONDS)
        return silent()

    def inspect(self):
        """Call while the bot is dead."""
        record = Record(self.bot.folder)
        # Discord takes no acknowledgement, so there it is a reply that shows that a post was taken.
        taken = {number for post in self.shown() for number in self.answered(post)}
        if self.chat.name == "telegram":
            taken |= set(_POST.findall(str(self.chat.updates.acknowledged)))
        self.found["acknowledged but not stored"] |= taken - record.posts.keys()
        self.found["stored, then lost"] |= self.stored - record.posts.keys()
        self.found["damaged databases"] |= set() if record.whole else {self.said}
        self.stored |= record.posts.keys()
        return record

    def tally(self, record):
        shown = self.shown()
        on_screen = Counter(number for post in shown for number in _REPLY.findall(post.text))
        on_record = {number for _, text in record.replies for number in _REPLY.findall(text)}
        answers = Counter(self.model.answers[int(number)] for number in on_screen.keys() | on_record)
        stories = record.stories.values()
        orders = [[int(n) for r, _, text in s if r == "user" for n in _POST.findall(text)] for s in stories]
        pairs = [(a[0], b[0]) for story in stories for a, b in itertools.pairwise(story)]
        closed = [post for post in shown if "⏹" not in post.buttons]
        texts = [post.text for post in closed]
        finished = {n for post in closed for n in _REPLY.findall(post.text)}
        return {name: len(found) for name, found in self.found.items()} | {
            "never stored": self.said - len(record.posts),
            "stored twice": sum(count > 1 for count in record.posts.values()),
            "stored out of order": sum(order != sorted(order) for order in orders),
            "turns answered twice": max(
                pairs.count(("assistant", "assistant")), sum(count > 1 for count in answers.values())
            ),
            "replies missing from the screen": max(
                len(record.replies) - len(closed),
                sum(not any(text in each for each in texts) for _, text in record.replies),
            ),
            "replies on screen but not stored": len(finished - on_record),
            "replies still open": sum(status == "streaming" for status, _ in record.replies),
            "views still owed": record.owed,
            "errors in the log": len(re.findall(r" ERROR |Traceback", self.bot.log)),
            "posts": self.said,
            "replies": len(record.replies),
            "replies interrupted": sum(status == "stopped" for status, _ in record.replies),
            "replies posted twice": max(0, len(shown) - len(record.replies)),
            "of those, previews left open": len(shown) - len(closed),
            "model requests repeated": len(self.model.answers) - len(set(self.model.answers)),
        }


async def measure(platform, folder, kills, *, channels=8, longest_life=4, seed=0):
    dice = random.Random(seed)
    async with PLATFORMS[platform](limits=False) as chat, Narrator(dice) as model:
        began = time.monotonic()
        async with Process(chat, model, folder) as bot:
            start_up, run = time.monotonic() - began, Run(chat, model, bot, channels)
            # Discord is read back only in channels that have a story.
            assert not await run.silent_channels(), bot.log
            crowd = asyncio.create_task(run.crowd())
            for _ in range(kills):
                if bot.child.returncode is None:
                    await asyncio.sleep(dice.uniform(0, longest_life))
                else:  # Somewhere about the end of the start, when it is recovering from the last kill.
                    await bot.launch()
                    await asyncio.sleep(start_up * dice.uniform(0.6, 1.2))
                await bot.kill()
                run.inspect()
                if dice.random() < 0.85:
                    await bot.start()
            crowd.cancel()
            if bot.child.returncode is not None:
                await bot.start()
            silent = await run.silent_channels()
            bot.terminate()
            await bot.child.wait()
            return {"kills": kills, "channels that no longer answer": silent} | run.tally(run.inspect())


def main(platform, kills="100", seed="0"):
    with tempfile.TemporaryDirectory() as folder:
        counts = asyncio.run(measure(platform, folder, int(kills), seed=int(seed)))
        for name in sorted(counts, key=lambda name: name in FAULTS):
            print(f"{counts[name]:6}  {name}")
        if any(counts[name] for name in FAULTS):
            kept = shutil.copytree(folder, f"{folder}-kept")
            sys.exit(f"The database and the log are in {kept}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
