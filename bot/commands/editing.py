"""Commands that change what has been said."""

from bot.commands.asking import ask_for_text, confirm_cache_loss, require_unchanged, target_of
from bot.commands.registry import Call, Family, Option
from bot.delivery.excerpts import excerpt
from bot.delivery.markup import escape
from bot.delivery.platform import Answer
from bot.errors import Refusal
from bot.session import history, platform_changes, rights
from bot.session.asides import in_character
from bot.session.prompting import latest
from bot.session.rules import Action, Role
from bot.session.scene import Scene
from storage.records import Message

family = Family("History")

_TEXT = Option("text", "The new wording")


@family.command(
    "edit", "Change the bot's message or your own, with no new reply.", _TEXT, targets=True, menu="Edit"
)
async def edit(scene: Scene, call: Call) -> Answer | None:
    message = await target_of(scene, call, lambda m: _is_theirs_or_ours(scene, m))
    if not _is_theirs_or_ours(scene, message):
        raise Refusal("Only its author can edit a person's message.")
    await rights.require(scene, Action.EDIT_OWN if message.role == "user" else Action.EDIT_REPLY, message)
    if not call.text:
        return ask_for_text(scene, call, "Edit the message", message.text, message.id)
    require_unchanged(call, message.text)
    changed = await history.rewrite(scene, message, _wording(scene, call, message))
    if message.role == "user":
        scene.notify(f"{escape(changed.author_name)} edited their message:\n> {excerpt(changed.text, 300)}")
    return None


@family.command(
    "resend",
    "Reword your message and get a new reply. The old exchange stays as a branch.",
    _TEXT,
    targets=True,
    menu="Edit and resend",
)
async def resend(scene: Scene, call: Call) -> Answer | None:
    old = call.target and await target_of(scene, call)
    if old and old.role == "assistant":
        own = [m for m in await rights.prompts_of(scene.tree, old) if m.author_id == scene.person.id]
        old = own[-1] if own else old
    old = old or await scene.tree.last_by(scene.person.id)
    if old is None:
        raise Refusal("You have no message in this story to resend.")
    await history.require_resend(scene, old)
    if not call.text:
        return ask_for_text(scene, call, "Edit and resend", old.text, old.id)
    require_unchanged(call, old.text)
    text = _wording(scene, call, old)
    rights.spend_request(scene)
    await history.resend(scene, old, await history.add_version(scene, old, text))
    return None


@family.button_action
async def resend_version(scene: Scene, call: Call) -> Answer | None:
    """Accept an edit that was made in the chat app, in work mode."""
    old = await target_of(scene, call)
    await history.require_resend(scene, old)
    heads = [await scene.tree.head(take) for take in (await scene.tree.standing(old)).takes]
    version = next((head for head in heads if head and f"{head.id:x}" == call.text), None)
    if version is None or version.id == old.id:
        raise Refusal("That edit is no longer there.")
    rights.spend_request(scene)
    await platform_changes.move_pieces(scene, old, version, call.seal)
    await history.resend(scene, old, version)
    return None


@family.command("delete", "Take one message out of the story.", targets=True, menu="Delete from story")
async def delete(scene: Scene, call: Call) -> Answer | None:
    message = await target_of(scene, call, lambda m: _is_theirs_or_ours(scene, m))
    await rights.require(scene, history.delete_action(scene, message), message)
    changes_prefix = message != await latest(scene.tree) and (message.text or message.attachments)
    if changes_prefix and (question := await confirm_cache_loss(scene, call, "Deleting that", message.id)):
        return question
    await history.delete(scene, message)
    return Answer("Deleted from the story. /undo brings it back.")


@family.command("undo", "Take back the last turn, or the last delete.")
async def undo(scene: Scene, _: Call) -> Answer | None:
    if deletion := scene.session.last_deletion:
        if deletion["by"] != scene.person.id and rights.role(scene) < Role.HOST:
            raise Refusal("Only whoever made the last delete, the host or a moderator can undo it.")
        if not await history.restore(scene, deletion):
            return Answer("That was deleted too long ago to bring back.", refused=True)
        return Answer("The delete is undone.")
    if (last := await latest(scene.tree)) is None:
        raise Refusal("There is nothing to undo.")
    await history.undo_turn(scene, last)
    return None


def _is_theirs_or_ours(scene: Scene, message: Message) -> bool:
    return message.role == "assistant" or message.author_id == scene.person.id


def _wording(scene: Scene, call: Call, message: Message) -> str:
    text = in_character(scene, call.text) if message.role == "user" else call.text
    if not text:
        raise Refusal("That is all out of character, so nothing would be left. /delete removes a message.")
    return text
