"""Lorebooks. The formats differ mostly in spelling, and Chub writes two spellings at once."""

import re
from typing import Any, Final

from bot.cast.records import Book, Entry, Logic
from bot.formats.decorators import decorated
from bot.formats.limits import MAX_ENTRIES, MAX_KEYS, require_count
from bot.formats.values import (
    Fields,
    as_fields,
    as_flag,
    as_list,
    as_name,
    as_number,
    as_objects,
    as_text,
    as_texts,
    as_whole,
    first,
)

_KEYS: Final = ("key", "keys", "keywords")
_CONTENT: Final = ("content", "text", "entry")
# One key of a comma-separated list. A regular expression may hold commas of its own.
_LISTED_KEY: Final = re.compile(r"\s*(/(?:\\.|[^/\\]){1,500}/[a-z]*(?=\s*(?:,|$))|[^,]*)")
_RISU_FOLDER: Final = "\uf000folder:"


def find_book(value: Any) -> Fields | None:
    """Return the object with the `entries` and the book's settings, if `value` is a lorebook."""
    if isinstance(value, list):
        return {"entries": value} if any(map(_is_entry, value)) else None
    fields = as_fields(value)
    if fields.get("type") == "risu":
        return {"entries": fields.get("data"), "extensions": {"risu_fullWordMatching": False}}
    if fields.get("spec") == "lorebook_v3":
        return as_fields(fields.get("data")) or fields
    entries = fields.get("entries")
    if isinstance(entries, dict | list) and (not entries or any(map(_is_entry, as_list(entries)))):
        return fields
    inner = first(fields, "character_book", "lorebook", "data")
    return None if inner is None else find_book(inner)


def book_from(fields: Fields, name: str, ignored: set[str]) -> Book:
    """`name` is for a book that has none. What will not be acted on is added to `ignored`."""
    listed = fields.get("entries")
    if isinstance(listed, dict):
        # JavaScript walks numbered keys in ascending order, however the file has them.
        listed = [listed[key] for key in sorted(listed, key=lambda key: as_whole(key, MAX_ENTRIES))]
    entries = as_objects(listed)
    require_count(len(entries), MAX_ENTRIES, "lore entries")
    if as_number(fields.get("token_budget")):
        ignored.add("the lorebook's own token budget")
    read, keys = list[Entry](), 0
    for entry in entries:
        ignored.update(_unfollowed(entry))
        read.append(decorated(_entry(entry, fields), ignored))
        keys += len(read[-1].keys) + len(read[-1].secondary_keys)
        require_count(keys, MAX_KEYS, "lore keys")
    return Book(name=as_name(fields.get("name")) or name, entries=tuple(read))


def _is_entry(value: object) -> bool:
    names = as_fields(value).keys()
    if "content" in names and not names.isdisjoint(("uid", "constant", "insertion_order", "alwaysActive")):
        return True
    return not names.isdisjoint(_KEYS) and not names.isdisjoint((*_CONTENT, "uid"))


def _settings(entry: Fields) -> Fields:
    """A card keeps SillyTavern's settings under `extensions`, which outrank the specification's."""
    extensions = as_fields(entry.get("extensions")) | as_fields(entry.get("extentions"))  # Risu's spelling.
    # World Info has them at the top, where SillyTavern edits them; any `extensions` there are stale.
    low, high = (extensions, entry) if "keysecondary" in entry else (entry, extensions)
    return low | {name: value for name, value in high.items() if value is not None}


def _entry(entry: Fields, book: Fields) -> Entry:
    settings = _settings(entry)

    def get(*names: str) -> Any:
        return first(settings, *names)

    keys = _keys(first(entry, *_KEYS))
    folder = entry.get("mode") == "folder" or any(key.startswith(_RISU_FOLDER) for key in keys)
    selective = as_flag(entry.get("selective"), default="keysecondary" in entry)
    secondary = _keys(first(entry, "keysecondary", "secondary_keys", "secondkey")) if selective else ()
    enabled = not as_flag(entry.get("disable"), default=not as_flag(entry.get("enabled"), default=True))
    chance = as_whole(get("probability", "activationPercent", "risu_activationPercent"), 100, high=100)
    # An entry's depth of 0 means "only by recursion"; a book's means that it was never set.
    depth = as_whole(
        get("scanDepth", "scan_depth"), as_whole(first(book, "scan_depth", "scanDepth"), 0) or -1
    )
    whole_words = as_flag(as_fields(book.get("extensions")).get("risu_fullWordMatching"), default=True)
    recursive = as_flag(first(book, "recursive_scanning", "recursiveScanning"), default=True)
    wait = get("delayUntilRecursion", "delay_until_recursion")
    logic = as_whole(get("selectiveLogic", "selective_logic"), Logic.ANY)
    return Entry(
        content=as_text(first(entry, *_CONTENT)),
        title=as_name(entry.get("comment")) or as_name(first(entry, "name", "displayName")),
        # `use_regex` is left alone: SillyTavern sets it on every entry, and goes by the key's slashes.
        keys=() if folder else keys,
        secondary_keys=secondary,
        logic=Logic(logic) if logic <= Logic.ALL else Logic.ANY,
        enabled=enabled and not folder,
        constant=as_flag(first(entry, "constant", "alwaysActive", "forceActivation")),
        order=as_whole(first(entry, "order", "insertion_order", "insertorder", "weight"), 100, low=-(2**31)),
        probability=chance if as_flag(get("useProbability", "use_probability"), default=True) else 100,
        scan_depth=None if depth < 0 else depth,
        case_sensitive=as_flag(get("caseSensitive", "case_sensitive", "risu_case_sensitive")),
        whole_words=as_flag(get("matchWholeWords", "match_whole_words"), default=whole_words),
        exclude_recursion=as_flag(get("excludeRecursion", "exclude_recursion")),
        prevent_recursion=as_flag(get("preventRecursion", "prevent_recursion")) or not recursive,
        delay_until_recursion=as_whole(wait, int(as_flag(wait))),
        sticky=as_whole(get("sticky"), 0),
        cooldown=as_whole(get("cooldown"), 0),
        delay=as_whole(get("delay"), 0),
        group=as_name(get("group")),
        group_weight=as_whole(get("groupWeight", "group_weight"), 100),
        group_override=as_flag(get("groupOverride", "group_override")),
        ignore_budget=as_flag(get("ignoreBudget", "ignore_budget")),
    )


def _keys(value: object) -> tuple[str, ...]:
    # Before the list is made, which is many times the size of its text.
    require_count(value.count(",") if isinstance(value, str) else len(as_list(value)), MAX_KEYS, "lore keys")
    keys = _LISTED_KEY.findall(value) if isinstance(value, str) else as_texts(value)
    return tuple(filter(None, map(str.strip, keys)))


def _unfollowed(entry: Fields) -> list[str]:
    settings = _settings(entry)
    only_for = as_fields(first(settings, "characterFilter", "character_filter"))
    found = {
        "lore positions (at a depth, or by the note, the examples or an outlet)": (
            as_whole(settings.get("position"), 0) > 1
        ),
        "matching lore by meaning (vectorised entries go by their keys alone)": as_flag(
            settings.get("vectorized")
        ),
        "lore filters by character or kind of generation": (
            only_for.get("names") or only_for.get("tags") or settings.get("triggers")
        ),
        "scripts that lore entries start (never run)": first(settings, "automationId", "automation_id"),
    }
    return [phrase for phrase, present in found.items() if present]
