"""What a story waits on. A chat shows these as lasting notices, which a page has no place for."""

from bot.atlas.passages import opening_of
from bot.atlas.sights import Queue, Waiting
from bot.commands.buttons import button
from bot.delivery.platform import Button
from bot.session import queueing, rights
from bot.session.prompting import latest
from bot.session.rules import Action
from bot.session.scene import Scene

_OPENING = 160


async def queue(scene: Scene) -> Queue | None:
    paused, waiting = queueing.PAUSES.get(scene.session.queue or ""), []
    for item in await queueing.items(scene):
        own = item.author_id == scene.person.id
        manages = own or rights.may(scene, Action.DELETE_OTHERS)
        steers = (
            manages
            and bool(scene.generations())
            and queueing.can_steer(scene)
            and not (paused or item.steers or item.attachments)
        )
        offered = {"steer": steers, "edit": own, "remove": manages}
        key = f"{item.id:x}"
        buttons = [button(how.title(), "queued", 0, key, how) for how, may in offered.items() if may]
        opening = opening_of(item.text[: 4 * _OPENING], _OPENING)
        waiting.append(Waiting(item.author_name, opening, item.steers, buttons))
    resumes = paused and any(each.buttons for each in waiting)
    return Queue(waiting, paused, queueing.RESUME if resumes else None) if waiting else None


async def offer(scene: Scene) -> tuple[Button, ...]:
    session = scene.session
    undecided = session.mode == "auto" and session.started and not session.reply_due and not scene.locks()
    last = await latest(scene.tree) if undecided else None
    if last is None or last.role != "user" or last.kind:
        return ()
    return (
        button("Use work mode", "settle_mode", last.id, "work"),
        button("Just chat", "settle_mode", last.id, "chat"),
    )
