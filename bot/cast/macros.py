"""The `{{macros}}` of cards and lore.

A text is parsed once, before anything is put in, so what a macro gives is never read as a macro.
No macro reads the clock: a prompt that changes by itself cannot be cached.
"""

import random
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, pairwise

from bot.cast.dice import DiceError, roll

MAX_NESTING = 8
MAX_MACROS = 5_000
"""In one text. Any after these stay as they are written."""
MAX_ROLLS = 100
"""In one text. Any after these are empty, like a roll that makes no sense."""
MAX_ADDED = 100_000
"""The characters that names and card fields may add to one text."""
MAX_SHARED = 4_000_000
"""What they may add to all the texts of one `Expander`, beyond the length of each."""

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
_COLONS = re.compile("::")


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
    return Expander(names, seed)(text)


class Expander:
    """`expand` for many texts. Each of a book's 50,000 entries could otherwise pull in a whole card."""

    def __init__(self, names: Mapping[str, str], seed: str) -> None:
        self.names, self.seed = names, seed
        self._fields: dict[str, str] = {}
        self._shared = MAX_SHARED

    def __call__(self, text: str) -> str:
        if "{{" not in text and "<" not in text:
            return text
        room = min(MAX_ADDED, self._shared + len(text))
        expansion = _Expansion(text, self, room)
        written = expansion.write(_parse(text))
        self._shared -= max(0, room - expansion.room - len(text))
        return written

    def field(self, name: str) -> str:
        """Fields hold macros of their own, but cannot pull in fields, so there is no cycle."""
        if name not in self._fields:
            names = {key: value for key, value in self.names.items() if key not in _FIELDS}
            self._fields[name] = expand(self.names.get(name, ""), names, self.seed)
        return self._fields[name]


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


def _option(macro: _Macro, rng: random.Random) -> list[_Part]:
    """Draw before expanding, so that a comma in someone's name makes no new option.

    Only the drawn one is cut out: a list of them all can be a hundred times the size of their text.
    """
    texts = [part for part in macro.argument if isinstance(part, str)]
    colons = sum(text.count("::") for text in texts)

    def separators(text: str) -> int:
        return text.count("::") if colons else text.count(",") - text.count("\\,")

    to_pass = rng.randrange(sum(map(separators, texts)) + 1)
    option: list[_Part] = []
    for part in macro.argument:
        if isinstance(part, _Macro):
            option += [part] * (to_pass == 0)
            continue
        if 0 <= to_pass <= separators(part):
            marks = map(re.Match.span, (_COLONS if colons else _COMMA).finditer(part))
            pieces = pairwise(chain([(0, 0)], marks, [(len(part), 0)]))
            (_, start), (end, _) = next(islice(pieces, to_pass, None))
            option.append(part[start:end] if colons else part[start:end].replace("\\,", ","))
        to_pass -= separators(part)
    return option


class _Expansion:
    def __init__(self, text: str, source: Expander, room: int) -> None:
        self._text, self._names, self._seed, self._field = text, source.names, source.seed, source.field
        self.room, self._rolls = room, 0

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
            return self.write(_option(macro, self._rng)).strip()
        if name == "reverse":
            return self.write(macro.argument)[::-1]
        if name == "roll":
            return self._roll(self.write(macro.argument).strip())
        return "" if name in _SILENT else _FIXED[name]

    def _add(self, value: str) -> str:
        value = value[: self.room]
        self.room -= len(value)
        return value

    def _roll(self, notation: str) -> str:
        self._rolls += 1
        if self._rolls > MAX_ROLLS:
            return ""
        try:
            return str(roll(f"d{notation}" if notation.isdigit() else notation, self._rng).total)
        except DiceError:
            return ""
