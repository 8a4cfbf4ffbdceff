"""Keep a record of what changes a story or a space. It points at story text, and holds none."""

from bot.events import Place
from bot.session.core import Core
from bot.session.scene import Scene, writing
from storage import audit
from storage.ids import new_id
from storage.records import AuditEntry, Message
from storage.spaces import WHOLE_SPACE

EDITED, DELETED = "edited a message", "deleted a message"
# For these, the entry's message is the first one that left the path.
SWITCHED, DELETED_BRANCH, UNDID = "switched branch", "deleted a branch", "undid a turn"
WENT_BACK, REWOUND = "went back for a new take", "rewound the story"
DISPLACING = (SWITCHED, DELETED_BRANCH, UNDID, WENT_BACK, REWOUND)


def record(
    scene: Scene,
    action: str,
    detail: str = "",
    *,
    subject_id: str = "",
    message: Message | None = None,
    before: str = "",
) -> None:
    """`action` finishes the sentence "Mira …". `detail` may be shown in public, but not `before`."""
    place, actor = scene.place, scene.person
    entry = AuditEntry(new_id(), place.space, place.channel, actor.id, actor.name, action, None, subject_id)
    entry = entry._replace(detail=detail[:200], before=before)
    if message:
        entry = entry._replace(message_id=message.id, subject_id=message.author_id * (message.role == "user"))
    audit.add(scene.db, entry)
    if log := scene.space.standings["log"].get(WHOLE_SPACE):
        channel, _, parent = log.detail.partition(" ")
        mirror = scene.core.room(Place(place.space, channel, parent or None))
        scene.after(lambda: mirror.spawn(_mirror(scene.core, mirror.place, entry)))


def channel_name(scene: Scene, key: str) -> str:
    if key == scene.place.channel:
        return "this channel"
    return scene.abilities.channel_name(Place(scene.place.space, key)) or key


def sentence(scene: Scene, entry: AuditEntry) -> str:
    """Plain text, for someone who reads it in this channel."""
    where = f" (in {channel_name(scene, entry.channel_id)})" * (entry.channel_id != scene.place.channel)
    return f"{entry.actor_name or 'Someone'} {entry.action}{entry.detail and ': '}{entry.detail}{where}"


async def _mirror(core: Core, place: Place, entry: AuditEntry) -> None:
    async with writing(core, place) as scene:
        scene.notify(note=sentence(scene, entry))
