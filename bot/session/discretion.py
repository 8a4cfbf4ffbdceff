"""Who may read a model's reasoning, which can quote anything that was in its prompt."""

from bot.session import casting, rights
from bot.session.scene import Scene


async def why_no_reasoning(scene: Scene) -> str | None:
    """The sentence that refuses it to this person, or None if they may read it."""
    if not rights.may_see_system_prompt(scene):
        return "Reasoning may quote the system prompt, which is hidden here."
    troupe = await casting.troupe_of(scene)
    has_secrets = scene.session.note or any(lore.entry.secret for lore in troupe.lore.values())
    if has_secrets and not rights.may_see_secrets(scene):
        return "Reasoning may give away the author's note or secret lore, so I won't show it here."
    return None
