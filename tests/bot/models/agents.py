"""A story told to an outside agent, kept as the core keeps it."""

import asyncio
import json
from contextlib import suppress
from dataclasses import replace

import psutil

from bot.models.interface import Model, Prompt, Reply, Turn


class Telling:
    def __init__(self, model: Model, key: str = "a1") -> None:
        self.model, self.key = model, key
        self.system, self.turns, self.memory = "You narrate.", [], {}

    def prompt(self, **changes: object) -> Prompt:
        prompt = Prompt(self.system, list(self.turns), cache_key=self.key, memory=self.memory)
        return replace(prompt, **changes)

    async def say(self, text: str, reply: Reply | None = None, **changes: object) -> Reply:
        self._add("user", text)
        return await self.answer(reply, **changes)

    async def answer(self, reply: Reply | None = None, **changes: object) -> Reply:
        reply = reply or Reply()
        try:
            await self.model.stream(self.prompt(**changes), reply)
        finally:
            self.memory = json.loads(json.dumps(reply.memory))
            self._add("assistant", reply.text.rstrip())
        return reply

    async def begin(self, text: str, **changes: object) -> tuple[asyncio.Task, Reply]:
        """Return once the reply has some text."""
        reply = Reply(**changes)
        task = asyncio.create_task(self.say(text, reply))
        await until(lambda: reply.text or task.done())
        return task, reply

    async def lose_agent(self, pid: int) -> None:
        """Wait until its death is noticed, too. A turn begun before that is seeded, not resumed."""
        await kill(pid)
        await until(lambda: not self.model.connected)

    def _add(self, role: str, text: str) -> None:
        if text and self.turns and self.turns[-1].role == role:
            text = f"{self.turns.pop().text}\n\n{text}"
        if text:
            self.turns.append(Turn(role, text))


def lines_of(call: dict) -> list[tuple[str, str]]:
    """The role and text of each line in a prompt that the scripted agent got."""
    _, *lines = call["prompt"][0]["text"].splitlines()
    return [(line["role"], line["text"]) for line in map(json.loads, lines)]


async def until(condition) -> None:
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110 (Another process sets no event.)
            await asyncio.sleep(0.01)


def has_ended(pid: int) -> bool:
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


async def kill(pid: int) -> None:
    psutil.Process(pid).kill()
    await until(lambda: not psutil.pid_exists(pid))
