"""Commands that write, stop and look into replies."""

from bot.commands.asking import reply_of, target_of
from bot.commands.buttons import button
from bot.commands.registry import Call, Family, Option
from bot.delivery.markup import escape
from bot.delivery.platform import Answer
from bot.errors import Refusal
from bot.session import branches, discretion, history, queueing, replies, rights
from bot.session.prompting import latest
from bot.session.rules import Action
from bot.session.scene import Scene
from storage import messages
from storage.records import TURN

family = Family("Takes")

_HINT = Option("hint", "What this take should do. It does not enter the story.")
_LONGEST_HINT = 2000
_LONGEST_REASONING = 12_000


@family.command(
    "regen", "Write a new take of a reply. The old one is kept.", _HINT, targets=True, menu="Regenerate"
)
async def regen(scene: Scene, call: Call) -> Answer | None:
    if call.target is None and (last := await latest(scene.tree)) and last.role == "user":
        return await _answer_latest(scene, call)
    await branches.regenerate(scene, await reply_of(scene, call), checked_hint(call.text))
    return None


@family.command("below", "Add another reply to the same turn.", _HINT, targets=True, menu="Reply again below")
async def below(scene: Scene, call: Call) -> Answer | None:
    await branches.reply_below(scene, await target_of(scene, call), checked_hint(call.text))
    return None


@family.command("continue", "Carry on a reply, or answer the posts that have none.", targets=True)
async def continue_(scene: Scene, call: Call) -> Answer | None:
    target = await target_of(scene, call)
    if target.role == "user" and not await scene.tree.first(1, after=target.position, role="assistant"):
        return await _answer_latest(scene, call)
    await branches.continue_reply(scene, await reply_of(scene, call))
    return None


@family.command("stop", "Stop every reply being written here, on hidden branches too.")
async def stop(scene: Scene, _: Call) -> Answer | None:
    running = bool(scene.room.generations or scene.locks())
    queued = scene.current is not None and scene.current.queue == "waiting"
    if not running and not queued and not (scene.current and scene.current.reply_due):
        raise Refusal("Nothing is being written.")
    await rights.require(scene, Action.STOP)
    scene.session = scene.session._replace(reply_due=None)
    if queued:
        await queueing.pause(scene, scene.session.id, "stopped")
    replies.await_due_reply(scene)
    scene.after(scene.room.stop_everything)
    return (
        None if running or queued else Answer("The reply that was due is called off. /continue asks for it.")
    )


@family.button_action
async def stop_one(scene: Scene, call: Call) -> Answer | None:
    generation = scene.room.generations.get(call.target.id if call.target else 0)
    if generation is None:
        raise Refusal("That reply has already ended.")
    await rights.require(scene, Action.STOP)
    scene.after(generation.stop)
    return None


@family.button_action
async def keep_reply(scene: Scene, call: Call) -> Answer | None:
    await branches.keep_reply(scene, await reply_of(scene, call))
    return None


@family.command("reasoning", "Show what the model thought before a reply.", targets=True)
async def reasoning(scene: Scene, call: Call) -> Answer | None:
    reply = await reply_of(scene, call)
    if reason := await discretion.why_no_reasoning(scene):
        raise Refusal(reason)
    generation = scene.room.generations.get(reply.id)
    thoughts = generation.reply.reasoning if generation else await messages.reasoning(scene.db, reply.id)
    if not thoughts.strip():
        raise Refusal("The model gave no reasoning for that reply.")
    cut = "…" if len(thoughts) > _LONGEST_REASONING else ""
    return Answer(f"**Reasoning** (not part of the story)\n{cut}{thoughts[-_LONGEST_REASONING:]}")


@family.button_action
async def menu(scene: Scene, call: Call) -> Answer | None:
    message = await target_of(scene, call)
    standing = await rights.role_towards(scene, message)
    fellows = await scene.tree.first(2, message.turn_start, message.turn_start + TURN - 1)
    entries = [
        (await branches.continue_action(scene, message), "⏩ Continue", "continue", True),
        (Action.REPLY_BELOW, "⬇ Reply below", "below", message.status != "done"),
        (Action.EDIT_REPLY, "✏ Edit", "edit", True),
        (history.delete_action(scene, message), "🗑 Delete", "delete", True),
        (Action.KEEP_REPLY, "✓ Keep this one", "keep_reply", len(fellows) > 1),
        (Action.FORK, "Fork from here", "fork", True),
        (None, "Branches", "branch", True),
        (None, "💭 Reasoning", "reasoning", await messages.reasoning(scene.db, message.id)),
        (None, "🛠 Steps", "steps", message.tool_rounds),
        (None, "Earlier wording", "earlier_wording", await messages.earlier_texts(scene.db, message.id, 1)),
    ]
    buttons = tuple(
        button(label, command, message.id)
        for action, label, command, applies in entries
        if applies and (action is None or rights.may(scene, action, standing))
    )
    return Answer(f"More for this reply, {escape(scene.person.name)}:", buttons)


@family.button_action
async def earlier_wording(scene: Scene, call: Call) -> Answer | None:
    message = await target_of(scene, call)
    if message.role == "user" and message.author_id != scene.person.id:
        raise Refusal("Only its author can read what a person's message said before an edit.")
    texts = await messages.earlier_texts(scene.db, message.id, 3)
    return Answer("\n\n".join(f"**Before an edit**\n{text}" for text in texts) or "It was never edited.")


async def _answer_latest(scene: Scene, call: Call) -> Answer | None:
    waiting = rights.trailing_prompts(await scene.tree.last(200))
    own = next((message for message in waiting if message.author_id == scene.person.id), waiting[-1])
    await rights.require(scene, Action.ASK_FOR_REPLY, own)
    rights.spend_request(scene)
    await replies.reply_to_latest(scene, branches.direction(checked_hint(call.text)))
    return None


def checked_hint(text: str) -> str:
    if len(text) > _LONGEST_HINT:
        raise Refusal(f"A hint holds at most {_LONGEST_HINT:,} characters.")
    return text
