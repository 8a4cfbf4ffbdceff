"""End what is running or waiting in a space, for a pause, a block or a removal."""

from collections.abc import Callable

from bot.events import Place
from bot.session import queueing, replies
from bot.session.core import Core
from bot.session.prompting import latest
from bot.session.scene import Scene, writing


def halt(scene: Scene, within: Callable[[Place], bool], note: str, person_id: str = "") -> None:
    """In the rooms of this space that are `within`. With a person, only what they asked for."""
    scene.after(lambda: halt_space(scene.core, scene.place.space, within, note, person_id))
    scene.after(
        lambda: scene.room.spawn(queueing.cancel_in(scene.core, scene.place.space, within, person_id))
    )


def halt_space(
    core: Core, space: str, within: Callable[[Place], bool], note: str, person_id: str = ""
) -> None:
    for room in list(core.rooms.values()):
        if room.place.space != space or not within(room.place):
            continue
        if not person_id:
            room.interrupt(note)
        for generation in room.generations.values():
            if generation.asker_id == person_id:
                generation.stop(note)
        room.spawn(_call_off(core, room.place, person_id))


async def _call_off(core: Core, place: Place, person_id: str) -> None:
    async with writing(core, place) as scene:
        await queueing.cancel(scene, person_id)
        if scene.current and scene.session.reply_due:
            last = await latest(scene.tree)
            if not person_id or (last and last.author_id == person_id):
                scene.session = scene.session._replace(reply_due=None)
                replies.await_due_reply(scene)
