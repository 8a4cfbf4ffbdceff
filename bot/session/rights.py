"""Work out who someone is to a message, and put the rule tables' questions."""

import itertools
from collections.abc import Iterable

from bot.commands.buttons import button
from bot.errors import Refusal
from bot.session import rules
from bot.session.rules import Action, Role
from bot.session.scene import Scene
from storage.records import Message
from storage.tree import Tree

_LONGEST_TURN = 200


def role(scene: Scene) -> Role:
    if scene.is_owner:
        return Role.OWNER
    if scene.person.admin:
        return Role.MODERATOR
    if scene.place.private or (scene.current and scene.current.host_id == scene.person.id):
        return Role.HOST
    return Role.MEMBER


def trailing_prompts(messages: Iterable[Message]) -> list[Message]:
    """The people's messages that these end with."""
    return list(itertools.takewhile(lambda message: message.role == "user", reversed([*messages])))[::-1]


async def prompts_of(tree: Tree, reply: Message) -> list[Message]:
    """The people's messages that a reply answers."""
    before = await tree.last(1, upto=reply.turn_start, role="assistant")
    return await tree.last(_LONGEST_TURN, before[0].position if before else 0, reply.turn_start)


async def role_towards(scene: Scene, target: Message | None) -> Role:
    standing = role(scene)
    if standing is not Role.MEMBER or target is None:
        return standing
    writers = [target] if target.role == "user" else await prompts_of(scene.tree, target) or [target]
    return Role.PARTICIPANT if any(m.author_id == scene.person.id for m in writers) else standing


def may(scene: Scene, action: Action, standing: Role | None = None) -> bool:
    """Whether to show a control. Locks pass, so they hide nothing."""
    standing = role(scene) if standing is None else standing
    return rules.offers(scene.mode, action) and rules.permits(standing, action, scene.policy.control)


async def require(scene: Scene, action: Action, target: Message | None = None) -> None:
    standing = await role_towards(scene, target)
    rules.check(action, scene.mode, standing, scene.policy.control, scene.locks(target))


async def require_displacing(scene: Scene, after: int, fork_at: Message | None) -> None:
    """Taking the path beyond a position away needs more rights if other people wrote on it."""
    if may(scene, Action.DISPLACE_OTHERS) or not await scene.tree.others_wrote(after, scene.person.id):
        return
    raise Refusal(
        f"Only the host or a moderator can {Action.DISPLACE_OTHERS.value}. You can fork it instead.",
        button("Fork from here", "fork", fork_at.id if fork_at else 0),
    )


def may_see_secrets(scene: Scene) -> bool:
    return role(scene) >= Role.HOST and scene.is_discreet


def may_see_system_prompt(scene: Scene) -> bool:
    return scene.policy.system_visible or may_see_secrets(scene)


def spend_request(scene: Scene, count: int = 1) -> None:
    if not scene.abilities.trusted:
        scene.core.requests.spend(scene.person, count)
