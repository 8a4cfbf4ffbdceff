"""The moderators' command that erases text for good."""

import logging
import re
from dataclasses import replace
from datetime import UTC, datetime

from bot.commands.buttons import button
from bot.commands.registry import Call, Family, Later, Option, fixed
from bot.commands.whom import person_meant
from bot.delivery.markup import escape
from bot.delivery.platform import Answer
from bot.errors import Refusal
from bot.events import Person
from bot.moderation import audit, erasure
from bot.moderation.erasure import Outcome, counted
from bot.moderation.erasure_times import time_range
from bot.session.scene import Scene, writing
from storage.erasure import Target, stories
from storage.ids import new_id

log = logging.getLogger(__name__)
family = Family("Moderation", moderators_only=True)

_SECOND = 10**9
_ACTION_BYTES = 64
_WHERE = re.compile(
    r"\b(?:in )?(?:this |the )?(?:(space|server|group|everywhere)|channel|here)\b", re.IGNORECASE
)


@family.command(
    "mod purge",
    "Erase a person's text, or a time's, for good. It shows a preview first.",
    Option("person", "Whose text", kind="person"),
    Option(
        "time", "Such as 30m, yesterday or 14:00 to 15:30 (UTC)", fixed("15m", "1h", "today", "yesterday")
    ),
    Option("where", "channel, as usual, or space", fixed("channel", "space")),
)
async def preview(scene: Scene, call: Call) -> Later:
    whole_space = any(_WHERE.findall(call.text))
    person, typed = await _person(scene, replace(call, text=_WHERE.sub(" ", call.text).strip()))
    if not person and not typed:
        raise Refusal(
            "Say whose text to erase, or of which time, or both: /mod purge [person] [30m] [space]."
        )
    since, until, when = 0, new_id(), "at any time"
    if typed:
        now = datetime.now(UTC)
        start, end = time_range(typed, now)
        since, until = int(start.timestamp()), until if end == now else int(end.timestamp()) * _SECOND - 1
        when = f"from {start:%Y-%m-%d %H:%M} to" if since else "before"
        when += f" {end:%Y-%m-%d %H:%M} UTC"
        since = max(since, 1)  # Nothing is that old, and zero stands for all of a person.
    # The button holds the whole order, so that what is erased is what was previewed, also after a restart.
    whom, order = person.id.partition(":")[2] if person else "", f"{'s' if whole_space else 'c'}{since:x}"
    confirm = button("🗑 Erase for good", "purge", 0, f"{until:x} {whom}".strip(), order)
    if len(confirm.action.encode()) > _ACTION_BYTES:
        raise Refusal("That is too long to be a person's id.")
    target = _target(scene, order, f"{until:x} {whom}")

    async def work() -> Answer:
        counts = [story.messages for story in await stories(scene.core.database, target) if story.messages]
        whose = f"**{escape(person.name)}**" if person else "everyone, and me,"
        where = "this whole space" if whole_space else "this channel and its forks"
        return Answer(
            f"This erases what {whose} wrote in {where} {when}: **{counted(sum(counts), 'message')}** in "
            f"{counted(len(counts), 'story', 'stories')}, on every branch. Their files and edits go too, "
            "and what repeats them in summaries, search and my replies. It cannot be undone."
            + " Add `space` to reach every channel."
            * (not whole_space and not scene.place.private),
            (confirm,),
        )

    return Later(work)


@family.button_action
async def purge(scene: Scene, call: Call) -> Later:
    target = _target(scene, call.seal, call.text)

    async def work() -> Answer:
        outcome = Outcome()
        try:
            await erasure.erase(scene.core, target, outcome)
            async with writing(scene.core, scene.place, scene.person) as end:
                where = "this channel" if target.channel else "the space"
                detail = f"{counted(outcome.messages, 'message')} in {where}"
                audit.record(end, "purged", detail, subject_id=target.person)
            outcome.on_disk = not await erasure.scrub(scene.core)
            outcome.on_server = scene.core.database.is_postgres
        except Exception:
            log.exception("A purge failed")
            raise Refusal("The purge stopped halfway; the log says why. Run it again to finish.") from None
        return Answer(f"{outcome.report()} People's own posts stay in the chat until they are deleted there.")

    return Later(work)


async def _person(scene: Scene, call: Call) -> tuple[Person | None, str]:
    try:
        return await person_meant(scene, call)
    except Refusal:
        if call.text.startswith("@") or (call.post and not call.text):
            raise
        return None, call.text


def _target(scene: Scene, order: str, text: str) -> Target:
    found = re.fullmatch(r"([sc])([0-9a-f]{1,8}) ([1-7]?[0-9a-f]{1,15})(?: (\S*))?", f"{order} {text}")
    if not found:
        raise Refusal("That button no longer works.")
    place = scene.place
    person = f"{place.platform}:{found[4]}" if found[4] else ""
    channel = place.channel if found[1] == "c" else ""
    return Target(place.space, channel, person, int(found[2], 16) * _SECOND, int(found[3], 16))
