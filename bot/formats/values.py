"""Read JSON values that other programs wrote loosely. A null counts as a missing field."""

import math
from typing import Any, Final, TypeAlias

Fields: TypeAlias = dict[str, Any]

_LARGEST: Final = 2**31 - 1
_FLAGS: Final = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def first(fields: Fields, *names: str) -> Any:
    """Return the value under the first of these spellings that has one."""
    for name in names:
        if (value := fields.get(name)) is not None:
            return value
    return None


def as_fields(value: object) -> Fields:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    """Some programs write a list as an object keyed by position, or leave a lone item bare."""
    if isinstance(value, dict):
        return list(value.values())
    if isinstance(value, list):
        return value
    return [] if value is None else [value]


def as_objects(value: object) -> list[Fields]:
    return [item for item in as_list(value) if isinstance(item, dict)]


def as_text(value: object) -> str:
    if isinstance(value, str):
        return value.replace("\r\n", "\n").replace("\r", "\n")
    if isinstance(value, list):
        return "\n".join(filter(None, map(as_text, value)))
    if isinstance(value, dict):
        return "\n".join(f"{name}: {text}" for name, item in value.items() if (text := as_text(item)))
    return "" if value is None or isinstance(value, bool) else str(value)


def as_name(value: object) -> str:
    return " ".join(as_text(value).split())


def as_texts(value: object) -> tuple[str, ...]:
    return tuple(text for text in map(as_text, as_list(value)) if text.strip())


def as_number(value: object) -> float | None:
    if not isinstance(value, str | int | float):
        return None
    try:
        number = float(value)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def as_whole(value: object, default: int, low: int = 0, high: int = _LARGEST) -> int:
    number = as_number(value)
    return default if number is None else max(low, min(round(number), high))


def as_flag(value: object, default: bool = False) -> bool:
    if isinstance(value, str):
        return _FLAGS.get(value.strip().lower(), default)
    return bool(value) if isinstance(value, int | float) else default
