"""Who is shut out, and where the bot is paused."""

import math
import time

from bot.events import Place
from bot.session.policy import Space
from storage.records import Standing
from storage.spaces import WHOLE_SPACE

OPTED_OUT = "You have opted out here, so I ignore your posts. /privacy says how to opt in again."
REASON = " The reason: "


def in_force(standing: Standing | None) -> Standing | None:
    return standing if standing and (standing.until is None or standing.until > time.time()) else None


def pause_of(space: Space, place: Place) -> str:
    """The sentence that says so, if the place is paused."""
    for scope in (WHOLE_SPACE, place.parent, place.channel):
        if scope is not None and (pause := in_force(space.standings["paused"].get(scope))):
            where = "this space" if scope == WHOLE_SPACE else "this channel"
            return f"A moderator has paused me in {where}{_until(pause, 'resumes me')}"
    return ""


def block_of(space: Space, person_id: str) -> str:
    block = in_force(space.standings["blocked"].get(person_id))
    if block is None:
        return ""
    reason = block.detail and REASON + block.detail
    return f"A moderator has blocked you from using me here{_until(block, 'lifts it')}{reason}"


def lasting(seconds: float) -> str:
    minutes = math.ceil(seconds / 60)
    if minutes < 120:
        return f"{minutes} min"
    return f"{round(minutes / 60)} h" if minutes < 48 * 60 else f"{round(minutes / 1440)} days"


def _until(standing: Standing, lifts: str) -> str:
    if standing.until is None:
        return f", until a moderator {lifts}."
    return f", for another {lasting(standing.until - time.time())}."
