"""For each action in the rule tables, how to set the scene for it and perform it through a real command."""

import itertools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from bot.commands.buttons import Press
from bot.delivery.platform import Answer
from bot.events import Posted
from bot.session.rules import Action, Mode
from tests.bot.session.play import Play
from tests.stage import person

HOST = "Hana"
_numbers = itertools.count(1)


@dataclass
class Set:
    """A story in which `author` wrote `prompt` and was answered in the post `reply`."""

    play: Play
    mode: Mode
    author: str
    prompt: int = 0
    reply: int = 0


async def one_turn(scene):
    scene.prompt = await scene.play.say(scene.author, "We enter the cave.")
    scene.reply = scene.play.posts[-1].id


async def nothing(scene):
    pass


@dataclass(frozen=True)
class Recipe:
    perform: Callable[[Set, str], Awaitable[Answer | None]]
    prepare: Callable[[Set], Awaitable[None]] = one_turn
    once_locked: Callable[[Set], Awaitable[None]] = nothing
    on_last_reply: bool = False
    """Its target can be the message that streams."""
    own: bool = False
    """Only a message's author can try it."""
    repeatable: bool = False
    lockable: bool = True
    gives_file: bool = False
    """It changes nothing."""
    after: tuple[Action, ...] = ()
    """What must be allowed before the question comes up."""


def send(line, at=None):
    async def perform(scene, name):
        return await scene.play.command(name, line.format(next(_numbers)), target=at and getattr(scene, at))

    return perform


def then(*moves):
    """One turn, and then commands by the host and posts by the people named."""

    async def prepare(scene):
        await one_turn(scene)
        for move in moves:
            if move.startswith("/"):
                await scene.play.command(HOST, move)
            else:
                await scene.play.say(move.format(scene.author), "And on.")

    return prepare


async def _send_a_draft(scene, name):
    play, abilities = scene.play, scene.play.platform.abilities
    play.platform.abilities = replace(abilities, keeps_drafts=True)
    post = Posted(
        place=play.place, post=next(play.platform.ids), author=person(name), text="Hi", addressed=True
    )
    answer = await play.hub.receive(post)
    play.platform.abilities = abilities
    await play.quiet()
    return answer


async def _leave_a_post_waiting(scene):
    # In work mode, a post that asks for a reply during another would be queued instead.
    queues = scene.mode is Mode.WORK and scene.play.model.held
    await scene.play.set(reply="manual" if queues else "pause", pause_seconds=600)
    await scene.play.say(scene.author, "Anyone there?")


async def _tomas_first(scene):
    scene.prompt = await scene.play.say("Tomas", "I knock.")


async def _keep(scene, name):
    replies = [message for message in scene.play.rows().path if message.role == "assistant"]
    return await scene.play.act(name, Press("keep_reply", replies[:2][-1].id))


async def _other_model(scene, name):
    return await scene.play.command(
        name, f"/model {'main' if scene.play.rows().session.model == 'spare' else 'spare'}"
    )


async def _delete_summary(scene, name):
    answer = await scene.play.command(name, "/summary delete")
    return await scene.play.press(name, answer, "Yes") if answer and answer.buttons else answer


async def _two_topics(scene):
    """A work story can only have got its second topic while the mode was still open."""
    play = scene.play
    await play.command(HOST, "/mode auto")
    play.model.will_say("YES: it has steps.")
    await play.say(scene.author, "Sort these files.")
    offer = play.posts[-1]
    await play.command(HOST, "/topic")
    await play.command(HOST, "/topics resume 1")
    await play.press(HOST, offer, "work" if scene.mode is Mode.WORK else "chat")


async def _with_a_cast(scene):
    await one_turn(scene)
    await scene.play.command(HOST, f"/character create Guide{next(_numbers)}: A guide.")


async def _with_a_roll(scene):
    await one_turn(scene)
    await scene.play.command(scene.author, "/roll d6")
    scene.prompt = scene.play.posts[-1].id


async def _import_a_draft(scene, name):
    return await scene.play.import_file(name, "draft.md", b"It was a dark night.")


async def _keep_a_take(scene, name):
    """Work mode has no takes on show, so there it would be a question about replies."""
    play = scene.play
    if scene.mode is Mode.WORK:
        topic_id, reply = play.rows().session.topic_id, play.rows().path[1]
        row = [topic_id, topic_id, f"[{reply.id}]"]
        play.sql.execute(
            "INSERT INTO contests (id, topic_id, takes, voting) VALUES (?, ?, ?, false) "
            "ON CONFLICT DO NOTHING",
            row,
        )
    return await play.command(name, "/keep 1")


RECIPES = {
    Action.SEND: Recipe(_send_a_draft),
    Action.ASK_FOR_REPLY: Recipe(send("/continue"), once_locked=_leave_a_post_waiting),
    Action.REGENERATE: Recipe(send("/regen", "reply"), on_last_reply=True),
    Action.REPLY_BELOW: Recipe(send("/below", "reply"), on_last_reply=True),
    Action.CONTINUE: Recipe(send("/continue"), on_last_reply=True),
    Action.CONTINUE_EARLIER: Recipe(send("/continue", "reply"), then("{}")),
    Action.KEEP_REPLY: Recipe(_keep, then("/below"), on_last_reply=True),
    Action.STOP: Recipe(send("/stop"), once_locked=_leave_a_post_waiting),
    Action.SWITCH_BRANCH: Recipe(
        send("/branch prev", "reply"), then("/regen"), on_last_reply=True, repeatable=True
    ),
    Action.NAME_BRANCH: Recipe(send("/branch name Path {}", "reply"), on_last_reply=True, repeatable=True),
    Action.DELETE_BRANCH: Recipe(send("/branch delete", "reply"), then("/regen"), on_last_reply=True),
    Action.EDIT_REPLY: Recipe(send("/edit Take {}.", "reply"), on_last_reply=True, repeatable=True),
    Action.EDIT_OWN: Recipe(send("/edit We wait {} days.", "prompt"), own=True, repeatable=True),
    Action.RESEND: Recipe(send("/resend We run.", "prompt"), own=True),
    Action.DELETE_OWN: Recipe(send("/delete", "prompt"), own=True),
    Action.DELETE_REPLY: Recipe(send("/delete", "reply"), on_last_reply=True),
    Action.DELETE_OTHERS: Recipe(send("/delete", "prompt"), _tomas_first),
    Action.UNDO: Recipe(send("/undo")),
    Action.DISPLACE_OTHERS: Recipe(send("/regen", "reply"), then("Tomas"), after=(Action.REGENERATE,)),
    Action.COMPACT: Recipe(send("/compact")),
    Action.EDIT_SUMMARY: Recipe(send("/summary edit Day {}."), then("/compact", "{}"), repeatable=True),
    Action.DELETE_SUMMARY: Recipe(_delete_summary, then("/compact", "{}")),
    Action.PIN: Recipe(send("/pin Fact {}."), repeatable=True),
    Action.SWITCH_MODEL: Recipe(_other_model, repeatable=True),
    # There is nothing to stream or compact before the first message.
    Action.CHOOSE_MODE: Recipe(send("/mode auto"), nothing, lockable=False),
    Action.SYSTEM_PROMPT: Recipe(send("/system Rule {}."), repeatable=True),
    Action.NEW_TOPIC: Recipe(send("/topic")),
    Action.RESUME_TOPIC: Recipe(send("/topics resume 2"), _two_topics),
    Action.REPLACE_SESSION: Recipe(send("/new")),
    Action.FORK: Recipe(send("/fork"), on_last_reply=True, repeatable=True),
    Action.IMPORT: Recipe(_import_a_draft),
    Action.EXPORT: Recipe(send("/export"), repeatable=True, gives_file=True),
    Action.SHAPE_CAST: Recipe(send("/character create Guest{}: A guest."), repeatable=True),
    Action.SHAPE_LORE: Recipe(send("/lore add cave: It has {} bats."), repeatable=True),
    Action.AUTHORS_NOTE: Recipe(send("/note Twist {}."), repeatable=True),
    Action.SPEAK: Recipe(send("/speak"), _with_a_cast),
    Action.PERSONA: Recipe(send("/persona Rover{}"), repeatable=True),
    Action.ROLL: Recipe(send("/roll d6"), repeatable=True),
    Action.TAKE_BACK_ROLL: Recipe(send("/delete", "prompt"), _with_a_roll),
    Action.ADD_PROSE: Recipe(send("/add It rained for {} days."), repeatable=True),
    Action.BEGIN_CHAPTER: Recipe(send("/chapter"), repeatable=True),
    Action.WRITE_TAKES: Recipe(send("/takes 2"), on_last_reply=True),
    Action.VOTE: Recipe(send("/vote 1"), then("/takes 2")),
    Action.CHANGE_VOTE: Recipe(
        send("/vote {}m"), then("/takes 2", "/vote 7d"), repeatable=True, after=(Action.VOTE,)
    ),
    Action.KEEP_TAKE: Recipe(_keep_a_take, then("/takes 2")),
    Action.STEER: Recipe(send("/steer Mind the {} ledgers."), repeatable=True),
    Action.MODERATE: Recipe(send("/mod set pause_seconds {}"), repeatable=True),
}
