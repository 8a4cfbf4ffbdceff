"""How a reply ended, and what is stored of it."""

import asyncio
import logging

from bot.context import tokens, tool_rounds
from bot.context.metering import calibrate, meter_line
from bot.models.interface import Ending, ModelError
from bot.session import questions, screen
from bot.session.calls import Call
from bot.session.changes import outdate_summaries, stand_in
from bot.session.room import Generation
from bot.session.scene import Scene, writing
from storage import messages, sessions, steps
from storage.database import UnavailableError
from storage.records import Message, Status

log = logging.getLogger(__name__)

_NOT_SAVED = "I could not save my progress, so I stopped here."
_ENDINGS: dict[Ending | None, tuple[Status, str]] = {
    Ending.LENGTH: ("stopped", "Cut off at the model's output limit."),
    Ending.REFUSED: ("failed", "The model declined to write this."),
}


def outcome(task: asyncio.Task[None], generation: Generation) -> tuple[Status, str]:
    reply = generation.reply
    if generation.has_strayed():
        return (
            ("done", "") if generation.text().strip() else ("failed", "The model wrote someone else's lines.")
        )
    if task.cancelled():
        return "stopped", generation.stop_note
    if isinstance(error := task.exception(), ModelError):
        return "failed", str(error)[:200]
    if isinstance(error, UnavailableError):
        return "failed", _NOT_SAVED
    if error:
        log.error("A reply failed", exc_info=error)
        return "failed", "Something went wrong while writing this. The log has the details."
    if reply.ending not in _ENDINGS and not reply.text.strip() and not reply.steps:
        return "failed", "The model sent an empty reply."
    return _ENDINGS.get(reply.ending, ("done", ""))


async def store(scene: Scene, generation: Generation, call: Call, status: Status, note: str) -> Message:
    message = await messages.get(scene.db, generation.message.id)
    assert message is not None
    text, reply = generation.text().rstrip(), generation.reply
    current = scene.session.id == call.session.id
    if call.rationed and (status, note) == _ENDINGS[Ending.LENGTH]:
        note = "Cut off, because a spending limit is nearly reached. /usage shows which."
    if scene.policy.meter and not note:
        note = meter_line(call.backend.limit(scene.policy.context_tokens), call.estimate, reply.usage)
    if reply.steps and status == "done":
        note = f"{len(reply.steps)} step{'s' * (len(reply.steps) > 1)}. {note}".strip()
    size = tokens.of_message(message.author_name, text)
    ended: dict[str, object] = {"text": text, "tokens": size, "status": status, "note": note}
    if rounds := tool_rounds.settled(generation.rounds or message.tool_rounds or ()):
        ended |= {"tool_rounds": rounds, "tokens": size + tool_rounds.size_of(rounds)}
    message = message._replace(**ended)  # type: ignore[arg-type]
    # Drawn first, so that its reads do not hold the write lock.
    await screen.draw(scene, message, place=True)
    messages.change(scene.db, message, reasoning=reply.reasoning or None, **ended)
    if rounds:
        steps.drop_rounds(scene.db, message.id)
    questions.withdraw(scene, generation)
    outdate_summaries(scene, message)
    if call.action != "reply":
        await stand_in(scene)
    call.record(scene)
    if reply.memory is not None:
        memory = (call.session.agent or {}) | {call.backend.name: reply.memory}
        if current:
            scene.session = scene.session._replace(agent=memory)
        else:
            sessions.change(scene.db, call.session.id, agent=memory)
    # After a tool round, the count may hold reasoning that no later turn will send.
    if current and reply.usage and not (rounds or call.stands_in_for):
        counts, scale = scene.room.counts, scene.session.token_scale
        scale = calibrate(call.backend, counts, scale, call.estimate, reply.usage)
        scene.session = scene.session._replace(token_scale=scale)
    return message


async def close_if_stored(began: Scene, generation: Generation, call: Call) -> None:
    """The action that began a reply failed. If only its commit's answer was lost, the reply is on record."""
    async with writing(began.core, began.place, began.person) as scene:
        message = await messages.get(scene.db, generation.message.id)
        if message and message.status == "streaming" and message.id not in scene.room.generations:
            await store(scene, generation, call, "failed", _NOT_SAVED)


async def gather_rounds(scene: Scene, message: Message) -> Message:
    """After a restart, move into a reply the rounds that it had saved as it ran."""
    if saved := await steps.rounds_of(scene.db, message.id):
        rounds = dict(enumerate(message.tool_rounds or ())) | saved
        steps.drop_rounds(scene.db, message.id)
        return messages.change(scene.db, message, tool_rounds=tool_rounds.settled(list(rounds.values())))
    return message
