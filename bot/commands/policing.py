"""The moderators' commands that stop someone, or everything, and say who else may."""

import time
from collections.abc import Callable

from bot.commands.buttons import button
from bot.commands.durations import FOREVER, leading_duration
from bot.commands.registry import Call, Family, Option, first_word, fixed
from bot.commands.whom import keep_name, listed, person_meant
from bot.delivery.markup import escape
from bot.delivery.platform import Answer
from bot.errors import Refusal
from bot.events import Person, Place
from bot.moderation import audit, gate, halting, standings
from bot.session.scene import Scene
from storage.records import Standing
from storage.spaces import WHOLE_SPACE

family = Family("Moderation")

_SCOPE = Option("scope", "channel, if left out, or space", fixed("channel", "space"))
_DURATION = Option(
    "duration",
    "As in 30m or 7d. With none, until it is lifted",
    fixed("10m", "1h", "1d", "7d", FOREVER),
    unset=FOREVER,
)
_WHO = Option("person", "Who", kind="person")
_WHO_OR_ROLE = Option("who", "A person or a role", kind="person_or_role")
_LONGEST_REASON = 200
_LISTED = 40
_BUTTONS = 10


@family.command(
    "mod pause", "Stop every reply here or in the space.", _SCOPE, _DURATION, moderators_only=True
)
async def pause(scene: Scene, call: Call) -> Answer | None:
    scope, rest = _scope(call.text)
    seconds, rest = leading_duration(rest)
    scope, rest = _scope(rest) if rest and not scope else (scope, rest)
    if rest:
        raise Refusal("Send /mod pause, and perhaps space and a time, as in /mod pause space 30m.")
    place, where = scene.place, scope or "channel"
    key = WHOLE_SPACE if scope == "space" else place.channel
    standings.declare(scene, Standing(place.space, "paused", key, _until(seconds)))
    halting.halt(scene, _within(key), "Stopped by a moderator's pause.")
    audit.record(scene, f"paused the {where}", _lasting(seconds))
    scene.notify(note=f"{scene.person.name} paused me in this {where}{_lasting(seconds, ' for ')}.")
    return None


@family.command(
    "mod resume", "End a pause. Posts made meanwhile stay unanswered.", _SCOPE, moderators_only=True
)
async def resume(scene: Scene, call: Call) -> Answer | None:
    scope, rest = _scope(call.text)
    place, paused = scene.place, scene.space.standings["paused"]
    here = [key for key in (place.channel, place.parent, WHOLE_SPACE) if key is not None]
    ending = [*paused] if scope == "space" else here[:-1] if scope else here
    ending = [key for key in ending if gate.in_force(paused.get(key))]
    if rest or not ending:
        raise Refusal("Send /mod resume, and perhaps space." if rest else "There is no such pause here.")
    for key in ending:
        standings.withdraw(scene, "paused", key)
    audit.record(scene, "ended a pause")
    if WHOLE_SPACE not in ending and gate.in_force(paused.get(WHOLE_SPACE)):
        return Answer("This channel's pause is over, but the whole space's goes on. /mod resume ends that.")
    scene.notify(note=f"{scene.person.name} ended the pause. Posts made meanwhile were not kept.")
    return None


@family.command(
    "mod block",
    "Ignore someone in this whole space, or list who is blocked.",
    _WHO,
    _DURATION,
    Option("reason", "Shown to them and to moderators"),
    moderators_only=True,
    menu="Block its writer",
)
async def block(scene: Scene, call: Call) -> Answer | None:
    if not call.text and not call.post:
        return await _blocks(scene)
    person, rest = await person_meant(scene, call)
    seconds, reason = leading_duration(rest)
    if len(reason) > _LONGEST_REASON:
        raise Refusal(f"A reason holds at most {_LONGEST_REASON} characters.")
    if person.id == scene.person.id or person in scene.core.owners or person.admin:
        raise Refusal("You can't block yourself, an owner or an admin.")
    if any(key in scene.space.standings["moderator"] for key in (person.id, *person.roles)):
        _require_admin(scene, "block a moderator")
    standings.declare(scene, Standing(scene.place.space, "blocked", person.id, _until(seconds), reason))
    keep_name(scene, person)
    halting.halt(scene, _within(WHOLE_SPACE), "Stopped by a moderator.", person.id)
    detail, why = person.name + _lasting(seconds, " for "), reason and f"The reason: {reason}"
    audit.record(scene, "blocked someone", detail, subject_id=person.id, before=why)
    return Answer(
        f"{escape(person.name)} is blocked{_lasting(seconds, ' for ') or ' until /mod unblock'}. With their "
        "name, /mod restore undoes what they did to this story, and /mod purge erases what they wrote."
    )


async def _blocks(scene: Scene) -> Answer:
    blocks = [each for each in scene.space.standings["blocked"].values() if gate.in_force(each)]
    lines, buttons = [], []
    for number, each in enumerate(blocks[-_LISTED:], 1):
        left = _lasting(each.until and each.until - time.time(), ", for another ")
        reason = f": {each.detail}" if each.detail and scene.is_discreet else ""
        lines.append(f"**{number}** · {escape(f'{await listed(scene, each.subject)}{left}{reason}')}")
        buttons.append(button(f"Unblock {number}", "mod unblock", 0, each.subject))
    lines += [f"And {len(blocks) - _LISTED} more."] * (len(blocks) > _LISTED)
    return Answer("\n".join(lines) or "Nobody is blocked here.", tuple(buttons[-_BUTTONS:]))


@family.command("mod unblock", "Lift a block.", _WHO, moderators_only=True)
async def unblock(scene: Scene, call: Call) -> Answer | None:
    person, _ = await person_meant(scene, call)
    if not gate.block_of(scene.space, person.id):
        raise Refusal(f"{person.name} is not blocked.")
    standings.withdraw(scene, "blocked", person.id)
    audit.record(scene, "lifted a block", person.name, subject_id=person.id)
    return Answer(f"{escape(person.name)} is no longer blocked.")


@family.command(
    "mod grant", "Make a person or a role a moderator, or list them.", _WHO_OR_ROLE, moderators_only=True
)
async def grant(scene: Scene, call: Call) -> Answer | None:
    if not call.text and not call.post:
        names = [await listed(scene, key) for key in list(scene.space.standings["moderator"])]
        granted = escape(", ".join(names)) or "nobody else"
        return Answer(f"The moderators are this space's admins, and {granted}.")
    _require_admin(scene, "choose moderators")
    person = await _person_or_role(scene, call)
    if person.shared:
        raise Refusal("Several people can post under that name, so it can't be a moderator.")
    standings.declare(scene, Standing(scene.place.space, "moderator", person.id))
    keep_name(scene, person)
    audit.record(scene, "made a moderator", person.name, subject_id=person.id)
    return Answer(f"{escape(person.name)} can now use /mod here.")


@family.command("mod revoke", "Take back what /mod grant gave.", _WHO_OR_ROLE, moderators_only=True)
async def revoke(scene: Scene, call: Call) -> Answer | None:
    _require_admin(scene, "choose moderators")
    person = await _person_or_role(scene, call)
    if person.id not in scene.space.standings["moderator"]:
        raise Refusal(f"{person.name} was not made a moderator with /mod grant.")
    standings.withdraw(scene, "moderator", person.id)
    audit.record(scene, "removed a moderator", person.name, subject_id=person.id)
    return Answer(f"{escape(person.name)} can no longer use /mod here.")


async def _person_or_role(scene: Scene, call: Call) -> Person:
    return (await person_meant(scene, call, or_role=True))[0]


def _require_admin(scene: Scene, what: str) -> None:
    if not (scene.is_owner or scene.person.admin):
        raise Refusal(f"Only an admin of this space can {what}.")


def _scope(text: str) -> tuple[str, str]:
    word, rest = first_word(text)
    scope = {"channel": "channel", "here": "channel", "space": "space", "server": "space", "all": "space"}
    return (scope[word.strip("()")], rest) if word.strip("()") in scope else ("", text)


def _within(key: str) -> Callable[[Place], bool]:
    return lambda place: key in (WHOLE_SPACE, place.channel, place.parent)


def _until(seconds: int | None) -> float | None:
    return None if seconds is None else time.time() + seconds


def _lasting(seconds: float | None, lead: str = "") -> str:
    return "" if seconds is None else lead + gate.lasting(seconds)
