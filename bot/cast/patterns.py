"""JavaScript's `/pattern/flags`, rewritten for the `regex` package.

The two differ in `\\w`, `\\d`, `\\b`, `.`, `$` and `[^]`, and `regex` has syntax of its own (fuzzy
matching, recursion) that a lore key must not reach. So a pattern is parsed, never passed through.
"""

import re
from dataclasses import dataclass

MAX_LENGTH = 1_000
MAX_NESTING = 20
MAX_SIZE = 2_000
"""In atoms, with repeats written out. `regex` unrolls `(a{999}){999}`, and compiles with no time limit."""

_LITERAL = re.compile(r"/((?:[^\\/]|\\.)+)/([gimsuy]*)", re.DOTALL)
_REPEAT = re.compile(r"(?:[*+?]|\{([0-9]+)(?:,([0-9]*))?\})\??")
_GROUP = re.compile(r"\?(?::|<?[=!]|<([^\W\d]\w*)>)")
_REFERENCE = re.compile(r"\\(?:([1-9][0-9]?)|k<(\w+)>)")
_CODE = re.compile(r"x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})")
_PAIR = re.compile(r"u(d[89ab][0-9a-f]{2})\\u(d[c-f][0-9a-f]{2})", re.IGNORECASE)
_WIDE_CODE = re.compile(r"u\{0*((?:10|[0-9a-fA-F])?[0-9a-fA-F]{1,4})\}")
_CONTROL = re.compile(r"c([A-Za-z])")
_PROPERTY = re.compile(r"\\[pP]\{[A-Za-z0-9_=]+\}")
_PLAIN_RUN = re.compile(r"[^\\^$.|?*+()\[{]+(?![?*+{])")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "f": "\f", "v": "\v", "0": "\0", "b": "\b"}
_SETS = {"d": "0-9", "w": "0-9A-Za-z_", "s": r"\s\ufeff"}
_EDGE = re.compile(r"\\[bB]")
_IN_LINE = r"[^\n\r\u2028\u2029]"
_ANY = "(?s:.)"


@dataclass(frozen=True, slots=True)
class Pattern:
    source: str
    needles: frozenset[str] = frozenset()
    """Every match contains one of these, case aside. Empty if nothing is certain."""
    size: int = 1


class _Invalid(Exception):
    """Not a JavaScript pattern, or past a limit."""


def translate(key: str) -> Pattern | None:
    """None if `key` is not a valid pattern within the limits."""
    literal = _LITERAL.fullmatch(key) if len(key) <= MAX_LENGTH else None
    if not literal or len(set(literal[2])) < len(literal[2]):
        return None
    body, flags = literal.groups()
    try:
        whole = _Parser(body, flags).whole()
    except _Invalid:
        return None
    start = ("(?i)" if "i" in flags else "") + (r"\A" if "y" in flags else "")
    return Pattern(f"{start}(?:{whole.source})", whole.needles, whole.size)


class _Parser:
    def __init__(self, text: str, flags: str) -> None:
        self._text, self._flags = text, flags
        self._at = 0

    def whole(self) -> Pattern:
        pattern = self._choice(0)
        if self._at < len(self._text) or pattern.size > MAX_SIZE:
            raise _Invalid
        return pattern

    def _take(self, wanted: str) -> bool:
        found = self._text.startswith(wanted, self._at)
        self._at += found * len(wanted)
        return found

    def _match(self, wanted: re.Pattern[str]) -> re.Match[str] | None:
        if found := wanted.match(self._text, self._at):
            self._at = found.end()
        return found

    def _peek(self, length: int = 1) -> str:
        return self._text[self._at : self._at + length]

    def _choice(self, depth: int) -> Pattern:
        if depth > MAX_NESTING:
            raise _Invalid
        options = [self._sequence(depth)]
        while self._take("|"):
            options.append(self._sequence(depth))
        certain = all(option.needles for option in options)
        needles = frozenset(n for option in options for n in option.needles if certain)
        return Pattern("|".join(o.source for o in options), needles, sum(o.size for o in options))

    def _sequence(self, depth: int) -> Pattern:
        parts: list[Pattern] = []
        while self._peek() not in ("", "|", ")"):
            parts.append(self._anchor() or self._repeated(self._atom(depth)))
        # The longer its shortest needle, the less often a part is found by chance.
        rarest = max(parts, key=lambda part: min(map(len, part.needles), default=0), default=Pattern(""))
        return Pattern("".join(p.source for p in parts), rarest.needles, sum(p.size for p in parts))

    def _anchor(self) -> Pattern | None:
        if self._take("^"):
            return Pattern(f"(?<!{_IN_LINE})" if "m" in self._flags else r"\A")
        if self._take("$"):
            return Pattern(f"(?!{_IN_LINE})" if "m" in self._flags else r"\Z")
        edge = self._match(_EDGE)
        return Pattern(f"(?a:{edge[0]})") if edge else None

    def _repeated(self, atom: Pattern) -> Pattern:
        repeat = self._match(_REPEAT)
        if not repeat:
            return atom
        least = int(repeat[1] or repeat[0][0] == "+")
        if repeat[2] and int(repeat[2]) < least:
            raise _Invalid
        needles = atom.needles if least else frozenset()
        return Pattern(f"(?:{atom.source}){repeat[0]}", needles, max(1, atom.size) * (least + 1))

    def _atom(self, depth: int) -> Pattern:
        if self._match(_REPEAT):
            raise _Invalid
        if run := self._match(_PLAIN_RUN):
            return Pattern(re.escape(run[0]), frozenset({run[0]}), len(run[0]))
        if self._take("("):
            return self._group(depth)
        if self._take("["):
            return self._class()
        if self._take("."):
            return Pattern(_ANY if "s" in self._flags else _IN_LINE)
        if reference := self._match(_REFERENCE):
            # In JavaScript, a reference to a group that took no part matches the empty text.
            name = reference[1] or reference[2]
            return Pattern(rf"(?({name})\g<{name}>)")
        if members := self._set():
            return Pattern(members)
        character = self._character()
        return Pattern(re.escape(character), frozenset({character}))

    def _group(self, depth: int) -> Pattern:
        kind = found[0] if (found := self._match(_GROUP)) else ""
        inner = self._choice(depth + 1)
        if not self._take(")"):
            raise _Invalid
        needles = frozenset() if kind.endswith("!") else inner.needles
        return Pattern(f"({kind}{inner.source})", needles, inner.size + 1)

    def _class(self) -> Pattern:
        negated = self._take("^")
        ranges: list[str] = []
        sets: list[str] = []
        while not self._take("]"):
            if members := self._set():
                sets.append(members)
                if self._take("-"):
                    ranges.append(r"\-")
                continue
            first = last = self._character()
            if not re.match(r"-(\]|\\[dwsDWS])", self._peek(3)) and self._take("-"):
                last = self._character()
            if last < first:
                raise _Invalid
            ranges.append(re.escape(first) if first == last else f"{re.escape(first)}-{re.escape(last)}")
        size = max(1, len(ranges) + len(sets))
        if ranges and not sets:
            return Pattern(f"[{'^' * negated}{''.join(ranges)}]", size=size)
        # A class cannot hold a negated class, so `[a\W]` becomes a test and then any character.
        inside = "|".join([*sets, f"[{''.join(ranges)}]"] if ranges else sets) or "(?!)"
        return Pattern(f"(?:(?{'!' if negated else '='}{inside}){_ANY})", size=size)

    def _set(self) -> str:
        escape = self._peek(2)
        if escape[:1] == "\\" and escape[1:].lower() in _SETS:
            self._at += 2
            # With case ignored, `İ` would pass for an ASCII letter.
            return f"(?-i:[{'^' * escape[1].isupper()}{_SETS[escape[1].lower()]}])"
        found = self._match(_PROPERTY) if "u" in self._flags else None
        return found[0] if found else ""

    def _character(self) -> str:
        escaped = self._take("\\")
        if escaped:
            if pair := self._match(_PAIR):
                return bytes.fromhex(pair[1] + pair[2]).decode("utf-16-be")
            if code := self._match(_CODE) or ("u" in self._flags and self._match(_WIDE_CODE)):
                return chr(int(code[1] or code[2], 16))
            if control := self._match(_CONTROL):
                return chr(ord(control[1]) % 32)
        if not (character := self._peek()):
            raise _Invalid
        self._at += 1
        return _ESCAPES.get(character, character) if escaped else character
