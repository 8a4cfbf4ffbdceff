"""Change what has been said: edit, resend, delete and undo. No text is lost but by a delete."""

import time

from bot.context import indexing, tokens
from bot.delivery.excerpts import plain_excerpt
from bot.errors import Refusal
from bot.moderation import audit
from bot.session import branches, replies, rights, rules, screen
from bot.session.changes import text_changed
from bot.session.intake import spoken_by
from bot.session.prompting import latest
from bot.session.rules import Action
from bot.session.scene import Scene
from storage import contests, messages, posts, sessions
from storage.records import TURN, Deletion, Message

LONGEST_PIN = 1000


def as_pin(message: Message) -> str:
    return " ".join(f"{message.author_name or 'Narrator'}: {message.text}".split())


def require_wording(message: Message) -> None:
    if message.kind == "roll":
        raise Refusal("A roll of the dice can't be reworded.")


async def rewrite(scene: Scene, message: Message, text: str, *, audited: bool = True) -> Message:
    require_wording(message)
    if audited:
        audit.record(scene, audit.EDITED, message=message)  # First, so that the next revision is its own.
    messages.keep_revision(scene.db, message, scene.person.id)
    size = tokens.of_message(message.author_name, text, message.attachments)
    changed = messages.change(scene.db, message, text=text, tokens=size, status="done", note="")
    await text_changed(scene, changed)
    _retitle(scene, message, text)
    sessions.repin_message(scene.db, message.id, as_pin(changed)[:LONGEST_PIN])
    await screen.draw(scene, changed)
    return changed


async def add_version(scene: Scene, old: Message, text: str) -> Message:
    """Store another wording of a prompt as a hidden take, with the same files."""
    version = spoken_by(scene.person, text, old.attachments)._replace(
        author_name=old.author_name, kind=old.kind
    )
    tree = scene.tree_of(old.topic_id)
    version = await tree.add_take(old, version, selected=False)
    await indexing.index(tree, [version])
    return version


async def resend(scene: Scene, old: Message, version: Message) -> None:
    """Put a version on the path and answer it. The old prompt keeps its replies, as a branch."""
    tree = scene.tree
    leaving = await tree.last(screen.RECENT, after=old.position - 1)
    audit.record(scene, audit.WENT_BACK, message=old)
    run = await tree.run(version.run_id)
    assert run is not None
    await tree.follow(await tree.turnings_to(run))
    await screen.redraw_path(scene, leaving)
    if await posts.first_showing(scene.db, version.id) is None:
        # Nobody has seen the new wording, as a command's text may be private.
        await screen.draw(scene, version, place=True)
    if await tree.first(1, after=version.position, role="assistant"):
        await screen.show_last_reply(scene)  # Someone had gone there through /branch already.
    else:
        await replies.reply_to_latest(scene)


async def require_resend(scene: Scene, old: Message) -> None:
    if old.role != "user" or old.author_id != scene.person.id:
        raise Refusal("You can only resend a message of your own.")
    require_wording(old)
    await rights.require(scene, Action.RESEND, old)
    await rights.require_displacing(scene, old.position, old)


def delete_action(scene: Scene, message: Message) -> Action:
    if message.role == "assistant":
        return Action.DELETE_REPLY
    if message.kind == "roll":
        return Action.TAKE_BACK_ROLL
    return Action.DELETE_OWN if message.author_id == scene.person.id else Action.DELETE_OTHERS


async def delete(scene: Scene, message: Message) -> None:
    """One message, never the branches under it. A take with nothing after it gives way to the next."""
    tree = scene.tree
    run, _, takes = await tree.standing(message)
    # Only for another reply. The take beside a prompt may be a turn that someone undid.
    # Nor for a candidate, which waits to be kept.
    contest = await contests.of_topic(scene.db, message.topic_id)
    waiting = contest.takes if contest else []
    heads = [(take, await tree.head(take)) for take in takes]
    rivals = [take for take, head in heads if head and head.role == "assistant" and head.id not in waiting]
    heir = branches.heir_of(run, rivals) if message.role == "assistant" else None
    alone = message == await latest(tree) and not await tree.children(run.id)
    deletion = Deletion(by=scene.person.id, message=message.id, run=None)
    if heir and alone and not rules.locked(Action.SWITCH_BRANCH, scene.mode, scene.locks()):
        await branches.give_way(scene, run, heir)
        deletion["run"] = run.id
    await remove(scene, message)
    scene.session = scene.session._replace(last_deletion=deletion)


async def remove(scene: Scene, message: Message) -> None:
    """Its text leaves prompts, summaries and search at once, and a reply that rests on it stops."""
    audit.record(scene, audit.DELETED, message=message)
    cancelled = []
    for generation in list(scene.room.generations.values()):
        if await _rests_on(scene, generation.message, message):
            scene.after(generation.stop)
            # A reply that is being continued had been finished once, and stays.
            if generation.message.id != message.id and not generation.lead:
                cancelled.append(generation.message)
    for gone in (*cancelled, message):
        await _bury(scene, gone)
    if message.topic_id == scene.session.topic_id:
        await _answer_the_rest(scene, cancelled)
        if cancelled or message.role == "assistant":
            await screen.show_last_reply(scene)


async def _answer_the_rest(scene: Scene, cancelled: list[Message]) -> None:
    """Others who wrote in the same turn are still owed their reply."""
    waiting = rights.trailing_prompts(await scene.tree.last(screen.RECENT)) if cancelled else []
    if scene.policy.reply == "mention" and scene.policy.listen == "all":
        # The rest may only have been overheard.
        waiting = [post for post in waiting if any(post.author_id == reply.author_id for reply in cancelled)]
    if waiting and not scene.session.reply_due:
        scene.session = scene.session._replace(reply_due=time.time())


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
    await text_changed(scene, deleted)
    sessions.unpin_message(scene.db, message.id)
    _retitle(scene, message, "")
    await screen.erase(scene, [message])


async def unbury(scene: Scene, message: Message) -> Message:
    audit.record(scene, "restored a message", message=message)
    restored = messages.change(scene.db, message, deleted_at=None)
    await text_changed(scene, restored)
    _retitle(scene, message._replace(text=""), message.text)
    return restored


def _retitle(scene: Scene, message: Message, text: str) -> None:
    """A story is listed under its first words, which must not outlast their message."""
    if message.role == "user":
        sessions.retitle(scene.db, message.topic_id, title_from(message.text), title_from(text))
        if scene.session.title == title_from(message.text):
            scene.session = scene.session._replace(title=title_from(text))


def title_from(text: str) -> str:
    return plain_excerpt(text[:400], 48)


async def restore(scene: Scene, deletion: Deletion) -> bool:
    """False if there is nothing left of it. Either way, the next /undo is for the last turn."""
    tree = scene.tree
    scene.session = scene.session._replace(last_deletion=None)
    message = await messages.get(scene.db, deletion["message"]) if deletion["message"] else None
    run = await tree.run(deletion["run"]) if deletion["run"] else None
    if not (message.tokens if message else run and await tree.head(run)):
        return False
    if message:
        rights.require_beyond_canon(scene, message.position)
        restored = await unbury(scene, message)
    if run:
        tree.change(run.id, deleted_at=None)
        await branches.switch(scene, run)
    elif message and not await posts.pieces_of(scene.db, message.id):
        await screen.draw(scene, restored, place=True)
    return True


async def undo_turn(scene: Scene, last: Message) -> None:
    """The last prompt and its replies leave the story, and stay as a branch."""
    tree = scene.tree
    turn = await tree.first(TURN, after=last.turn_start - 1)
    await rights.require(scene, Action.UNDO, last)
    if turn[0].kind == "roll":
        await rights.require(scene, Action.TAKE_BACK_ROLL)
    await rights.require_displacing(scene, turn[0].position - 1, turn[0])
    audit.record(scene, audit.UNDID, message=turn[0])
    await cut_path(scene, turn[0])
    await screen.erase(scene, turn)
    await screen.show_last_reply(scene)
    await screen.mark_position(scene, f"{scene.person.name} undid the last turn; /branch can bring it back.")


async def cut_path(scene: Scene, first: Message) -> None:
    """End the path just before a message. It and all that follows stay as a branch."""
    scene.tree.leave(await scene.tree.fork_at(first))
    scene.session = scene.session._replace(reply_due=None)
    replies.await_due_reply(scene)
