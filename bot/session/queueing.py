"""Work mode's queue. An item is accepted once it is stored, and leaves as it joins the story."""

import time
from collections.abc import Callable, Sequence
from typing import Final

from bot.commands.buttons import button
from bot.context import indexing, tokens
from bot.delivery.board import place_of
from bot.delivery.platform import View
from bot.errors import Refusal
from bot.events import UNPOSTED, Person, Place, PostId
from bot.session import rights, screen
from bot.session.core import Core
from bot.session.prompting import latest
from bot.session.rules import Mode
from bot.session.scene import Scene, writing
from storage import messages, posts, queue, sessions
from storage.ids import new_id
from storage.records import Message, Queued, QueueState, Slot

MOST: Final = 20
PAUSES: Final = {
    "stopped": "the last reply was stopped",
    "failed": "the last reply failed",
    "branch": "the story has left the branch that the next message was written for",
    "error": "the next message could not be stored",
}
RESUME: Final = button("▶ Resume", "queue", 0, "resume")


def is_next(scene: Scene) -> bool:
    """Whether a post that asks for a reply has to wait."""
    return scene.mode is Mode.WORK and bool(scene.locks() or scene.session.queue == "waiting")


def as_message(item: Queued) -> Message:
    """With no place in a tree yet."""
    size = tokens.of_message(item.author_name, item.text, item.attachments)
    message = Message(item.id, 0, 0, 0, "user", item.author_id, item.author_name, item.text, size)
    return message._replace(attachments=item.attachments, quotes=item.quotes)


async def items(scene: Scene) -> list[Queued]:
    return await queue.of_session(scene.db, scene.session.id) if scene.current and scene.current.queue else []


async def holding(scene: Scene, post: PostId | None) -> Queued | None:
    """The item that a post is a piece of."""
    if post is None or not (scene.current and scene.current.queue):
        return None
    found = await posts.find(scene.db, scene.place.space, post)
    return next((item for item in await items(scene) if found and item.id == found[2]), None)


async def require_room(scene: Scene) -> None:
    if len(await items(scene)) >= MOST:
        raise Refusal(
            f"{MOST} messages are waiting already, so yours was not added. "
            "Send it again after the next reply, or remove one with /queue."
        )


async def add(scene: Scene, message: Message, post: PostId, *, steers: bool = False) -> None:
    ahead, last = await items(scene), await latest(scene.tree)
    if not ahead:
        scene.session = scene.session._replace(queue="waiting")
    item = Queued(
        id=message.id,
        session_id=scene.session.id,
        author_id=message.author_id,
        author_name=message.author_name,
        text=message.text,
        attachments=message.attachments,
        post=None if post == UNPOSTED else post,
        steers=steers,
        slot_id=new_id(),
        after_id=last.id if last else None,
        quotes=message.quotes,
    )
    queue.add(scene.db, item)
    _draw(scene, item, len(ahead), new=True)


async def steer(scene: Scene, item: Queued) -> None:
    require_flowing(scene)
    if not can_steer(scene):
        raise Refusal("An outside agent cannot be steered, so that message waits for its turn.")
    if item.attachments:
        raise Refusal("Only plain text can steer. That message has files, so it waits for its turn.")
    if not scene.generations() or await _has_lost_its_place(scene, item):
        raise Refusal("Nothing is running on the branch that it was written for, so it waits for its turn.")
    _draw(scene, queue.change(scene.db, item, steers=True), 0)


def can_steer(scene: Scene) -> bool:
    return scene.backend.settings.provider != "acp"


def require_flowing(scene: Scene) -> None:
    if why := PAUSES.get(scene.session.queue or ""):
        raise Refusal(f"The queue is paused, as {why}. Resume or empty it first.", RESUME)


async def remove(scene: Scene, gone: Sequence[Queued], *, joined: bool = False) -> None:
    for item in gone:
        queue.remove(scene.db, item, joined=joined)
        if item.slot_id:
            scene.show(Slot(item.slot_id, scene.place.channel, "notice"), View(""))
    for session_id in {item.session_id for item in gone}:
        left = await queue.of_session(scene.db, session_id)
        if not left:
            _set_state(scene, session_id, None)
        elif any(item.id < left[0].id for item in gone):
            # Only the first, or a long queue would cost an edit for every item at every turn.
            _draw(scene, left[0], 0)


async def pause(scene: Scene, session_id: int, why: QueueState) -> None:
    waiting = await queue.of_session(scene.db, session_id)
    current = scene.session.id == session_id
    if not waiting or (current and scene.session.queue in PAUSES):
        return
    _set_state(scene, session_id, why)
    await forget_steering(scene, waiting)
    if current:
        count = f"{len(waiting)} queued message{'s wait' if len(waiting) > 1 else ' waits'}"
        scene.notify("", RESUME, note=f"{count}. The queue is paused, as {PAUSES[why]}.")


async def resume(scene: Scene) -> None:
    if scene.session.queue == "branch":
        queue.change_all(scene.db, scene.session.id, after_id=None)
    scene.session = scene.session._replace(queue="waiting")


async def forget_steering(scene: Scene, waiting: Sequence[Queued]) -> None:
    """A request that no run took becomes an ordinary item."""
    for ahead, item in enumerate(waiting):
        if item.steers:
            _draw(scene, queue.change(scene.db, item, steers=False), ahead)


async def steering(scene: Scene, reply: Message) -> list[Queued]:
    """Those that are to enter this reply's run now."""
    if scene.session.queue != "waiting" or reply.topic_id != scene.session.topic_id:
        return []
    asked = [item for item in await items(scene) if item.steers]
    return [item for item in asked if not await _has_lost_its_place(scene, item)]


async def take_next(scene: Scene) -> bool:
    """Move the first item into the story, and act as its author. False if there is none to answer."""
    for item in await items(scene):
        if await _has_lost_its_place(scene, item):
            await pause(scene, item.session_id, "branch")
            return False
        if await join(scene, item):
            return True
    scene.session = scene.session._replace(queue=None)
    return False


async def join(scene: Scene, item: Queued) -> bool:
    """False, and the item is dropped, if its author has been shut out meanwhile."""
    before, scene.person = scene.person, Person(item.author_id, item.author_name)
    if not scene.served or rights.shut_out(scene):
        scene.person = before
        await remove(scene, [item])
        return False
    await remove(scene, [item], joined=True)
    message = await scene.tree.append(as_message(item))
    await indexing.index(scene.tree, [message])
    if item.post is None:
        await screen.draw(scene, message, place=True)
    scene.session = scene.session._replace(active_at=time.time(), last_deletion=None)
    return True


async def cancel(scene: Scene, person_id: str = "") -> None:
    """Drop what waits in this channel, or only what one person sent."""
    waiting = await queue.of_channel(scene.db, scene.place.channel)
    await remove(scene, [item for item in waiting if person_id in ("", item.author_id)])


async def cancel_in(core: Core, space: str, within: Callable[[Place], bool], person_id: str = "") -> None:
    """The same across a space, in channels that have left memory too."""
    async with core.database.transaction() as db:
        places = [place_of(channel) for channel in await queue.channels_in(db, space)]
    for place in filter(within, places):
        async with writing(core, place) as scene:
            await cancel(scene, person_id)


async def _has_lost_its_place(scene: Scene, item: Queued) -> bool:
    after = await messages.get(scene.db, item.after_id) if item.after_id else None
    if after is None:
        return False
    run = await scene.tree.run(after.run_id)
    return run is None or not run.on_path


def _set_state(scene: Scene, session_id: int, state: QueueState | None) -> None:
    if scene.current and scene.current.id == session_id:
        scene.session = scene.session._replace(queue=state)
    else:
        sessions.change(scene.db, session_id, queue=state)


def _draw(scene: Scene, item: Queued, ahead: int, *, new: bool = False) -> None:
    if item.slot_id is None:
        return
    key = f"{item.id:x}"
    buttons = [button("✕ Remove", "queued", 0, key, "remove")]
    if scene.abilities.form_length:
        buttons.insert(0, button("✏ Edit", "queued", 0, key, "edit"))
    if item.steers:
        note = "Steering: it goes in at the next step."
    else:
        note = f"Queued in place {ahead + 1}." if ahead else "Queued: it is next."
        buttons[:0] = [button("↪ Steer", "queued", 0, key, "steer")] * (
            can_steer(scene) and not item.attachments
        )
    if new and scene.session.queue in PAUSES:
        note, buttons = f"{note} The queue is paused.", [*buttons, RESUME]
    view = View("", note if item.post else f"{item.author_name}: {note}", tuple(buttons), item.post)
    scene.show(Slot(item.slot_id, scene.place.channel, "notice"), view, new=new)
    if new:
        scene.after(lambda: [hear(view) for hear in scene.room.hearers])
