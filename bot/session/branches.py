"""Takes and branches: make them, move between them, and drop them."""

from bot.context import indexing
from bot.errors import Refusal
from bot.moderation import audit
from bot.session import replies, rights, screen
from bot.session.changes import outdate_summaries
from bot.session.rules import Action
from bot.session.scene import Scene
from storage import messages, posts, summaries
from storage.records import TURN, Deletion, Message, Run

MAX_REPLIES_A_TURN = 20
_CONTINUE = "[Continue your last reply from exactly where it stopped, without repeating any of it.]"


def direction(hint: str) -> str:
    return hint and f"[Direction for this reply only: {hint}]"


async def regenerate(scene: Scene, old: Message, hint: str) -> None:
    await rights.require(scene, Action.REGENERATE, old)
    if old.is_begun:
        await rights.require_displacing(scene, old.position, old)
    rights.spend_request(scene)
    window = await replies.window_for(scene, old.turn_start)
    if not old.is_begun:
        # A reply that failed before its first word is no take worth keeping.
        again = messages.change(scene.db, old, status="streaming", note="")
        replies.start(scene, again, window, "regenerate", direction(hint))
        await screen.draw(scene, again)
        return
    leaving = await scene.tree.last(screen.RECENT, after=old.position)
    new = await scene.tree.add_take(old, replies.another_take(scene.person, window, old))
    replies.start(scene, new, window, "regenerate", direction(hint))
    await screen.hand_over(scene, old, new)
    await screen.redraw_path(scene, [old, *leaving])
    if leaving:
        audit.record(scene, audit.WENT_BACK, message=old)
        went_back = f"{scene.person.name} went back to this reply for a new take. What followed is kept."
        scene.notify(note=went_back, quote=await posts.first_showing(scene.db, new.id))


async def reply_below(scene: Scene, target: Message, hint: str) -> None:
    tree = scene.tree
    if target.role == "user":
        answers = await tree.first(1, after=target.position, role="assistant")
        target = answers[0] if answers else (await tree.last(1))[0]
    await rights.require(scene, Action.REPLY_BELOW, target)
    start = target.turn_start
    if len(await tree.first(MAX_REPLIES_A_TURN, start, start + TURN - 1)) == MAX_REPLIES_A_TURN:
        raise Refusal(f"A turn holds at most {MAX_REPLIES_A_TURN} replies. Keep one of them, or delete some.")
    rights.spend_request(scene)
    window = await replies.window_for(scene, start)
    mid_story = (await tree.tip()).position >= start + TURN
    quote = (
        await posts.first_showing(scene.db, window.messages[-1].id) if mid_story and window.messages else None
    )
    message = await tree.insert_reply(start, replies.another_take(scene.person, window, target))
    replies.start(scene, message, window, "below", direction(hint))
    await screen.draw(scene, message, quote=quote)


async def continue_action(scene: Scene, reply: Message) -> Action:
    """Adding to a reply that later ones were written from changes the past."""
    followed = await scene.tree.first(1, after=reply.position, role="assistant")
    return Action.CONTINUE_EARLIER if followed else Action.CONTINUE


async def continue_reply(scene: Scene, message: Message) -> None:
    await rights.require(scene, await continue_action(scene, message), message)
    rights.spend_request(scene)
    window = await replies.window_for(scene, message.position if message.is_begun else message.turn_start)
    message = messages.change(scene.db, message, status="streaming", note="")
    await indexing.unindex(scene.tree, message.id)  # It is indexed afresh once it is whole.
    replies.start(scene, message, window, "continue", _CONTINUE * message.is_begun)
    await screen.draw(scene, message)


async def keep_reply(scene: Scene, kept: Message) -> None:
    """The turn's other replies become takes of this one."""
    await rights.require(scene, Action.KEEP_REPLY, kept)
    tree, start = scene.tree, kept.turn_start
    fellows = await tree.first(TURN, start, start + TURN - 1)
    others = [reply for reply in fellows if reply.id != kept.id]
    if not others:
        raise Refusal("That is already the only reply of its turn.")
    fork = await tree.fork_at(fellows[0])
    for other in others:
        outdate_summaries(scene, other)
    for other in others:
        await tree.set_aside(other.id, fork.parent_id)
    summaries.move_ends(scene.db, tree.topic_id, [other.id for other in others], kept.id)
    await screen.erase(scene, others)
    await screen.redraw_path(scene, [kept])


async def switch(scene: Scene, run: Run, action: str = audit.SWITCHED) -> None:
    way = await scene.tree.turnings_to(run)
    if not way:
        return
    if any(step.deleted_at for step in way):
        raise Refusal("That branch was deleted.")
    current = await _chosen_beside(scene, way[0])
    head = await _first_message(scene, current, way[0])
    await rights.require(scene, Action.SWITCH_BRANCH, head)
    if current:
        await rights.require_displacing(scene, current.start - 1, head)
    audit.record(scene, action, message=head if current else None)
    await _turn_onto(scene, way, current)


async def _turn_onto(scene: Scene, way: list[Run], current: Run | None, *, erasing: bool = False) -> None:
    """Move the path, and make the screen match it."""
    tree = scene.tree
    old = await tree.head(current) if current else None
    leaving = await tree.last(screen.RECENT, after=current.start - 1) if current else []
    await tree.follow(way)
    new, arriving = await tree.head(way[0]), await tree.last(2, after=way[0].start - 1)
    await screen.hand_over(scene, old, new)
    if erasing:
        await screen.erase(scene, [*filter(None, [old]), *leaving])
    await screen.redraw_path(scene, [old, new, *leaving])
    await screen.show_last_reply(scene)
    if len(leaving) > 1 or len(arriving) > 1 or any(m.role == "user" for m in (*leaving, *arriving)):
        did = "deleted a branch" if erasing else "switched branch"
        await screen.mark_position(scene, f"{scene.person.name} {did}.")


async def delete_branch(scene: Scene, run: Run) -> None:
    """/undo brings it back."""
    if not run.on_path:
        raise Refusal("The story is not on that branch. Switch to it before deleting it.")
    heir = heir_of(run, await scene.tree.children(run.parent_id))
    head = await _first_message(scene, run, heir)
    await rights.require(scene, Action.DELETE_BRANCH, head)
    await rights.require_displacing(scene, run.start - 1, head)
    if heir is None:
        raise Refusal("That is the only take there. Use /delete or /undo instead.")
    audit.record(scene, audit.DELETED_BRANCH, message=head)
    await give_way(scene, run, heir)
    deletion = Deletion(by=scene.person.id, message=None, run=run.id)
    scene.session = scene.session._replace(last_deletion=deletion)


def heir_of(run: Run, takes: list[Run]) -> Run | None:
    """The next take, or else the last."""
    others = [take for take in takes if take.id != run.id]
    return next((take for take in others if take.id > run.id), others[-1] if others else None)


async def give_way(scene: Scene, run: Run, heir: Run) -> None:
    scene.tree.discard(run)
    await _turn_onto(scene, [heir], run, erasing=True)


async def _first_message(scene: Scene, *takes: Run | None) -> Message | None:
    """What says whose turn a fork is in. The take on the path may have been emptied."""
    for take in takes:
        if take and (head := await scene.tree.head(take)):
            return head
    return None


async def _chosen_beside(scene: Scene, run: Run) -> Run | None:
    return next((take for take in await scene.tree.children(run.parent_id) if take.selected), None)
