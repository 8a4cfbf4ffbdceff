"""Lengths of time, as people type them."""

import re

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_SPAN = r"(\d{1,7}) ?(seconds?|secs?|s|minutes?|mins?|m|hours?|hrs?|h|days?|d|weeks?|w)(?![^\W\d]) ?"
_LEADING = re.compile(rf"(?:for )?((?:{_SPAN}){{1,4}})", re.IGNORECASE)


def leading_duration(text: str) -> tuple[int | None, str]:
    """The seconds that the text starts with, as in "1h30m" or "for 2 days", and the rest of it."""
    found = _LEADING.match(text)
    if found is None:
        return None, text
    spans = re.findall(_SPAN, found[1].lower())
    return sum(int(amount) * _UNITS[unit[0]] for amount, unit in spans), text[found.end() :].strip()
