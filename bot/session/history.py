"""Change what has been said: edit, resend, delete and undo. No text is lost but by a delete."""

import time

from bot.context import recall, tokens
from bot.errors import Refusal
from bot.session import branches, replies, rights, screen
from bot.session.changes import text_changed
from bot.session.intake import spoken_by
from bot.session.prompting import latest
from bot.session.rules import Action
from bot.session.scene import Scene
from storage import messages, posts, sessions
from storage.records import TURN, Deletion, Message


async def rewrite(scene: Scene, message: Message, text: str) -> Message:
    messages.keep_revision(scene.db, message, scene.person.id)
    size = tokens.of_message(message.author_name, text, message.attachments)
    changed = messages.change(scene.db, message, text=text, tokens=size, status="done", note="")
    await text_changed(scene, message, changed)
    await screen.draw(scene, changed)
    return changed


async def add_version(scene: Scene, old: Message, text: str) -> Message:
    """Store another wording of a prompt as a hidden take, with the same files."""
    version = spoken_by(scene.person, text, old.attachments)._replace(author_name=old.author_name)
    tree = scene.tree_of(old.topic_id)
    version = await tree.add_take(old, version, selected=False)
    await recall.index(tree, [version])
    return version


async def resend(scene: Scene, old: Message, version: Message) -> None:
    """Put a version on the path and answer it. The old prompt keeps its replies, as a branch."""
    tree = scene.tree
    leaving = await tree.last(screen.RECENT, after=old.position - 1)
    run = await tree.run(version.run_id)
    assert run is not None
    await tree.follow(await tree.way_to(run))
    await screen.redraw_path(scene, leaving)
    if await posts.first_showing(scene.db, version.id) is None:
        # Nobody has seen the new wording, as a command's text may be private.
        await screen.draw(scene, version, place=True)
    await replies.reply_to_latest(scene)


async def require_resend(scene: Scene, old: Message) -> None:
    if old.role != "user" or old.author_id != scene.person.id:
        raise Refusal("You can only resend a message of your own.")
    await rights.require(scene, Action.RESEND, old)
    await rights.require_displacing(scene, old.position, old)


def delete_action(scene: Scene, message: Message) -> Action:
    if message.role == "assistant":
        return Action.DELETE_REPLY
    return Action.DELETE_OWN if message.author_id == scene.person.id else Action.DELETE_OTHERS


async def delete(scene: Scene, message: Message) -> None:
    """One message, never the branches under it. A take with nothing after it gives way to the next."""
    run, opens_run, takes = await scene.tree.standing(message)
    alone = opens_run and len(takes) > 1 and not await scene.tree.children(run.id)
    alone = alone and (await latest(scene.tree)) == message
    if (
        alone
        and not scene.locks()
        and rights.may(scene, Action.DELETE_BRANCH, await rights.role_towards(scene, message))
    ):
        await branches.delete_branch(scene, run, message.id)
    else:
        deletion = Deletion(by=scene.person.id, message=message.id, run=None)
        scene.session = scene.session._replace(last_deletion=deletion)
    await remove(scene, message)


async def remove(scene: Scene, message: Message) -> None:
    """Its text leaves prompts, summaries and search at once, and a reply that rests on it stops."""
    for generation in scene.room.generations.values():
        if await _rests_on(scene, generation.message, message):
            scene.after(generation.stop)
            if generation.message.id != message.id:
                await _bury(scene, generation.message)
    await _bury(scene, message)


async def _rests_on(scene: Scene, reply: Message, message: Message) -> bool:
    if reply.id == message.id:
        return True
    if message.role != "user" or reply.topic_id != message.topic_id or reply.position < message.position:
        return False
    tree = scene.tree_of(message.topic_id)
    # The reply may have moved to another run since it began, and may be on a hidden branch.
    current = await messages.get(scene.db, reply.id)
    assert current is not None
    way = await tree.way_to((await tree.standing(current)).run)
    if way and way[0].start <= message.position:
        return message.run_id in {run.id for run in way} and reply.turn_start == message.position
    return message.id in {prompt.id for prompt in await rights.prompts_of(tree, current)}


async def _bury(scene: Scene, message: Message) -> None:
    deleted = messages.change(scene.db, message, deleted_at=time.time())
    await text_changed(scene, message, deleted)
    sessions.unpin_message(scene.db, message.id)
    await screen.erase(scene, [message])


async def restore(scene: Scene, deletion: Deletion) -> None:
    tree = scene.tree
    message = await messages.get(scene.db, deletion["message"]) if deletion["message"] else None
    if message and not message.tokens:
        raise Refusal("That was deleted too long ago to bring back.")
    if message:
        restored = messages.change(scene.db, message, deleted_at=None)
        await text_changed(scene, message, restored)
    if deletion["run"]:
        tree.change(deletion["run"], deleted_at=None)
        run = await tree.run(deletion["run"])
        assert run is not None
        await branches.switch(scene, run)
    elif message and message.role == "assistant":
        await screen.draw(scene, restored, place=True)
    scene.session = scene.session._replace(last_deletion=None)


async def undo_turn(scene: Scene, last: Message) -> None:
    """The last prompt and its replies leave the story, and stay as a branch."""
    tree = scene.tree
    turn = await tree.first(TURN, after=last.turn_start - 1)
    await rights.require(scene, Action.UNDO, last)
    await rights.require_displacing(scene, turn[0].position - 1, turn[0])
    tree.leave(await tree.fork_at(turn[0]))
    scene.session = scene.session._replace(reply_due=None)
    await screen.erase(scene, turn)
    await screen.mark_position(scene, f"{scene.person.name} undid the last turn; /branch can bring it back.")
