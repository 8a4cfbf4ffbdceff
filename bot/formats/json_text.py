"""JSON and JSON Lines, parsed within the limits and with errors that say where."""

import codecs
import json
import re
from collections.abc import Iterator
from io import BytesIO, TextIOWrapper
from typing import Any, Final

import orjson

from bot.formats.limits import (
    MAX_CONTAINERS,
    MAX_LINES,
    MAX_NESTING,
    MAX_VALUES,
    MB,
    UnreadableError,
    require_count,
)

# Prose may start with a bracket too: "{{char}} wakes", "{Prologue}", "[OOC: ...]", "[1] A note".
_OPENING: Final = re.compile(
    r"""\s*(?: \{ (?! \{ | [^"':{}]+\} )
             | (?:\[\s*)+ (?: \{(?!\{) | "[^"\n]*"\s*(?:[,:]|\]\s*(?:,|\Z)) | [-\d.,\s\]]*\Z ) )""",
    re.VERBOSE,
)
# A field's name in the first lines: JSON behind a comment or a code fence, or with its start lost.
_EARLY_FIELD: Final = re.compile(r'(?:.*\n){0,3}(?:.*[{,])?\s*"\w+"\s*:')
_SUSPECT: Final = re.compile(rb"\\u(?:0000|[dD][89a-fA-F])")
# What to keep is matched too, so that half of a pair or an escaped backslash is not misread.
_ESCAPE: Final = re.compile(
    rb"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\u0000|\\ud[89a-f][\da-f]{2}", re.IGNORECASE
)
_VISIBLE: Final = re.compile(rb"\S")
_NOT_UNICODE: Final = "it is cut off or is not Unicode text; export it again as UTF-8"
_HEAD: Final = 2048


def looks_like_json(data: bytes) -> bool:
    """True of broken JSON as well, even with a stray line before it, so that it is not taken for prose."""
    head = _open(data, errors="replace").read(_HEAD * 8).lstrip()[:_HEAD]
    if _OPENING.match(head):
        return True
    return bool(_EARLY_FIELD.match(head)) and data[-_HEAD:].rstrip(b"\0\t\r\n `").endswith((b"}", b"]"))


def parse_json(text: bytes) -> Any:
    """Parse UTF-8. NULs and halves of surrogate pairs are dropped."""
    _require_few(text)
    return _parse(text, 1)


def read_values(data: bytes) -> Iterator[Any]:
    """Yield the one value of a JSON file, or those of JSON Lines one at a time."""
    # All of it, since a backup's lines are all kept.
    _require_few(data)
    data = _as_utf8(data)
    start = found.start() if (found := _VISIBLE.search(data)) else 0
    stream, number = BytesIO(data), data.count(b"\n", 0, start) + 1
    stream.seek(data.rfind(b"\n", 0, start) + 1)
    try:
        opening = _parse(stream.readline(), number)
    except UnreadableError:
        # The first line is not a value by itself, so the value is spread over several.
        yield _parse(data, 1)
        return
    require_count(data.count(b"\n") + (not data.endswith(b"\n")), MAX_LINES, "lines")
    yield opening
    for later, line in enumerate(stream, number + 1):
        # Files that were joined end to end have a byte order mark at each seam.
        if text := line.removeprefix(codecs.BOM_UTF8).rstrip():
            yield _parse(text, later)


def _require_few(text: bytes) -> None:
    """Short values take far more room parsed than written."""
    containers = text.count(b"{") + text.count(b"[")
    require_count(containers, MAX_CONTAINERS, "JSON objects and lists")
    require_count(containers + text.count(b","), MAX_VALUES, "JSON values")


def _as_utf8(data: bytes) -> bytes:
    """JSON stays in bytes, since one emoji makes every character of a `str` take four."""
    if json.detect_encoding(data) == "utf-8" and (b"\n" in data or b"\r" not in data):
        return data
    source, recoded = _open(data), BytesIO()
    try:
        while piece := source.read(MB):
            recoded.write(piece.encode())
    except UnicodeError as error:
        raise UnreadableError(_NOT_UNICODE) from error
    return recoded.getvalue()


def _parse(text: bytes, line: int) -> Any:
    """The value starts on `line` of its file."""
    if _SUSPECT.search(text):
        text = _ESCAPE.sub(rb"\1", text)
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        if "memory" in error.msg:
            raise MemoryError from error
        if "UTF-8" in error.msg:
            raise UnreadableError(_NOT_UNICODE) from error
        if "depth" in error.msg or "recursion" in error.msg:
            raise _too_deep() from error
        if "end of data" in error.msg:
            line += text.rstrip().count(b"\n")
            raise UnreadableError(f"its JSON is cut off at line {line:,}; export it again") from error
        raise UnreadableError(
            f"its JSON is broken at line {line + error.lineno - 1:,}, column {error.colno:,} ({error.msg}); "
            "mend it or export it again"
        ) from error
    if text.count(b"{") + text.count(b"[") > MAX_NESTING:
        _require_shallow(value)
    return value


def _open(data: bytes, errors: str = "strict") -> TextIOWrapper:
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
