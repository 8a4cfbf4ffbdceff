"""JSON and JSON Lines, parsed within the limits and with errors that say where."""

import json
import re
from collections.abc import Iterator
from io import BytesIO, TextIOWrapper
from typing import Any, Final

import orjson

from bot.formats.limits import MAX_NESTING, MAX_VALUES, UnreadableError, require_count

# Prose may start with a bracket too: "{{char}} wakes", "{Prologue}", "[OOC: ...]", "[1] A note".
_OPENING: Final = re.compile(
    r"""\s*(?: \{ (?! \{ | [^"':{}]+\} )
             | (?:\[\s*)+ (?: \{(?!\{) | "[^"\n]*"\s*(?:[,:]|\]\s*(?:,|\Z)) | [-\d.,\s\]]*\Z ) )""",
    re.VERBOSE,
)
# A field's name in the first lines: JSON behind a comment or a code fence, or with its start lost.
_EARLY_FIELD: Final = re.compile(r'(?:.*\n){0,3}(?:.*[{,])?\s*"\w+"\s*:')
_SUSPECT: Final = re.compile(r"\\u(?:0000|[dD][89a-fA-F])")
# What to keep is matched too, so that half of a pair or an escaped backslash is not misread.
_ESCAPE: Final = re.compile(r"\\(?:(\\|ud[89ab]\w\w\\ud[c-f]\w\w)|u0000|ud[89a-f][\da-f]{2})", re.IGNORECASE)
_HEAD: Final = 2048


def looks_like_json(data: bytes) -> bool:
    """True of broken JSON as well, even with a stray line before it, so that it is not taken for prose."""
    head = _open(data, errors="replace").read(_HEAD * 8).lstrip()[:_HEAD]
    if _OPENING.match(head):
        return True
    return bool(_EARLY_FIELD.match(head)) and data[-_HEAD:].rstrip(b"\0\t\r\n `").endswith((b"}", b"]"))


def parse_json(text: str, line: int = 1) -> Any:
    """Parse a value that starts on `line`. NULs and halves of surrogate pairs are dropped."""
    containers = text.count("{") + text.count("[")
    require_count(containers + text.count(","), MAX_VALUES, "JSON values")
    if _SUSPECT.search(text):
        text = _ESCAPE.sub(lambda escape: escape[0] if escape[1] else "", text)
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        if "depth" in error.msg or "recursion" in error.msg:
            raise _too_deep() from error
        if "end of data" in error.msg:
            line += text.rstrip().count("\n")
            raise UnreadableError(f"its JSON is cut off at line {line:,}; export it again") from error
        raise UnreadableError(
            f"its JSON is broken at line {line + error.lineno - 1:,}, column {error.colno:,} ({error.msg}); "
            "mend it or export it again"
        ) from error
    if containers > MAX_NESTING:
        _require_shallow(value)
    return value


def read_values(data: bytes) -> Iterator[Any]:
    """Yield the one value of a JSON file, or those of JSON Lines one at a time."""
    # Short values take far more room parsed than written, and a backup's lines are all kept.
    require_count(sum(map(data.count, b"{[,")), MAX_VALUES, "JSON values")
    try:
        lines = ((number, line) for number, line in enumerate(_open(data), 1) if not line.isspace())
        number, line = next(lines, (1, ""))
        try:
            opening = parse_json(line, number)
        except UnreadableError:
            # The first line is not a value by itself, so the value is spread over several.
            yield parse_json(_open(data).read())
            return
        yield opening
        for number, line in lines:
            # Files that were joined end to end have a byte order mark at each seam.
            yield parse_json(line.lstrip("\ufeff").rstrip(), number)
    except UnicodeError as error:
        raise UnreadableError("it is cut off or is not Unicode text; export it again as UTF-8") from error


def _open(data: bytes, errors: str = "strict") -> TextIOWrapper:
    """Unlike `splitlines`, a text stream does not end a line at U+2028, which JSON strings may hold."""
    return TextIOWrapper(BytesIO(data), json.detect_encoding(data), errors)


def _require_shallow(value: Any) -> None:
    level = [value]
    for _ in range(MAX_NESTING):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
        if not level:
            return
    raise _too_deep()


def _too_deep() -> UnreadableError:
    return UnreadableError(f"its JSON is nested more than {MAX_NESTING} levels deep")
