"""The tool loop of one reply in work mode."""

import asyncio
import logging
import re
from dataclasses import replace

from bot.agent import offering, subagent
from bot.agent.requests import Requests
from bot.agent.toolbox import Result, Toolbox
from bot.agent.transcript import Transcript
from bot.context import tool_rounds
from bot.context.layout import Window
from bot.context.metering import calibrate
from bot.context.tool_rounds import Round
from bot.delivery.platform import File, FloodWaitError, RejectedError, UnreachableError
from bot.models.interface import ContextOverflowError, ModelError, Reply, Step, ToolCall
from bot.session import compaction, questions, queueing
from bot.session.calls import Call
from bot.session.room import Asking, Generation
from bot.session.scene import Scene, apart
from bot.workers.share import MovingError
from storage import messages, posts, steps
from storage.ids import new_id
from storage.records import Post, Slot, ToolUse

log = logging.getLogger(__name__)

_UNFINISHED = "Error: the run was interrupted here, so this call may not have been carried out."
_DENIED = "Error: {}. Do not try to get round that; go on without it, or say what you need."
_MOST_CALLS = 32
# OpenRouter says that it knows no such model, where none of its hosts takes tools.
_ABOUT_TOOLS = re.compile(r"\(.*(tool|function).*\)|does not know", re.IGNORECASE)
_THINKING_SECONDS = 0.25


async def work(began: Scene, generation: Generation, call: Call, window: Window, instruction: str) -> None:
    """Returns once the model has answered, or with `generation.steered` set."""
    message, core = generation.message, began.core
    asking = generation.asking
    window = replace(window, messages=[each for each in window.messages if each.id != message.id])
    box = await offering.open_toolbox(began, call.session.id, message.topic_id, message.id)

    async def compact(most: int | None = None) -> Window | None:
        return await compaction.make_room(core, began.room, began.person, message, message.position - 1, most)

    tools = core.tool_lists[core.config.work.lists(began.place.space)] if call.backend.takes_tools else ()
    window = offering.equipped(window, tools)
    if window.full:
        window = replace(await compact() or window, tools=window.tools)
    if tools and not window.tools and began.room.first_in(3600, "no room for tools"):
        await _tell(
            began, "The tools do not fit this context, so I answer without them. /context shows its size."
        )
    generation.window = call.sent = window
    transcript = Transcript(window, "" if message.is_begun else instruction)
    await _Run(began, generation, Requests(began, call, transcript, compact=compact), box).go(
        instruction, asking
    )


async def _tell(began: Scene, note: str) -> None:
    async def notify(scene: Scene) -> None:
        scene.notify(note=note)

    await apart(began, notify)


class _Run:
    def __init__(self, began: Scene, generation: Generation, requests: Requests, box: Toolbox) -> None:
        self.began, self.generation, self.requests, self.box = began, generation, requests, box
        self.transcript, self.call, self.whole = requests.transcript, requests.call, generation.reply
        self.steps_taken = 0
        """Since someone last let it go on. A sub-agent's count too."""
        self.told = 0
        """How much of the reply's text belongs to its rounds."""

    async def go(self, instruction: str, asking: Asking | None) -> None:
        """`asking` is the question that it waited on before a restart."""
        await self._take_up(instruction, asking)
        while True:
            if not self.generation.steered and await self._pause_at_limit():
                await self._save(steerable=True)
            if self.generation.steered:
                return
            reply = await self._ask_model()
            if not (reply.tool_calls and self.transcript.window.tools):
                return
            text = self.generation.text()
            uses = [
                ToolUse(
                    id=made.id, name=made.name, arguments=made.arguments, result=_UNFINISHED, failed="yes"
                )
                for made in reply.tool_calls
            ]
            uses[0]["said"], self.told = text[self.told :].strip(), len(text)
            self.transcript.rounds.append(uses)
            # Before anything runs, and as unfinished, so that no crash leaves a call without a result.
            await self._save(reply if len(self.transcript.rounds) == 1 else None)
            await self._carry_out(uses, reply)

    async def _take_up(self, instruction: str, asking: Asking | None) -> None:
        generation, transcript = self.generation, self.transcript
        rounds = [[use.copy() for use in uses] for uses in generation.message.tool_rounds or () if uses]
        text = generation.message.text
        rest = tool_rounds.after(rounds, text)
        self.told = len(text) - len(rest)
        if text and not rest:
            generation.lead = f"{text.rstrip()}\n\n"
        waiting = rounds.pop() if asking and asking.question.kind == "call" else None
        self.whole.steps += [
            Step(u["id"], self.box.describe(_call(u)), "completed") for r in rounds for u in r
        ]
        if generation.message.is_begun:
            shown = transcript.window.tools
            transcript.take_up(rounds if shown else (), rest if shown else text, instruction)
        transcript.rounds = generation.rounds = rounds
        if asking and waiting:
            rounds.append(waiting)
            await self._carry_out(waiting, None, asking)
        elif asking:
            await self._go_on_if(await questions.answer_to(self.began, generation, asking))
            await self._save(steerable=True)

    async def _pause_at_limit(self) -> bool:
        if reached := self.steps_taken >= self.began.core.config.work.max_steps:
            text = f"I have taken {self.steps_taken} steps and am not done yet. Shall I go on?"
            await self._go_on_if(await questions.ask(self.began, self.generation, "steps", text))
        return reached

    async def _go_on_if(self, answer: bool | None) -> None:
        if not answer:
            self.generation.stop("Paused at the step limit.")
            await asyncio.sleep(0)  # Where the stop takes effect.
        self.steps_taken = 0

    async def _ask_model(self) -> Reply:
        try:
            return await self._stream()
        except ModelError as error:
            transcript, backend = self.transcript, self.call.backend
            untried = transcript.window.tools and not self.steps_taken and not self.whole.text
            if isinstance(error, ContextOverflowError) or not (untried and _ABOUT_TOOLS.search(str(error))):
                raise
        transcript.rebase(replace(transcript.window, tools=()))
        transcript.forget_rounds(self.generation.message.text)
        reply = await self._stream()
        backend.takes_tools = False  # Only now is it sure that they were the cause.
        log.warning("The model %s does not take tools, so none will be sent.", backend.name)
        await _tell(self.began, f"The model {backend.name} does not take tools, so I answer without them.")
        return reply

    async def _stream(self) -> Reply:
        """One step, whose text and reasoning add to the reply's."""
        whole, reply = self.whole, Reply()
        text, thoughts = whole.text, whole.reasoning

        def catch_up() -> None:
            if reply.reasoning:
                whole.reasoning = f"{thoughts}\n\n{reply.reasoning}" if thoughts else reply.reasoning
            if reply.text:
                whole.text = f"{text}\n\n{reply.text}" if text else reply.text

        def grew() -> None:
            catch_up()
            whole.on_text()

        async def follow_reasoning() -> None:
            while True:
                await asyncio.sleep(_THINKING_SECONDS)  # It grows without a word to anyone.
                catch_up()

        reply.on_text, following = grew, asyncio.create_task(follow_reasoning())
        try:
            await self.requests.step(reply)
        finally:
            following.cancel()
            catch_up()
            whole.usage, whole.ending = reply.usage, reply.ending
        return reply

    async def _carry_out(self, uses: Round, reply: Reply | None, asking: Asking | None = None) -> None:
        size, visible = self.transcript.result_tokens(len(uses)), self.transcript.visible(len(uses))
        for number, use in enumerate(uses):
            made = _call(use)
            delegated = made.name == offering.SPAWN.name
            self._show(
                Step(made.id, "Starting a sub-agent" if delegated else self.box.describe(made)), new=True
            )
            if asking and number < asking.question.call:
                continue
            if number >= _MOST_CALLS:
                result = Result(
                    f"Error: not run, as a step makes at most {_MOST_CALLS} calls.", is_error=True
                )
            elif delegated:
                task, box = subagent.task_of(made), self.box.read_only()
                result = await subagent.delegate(self.requests, box, task, size, self._sub_step)
            else:
                result = await self._run(made, number, size, visible, asking)
            asking = None
            subagent.fill_in(use, result)
            self._show(replace(self.whole.steps[-1], status="failed" if result.is_error else "completed"))
            if use is not uses[-1] and not self.box.only_reads(made):
                await self._save()  # Or after a crash, the model would be led to do it again.
        self.transcript.add(uses, reply)
        self.steps_taken += 1
        await self._save(steerable=True)

    async def _run(
        self, made: ToolCall, number: int, size: int, visible: Round, asking: Asking | None
    ) -> Result:
        approved: bool | None = False
        if asking:
            approved = await questions.answer_to(self.began, self.generation, asking)
        elif text := await self.box.needs_approval(made):
            await self._save()
            approved = await questions.ask(self.began, self.generation, "call", text, number)
        else:
            return await self._posted(await self.box.run(made, size, visible))
        if not approved:
            why = "nobody approved this call in time" if approved is None else "a person denied this call"
            return Result(_DENIED.format(why), is_error=True)
        return await self.box.run(made, size, visible, approved=True)

    async def _posted(self, result: Result) -> Result:
        try:
            if result.file:
                await self._post(result.file)
        except (RejectedError, UnreachableError, FloodWaitError, MovingError) as error:
            why = "the chat is rate limiting the bot" if isinstance(error, FloodWaitError) else str(error)
            return Result(
                f"Error: the file could not be posted ({why}). People can get it with /files.", True
            )
        return result

    async def _post(self, file: File) -> None:
        place = self.began.place
        post = await self.began.board.post_file(place, file)

        async def record(scene: Scene) -> None:
            # As a notice, which an erasure takes off the screen.
            slot = Slot(new_id(), place.channel, "notice")
            posts.save_slot(scene.db, slot, None, 0, new=True)
            posts.record_sent(scene.db, slot.id, [Post(place.space, post, place.channel, None, slot.id)], 1)

        await apart(self.began, record)

    async def _sub_step(self, doing: str) -> None:
        await self._pause_at_limit()
        self.steps_taken += 1
        self._show(replace(self.whole.steps[-1], title=f"Sub-agent: {doing}"))

    def _show(self, step: Step, *, new: bool = False) -> None:
        shown = self.whole.steps
        shown[len(shown) - (not new) :] = [step]
        self.whole.on_text()

    async def _save(self, first: Reply | None = None, *, steerable: bool = False) -> None:
        """The last round, and the usage so far. The `first` request's count corrects our estimates."""
        message, call, rounds = self.generation.message, self.call, self.transcript.rounds

        async def save(scene: Scene) -> None:
            if steerable:
                self.generation.steered = bool(await queueing.steering(scene, message))
            # The one before may have taken the notes of a cut since it was saved.
            for number in range(max(0, len(rounds) - 2), len(rounds)):
                if number == len(rounds) - 1 or "notes" in rounds[number][0]:
                    steps.save_round(scene.db, message.id, number, rounds[number])
            if self.whole.text:
                messages.checkpoint(scene.db, [(message.id, self.generation.text())])
            call.record(scene)
            if first and first.usage and not call.stands_in_for and scene.session.id == call.session.id:
                scale = scene.session.token_scale
                scale = calibrate(call.backend, scene.room.counts, scale, call.estimate, first.usage)
                scene.session = scene.session._replace(token_scale=scale)

        await apart(self.began, save)


def _call(use: ToolUse) -> ToolCall:
    return ToolCall(use["id"], use["name"], use["arguments"])
