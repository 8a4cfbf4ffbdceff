"""The owner's commands: who owns the bot, and which spaces it serves."""

import re

from bot.commands.registry import Call, Family, Option, first_word, fixed
from bot.delivery.markup import escape
from bot.delivery.platform import Answer
from bot.errors import Refusal
from bot.moderation import halting
from bot.session.core import Core
from bot.session.scene import Scene
from storage import spaces
from storage.records import Standing

family = Family("People")
for_moderators = Family("Moderation")


@family.command(
    "claim",
    "Become the bot's owner, or as an owner open this chat to it.",
    Option("code", "From the log"),
    open_to_all=True,
)
async def claim(scene: Scene, call: Call) -> Answer | None:
    owners, platform = scene.core.owners, scene.place.platform
    if not scene.is_owner:
        if scene.person.shared:
            raise Refusal("Send /claim under your own name, not as the group or a channel.")
        if not owners.accepts(platform, call.text):
            raise Refusal(
                "Only an owner can do that. The first owner sends /claim with the code in the bot's log."
            )
        spaces.add_owner(scene.db, scene.person.id)
        owners.add(platform, scene.person)
    _serve(scene, scene.place.space, served=True)
    return Answer("You are an owner, and I now serve this chat. Mention me to begin, or send /help.")


@for_moderators.command(
    "mod spaces",
    "For an owner: list the spaces that I serve, allow one or remove one.",
    Option("action", "allow or remove", fixed("allow", "remove")),
    Option("space", "Its id. This one, if left out"),
    moderators_only=True,
)
async def list_spaces(scene: Scene, call: Call) -> Answer | None:
    if not scene.is_owner:
        raise Refusal("Only an owner of the bot can do that.")
    action, key = first_word(call.text)
    if not action:
        if not scene.is_discreet:
            raise Refusal("Send /mod spaces in a private chat with me, since it names other groups.")
        everyone = [
            "The config opens me to every space that was not removed."
        ] * scene.core.config.access.open
        return Answer(
            escape("\n".join([*everyone, *await spaces.allowed(scene.db)])) or "No space is allowed."
        )
    key = f"{scene.place.platform}:{key}" if re.fullmatch(r"-?\d+", key) else key or scene.place.space
    if action not in ("allow", "remove") or not re.fullmatch(r"[a-z]+:[\w:-]{1,40}", key):
        raise Refusal(f"Send /mod spaces allow or remove, and an id such as {scene.place.space}.")
    _serve(scene, key, served=action == "allow")
    if action == "allow":
        return Answer(f"I now serve {escape(key)}.")
    return Answer(f"I no longer serve {escape(key)}. Its stories are kept until I am taken out of it.")


def _serve(scene: Scene, key: str, *, served: bool) -> None:
    removal = Standing(key, "removed", spaces.WHOLE_SPACE)
    spaces.allow(scene.db, key, allowed=served)
    if served:
        spaces.drop_standing(scene.db, key, removal.kind, removal.subject)
    else:
        spaces.set_standing(scene.db, removal)

    scene.after(lambda: apply_service(scene.core, key, served=served))
    scene.after(lambda: scene.core.share.set_served(key, served))


def apply_service(core: Core, key: str, *, served: bool) -> None:
    """Bring what is in memory into line with what was stored."""
    if space := core.spaces.get(key):
        removal = Standing(key, "removed", spaces.WHOLE_SPACE)
        space.allowed, space.standings["removed"] = served, {} if served else {removal.subject: removal}
    if not served:
        halting.halt_space(core, key, lambda _: True, "Stopped by the bot's owner.")
