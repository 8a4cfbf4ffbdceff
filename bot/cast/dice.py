"""Dice notation, such as `4d6kh3+2` or `d20+5 adv stealth`."""

import operator
import random
import re
from collections.abc import Callable
from dataclasses import dataclass

MAX_LENGTH = 200
MAX_DICE = 100
"""In the whole roll. Explosions may add as many again, and then stop."""
MAX_SIDES = 1_000_000
MAX_NUMBER = 1_000_000_000
MAX_BRACKETS = 10

_HINT = "Try something like d20, 2d6+3 or 4d6kh3."
_END = r"(?![^\W\d_])"  # No letter follows, so `d20 disarm` has a label and no disadvantage.
_FLAGS = re.IGNORECASE | re.VERBOSE
_DICE = re.compile(
    rf"""(?P<count>[0-9]+)?\ ?d\ ?(?P<sides>[0-9]+|%|f(?=k|d[hl0-9]|{_END}))
    (?P<explode>\ ?!)?
    (?:\ ?(?P<select>k[hl]?|d[hl]|d(?=\ ?[0-9])){_END}(?:\ ?(?P<amount>[0-9]+))?)?
    (?P<explode_last>\ ?!)?""",
    _FLAGS,
)
_EDGE = re.compile(rf"(?:(?P<better>adv)|dis(?:adv(?:antage)?)?|(?P<best>advantage)){_END}", _FLAGS)
_NUMBER_OR_SIGN = re.compile(r"[0-9]+|[-+*/()]")
_SIGNS = str.maketrans("−–×÷", "--*/")
# The loosest first.
_OPERATORS: tuple[dict[str, Callable[[int, int], int]], ...] = (
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": operator.floordiv},
)


class DiceError(Exception):
    """The text is a sentence for whoever rolled."""


@dataclass(frozen=True, slots=True)
class Roll:
    total: int
    shown: str
    """One line. A dropped die is in round brackets, and one that exploded has a `!`."""


def roll(notation: str, rng: random.Random) -> Roll:
    """Division rounds down. Words after the dice are a label, which is only shown."""
    if len(notation) > MAX_LENGTH:
        raise DiceError(f"A roll can be at most {MAX_LENGTH} characters long.")
    tokens, label = _split(" ".join(notation.split()) or "d20")
    result = _Throw(tokens, rng).whole()
    heading = f"{''.join(tokens)} {label}".strip()
    return Roll(result.total, f"{heading}: {result.shown} = {result.total}")


def _split(notation: str) -> tuple[list[str], str]:
    text = notation.translate(_SIGNS)
    tokens: list[str] = []
    at = 0
    while at < len(text):
        complete = bool(tokens) and tokens[-1] not in "+-*/("
        if text[at] == " ":
            at += 1
        elif found := _EDGE.match(text, at):
            pair = "2d20kh1" if found["better"] or found["best"] else "2d20kl1"
            if complete:
                tokens[_single_d20(tokens)] = pair
            else:
                tokens.append(pair)
            at = found.end()
        elif found := _DICE.match(text, at) or _NUMBER_OR_SIGN.match(text, at):
            if complete and text[at - 1] == " " and re.match(r"\( ?[^\W\d]{3}", text[at:]):
                break  # A label in brackets.
            tokens.append(found[0].replace(" ", "").lower().replace("f", "F"))
            at = found.end()
        elif complete and (text[at] == "#" or (text[at - 1] == " " and text[at] not in "<>=!%^.,")):
            break
        else:
            raise DiceError(f"“{notation[at : at + 20]}” isn't dice notation. {_HINT}")
    return tokens, notation[at:].lstrip("# ")


def _single_d20(tokens: list[str]) -> int:
    for place, token in enumerate(tokens):
        if token in ("d20", "1d20"):
            return place
    raise DiceError("Advantage and disadvantage need a single d20, as in d20+5 adv.")


class _Throw:
    """Reads the tokens from left to right, and rolls dice as it meets them."""

    def __init__(self, tokens: list[str], rng: random.Random) -> None:
        self._left = tokens[::-1]
        self._rng = rng
        self._dice = self._explosions = self._brackets = 0

    def whole(self) -> Roll:
        result = self._chain()
        if not self._left:
            return result
        if self._left[-1] == ")":
            raise DiceError("A bracket is closed that was never opened.")
        raise DiceError(f"Put +, -, * or / before “{self._left[-1]}”.")

    def _take(self, *wanted: str) -> str:
        return self._left.pop() if self._left and self._left[-1] in wanted else ""

    def _chain(self, level: int = 0) -> Roll:
        if level == len(_OPERATORS):
            return self._value()
        left = self._chain(level + 1)
        while sign := self._take(*_OPERATORS[level]):
            right = self._chain(level + 1)
            if sign == "/" and right.total == 0:
                raise DiceError("That roll divides by zero.")
            total = _OPERATORS[level][sign](left.total, right.total)
            left = Roll(_in_range(total), f"{left.shown} {sign} {right.shown}")
        return left

    def _value(self) -> Roll:
        if sign := self._take("+", "-"):
            inner = self._value()
            return inner if sign == "+" else Roll(-inner.total, f"-{inner.shown}")
        if self._take("("):
            return self._bracket()
        token = self._left.pop() if self._left else ""
        if token.isdigit():
            return Roll(_in_range(int(token)), token)
        if dice := _DICE.fullmatch(token):
            return self._pool(dice)
        where = f"before “{token}”" if token else "at the end"
        raise DiceError(f"A number or a die is missing {where}. {_HINT}")

    def _bracket(self) -> Roll:
        self._brackets += 1
        if self._brackets > MAX_BRACKETS:
            raise DiceError(f"Brackets can go at most {MAX_BRACKETS} deep.")
        inner = self._chain()
        if not self._take(")"):
            raise DiceError("A bracket is opened and never closed.")
        self._brackets -= 1
        return Roll(inner.total, f"({inner.shown})")

    def _pool(self, dice: re.Match[str]) -> Roll:
        count = int(dice["count"] or 1)
        self._dice += count
        if not count or self._dice > MAX_DICE:
            raise DiceError(f"Roll from 1 to {MAX_DICE} dice at a time.")
        low, high = (-1, 1) if dice["sides"] == "F" else (1, int(dice["sides"].replace("%", "100")))
        if not 1 <= high <= MAX_SIDES:
            raise DiceError(f"A die has from 1 to {MAX_SIDES:,} sides.")
        explodes = bool(dice["explode"] or dice["explode_last"])
        if explodes and high == 1:
            raise DiceError("Only numbered dice with two or more sides can explode.")
        amount = int(dice["amount"] or 1)
        if amount > count:
            raise DiceError(f"You can't keep or drop {amount} dice out of {count}.")

        faces: list[int] = []
        marks: list[str] = []
        while len(faces) < count:
            faces.append(self._rng.randint(low, high))
            again = explodes and faces[-1] == high and self._explosions < MAX_DICE
            marks.append(f"{faces[-1]}!" if again else str(faces[-1]))
            self._explosions += again
            count += again
        dropped = _dropped(faces, dice["select"], amount)
        shown = ", ".join(f"({mark})" if n in dropped else mark for n, mark in enumerate(marks))
        return Roll(sum(face for n, face in enumerate(faces) if n not in dropped), f"[{shown}]")


def _dropped(faces: list[int], select: str | None, amount: int) -> set[int]:
    if not select:
        return set()
    ranked = sorted(range(len(faces)), key=faces.__getitem__, reverse=select in ("k", "kh", "dh"))
    return set(ranked[amount:] if select[0] == "k" else ranked[:amount])


def _in_range(number: int) -> int:
    if abs(number) > MAX_NUMBER:
        raise DiceError(f"Numbers in a roll can be at most {MAX_NUMBER:,}.")
    return number
