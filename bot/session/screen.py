"""The channel is a projection of the tree: what each message should look like, and where."""

from collections.abc import Sequence
from dataclasses import replace

from bot.commands.buttons import button
from bot.delivery.excerpts import excerpt
from bot.delivery.markup import escape
from bot.delivery.platform import Button, Speaker, View
from bot.events import PostId
from bot.session import ballots, rules
from bot.session.room import Generation
from bot.session.rules import Action
from bot.session.scene import Scene
from storage import contests, messages, posts
from storage.ids import new_id
from storage.records import TURN, Contest, Message, Slot
from storage.tree import Standing

RECENT = 10
"""How many of the messages that leave the path are looked at for marking. Each mark costs an edit."""

_LOOK_BACK = 200
_GONE = View("")


async def draw(scene: Scene, message: Message, *, place: bool = False, quote: PostId | None = None) -> None:
    """Bring a message's posts up to date. With `place`, post it now if it has none."""
    generation = scene.room.generations.get(message.id)
    found = {slot.kind: slot for slot in await posts.slots_of(scene.db, message.id)}
    slot, status = found.get("reply"), found.get("status")
    if not found and not place and not generation:
        return
    if message.deleted_at:
        _clear(scene, *found.values())
        return
    if "candidate" in found:
        await draw_candidate(scene, message, found["candidate"])
        return
    standing = await scene.tree_of(message.topic_id).standing(message)
    on_path = standing.run.on_path
    if slot or (on_path and (place or generation)):
        view = await _view(scene, message, standing, generation, slot.quote if slot else quote)
        view = replace(view, speaker=_speaker(message))
        shown = slot or Slot(new_id(), scene.place.channel, "reply", message.id, quote)
        scene.show(shown._replace(marked=not on_path), view, generation, new=slot is None)
    if not generation or on_path or slot:
        _clear(scene, *filter(None, [status]))
    elif not status:
        view = View("", "A take is still being written on another branch.", (_stop_button(message),))
        scene.show(Slot(new_id(), scene.place.channel, "status", message.id), view, new=True)


def draw_new_stream(scene: Scene, generation: Generation, quote: PostId | None) -> None:
    """What `draw` would do for a reply at the end of the path with no other takes, without its reads."""
    message = generation.message
    view = View("", "", (_stop_button(message),), quote, streaming=True, speaker=_speaker(message))
    scene.show(Slot(new_id(), scene.place.channel, "reply", message.id, quote), view, generation, new=True)


async def draw_candidate(scene: Scene, take: Message, slot: Slot, *, new: bool = False) -> None:
    """A take in a contest has a post of its own, on the path or off it."""
    contest = await contests.of_topic(scene.db, take.topic_id)
    assert contest is not None
    on_path = (await scene.tree_of(take.topic_id).standing(take)).run.on_path
    generation, number = scene.room.generations.get(take.id), contest.takes.index(take.id) + 1
    label = f"Take {number} of {len(contest.takes)}" + (", in the story for now." if on_path else ".")
    if generation:
        view = View("", label, (_stop_button(take),), slot.quote, streaming=True)
    else:
        row = [
            ballots.vote_button(contest, take.id, f"🗳 Vote {number}"),
            ballots.keep_button(contest, take.id, "✓ Keep"),
        ] * bool(take.text) + [button("⋯", "menu", take.id)] * on_path
        view = View(take.text, f"{label} {take.note}".strip()[:200], tuple(row), slot.quote)
    scene.show(slot._replace(marked=not on_path), replace(view, speaker=_speaker(take)), generation, new=new)


def draw_tally(scene: Scene, contest: Contest, view: View, *, new: bool = False) -> None:
    assert contest.tally_slot is not None
    scene.show(Slot(contest.tally_slot, scene.place.channel, "notice"), view, new=new)


async def erase(scene: Scene, gone: Sequence[Message]) -> None:
    for message in gone:
        _clear(scene, *await posts.slots_of(scene.db, message.id))


async def hand_over(scene: Scene, old: Message | None, new: Message | None) -> None:
    """Let the posts that show one take show another, so that a switch is an edit in place."""
    if not (old and new and old.role == new.role == "assistant"):
        return
    if all(slot.kind == "status" for slot in await posts.slots_of(scene.db, new.id)):
        for slot in await posts.slots_of(scene.db, old.id):
            if slot.kind == "reply":
                posts.hand_over(scene.db, slot, new.id)


async def redraw_path(scene: Scene, touched: Sequence[Message | None]) -> None:
    """After the path has turned: mark what left it, unmark what came back, and follow the streams."""
    returned = await posts.marked_on_path(scene.db, scene.place.channel, scene.session.topic_id)
    streams = [generation.message for generation in scene.generations()]
    for message_id in dict.fromkeys(m.id for m in (*touched, *returned, *streams) if m):
        # Read again, because the turn may have moved it to another run.
        if message := await messages.get(scene.db, message_id):
            await draw(scene, message)


async def last_shown(scene: Scene, role: str = "") -> Message | None:
    """The latest message that is not a hidden line of an imported chat."""
    found = await scene.tree.last(1, role=role)
    if found and found[0].kind == "hidden":
        found = [m for m in await scene.tree.last(_LOOK_BACK, role=role) if m.kind != "hidden"]
    return found[-1] if found else None


async def show_last_reply(scene: Scene) -> None:
    """Post the reply that the story has come to, if it has no post. Its buttons are the way on."""
    reply = await last_shown(scene, "assistant")
    if reply and not await posts.slots_of(scene.db, reply.id):
        await draw(scene, reply, place=True)


async def mark_position(scene: Scene, what_happened: str) -> None:
    """One post that says where the story now stands."""
    last = await last_shown(scene)
    text = escape(what_happened)
    if last and last.text:
        speaker = f"{escape(last.author_name)}: " if last.author_name and last.kind != "chapter" else ""
        text += f" The story now stands at:\n> {speaker}{excerpt(last.text, 160, end=True)}"
    scene.notify(text, quote=await posts.first_showing(scene.db, last.id) if last else None)


def _clear(scene: Scene, *slots: Slot) -> None:
    for slot in slots:
        scene.show(slot._replace(message_id=None, marked=False), _GONE)


async def _view(
    scene: Scene, message: Message, standing: Standing, generation: Generation | None, quote: PostId | None
) -> View:
    hidden = not standing.run.on_path
    if message.role == "user":
        buttons = _take_buttons(scene, message, standing)
        text = _written(scene, message)
    else:
        buttons = [*_take_buttons(scene, message, standing), *await _reply_buttons(scene, message, standing)]
        text = message.text
    if generation:
        note = "Being written on another branch." if hidden else ""
        takes = [] if hidden else _take_buttons(scene, message, standing)
        return View("", note, (*takes, _stop_button(message)), quote, streaming=True)
    if hidden:
        back = button("↩ Return to this branch", "goto", message.id)
        return View(text, "No longer in the story: this is on another branch.", (back,), quote)
    return View(text, message.note or ("" if text.strip() else "No text."), tuple(buttons), quote)


def _written(scene: Scene, message: Message) -> str:
    name = escape(message.author_name)
    if message.kind == "chapter":
        return f"## {message.text}"
    if message.kind == "prose" and not scene.abilities.private_answers:
        # Everyone has read it in the command, so this post is only something to point at.
        return f"**{name}** added to the story: {excerpt(message.text[:400], 48)}"
    return f"**{name}:** {message.text}"


def _take_buttons(scene: Scene, message: Message, standing: Standing) -> list[Button]:
    if len(standing.takes) < 2:
        return []
    count = f"{standing.number}/{len(standing.takes)}"
    previous = button("◀", "branch", message.id, "prev")
    if scene.abilities.row_width < 6:
        return [previous, button(f"{count} ▶", "branch", message.id, "next")]
    return [previous, button(count, "branch", message.id), button("▶", "branch", message.id, "next")]


async def _reply_buttons(scene: Scene, message: Message, standing: Standing) -> list[Button]:
    cut_short = message.status != "done"
    row = [button("🔄 Retry" if message.status == "failed" else "🔄", "regen", message.id)]
    if cut_short and message.is_begun:
        row.append(button("⏩ Continue", "continue", message.id))
    if not cut_short and rules.offers(scene.mode, Action.REPLY_BELOW):
        row.append(button("⬇", "below", message.id))
    if message.position % TURN > 1 and standing.run.on_path:
        tree = scene.tree_of(message.topic_id)
        if await tree.first(1, message.turn_start, message.position - 1):
            row.append(button("✓ Keep this one", "keep_reply", message.id))
    return [*row, button("⋯", "menu", message.id)]


def _speaker(message: Message) -> Speaker | None:
    named = message.role == "assistant" and message.author_name
    return Speaker(message.author_name, message.character_id) if named else None


def _stop_button(message: Message) -> Button:
    return button("⏹", "stop_one", message.id)
