"""The command that opens a story's page."""

from dataclasses import replace

from bot.commands.asking import continue_in_private
from bot.commands.registry import Call, Family
from bot.delivery.platform import Answer
from bot.errors import Refusal
from bot.session import forks
from bot.session.scene import Scene

family = Family("People")


@family.command("web", "Get a private link to this story's page and its map of branches.", private_too=True)
async def web(scene: Scene, _: Call) -> Answer | None:
    link_for = scene.core.web_link
    if link_for is None:
        raise Refusal("The page is not being served. Whoever runs me can add a [web] table to the config.")
    if scene.person.shared:
        raise Refusal("A link acts as you, so send /web under your own name, not as the group or a channel.")
    if not scene.is_discreet:
        how = (
            "A link acts as you, so it is not for the group. Open a private chat with me and send /web there."
        )
        return replace(continue_in_private(scene, "/web"), text=how)
    await forks.ensure_story(scene)
    link = link_for(scene.place, scene.person, scene.session.id)
    return Answer(f"{link}\nThis link acts as you in this story, so keep it to yourself. It soon expires.")
