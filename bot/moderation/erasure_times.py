"""A stretch of time as people type it: "2h", "yesterday", "14:00 to 15:30", "since 2026-05-01"."""

import re
from datetime import UTC, datetime, timedelta

from bot.errors import Refusal

_UNITS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400, "weeks": 604_800, "months": 2_592_000}
_SPELLINGS = {"secs": "s", "mins": "m", "hrs": "h", "hr": "h", "wks": "w", "wk": "w"}
_AMOUNT = re.compile(r"(\d{1,5}(?:\.\d{1,3})?|an?\b)? ?([a-z]+)(?:,? ?(?:and )?)")
_BETWEEN = re.compile(r" (?:to|until|till|-|–) | ?\.\. ?|(?<=:\d\d)[-–](?=\d\d?:)")
_DATE = r"(?P<date>\d{4}-\d\d?-\d\d?|today|yesterday)"
_CLOCK = r"(?P<hour>\d\d?)(?::(?P<minute>\d\d)|(?= ?[ap]m)) ?(?P<half>[ap]m)?"
_MOMENT = re.compile(rf"{_DATE}?[ t]?(?:{_CLOCK})?")
_BEGINNING = datetime.fromtimestamp(0, UTC)
_HOW = "Try 30m, 2 days, yesterday, 14:00 to 15:30, since 2026-05-01 or before 2026-05-01; times are in UTC."


def time_range(typed: str, now: datetime) -> tuple[datetime, datetime]:
    """From when, and up to when. An end includes the day or the minute that it names."""
    text = re.sub(r"\b(?:the|last|past|in|on|at|ago|utc)\b", " ", typed.lower()[:100])
    text = " ".join(text.split())
    word, _, rest = text.partition(" ")
    try:
        if word == "before":
            since, until = _BEGINNING, _moment(rest, now)[0]
        elif len(ends := _BETWEEN.split(rest.replace(" and ", " to ") if word == "between" else text)) == 2:
            since = _moment(ends[0].removeprefix("from ").removeprefix("since "), now)[0]
            until = _moment(ends[1], now, after=since)[1]
        elif word in ("since", "from", "after"):
            since, until = _moment(rest, now)[0], now
        else:
            since, until = _moment(text, now)
            until = until if until - since == timedelta(days=1) else now
    except (ValueError, OverflowError):
        raise Refusal(f"I can't read “{typed[:40]}” as a time. {_HOW}") from None
    since, until = max(since, _BEGINNING), min(until, now)
    if since >= until:
        raise Refusal("That time range ends before it begins, or lies in the future. Times are in UTC.")
    return since, until


def _moment(text: str, now: datetime, after: datetime | None = None) -> tuple[datetime, datetime]:
    """Its start and its end. A time with no date is the latest such, or else the first one `after`."""
    if text == "now":
        return now, now
    found = _MOMENT.fullmatch(text)
    if not text or not found:
        then = now - _duration(text)
        return then, then
    day = (after or now).replace(hour=0, minute=0, second=0, microsecond=0)
    if date := found["date"]:
        day = now.replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=date == "yesterday")
        day = datetime.strptime(date, "%Y-%m-%d").replace(tzinfo=UTC) if date[0].isdecimal() else day
    if not found["hour"]:
        return day, day + timedelta(days=1)
    hour = int(found["hour"])
    if found["half"]:
        if not 1 <= hour <= 12:
            raise ValueError
        hour = hour % 12 + 12 * (found["half"] == "pm")
    start = day.replace(hour=hour, minute=int(found["minute"] or 0))
    if not date:
        start += timedelta(days=start < after if after else -(start > now))
    return start, start + timedelta(minutes=1)


def _duration(text: str) -> timedelta:
    if not text or _AMOUNT.sub("", text):
        raise ValueError
    seconds = 0.0
    for amount, spelled in _AMOUNT.findall(text):
        unit = _SPELLINGS.get(spelled, spelled)
        size = next((size for name, size in _UNITS.items() if name.startswith(unit)), None)
        # A lone letter is more likely a slip than one of something.
        if size is None or (not amount and len(spelled) < 3):
            raise ValueError
        seconds += size * (float(amount) if amount[:1].isdecimal() else 1)
    return timedelta(seconds=seconds)
