"""What a file given to /import turned out to hold."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

from bot.cast.records import Book, Card


@dataclass(frozen=True, slots=True, kw_only=True)
class CardFile:
    card: Card
    spec: str
    """`v1`, or the card's own word."""
    avatar: bytes | None
    """A PNG of at most 256 pixels a side, with no card inside."""
    original: bytes | None
    """The PNG or CHARX that it came in, so that an export can keep all else that was in there."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Line:
    name: str
    by_person: bool
    takes: tuple[str, ...]
    """One at least."""
    chosen: int = 0
    hidden: bool = False
    """Kept, but left out of prompts."""
    reasoning: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Chat:
    title: str
    lines: list[Line] = field(repr=False)
    note: str = ""
    """The author's note."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Chapter:
    title: str
    """Empty for what stands before the first heading."""
    text: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Draft:
    title: str
    chapters: list[Chapter] = field(repr=False)


@dataclass(frozen=True, slots=True)
class Backup:
    """JSON Lines whose first object has the key `forktale_backup`, one item a line."""

    records: list[dict[str, Any]] = field(repr=False)


Content: TypeAlias = CardFile | Book | Chat | Draft | Backup


@dataclass(frozen=True, slots=True)
class Imported:
    content: Content
    ignored: list[str]
    """A short phrase for each kind of thing in the file that Forktale will not act on."""
