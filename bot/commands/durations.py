"""Lengths of time, as people type them."""

import math
import re

from bot.errors import Refusal

FOREVER = "forever"

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800, "mo": 30 * 86_400, "y": 365 * 86_400}
_UNIT = "seconds?|secs?|s|months?|mo|minutes?|mins?|m|hours?|hrs?|h|days?|d|weeks?|w|years?|y"
_SPAN = rf"(\d{{1,7}}(?:\.\d{{1,3}})?) ?({_UNIT})(?![^\W\d]) ?"
_LEADING = re.compile(rf"(?:for )?((?:{_SPAN}){{1,4}})|{FOREVER}\b", re.IGNORECASE)


def leading_duration(text: str) -> tuple[int | None, str]:
    """The seconds that the text starts with, as in "1h30m" or "for 2 days", and the rest of it."""
    found = _LEADING.match(text)
    if found is None:
        return None, text
    seconds, last, end = 0.0, math.inf, found.end()
    for span in re.finditer(_SPAN, found[1] or "", re.IGNORECASE):
        name = span[2].lower()
        unit = _UNITS["mo" if name.startswith("mo") else name[0]]
        # Units go down, as in "1h 30m". Any other is where a reason starts.
        if unit >= last:
            end = found.start(1) + span.start()
            break
        seconds, last = seconds + float(span[1]) * unit, unit
    if found[1] and not seconds:
        raise Refusal("Give a time above zero, as in 10m or 2h.")
    return math.ceil(seconds) or None, text[end:].strip()
