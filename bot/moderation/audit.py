"""Keep a record of what changes a story or a space, for its moderators."""

from bot.session.scene import Scene
from storage import audit
from storage.ids import new_id
from storage.records import AuditEntry


def record(scene: Scene, action: str, detail: str = "", *, subject_id: str = "") -> None:
    """`action` finishes the sentence "Mira …"."""
    place, actor = scene.place, scene.person
    audit.add(
        scene.db,
        AuditEntry(
            new_id(), place.space, place.channel, actor.id, actor.name, action, None, subject_id, detail
        ),
    )
