"""A running reply asks people to decide: whether a call may run, or whether to go on past the step limit."""

import asyncio
import re
import time
from typing import Literal

from bot.commands.buttons import button
from bot.delivery.markup import escape
from bot.delivery.platform import Button, View
from bot.errors import Refusal
from bot.moderation import audit, gate
from bot.session import rights
from bot.session.room import Asking, Generation
from bot.session.rules import Action, Role
from bot.session.scene import Scene, apart
from storage import messages, steps
from storage.ids import new_id
from storage.records import Question, Slot

_LONGEST = 12_000
_WITHDRAWN = "No longer asked, as the reply has ended."


async def ask(
    began: Scene, generation: Generation, kind: Literal["call", "agent", "steps"], text: str, call: int = 0
) -> bool | None:
    """None if nobody decided in time."""
    person, seconds = began.person, began.core.config.work.approval_seconds
    question = Question(
        new_id(), generation.message.id, kind, text, time.time() + seconds, person.id, person.name, call
    )
    asking = Asking(question)

    async def put(scene: Scene) -> None:
        withdraw(scene, generation)
        steps.add_question(scene.db, question)
        # A restart goes on from here, so nothing may be left to the next checkpoint.
        thoughts = generation.reply.reasoning or None
        messages.change(scene.db, generation.message, text=generation.text(), reasoning=thoughts)
        yes, no = ("▶ Go on", "⏹ Stop") if kind == "steps" else ("✓ Approve", "✕ Deny")
        buttons = [
            button(label, "decide", 0, f"{question.id:x}", seal) for label, seal in ((yes, "y"), (no, "n"))
        ]
        view = _view(question, f"{_who_decides(scene, question)}, within {gate.lasting(seconds)}.", *buttons)
        scene.show(Slot(question.id, scene.place.channel, "notice"), view, new=True)
        scene.after(lambda: [hear(view) for hear in scene.room.hearers])
        scene.after(lambda: scene.room.begin_asking(generation, asking))

    await apart(began, put)
    return await answer_to(began, generation, asking)


async def answer_to(began: Scene, generation: Generation, asking: Asking) -> bool | None:
    async def expire(scene: Scene) -> None:
        if not asking.answer.done():
            denied = "" if asking.question.kind == "steps" else ", so it was denied"
            _close(scene, generation, asking, None, f"Nobody decided in time{denied}.")

    await asyncio.wait([asking.answer], timeout=max(0, asking.question.deadline - time.time()))
    if not asking.answer.done():
        await apart(began, expire)
    return asking.answer.result()


async def for_agent(began: Scene, generation: Generation, text: str) -> bool:
    """An outside agent's request for permission."""

    async def too_long(scene: Scene) -> None:
        scene.notify(note=f"The agent asked to do something of over {_LONGEST:,} characters, so I denied it.")

    async def take_back(scene: Scene) -> None:
        if generation.asking and generation.asking.question.text is text:
            withdraw(scene, generation)

    if len(text) > _LONGEST:
        await apart(began, too_long)
        return False
    try:
        return bool(await ask(began, generation, "agent", text))
    except asyncio.CancelledError:
        if not began.core.closing:
            await apart(began, take_back)
        raise


async def decide(scene: Scene, key: str, *, yes: bool) -> None:
    found = [(g, g.asking) for g in scene.room.waiting() if g.asking and f"{g.asking.question.id:x}" == key]
    if not found or found[0][1].question.deadline < time.time():
        raise Refusal("That has been decided already, or is no longer asked.")
    (generation, asking), person = found[0], scene.person
    question = asking.question
    own = person.id == question.asker_id and not person.shared
    if question.kind == "steps":
        standing = max(rights.role(scene), Role.PARTICIPANT if own else Role.MEMBER)
        if yes and not rights.may(scene, Action.CONTINUE, standing):
            raise Refusal(f"{_who_decides(scene, question)} whether this goes on.")
        outcome = "let it go on" if yes else "stopped it"
    else:
        if rights.role(scene) < Role.MODERATOR and not (own and scene.core.config.work.askers_approve):
            raise Refusal(f"{_who_decides(scene, question)} this, as it runs on the bot's machine.")
        outcome = "approved it" if yes else "denied it"
        audit.record(scene, f"{'approved' if yes else 'denied'} a tool call", message=generation.message)
    _close(scene, generation, asking, yes, f"{person.name} {outcome}.")


def withdraw(scene: Scene, generation: Generation) -> None:
    if generation.asking:
        _close(scene, generation, generation.asking, None, _WITHDRAWN)


def drop(scene: Scene, question: Question, note: str = _WITHDRAWN) -> None:
    steps.drop_question(scene.db, question)
    scene.show(Slot(question.id, scene.place.channel, "notice"), _view(question, note))


def _close(scene: Scene, generation: Generation, asking: Asking, answer: bool | None, note: str) -> None:
    def tell() -> None:
        generation.asking = None
        generation.on_screen()
        asking.answer.set_result(answer)

    drop(scene, asking.question, note)
    scene.after(tell)


def _who_decides(scene: Scene, question: Question) -> str:
    if question.kind == "steps":
        asker = "" if scene.policy.control == "host" else f"{question.asker_name}, "
        return f"{asker}{'the' if asker else 'The'} host or a moderator decides"
    askers = scene.core.config.work.askers_approve
    return f"{question.asker_name} or a moderator decides" if askers else "Only a moderator decides"


def _view(question: Question, note: str, *buttons: Button) -> View:
    if question.kind == "steps":
        return View(escape(question.text), note[:200], buttons)
    # An invisible space in each run of backticks, so that no platform ends the block inside the command.
    inert = re.sub("`{3,}", lambda run: "\u200b".join(run[0]), question.text)
    text = f"**Approve this?** It is for {escape(question.asker_name)}.\n```\n{inert}\n```"
    return View(text, note[:200], buttons)
