"""The `{{macros}}` of cards and lore.

A text is parsed once, before anything is put in, so what a macro gives is never read as a macro.
No macro reads the clock: a prompt that changes by itself cannot be cached.
"""

import random
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from bot.cast.dice import DiceError, roll

MAX_NESTING = 8
MAX_MACROS = 5_000
"""In one text. Any after these stay as they are written."""
MAX_ROLLS = 100
"""In one text. Any after these are empty, like a roll that makes no sense."""
MAX_ADDED = 100_000
"""The characters that names and card fields may add to one text."""

# Each name, and where to look for it.
_NAMES = {
    "char": ("char",),
    "bot": ("char",),
    "user": ("user",),
    "group": ("group", "char"),
    "charifnotgroup": ("group", "char"),
}
_FIELDS = frozenset({"original", "persona", "description", "personality", "scenario"})
_FIXED = {"newline": "\n", "space": " ", "noop": "", "trim": ""}
_SILENT = frozenset({"//", "comment", "hidden_key"})
_WITH_ARGUMENT = _SILENT | {"random", "pick", "roll", "reverse"}
_WITHOUT_ARGUMENT = {*_NAMES, *_FIELDS, *_FIXED}

_MARK = re.compile(rf"\{{\{{(?!\{{)|\}}\}}|<({'|'.join(_NAMES)})>", re.IGNORECASE | re.ASCII)
_HEAD = re.compile(r"\s*(//|[#/]?\w+)\s*(::|:|)")
_COMMA = re.compile(r"(?<!\\),")


@dataclass(frozen=True, slots=True)
class _Macro:
    name: str
    head: str
    """The opening as written, up to the argument."""
    argument: "list[_Part]"
    tail: str = "}}"

    @property
    def known(self) -> bool:
        return self.name in _WITH_ARGUMENT or (self.name in _WITHOUT_ARGUMENT and not self.argument)


_Part = str | _Macro


def expand(text: str, names: Mapping[str, str], seed: str) -> str:
    """The same text and seed give the same draws.

    An unknown macro stays as it is, as does a name that `names` lacks. A missing field is empty.
    """
    if "{{" not in text and "<" not in text:
        return text
    return _Expansion(text, names, seed).write(_parse(text))


def unsupported(text: str) -> set[str]:
    """The names, in lower case and without braces, of the macros that `expand` does not know."""
    return {macro.name.lstrip("#/") for macro in _walk(_parse(text)) if macro.name and not macro.known}


def hidden_keys(text: str) -> list[str]:
    """The arguments of `{{hidden_key:…}}`, unexpanded. They are never shown, but can trigger lore."""
    return [_source(macro.argument) for macro in _walk(_parse(text)) if macro.name == "hidden_key"]


def _parse(text: str) -> list[_Part]:
    levels: list[list[_Part]] = [[]]
    at = macros = too_deep = 0
    for mark in _MARK.finditer(text):
        if macros == MAX_MACROS:
            break
        if mark[0] == "{{" and len(levels) > MAX_NESTING:
            too_deep += 1
        elif mark[0] == "}}" and too_deep:
            too_deep -= 1
        elif mark[0] != "}}" or len(levels) > 1:
            levels[-1].append(text[at : mark.start()])
            at = mark.end()
            if mark[0] == "{{":
                levels.append([])
                continue
            macro = _Macro(mark[1].lower(), mark[0], [], "") if mark[1] else _macro(levels.pop())
            levels[-1].append(macro)
            macros += 1
    levels[-1].append(text[at:])
    # Braces that never closed are text.
    return [*levels[0], *(part for level in levels[1:] for part in ("{{", *level))]


def _macro(inside: list[_Part]) -> _Macro:
    first = _source(inside[:1])
    head = _HEAD.match(first)
    if not head:
        return _Macro("", "{{", inside)
    return _Macro(head[1].lower(), "{{" + head[0], [p for p in (first[head.end() :], *inside[1:]) if p])


def _source(parts: list[_Part]) -> str:
    return "".join(p if isinstance(p, str) else p.head + _source(p.argument) + p.tail for p in parts)


def _walk(parts: list[_Part]) -> Iterator[_Macro]:
    for part in parts:
        if isinstance(part, _Macro):
            yield part
            if part.name not in _SILENT:
                yield from _walk(part.argument)


def _options(macro: _Macro) -> list[list[_Part]]:
    """Split before expanding, so that a comma in someone's name makes no new option."""
    colons = any(isinstance(part, str) and "::" in part for part in macro.argument)
    options: list[list[_Part]] = [[]]
    for part in macro.argument:
        if isinstance(part, _Macro):
            options[-1].append(part)
            continue
        first, *rest = part.split("::") if colons else (p.replace("\\,", ",") for p in _COMMA.split(part))
        options[-1].append(first)
        options.extend([piece] for piece in rest)
    return options


class _Expansion:
    def __init__(self, text: str, names: Mapping[str, str], seed: str) -> None:
        self._text, self._names, self._seed = text, names, seed
        self._room, self._rolls = MAX_ADDED, 0
        self._fields: dict[str, str] = {}

    @cached_property
    def _rng(self) -> random.Random:
        # The text is part of the seed, or every field of a card would draw alike.
        return random.Random(f"{self._seed}\n{self._text}".encode(errors="replace"))

    def write(self, parts: list[_Part]) -> str:
        runs: list[list[str]] = [[]]
        for part in parts:
            if isinstance(part, str):
                runs[-1].append(part)
            elif part.name == "trim" and part.known:
                runs.append([])
            else:
                runs[-1].append(self._value(part))
        texts = ["".join(run) for run in runs]
        for n in range(1, len(texts)):
            texts[n - 1], texts[n] = texts[n - 1].rstrip("\r\n"), texts[n].lstrip("\r\n")
        return "".join(texts)

    def _value(self, macro: _Macro) -> str:
        name = macro.name
        if not macro.known:
            return macro.head + self.write(macro.argument) + macro.tail
        if name in _NAMES:
            given = [self._names[key] for key in _NAMES[name] if key in self._names]
            return self._add(next(filter(None, given), "")) if given else macro.head + macro.tail
        if name in _FIELDS:
            return self._add(self._field(name))
        if name in ("random", "pick"):
            return self.write(self._rng.choice(_options(macro))).strip()
        if name == "reverse":
            return self.write(macro.argument)[::-1]
        if name == "roll":
            return self._roll(self.write(macro.argument).strip())
        return "" if name in _SILENT else _FIXED[name]

    def _add(self, value: str) -> str:
        value = value[: self._room]
        self._room -= len(value)
        return value

    def _field(self, name: str) -> str:
        """Fields hold macros of their own, but cannot pull in fields, so there is no cycle."""
        if name not in self._fields:
            names = {key: value for key, value in self._names.items() if key not in _FIELDS}
            self._fields[name] = expand(self._names.get(name, ""), names, self._seed)
        return self._fields[name]

    def _roll(self, notation: str) -> str:
        self._rolls += 1
        if self._rolls > MAX_ROLLS:
            return ""
        try:
            return str(roll(f"d{notation}" if notation.isdigit() else notation, self._rng).total)
        except DiceError:
            return ""
