"""A backup is a stranger's file. Check each record on its own, and read it as a row."""

import base64
import binascii
import math
from collections.abc import Callable, Sequence, Set
from typing import Any, Literal, get_args, get_origin

from pydantic import TypeAdapter, ValidationError

from bot.cast.records import Entry
from bot.formats.cards import card_from
from bot.formats.limits import UnreadableError
from bot.session.casting import book_of
from bot.session.intake import MAX_MESSAGE_CHARACTERS, storable
from bot.transfer.records import END, HEADER_KEY, KIND_KEY, LEFT_OUT, VERSION
from storage import backup
from storage.backup import REQUIRED, TABLES, Field, Row, Rows
from storage.records import Attachment, Item, ToolUse

_LARGEST_NUMBER = 1 << 62
_LONGEST_NAME = 1000
_IN_USE = Field(bool, False, True, None)
_ENTRY_TYPES = {name: TypeAdapter[Any](hint) for name, hint in Entry.__annotations__.items()}


def damaged(cause: str) -> UnreadableError:
    return UnreadableError(f"the backup is damaged ({cause}); export it again")


def rows_of(records: Sequence[Row]) -> tuple[Rows, list[str]]:
    """The rows, still under the file's ids, and a phrase for what this version has no place for."""
    version = records[0].get(HEADER_KEY)
    if version != VERSION:
        if type(version) is int and version > VERSION:
            raise UnreadableError("a newer Forktale wrote it; update this one first")
        raise damaged("it has no version")
    if records[-1].get(KIND_KEY) != END or records[-1].get("count") != len(records) - 2:
        raise damaged("it is cut off, or lines are missing")
    fields = {
        kind: {name: f for name, f in backup.fields(kind).items() if name not in LEFT_OUT.get(kind, ())}
        for kind in TABLES
    }
    fields["item"]["in_use"] = _IN_USE
    readers = {kind: {name: _reader(name, f) for name, f in each.items()} for kind, each in fields.items()}
    rows: Rows = {kind: [] for kind in TABLES}
    unknown = False
    for number, record in enumerate(records[1:-1], 2):
        kind = record.get(KIND_KEY)
        if not isinstance(kind, str) or kind not in readers:
            unknown = True
            continue
        row = {}
        for name, read in readers[kind].items():
            try:
                row[name] = read(record.get(name, fields[kind][name].default))
            except (ValueError, binascii.Error):
                raise damaged(f"line {number:,} has no usable {name}") from None
        if not _is_sound(kind, row):
            raise damaged(f"line {number:,} is not a usable {kind}")
        unknown = unknown or len(record.keys() - row.keys()) > 1
        rows[kind].append(row)
    return rows, ["records or fields that this version does not know"] * unknown


def _reader(name: str, field: Field) -> Callable[[Any], Any]:
    literals = [hint for hint in (field.hint, *get_args(field.hint)) if get_origin(hint) is Literal]
    choices = get_args(literals[0]) if literals else None
    kind, longest = field.kind, _LONGEST_NAME if name.endswith(("name", "title", "_id")) else math.inf

    def read(value: Any) -> Any:
        given = type(value)
        if value is None and field.nullable:
            return None
        if kind is str and given is str and len(value) <= longest and (not choices or value in choices):
            return storable(value)
        if kind is bytes and given is str:
            return base64.b64decode(value, validate=True)
        if (given is kind or (given, kind) == (int, float)) and kind in (int, float, bool):
            if 0 <= value < _LARGEST_NUMBER:
                return value
        elif kind is object and value is not None and value is not REQUIRED:
            return value
        raise ValueError

    return read


def _is_sound(kind: str, row: Row) -> bool:
    """What the types of its columns do not say."""
    match kind:
        case "message":
            files, rounds = row["attachments"], row["tool_rounds"]
            return (
                row["status"] != "streaming"
                and len(row["text"]) <= MAX_MESSAGE_CHARACTERS
                and (files is None or _list_of(files, _is_attachment))
                and (rounds is None or _list_of(rounds, lambda uses: _list_of(uses, _is_tool_use)))
                and (row["lore"] is None or _is_scan(row["lore"]))
            )
        case "summary":
            return _list_of(row["children"], _is_count)
        case "item":
            return bool(row["name"]) and isinstance(row["data"], dict) and _is_item(row)
    return True


def _list_of(value: Any, check: Callable[[Any], bool], length: int | None = None) -> bool:
    return isinstance(value, list) and length in (None, len(value)) and all(map(check, value))


def _is_count(value: Any) -> bool:
    return type(value) is int and abs(value) < _LARGEST_NUMBER


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and value == storable(value)


def _has_texts(value: Any, needed: Set[str]) -> bool:
    return isinstance(value, dict) and needed <= value.keys() and all(map(_is_text, value.values()))


def _is_attachment(file: Any) -> bool:
    return _has_texts(file, Attachment.__required_keys__)


def _is_tool_use(use: Any) -> bool:
    return _has_texts(use, ToolUse.__required_keys__)


def _is_scan(scan: Any) -> bool:
    match scan:
        case {"fired": list(fired), "skipped": list(skipped), "timers": dict(timers), "count": count}:
            return (
                all(_list_of(firing, _is_text, 2) for firing in fired + skipped)
                and all(_list_of(timer, _is_count) for timer in timers.values())
                and _is_count(count)
            )
    return False


def _is_item(row: Row) -> bool:
    """A character or book that cannot be read would break every later prompt in the channel."""
    try:
        if row["kind"] == "character":
            card_from(row["data"])
        else:
            for entry in book_of(Item(0, "", "book", row["name"], row["data"])).entries:
                for name, adapter in _ENTRY_TYPES.items():
                    adapter.validate_python(getattr(entry, name), strict=True)
    except (UnreadableError, ValidationError, KeyError, TypeError, ValueError):
        return False
    return True
