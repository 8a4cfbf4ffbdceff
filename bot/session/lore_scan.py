"""Find the lore that the latest messages call for, and store it with the last of them."""

import random
from dataclasses import replace

from bot.context.layout import Window
from bot.session.scene import Scene
from storage import messages
from storage.records import TURN

_DEEPEST = 100
_SKIPPED_KEPT = 10


def with_lore(scene: Scene, window: Window, budget: int) -> Window:
    """Stored on the path, the result keeps the prefix stable and makes its timers follow the branch."""
    matcher, recent = window.troupe.matcher, window.messages[-_DEEPEST:]
    if matcher is None or not recent:
        return window
    *before, last = recent
    since = next((n for n, message in enumerate(reversed(before), 1) if message.lore), len(recent))
    previous = before[-since].lore if since < len(recent) else None
    # With no earlier scan in view, two messages a turn is the best guess for what is summarised.
    count = since + (
        previous["count"] if previous else 2 * (window.summary.last // TURN if window.summary else 0)
    )
    scan = matcher.scan(
        [f"{message.author_name}: {message.text}" for message in recent if message.kind != "hidden"],
        since if previous else min(since, _turn_length(window)),
        count,
        previous["timers"] if previous else {},
        budget,
        random.Random(last.id),  # So that a new take rolls the same chances.
    )
    record = {
        "fired": [[firing.id, firing.why] for firing in scan.fired],
        "skipped": [[firing.id, firing.why] for firing in scan.skipped[:_SKIPPED_KEPT]],
        "timers": scan.timers,
        "count": count,
    }
    if record == last.lore:
        return window
    if last.run_id:  # A post that is not yet stored takes the record with it.
        messages.change(scene.db, last, lore=record)
    return replace(window, messages=[*window.messages[:-1], last._replace(lore=record)])


def _turn_length(window: Window) -> int:
    """The latest posts, and the reply before them."""
    roles = [message.role for message in reversed(window.messages)]
    return roles.index("assistant") + 1 if "assistant" in roles else len(roles)
