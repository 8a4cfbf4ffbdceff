"""Work out who someone is to a message, and put the rule tables' questions."""

import contextlib
import itertools
from collections.abc import Iterable, Sequence

from bot.commands.buttons import button
from bot.errors import Refusal
from bot.events import Person
from bot.moderation import gate
from bot.moderation.limits import Limit
from bot.session import rules
from bot.session.calls import rates_for
from bot.session.rules import Action, Role
from bot.session.scene import Scene
from storage.records import Message
from storage.tree import Tree

_LONGEST_TURN = 200
_SHARE_OF_POSTS = 0.75


def role(scene: Scene) -> Role:
    if scene.is_owner:
        return Role.OWNER
    person, granted = scene.person, scene.space.standings["moderator"]
    if person.admin:
        return Role.MODERATOR
    if gate.block_of(scene.space, person.id):
        return Role.BLOCKED
    if person.shared:
        return Role.MEMBER
    if granted and any(key in granted for key in (person.id, *person.roles)):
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
    if standing is not Role.MEMBER or target is None or scene.person.shared:
        return standing
    writers = [target] if target.role == "user" else await prompts_of(scene.tree, target) or [target]
    return Role.PARTICIPANT if any(m.author_id == scene.person.id for m in writers) else standing


def may(scene: Scene, action: Action, standing: Role | None = None) -> bool:
    """Whether to show a control. Locks pass, so they hide nothing."""
    standing = role(scene) if standing is None else standing
    return rules.offers(scene.mode, action) and rules.permits(standing, action, _control(scene, action))


async def require(scene: Scene, action: Action, target: Message | None = None) -> None:
    standing = await role_towards(scene, target)
    control = _control(scene, action)
    try:
        rules.check(action, scene.mode, standing, control, scene.locks(target))
    except Refusal as refusal:
        needs_host = rules.offers(scene.mode, action) and standing < rules.ROLES[action][control] == Role.HOST
        if needs_host and not (scene.current and scene.current.host_id):
            way = "/fork makes a copy" if action is Action.REPLACE_SESSION else "/new starts a story"
            raise Refusal(f"{refusal} There is no host here; {way} with you as its host.") from None
        raise
    if action in rules.REWRITES:
        require_beyond_canon(scene, target.position if target else 1)


def _control(scene: Scene, action: Action) -> str:
    policy = scene.policy
    return policy.importing if action is Action.IMPORT and policy.importing != "control" else policy.control


def is_canon(scene: Scene, message: Message) -> bool:
    return message.position <= _canon_end(scene, message.topic_id)


def _canon_end(scene: Scene, topic_id: int) -> int:
    return ((scene.current and scene.current.canon) or {}).get(str(topic_id), 0)


def require_beyond_canon(scene: Scene, position: int) -> None:
    if position <= _canon_end(scene, scene.session.topic_id) and role(scene) < Role.MODERATOR:
        raise Refusal(
            "That part of the story is canon, so only a moderator can change it. /fork makes a copy."
        )


async def require_displacing(scene: Scene, after: int, fork_at: Message | None) -> None:
    """Taking the path beyond a position away needs more rights if other people wrote on it."""
    require_beyond_canon(scene, after + 1)
    if not may(scene, Action.TAKE_BACK_ROLL) and await scene.tree.count("roll", after):
        raise Refusal(f"Only the host or a moderator can {Action.TAKE_BACK_ROLL.value}, and this would.")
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


def shut_out(scene: Scene) -> str:
    """Why this person's posts are ignored here just now, if they are."""
    if scene.person.id in scene.space.standings["opted_out"]:
        return gate.OPTED_OUT
    blocked = role(scene) is Role.BLOCKED
    return gate.block_of(scene.space, scene.person.id) if blocked else gate.pause_of(scene.space, scene.place)


def find_payer(scene: Scene, prompts: Sequence[Message]) -> bool:
    """Act as the latest of these posts' writers who can pay, or else as the latest, unless shut out."""
    for post in reversed(prompts):
        scene.person = Person(post.author_id, post.author_name)
        payer, rates = scene.payer, rates_for(scene.core, scene.backend, 0)
        with contextlib.suppress(Refusal):
            scene.core.ledger.require_room(payer.accounts, payer.limits(scene.core.config.limits), rates)
            if not shut_out(scene):
                return True
    if prompts:
        scene.person = Person(prompts[-1].author_id, prompts[-1].author_name)
    return bool(prompts) and not shut_out(scene)


def spend_command(scene: Scene) -> bool:
    """False if this person has had their minute's share of the posts that the bot can make."""
    config = scene.core.config.limits
    if not config.enabled or role(scene) >= Role.MODERATOR:
        return True
    rates = scene.board.platform.pace(scene.place).rates
    shares = [int(rate.calls * 60 / rate.seconds * _SHARE_OF_POSTS) for rate in rates]
    most, account = (
        min([config.commands_per_minute, *shares]),
        f"commands {scene.place.space} {scene.person.id}",
    )
    try:
        scene.core.requests.spend([Limit(account, "requests", "minute", max(most, 1), "for commands")], 1)
    except Refusal:
        return False
    return True


def spend_request(scene: Scene, count: int = 1, *, calls_model: bool = True) -> None:
    core, limits = scene.core, scene.payer.limits(scene.core.config.limits)
    core.capacity.require_room(count * calls_model, scene.board.backlog(scene.place))
    if calls_model:
        if paused := gate.pause_of(scene.space, scene.place):
            raise Refusal(paused)
        core.ledger.require_room(scene.payer.accounts, limits, rates_for(core, scene.backend, 0))
    core.requests.spend(limits, count)
