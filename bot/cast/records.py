"""Characters and lore, whichever file format they came in."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any


class Logic(IntEnum):
    """What an entry asks of its secondary keys. The numbers are SillyTavern's."""

    ANY = 0
    NOT_ALL = 1
    NONE = 2
    ALL = 3


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    """One piece of lore. A key written `/pattern/flags` is a regular expression."""

    content: str
    title: str = ""
    keys: tuple[str, ...] = ()
    secondary_keys: tuple[str, ...] = ()
    """Empty unless they apply."""
    logic: Logic = Logic.ANY
    enabled: bool = True
    constant: bool = False
    secret: bool = False
    order: int = 100
    probability: int = 100
    scan_depth: int | None = None
    case_sensitive: bool = False
    whole_words: bool = True
    exclude_recursion: bool = False
    prevent_recursion: bool = False
    delay_until_recursion: int = 0
    sticky: int = 0
    cooldown: int = 0
    delay: int = 0
    group: str = ""
    group_weight: int = 100
    group_override: bool = False
    ignore_budget: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Book:
    name: str
    entries: tuple[Entry, ...]
    """All of them, disabled ones too, with the book's own settings folded in."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Card:
    """Texts have `\\n` line ends, and their macros are not expanded."""

    raw: dict[str, Any] = field(repr=False)
    """The card's whole JSON as it came, from which the other fields are read."""
    name: str
    nickname: str = ""
    description: str = ""
    personality: str = ""
    scenario: str = ""
    greetings: tuple[str, ...] = ()
    """The first message, then its alternates. None is blank."""
    group_greetings: tuple[str, ...] = ()
    examples: str = ""
    system_prompt: str = ""
    post_history: str = ""
    depth_prompt: str = ""
    creator_notes: str = ""
    talkativeness: float = 0.5
    book: Book | None = None
