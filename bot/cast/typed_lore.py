"""A lore entry as people type it: `key, key: the lore`."""

import re
from dataclasses import replace

from bot.cast.patterns import translate
from bot.cast.records import Entry
from bot.errors import Refusal

ALWAYS = "always"
_LONGEST_KEYS = 300
_EXPRESSION = r"/(?:\\.|[^\\/\n])++/[a-z]*"
# The colon of a time or a link ends no key.
_WORDS = r"(?:[^\n,，、:：|]|(?<=\d):(?=\d)|:(?=//))*+"
_KEY = re.compile(rf"[ \t]*+(?:(?P<expression>{_EXPRESSION})[ \t]*|{_WORDS})(?P<end>[,，、:：|])")


def as_typed(entry: Entry) -> str:
    return f"{_label(entry)} {entry.content}"


def new_entry(typed: str, *, secret: bool) -> Entry:
    keys, content = _read(typed)
    return Entry(content=content, keys=keys or (), constant=not keys, secret=secret)


def retyped(entry: Entry, typed: str) -> Entry:
    """Keys that were left alone are not read again, since an imported one may hold a comma or a colon."""
    if typed.startswith(label := _label(entry)) and (content := typed.removeprefix(label).strip()):
        return replace(entry, content=content, enabled=True)
    keys, content = _read(typed)
    entry = replace(entry, content=content, enabled=True)
    return entry if keys is None else replace(entry, keys=keys, constant=not keys)


def _label(entry: Entry) -> str:
    return f"{ALWAYS if entry.constant else ', '.join(entry.keys)}:"


def _read(typed: str) -> tuple[tuple[str, ...] | None, str]:
    """The keys, which are None if there is no colon, and the content."""
    parts, at = list[re.Match[str]](), 0
    while not parts or parts[-1]["end"] in ",，、":
        if not (part := _KEY.match(typed, at)) or part.end() > _LONGEST_KEYS:
            return None, typed
        parts.append(part)
        at = part.end()
    for expression in filter(None, (part["expression"] for part in parts)):
        if translate(expression) is None:
            raise Refusal(f"The key {expression} is not a regular expression that I can use.")
    if not (content := typed[at:].strip()):
        raise Refusal("Write the lore after the colon, as in wolf, wolves: They serve the queen.")
    keys = (part[0][:-1].strip() for part in parts)
    return tuple(key for key in keys if key and key.lower() != ALWAYS), content
