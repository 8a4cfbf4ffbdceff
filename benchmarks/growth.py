"""The time of a turn in a story of 100,000 messages and 2,000 branches, over that in one of 100."""

import asyncio
import contextlib
import random
import sqlite3
import statistics
import tempfile
import time

from benchmarks.instant import InstantModel
from benchmarks.language import Language
from bot.session.intake import spoken_by
from bot.session.replies import blank_reply
from bot.session.scene import writing
from storage import posts
from storage.records import Post
from tests.stage import ListPlatform, Stage, person

ROUNDS = 21
BUDGET = 3000


class Watched(ListPlatform):
    finished = asyncio.Event()

    async def post(self, place, view, key):
        self._watch(view)
        return await super().post(place, view, key)

    async def revise(self, place, post, view):
        self._watch(view)
        await super().revise(place, post, view)

    def _watch(self, view):
        if view.text and not view.streaming:
            self.finished.set()


class Story:
    def __init__(self, stage, model, language):
        self.stage, self.model, self.language = stage, model, language
        self.prompts, self.forked = [], []

    async def fill(self, count):
        """Straight into the tree, with a replaced take every 25 turns."""
        stage, mira = self.stage, person("Mira")
        await stage.say("Mira", "We begin.")
        for stretch in range(count // 50):
            async with writing(stage.hub._core, stage.place, mira) as scene:
                for turn in range(stretch * 25, stretch * 25 + 25):
                    prompt = spoken_by(mira, f"Clue{turn}x {self.language.prose(24)}")
                    self.prompts.append(self._post(scene, await scene.tree.append(prompt)))
                    reply = await scene.tree.append(self._reply(mira))
                self.forked.append(self._post(scene, await scene.tree.add_take(reply, self._reply(mira))))
        began, before = time.perf_counter(), self.model.summaries
        await self.turn()
        seconds, calls = time.perf_counter() - began, self.model.summaries - before
        print(f"Summarising and indexing {count:,} messages at once took {seconds:.1f} s and {calls} calls.")

    def _post(self, scene, message):
        post = Post(scene.place.space, next(self.stage.platform.ids), scene.place.channel, message.id)
        posts.add(scene.db, post)
        return post.id

    def _reply(self, asker):
        return blank_reply(asker)._replace(text=self.language.prose(40), tokens=84, status="done")

    async def turn(self):
        """Seconds from a post to its whole reply on screen, and the prompt's size."""
        stage, shown = self.stage, asyncio.Event()
        stage.platform.finished = shown
        began = time.perf_counter()
        await stage.say("Mira", f"What of Clue7x? {self.language.prose(24)}", wait=False)
        await asyncio.wait_for(shown.wait(), 120)
        seconds = time.perf_counter() - began
        await stage.hub.idle(stage.place)
        return seconds, len(self.model.prompt), "[Recalled" in self.model.prompt

    async def steady(self, _):
        pass

    async def after_a_restart(self, _):
        await self.stage.crash()

    async def after_an_insert(self, n):
        await self.act("/below", self.prompts[len(self.prompts) // 2 - n])

    async def after_a_delete(self, n):
        await self.act("/delete", self.prompts[len(self.prompts) // 2 + 1 + n])

    async def after_a_switch(self, _):
        for _ in range(2):
            await self.act("/branch next", self.forked[(len(self.forked) - 1) // 2])

    async def act(self, line, target=None):
        answer = await self.stage.command("admin", line, target=target, wait=False)
        assert not (answer and answer.refused), answer
        await self.stage.quiet()


async def main():
    async with contextlib.AsyncExitStack() as stack:
        stories = []
        for count in (100, 100_000):
            language = Language(random.Random())
            model = InstantModel(lambda language=language: language.prose(40))
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            stage = Stage(
                folder, backends=model.backends, platform=Watched(), defaults={"context_tokens": BUDGET}
            )
            stories.append(Story(await stack.enter_async_context(stage), model, language))
            await stories[-1].fill(count)

        print(
            f"{'A turn':<18}{'small ms':>9}{'large ms':>9}{'ratio':>7}{'prompt ratio':>14}{'with recall':>13}"
        )
        for case in ("steady", "after_a_restart", "after_an_insert", "after_a_delete", "after_a_switch"):
            samples = [], []
            for n in range(ROUNDS):
                for story, taken in zip(stories, samples, strict=True):
                    await story.act("/compact")  # Leaves both with the same two rounds.
                    await getattr(story, case)(n)
                    taken.append(await story.turn())
            small, large = ([statistics.median(part) for part in zip(*s, strict=True)] for s in samples)
            print(
                f"{case.replace('_', ' '):<18}{small[0] * 1000:>9.1f}{large[0] * 1000:>9.1f}"
                f"{large[0] / small[0]:>7.2f}{large[1] / small[1]:>14.2f}{bool(small[2] and large[2])!s:>13}"
            )

        # As if a model had written every summary, which makes an edit cost the most.
        with contextlib.closing(sqlite3.connect(stories[1].stage.url.removeprefix("sqlite:///"))) as db, db:
            db.execute("UPDATE summaries SET state = 'written' WHERE state = 'mechanical'")
        large, before = stories[1], stories[1].model.summaries
        await large.stage.hub.edited(large.stage.place, large.prompts[4], "It was all different.")
        for _ in range(3):
            await large.turn()
        print(f"Editing message 10 of the large story cost {large.model.summaries - before} summary calls.")


if __name__ == "__main__":
    asyncio.run(main())
