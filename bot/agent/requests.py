"""The requests of a run, each cut down first to what the model can take."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial

from bot.agent.transcript import Transcript
from bot.context.budget import Budget
from bot.context.layout import Window
from bot.models.interface import ContextOverflowError, ModelError, Reply
from bot.moderation.ledger import LimitError
from bot.session import fallback
from bot.session.calls import Call
from bot.session.scene import Scene, apart

log = logging.getLogger(__name__)

_OVERFLOW_TRIES = 8


@dataclass
class Requests:
    began: Scene
    call: Call
    transcript: Transcript
    aside: str = ""
    """What to bill them as, if they do not write the reply."""
    compact: Callable[[int], Awaitable[Window | None]] | None = None
    """Gives the history again, summarised to fit a size."""

    async def step(self, reply: Reply, tail: str = "") -> None:
        await fallback.covering(self.call, reply, partial(self._step, reply, tail))

    async def _step(self, reply: Reply, tail: str) -> None:
        transcript, call = self.transcript, self.call
        transcript.hand_to(call.backend.name)
        if call.stands_in_for:
            transcript.total = min(transcript.total, fallback.room_in(call, call.backend))
        for tries_left in reversed(range(_OVERFLOW_TRIES)):
            if transcript.left < 0:
                await self._make_room()
            call.estimate = transcript.estimate
            try:
                await call.stream(transcript.prompt(tail), call.estimate, reply, self.aside)
                transcript.answered(reply, call.session.token_scale)
                return
            except ContextOverflowError as overflow:
                if not tries_left or reply.text:
                    raise
                await self._learn(overflow)

    async def _learn(self, overflow: ContextOverflowError) -> None:
        transcript, call = self.transcript, self.call

        async def learn(scene: Scene) -> None:
            total = call.learn_from(scene, overflow).total
            transcript.total = min(total, transcript.estimate * 9 // 10)

        await apart(self.began, learn)

    async def _make_room(self) -> None:
        transcript = self.transcript
        if transcript.window.tokens > (most := transcript.history_room):
            window = (self.compact and await self.compact(most)) or transcript.window
            transcript.rebase(replace(window, budget=Budget(most), tools=transcript.window.tools))
            if transcript.left > transcript.total // 4:
                return
        notes = Reply()
        if request := transcript.notes_request:
            # The last request again, which is in the cache.
            try:
                prompt = transcript.prompt(request, as_last_asked=True)
                await self.call.stream(prompt, min(transcript.estimate, transcript.total), notes, "notes")
            except LimitError:
                raise  # The run ends anyway, and a cut would only lose what it has read.
            except ModelError as error:
                log.warning("A run's notes failed, so the list of its steps has to do. %s", error)
        transcript.cut(notes.text if notes.ending and not notes.tool_calls else "")
