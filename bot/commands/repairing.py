"""The moderators' commands that protect a story, show what was done to it, and undo that."""

import time

from bot.commands.asking import continue_in_private, target_of
from bot.commands.buttons import button
from bot.commands.durations import leading_duration
from bot.commands.registry import Call, Family, Option, first_word, fixed, numbered
from bot.commands.whom import person_meant
from bot.delivery.excerpts import excerpt
from bot.delivery.markup import escape
from bot.delivery.platform import Answer
from bot.errors import Refusal
from bot.moderation import audit, gate, standings, undoing
from bot.session.scene import Scene
from storage import audit as entries
from storage.records import TURN, AuditEntry, Message, Standing
from storage.spaces import WHOLE_SPACE
from storage.tree import END

family = Family("Moderation", moderators_only=True)
auditing = Family("Moderation", moderators_only=True, private_too=True)

_PAGE = 8
_MOST_TURNS = 500
_MOST_UNDONE = 200
_DAY = 86_400


@family.command(
    "mod lock",
    "Make the story canon up to a message, so that members can't rewrite it.",
    Option("off", "off lifts it", fixed("off")),
    targets=True,
    menu="Make canon up to here",
)
async def lock(scene: Scene, call: Call) -> Answer | None:
    session, lifting = scene.session, call.text.lower() == "off"
    if call.text and not lifting:
        raise Refusal("Send /mod lock alone or on a message, or /mod lock off.")
    canon = {key: end for key, end in (session.canon or {}).items() if key != str(session.topic_id)}
    if lifting:
        audit.record(scene, "lifted the canon")
        scene.notify(note=f"{scene.person.name} unlocked the story.")
    else:
        last = await target_of(scene, call, lambda message: message.status != "streaming")
        canon[str(session.topic_id)] = last.position if last.role == "user" else last.turn_start + TURN - 1
        audit.record(scene, "made the story canon", message=last)
        scene.notify(f"🔒 {escape(scene.person.name)} made the story canon up to:\n> {_ending(last)}")
    scene.session = session._replace(canon=canon or None, last_deletion=None)
    return None


@family.command(
    "mod rewind",
    "Take the story back to a message, or by some turns or time. The rest stays as a branch.",
    Option("how_far", "A number of turns, or a time as in 20m"),
    targets=True,
    menu="Rewind to here",
)
async def rewind(scene: Scene, call: Call) -> Answer | None:
    leaving = await _leaving(scene, call)
    if not leaving:
        raise Refusal("Nothing was written after that.")
    await undoing.rewind(scene, leaving[0])
    return None


async def _leaving(scene: Scene, call: Call) -> list[Message]:
    """At least the first of the messages that go."""
    if call.target and not call.text:
        return await scene.tree.first(1, after=(await target_of(scene, call)).position)
    seconds, rest = leading_duration(call.text)
    recent = await scene.tree.last(_MOST_TURNS * 4)
    if seconds and not rest:
        since = time.time_ns() - seconds * 10**9
        kept = max((m.position for m in recent if m.id < since), default=0)
        return [message for message in recent if message.position > kept]
    if (index := numbered(first_word(call.text or "1")[0], _MOST_TURNS)) is None:
        raise Refusal(f"Say how far: up to {_MOST_TURNS} turns, a time as in 20m, or use it on a message.")
    turns = sorted({message.turn_start for message in recent})[-index - 1 :]
    return [message for message in recent if message.turn_start >= turns[0]]


@family.command(
    "mod restore",
    "Undo the last edit, delete, switch or rewind here, or all of one person's or of a time.",
    Option("person", "Whose to undo", kind="person"),
    Option("since", "How far back, as in 2h. A day, if left out"),
)
async def restore(scene: Scene, call: Call) -> Answer | None:
    named = call.post or leading_duration(call.text)[1]
    person, rest = await person_meant(scene, call) if named else (None, call.text)
    seconds, rest = leading_duration(rest)
    if rest:
        raise Refusal("Send /mod restore, and perhaps a person and a time, as in 2h.")
    since = time.time_ns() - (seconds or (_DAY if person else 7 * _DAY)) * 10**9
    undone, whose = 0, "their" if person else "the"
    async for entry in undoing.changes(scene, since, person.id if person else ""):
        if undone == _MOST_UNDONE:
            return Answer(f"The latest {undone} of {whose} changes are undone. Send it again for the rest.")
        if await undoing.undo(scene, entry):
            undone += 1
            if not person and not seconds:
                return Answer(f"Undone: {escape(audit.sentence(scene, entry))}.")
    if not undone:
        raise Refusal("I find nothing of that kind to undo in this story. /mod audit shows what was done.")
    return Answer(f"{undone} of {whose} changes to this story {'is' if undone == 1 else 'are'} undone.")


@family.command(
    "mod audit",
    "Show who changed what, and what stood before.",
    Option("person", "Only what this person did, or what was done to them", kind="person"),
    private_too=True,
)
async def show_audit(scene: Scene, call: Call) -> Answer | None:
    person_id = (await person_meant(scene, call))[0].id if call.text or call.post else ""
    before = (
        int(call.seal, 16) % END if call.seal and all(c in "0123456789abcdef" for c in call.seal) else END
    )
    page = await entries.latest(scene.db, scene.place.space, _PAGE + 1, before=before, person_id=person_id)
    lines, buttons = [], []
    for number, entry in enumerate(page[:_PAGE], 1):
        ago = gate.lasting(time.time() - entry.id / 1e9)
        lines.append(f"**{number}** · {ago} ago · {escape(audit.sentence(scene, entry))}")
        # Another channel may be one that the asker cannot read.
        if entry.channel_id == scene.place.channel:
            if scene.is_discreet and (text := await undoing.text_before(scene, entry)):
                lines.append(f"> {excerpt(text[:2000], 160)}")
            if await undoing.possible(scene, entry):
                buttons.append(button(f"Undo {number}", "undo_entry", 0, f"{entry.id:x}"))
    if len(page) > _PAGE:
        buttons.append(button("Earlier", call.name, 0, person_id, f"{page[_PAGE - 1].id:x}"))
    if page and not scene.is_discreet:
        lines.append(continue_in_private(scene, "/mod audit to see what stood before").text)
    return Answer("\n".join(lines) or "Nothing is on record.", tuple(buttons))


@auditing.button_action
async def undo_entry(scene: Scene, call: Call) -> Answer | None:
    entry: AuditEntry | None = await entries.get(scene.db, scene.place.space, call.text)
    if entry is None or not await undoing.undo(scene, entry):
        raise Refusal("That can no longer be undone from here.")
    return Answer(f"Undone: {escape(audit.sentence(scene, entry))}.")


@family.command(
    "mod log",
    "Mirror the audit record to this channel, without any story text.",
    Option("off", "off ends it", fixed("off")),
)
async def log(scene: Scene, call: Call) -> Answer | None:
    place = scene.place
    if call.text.lower() == "off":
        audit.record(scene, "turned the audit log's mirror off")
        standings.withdraw(scene, "log", WHOLE_SPACE)
        return Answer("The audit record is no longer mirrored.")
    if call.text.lower() not in ("", "on", "here"):
        raise Refusal("Send /mod log in the channel that is to get the record, or /mod log off.")
    audit.record(scene, "moved the audit log's mirror")
    standings.declare(
        scene, Standing(place.space, "log", WHOLE_SPACE, None, f"{place.channel} {place.parent or ''}")
    )
    return Answer("From now on, I post each entry of this space's audit record here.")


def _ending(message: Message) -> str:
    return excerpt(message.text, 160, end=True) or "(a file)"
