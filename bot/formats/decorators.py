"""The `@@name value` lines that may open a lore entry in a V3 card."""

import re
from dataclasses import replace
from typing import Final

from bot.cast.records import Entry, Logic
from bot.formats.limits import MAX_DECORATORS, MAX_KEYS, UnreadableError, require_count
from bot.formats.values import as_whole

_LINE: Final = re.compile(r"\s*(@@@?)(\w+)([^\n]*)\n?")
_FOREVER: Final = 1_000_000


def decorated(entry: Entry, ignored: set[str]) -> Entry:
    """Strip an entry's decorators, and apply those that an `Entry` can express."""
    content, start, lines = entry.content, 0, 0
    followed = False
    forced = False
    enabled = entry.enabled
    while line := _LINE.match(content, start):
        if (lines := lines + 1) > MAX_DECORATORS:
            raise UnreadableError(f"a lore entry opens with more than {MAX_DECORATORS} @@ lines; remove some")
        start = line.end()
        marks, name, value = line.groups()
        # Three marks offer a substitute for the line above.
        if marks == "@@@" and followed:
            continue
        changed = _apply(entry, name.lower(), value.strip())
        followed = changed is not None
        if changed is None:
            ignored.add(f"the lore decorator @@{name[:40]}")
        entry = changed or entry
        forced |= name.lower() == "activate"
    if not start:
        return entry
    # @@activate outranks @@dont_activate wherever it stands, but not the entry's own switch.
    return replace(entry, content=content[start:].lstrip("\n"), enabled=enabled if forced else entry.enabled)


def _apply(entry: Entry, name: str, value: str) -> Entry | None:
    require_count(len(entry.secondary_keys) + value.count(","), MAX_KEYS, "lore keys")
    keys = tuple(filter(None, map(str.strip, value.split(","))))
    match name:
        case "activate":
            return replace(entry, constant=True)
        case "dont_activate":
            return replace(entry, enabled=False)
        case "activate_only_after":
            return replace(entry, delay=as_whole(value, entry.delay))
        case "keep_activate_after_match":
            return replace(entry, sticky=_FOREVER)
        case "dont_activate_after_match":
            return replace(entry, cooldown=_FOREVER)
        case "scan_depth" if value.isdecimal():
            return replace(entry, scan_depth=as_whole(value, 0))
        case "probability":
            return replace(entry, probability=as_whole(value, entry.probability, high=100))
        case "match_full_word" | "match_partial_word":
            return replace(entry, whole_words=name == "match_full_word")
        # An entry has room for one condition on its secondary keys.
        case "additional_keys" if not entry.secondary_keys:
            return replace(entry, secondary_keys=keys, logic=Logic.ANY)
        case "exclude_keys" if not entry.secondary_keys or entry.logic is Logic.NONE:
            return replace(entry, secondary_keys=entry.secondary_keys + keys, logic=Logic.NONE)
    return None
