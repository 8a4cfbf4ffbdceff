"""Run the whole program on a copy of a story, and time recipes in it."""

import asyncio
import contextlib
import gc
import socket
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import Engine, event

from adapters.cli import serving
from adapters.cli.config import Config
from benchmarks.commands.interfaces import WEB_TOKEN, RefusedError, WatchedHub, accepted, soon
from benchmarks.commands.recipes import HELD_TURN, TURN
from benchmarks.commands.stories import give_a_post
from bot.config import Limits
from bot.events import Place, Request
from tests.emulators.models import ModelEmulator, Script
from tests.stage import ListPlatform, person

_ELSEWHERE = Place("test:other", "test:other")
_PATIENCE_SECONDS = 600
_ROOMY_LIMITS = {name: 10**9 for name in Limits.model_fields if name.endswith(("_minute", "_tokens"))}


@dataclass
class Sample:
    ms: float = 0
    cpu_ms: float = 0
    statements: list[tuple[float, str]] = field(default_factory=list)
    """Milliseconds and SQL."""
    elsewhere_ms: float = 0
    """The longest that another channel waited for an answer meanwhile."""


@contextlib.contextmanager
def sampling():
    sample = Sample()

    def before(_connection, _cursor, _sql, _parameters, context, _many):
        context.began = time.perf_counter()

    def after(_connection, _cursor, sql, _parameters, context, _many):
        now = time.perf_counter()
        sample.statements.append(((now - getattr(context, "began", now)) * 1000, sql))

    _listeners[:] = before, after
    began, used = time.perf_counter(), time.process_time()
    try:
        yield sample
    finally:
        sample.ms, sample.cpu_ms = (time.perf_counter() - began) * 1000, (time.process_time() - used) * 1000
        _listeners.clear()


# A connection learns of listeners only when it opens, so these two stay and pass the news on.
_listeners = []
event.listen(Engine, "before_cursor_execute", lambda *news: _listeners and _listeners[0](*news))
event.listen(Engine, "after_cursor_execute", lambda *news: _listeners and _listeners[1](*news))


class _Model(ModelEmulator):
    def next_script(self, call):
        return self._scripts.popleft() if self._scripts else Script("So it went.", reasoning="Hm.")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.asynccontextmanager
async def running(kind, story, state):
    async with contextlib.AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(contextlib.chdir(folder))  # The terminal saves files where it runs.
        way, model = await stack.enter_async_context(kind()), await stack.enter_async_context(_Model())
        file, port = folder / "forktale.db", free_port()
        early = story.copy_to(file, state, way.place, way.asker, way.mira)
        if post := await way.old_post():
            give_a_post(file, way.place, early, post)
        table = {"context_window": 128_000} | model.config()
        config = Config.model_validate(
            way.tables()
            | {"storage": {"url": f"sqlite:///{file}"}, "models": {"main": table, "other": table}}
            | {"access": {"open": True, "owners": [way.asker] * bool(post)}, "limits": _ROOMY_LIMITS}
            | {"web": {"port": port, "token": WEB_TOKEN}}
        )
        way.hub = hub = WatchedHub(await stack.enter_async_context(serving.open_hub(config)))
        adapters = [asyncio.create_task(adapter(hub)) for adapter in serving.platforms(config)]
        stack.push_async_callback(_end, adapters)
        async with asyncio.timeout(60):
            await soon(lambda: way.connected and hub._core.web_link)
        await hub.attach(ListPlatform())
        await way.begin(port)
        bench = Bench(way, model, story, early)
        await bench.step(TURN if state == "told" else "/help")
        gc.collect()  # Or the last run's garbage would be charged to some command of this one.
        gc.freeze()  # As the command line does once it has started.
        stack.callback(gc.unfreeze)
        yield bench


async def _end(tasks):
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)


async def _first(events):
    waits = [asyncio.create_task(each.wait()) for each in events]
    await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
    await _end(waits)


class Bench:
    def __init__(self, way, model, story, early):
        self._way, self._model, self._story, self._early = way, model, story, early
        self._hub, self._held, self._round = way.hub, None, 0

    async def sample(self, recipe):
        self._round += 1
        async with asyncio.timeout(_PATIENCE_SECONDS):
            try:
                for line in recipe.before:
                    await self.step(line)
                sample = await self._timed(recipe)
                if not recipe.alone:
                    await self._rest()
                    for line in recipe.after:
                        await self.step(line, private=recipe.private)
            finally:
                await self._release()
        return sample

    async def step(self, line, *, private=False):
        if line == HELD_TURN:
            self._held = Script("Wait for it.", hold_after=1)
            self._model.will_say(self._held)
        if line.startswith("/"):
            await self._way.command(self._filled(line), private=private)
        else:
            await self._way.say(line)
        await self._rest()

    async def _timed(self, recipe):
        way, asked = self._way, len(self._model.requests)
        file = self._story.chat_file if recipe.command.takes_file else None
        target = self._early if recipe.far_back else None
        work = way.command(self._filled(recipe.line), target=target, file=file, private=recipe.private)
        if recipe.press:
            answer = await work
            await self._rest()
            work = way.press(answer, recipe.press)
        if recipe.kind == "bulk":
            await self._roll_elsewhere()
        with sampling() as sample:
            work = asyncio.create_task(work)
            while recipe.kind == "bulk" and not work.done():
                due = time.perf_counter() + 0.02
                await asyncio.wait([work], timeout=0.02)
                due = min(due, time.perf_counter())
                await self._roll_elsewhere()
                sample.elsewhere_ms = max(sample.elsewhere_ms, (time.perf_counter() - due) * 1000)
            answer = await work
            if recipe.kind == "model":
                async with asyncio.timeout(30):
                    await self._model.wait_for_requests(asked + 1)
            elif recipe.command.name == "stop":
                await self._hub.idle(way.place)
            elif not (answer and answer.text) and (pending := self._pending()):
                await _first(pending)  # With no answer in words, the change in the channel is the answer.
        if recipe.kind != "model" and len(self._model.requests) > asked:
            raise RefusedError("It called a model, and its recipe says that it does not.")
        return sample

    async def _roll_elsewhere(self):
        """A command that writes and posts, so that a held database counts as well as a busy loop."""
        accepted(await self._hub._hub.command(Request(place=_ELSEWHERE, person=person("Ines")), "roll", "d6"))
        await self._hub.idle(_ELSEWHERE)

    def _pending(self):
        core, place = self._hub._core, self._way.place
        return core.boards[place.platform].pending(place.channel, set(core.room(place).generations))

    async def _rest(self):
        if self._held:
            await self._held.held.wait()
            while pending := self._pending():
                await _first(pending)
        else:
            await self._hub.idle(self._way.place)
        await asyncio.sleep(0.005)  # For the echo of the last post, and the next poll.

    async def _release(self):
        if self._held:
            self._held.release()
            self._held = None
            await self._rest()

    def _filled(self, line):
        return line.format(mira=self._way.mention, word=self._story.word, n=self._round)
