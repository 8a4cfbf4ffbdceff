"""Every request to a model goes through here, so that each is within the limits and on the bill."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from bot import metrics
from bot.context import prices, tokens
from bot.context.budget import Backend, Budget
from bot.context.layout import Window
from bot.models.interface import ContextOverflowError, ModelError, Prompt, Reply, Usage
from bot.moderation import gate, ledger
from bot.moderation.ledger import LimitError
from bot.moderation.limits import DAY, Payer
from bot.session import fallback
from bot.session.core import Core
from bot.session.scene import Scene
from storage import usage
from storage.ids import new_id
from storage.records import Session, Spent, UsageRow

_MISCOUNT = 1.25
"""How far above our estimate the provider's count of a prompt is allowed for."""


def rates_for(core: Core, backend: Backend, size: int, pauses: Sequence[int] = ()) -> prices.Rates | None:
    """None if the price is unknown. With limits off, the price list is never loaded for this."""
    settings = backend.settings
    rates = prices.stated_rates(settings)
    if rates is None and core.config.limits.enabled:
        rates = prices.listed_rates(settings.provider, settings.model, size)
    lasting = settings.long_cache or Prompt("", (), pauses=pauses).pauses_between(300, 3600)
    return (
        prices.with_lasting_cache(rates) if rates and lasting and settings.provider == "anthropic" else rates
    )


@dataclass(eq=False)
class Call:
    """Requests to a model for one purpose, from the scene that wants them to one that records their usage."""

    core: Core
    backend: Backend
    action: str
    payer: Payer
    session: Session
    """As it stood when the call was asked for."""
    reply: Reply
    estimate: int = 0
    """Of the latest request's input. Zero until one is made."""
    sent: Window | None = None
    message_id: int | None = None
    stands_in_for: str = ""
    """The model that was asked first, once `backend` is a fallback."""
    rationed: bool = False
    """A limit left the latest request less output than the model allows."""
    _unrecorded: list[tuple[UsageRow, Spent, list[str]]] = field(default_factory=list)

    @classmethod
    def within(cls, scene: Scene, action: str, reply: Reply, backend: Backend | None = None) -> "Call":
        return cls(scene.core, backend or scene.backend, action, scene.payer, scene.session, reply)

    async def send(self, window: Window, instruction: str = "") -> None:
        # A summary of a shortened stretch would be kept as if it covered all of it.
        needs = window.tokens + tokens.count(instruction) if self.action == "summary" else 0
        await fallback.covering(self, self.reply, partial(self._send, window, instruction), needs)

    async def _send(self, window: Window, instruction: str) -> None:
        if self.stands_in_for:
            room = fallback.room_in(self, self.backend)
            room = max(room - tokens.count(instruction), room // 2)
            window = replace(window, budget=Budget(min(room, window.budget.total)))
        window = self.sent = window.squeezed()
        self.estimate = window.tokens + tokens.count(instruction)
        await self.stream(window.prompt(instruction), self.estimate, self.reply)

    async def stream(self, prompt: Prompt, estimate: int, reply: Reply, aside: str = "") -> None:
        """One request, into a reply that is still blank. Raises `LimitError` if it may not be made.

        One that only serves the call's purpose, such as a sub-agent's, is billed as the action `aside`.
        """
        with metrics.sink.calling(self.backend.name, reply), self.core.capacity.taken():
            await self._stream(prompt, estimate, reply, aside)

    async def _stream(self, prompt: Prompt, estimate: int, reply: Reply, aside: str) -> None:
        core, payer, pauses = self.core, self.payer, self.session.pauses or ()
        if self.backend.settings.provider == "acp":
            prompt = self._for_agent(prompt)
        size = round(estimate * self.session.token_scale * _MISCOUNT)
        rates, limits = rates_for(core, self.backend, size, pauses), payer.limits(core.config.limits)
        try:
            hold = await core.ledger.reserve(payer.accounts, limits, rates, size, self.backend.output)
        except ledger.NoRoomError as error:
            if self.message_id:
                core.ledger.turn_away(payer.accounts, error)
            raise
        self.rationed = hold.most_output < self.backend.output
        prompt = replace(
            prompt, cache_key=f"{self.session.id:x}", pauses=pauses, max_output_tokens=hold.most_output
        )
        if paused := gate.pause_of(payer.space, payer.place):
            core.ledger.settle(hold, Spent())
            raise LimitError(paused)
        stopped = False
        try:
            await self.backend.model.stream(prompt, reply)
        except asyncio.CancelledError:
            stopped = True
            raise
        finally:
            row = self._row(estimate, reply, rates, stopped=stopped)
            row = row._replace(action=aside, message_id=None) if aside else row
            spent = ledger.amount_of(row.input_tokens + row.output_tokens, row.cost)
            self._unrecorded.append((row, spent, core.ledger.settle(hold, spent)))
            metrics.sink.billed(self.backend.name, row)

    def learn_from(self, scene: Scene, overflow: ContextOverflowError) -> Budget:
        scale = self.backend.overflowed(overflow, self.estimate, scene.session.token_scale)
        scene.session = scene.session._replace(token_scale=scale)
        self.session = self.session._replace(token_scale=scale)
        return self.backend.budget(scene.policy.context_tokens, scale)

    def record(self, scene: Scene) -> None:
        """Store the usage of the requests made since the last time."""
        for made in self._unrecorded:
            row, spent, warnings = made
            usage.add(scene.db, row)
            self.core.ledger.record(scene.db, self.payer.accounts, int(row.created_at // DAY), spent)
            for warning in warnings:
                scene.notify(note=f"{self.payer.person.name}: {warning}")
            scene.after(partial(self._unrecorded.remove, made))

    async def forget_stored(self) -> None:
        """After a commit that got no answer, so that nothing is billed twice."""
        async with self.core.database.transaction() as db:
            self._unrecorded = [made for made in self._unrecorded if not await usage.has(db, made[0].id)]

    def _for_agent(self, prompt: Prompt) -> Prompt:
        if not self.core.may_use(space := self.payer.place.space, self.backend):
            raise ModelError(
                f'An outside agent works only where its owner allows; add "{space}" to work.spaces.'
            )
        memory = (self.session.agent or {}).get(self.backend.name, {})
        return replace(prompt, memory=memory, aside=self.message_id is None)

    def _row(self, estimate: int, reply: Reply, rates: prices.Rates | None, *, stopped: bool) -> UsageRow:
        said = reply.text + reply.reasoning + "".join(call.arguments for call in reply.tool_calls)
        written, settings = tokens.count(said), self.backend.settings
        # A stopped stream has often reported no usage yet, or only its input, but it is still billed.
        billed = written or stopped or reply.ending
        used = reply.usage or Usage(round(estimate * self.session.token_scale) if billed else 0)
        if not (reply.ending and reply.usage):
            used = replace(used, output_tokens=max(written, used.output_tokens))
        return UsageRow(
            id=new_id(),
            space_id=self.payer.place.space,
            channel_id=self.payer.place.channel,
            session_id=self.session.id,
            message_id=self.message_id,
            person_id=self.payer.person.id,
            person_name=self.payer.person.name,
            action=self.action,
            provider=settings.provider,
            model=settings.model,
            estimate=estimate,
            reported=reply.usage is not None,
            input_tokens=used.input_tokens,
            output_tokens=used.output_tokens,
            cache_read_tokens=used.cache_read_tokens,
            cache_write_tokens=used.cache_write_tokens,
            cost=rates.cost(used) if rates else None,
            saved=rates.saved(used) if rates else 0,
            created_at=time.time(),
        )
