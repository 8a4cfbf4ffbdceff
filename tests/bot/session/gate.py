"""A model in this process, whose replies stop halfway until a test lets them through."""

import asyncio
from collections import deque
from dataclasses import dataclass, field

from bot.context.budget import Backend
from bot.models.interface import Ending, ModelError, Prompt, Reply
from bot.models.settings import ModelSettings


@dataclass(eq=False)
class Call:
    prompt: Prompt
    reply: Reply
    gate: asyncio.Future = field(default_factory=asyncio.Future)

    @property
    def kind(self):
        if "Answer with the single word NO" in self.prompt.system:
            return "classify"
        return "summary" if "Step out of the story" in self.text else "story"

    @property
    def turns(self):
        return [turn.text for turn in self.prompt.turns]

    @property
    def text(self):
        return "\n".join([self.prompt.system, *self.turns, self.prompt.tail])

    def release(self):
        self.gate.set_result(None)

    def fail(self):
        self.gate.set_exception(ModelError("The model's server is down."))


class GatedModel:
    """With nothing queued, the Nth call is answered with "Reply N."."""

    def __init__(self):
        self.calls: list[Call] = []
        self.holding = False
        self._queued = deque()

    def backends(self):
        settings = ModelSettings(provider="mock")
        return {name: Backend(name, settings, self, 128_000, 1000) for name in ("main", "spare")}

    def will_say(self, *replies):
        """Each is a text, or an error to raise."""
        self._queued.extend(replies)

    @property
    def held(self):
        return [call for call in self.calls if not call.gate.done()]

    @property
    def last(self):
        return self.calls[-1]

    def compose(self, call):
        return self._queued.popleft() if self._queued else f"Reply {len(self.calls)}."

    def holds(self, call):
        return self.holding

    async def stream(self, prompt, reply):
        call = Call(prompt, reply)
        self.calls.append(call)
        text = self.compose(call)
        if isinstance(text, Exception):
            call.release()
            raise text
        if self.holds(call):
            reply.text = text.partition(" ")[0]
            reply.on_text()
            await call.gate
        else:
            call.release()
        reply.text, reply.ending = text, Ending.DONE
        reply.on_text()

    async def close(self):
        pass
