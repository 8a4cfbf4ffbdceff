"""Change who stands how in a space."""

from bot.session.scene import Scene
from storage import spaces
from storage.records import Standing


def declare(scene: Scene, standing: Standing) -> None:
    spaces.set_standing(scene.db, standing)
    scene.after(lambda: scene.space.standings[standing.kind].update({standing.subject: standing}))


def withdraw(scene: Scene, kind: str, subject: str) -> None:
    spaces.drop_standing(scene.db, scene.place.space, kind, subject)
    scene.after(lambda: scene.space.standings[kind].pop(subject, None))
