"""A channel's characters and lore, and what the model is told of them."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bot.cast import macros
from bot.cast.lore import Matcher
from bot.cast.records import Book, Card, Entry
from bot.context import tokens
from bot.delivery.job import digest

PLAYER = "the player"
"""What `{{user}}` becomes in a card. One fixed label keeps the prompt's prefix the same for everyone."""

# Nobody types a longer nickname, and compiling one takes a hundred times its size.
_LONGEST_CALLED = 200
_SEPARATOR = re.compile(r"<start>", re.IGNORECASE)
_TITLES = frozenset(
    {"the", "old", "sir", "mrs", "lady", "lord", "miss", "captain", "doctor", "king", "queen"}
)


@dataclass(frozen=True, slots=True)
class Character:
    id: int
    name: str
    """Safe to start a line with."""
    card: Card

    def says(self, text: str, *, user: str = PLAYER, original: str = "") -> str:
        """One of its card's texts, with the macros filled in."""
        return self.expander(user=user, original=original)(text).strip()

    def expander(self, *, user: str = PLAYER, original: str = "") -> macros.Expander:
        card = self.card
        names = {"char": card.nickname or card.name, "user": user, "original": original}
        names |= {"description": card.description, "personality": card.personality, "scenario": card.scenario}
        return macros.Expander(names, card.name)

    def called_at(self, text: str) -> int | None:
        """Where a text first names it, by its name, its nickname or a word of either."""
        whole = {self.name, self.card.nickname * (len(self.card.nickname) <= _LONGEST_CALLED)}
        words = {word for word in re.findall(r"\w{3,}", self.name)[:2] if word.lower() not in _TITLES}
        # A word of a name must keep its capital, or "Test Pilot" would answer to every test.
        choices = [*(f"(?i:{re.escape(name)})" for name in whole if name), *map(re.escape, words)]
        # ASCII edges, since scripts without spaces, and those that decline names, have no others.
        found = re.search(rf"(?<![A-Za-z0-9])(?:{'|'.join(choices)})(?![A-Za-z0-9])", text)
        return found.start() if found else None


@dataclass(frozen=True, slots=True)
class Lore:
    book_id: int
    index: int
    entry: Entry
    text: str
    """Its content, with the macros filled in."""

    @property
    def title(self) -> str:
        return self.entry.title or ", ".join(self.entry.keys[:3]) or self.text[:30]

    @property
    def for_matching(self) -> Entry:
        """Filling in the macros dropped the hidden keys, which must still call up other entries."""
        hidden = "".join("{{hidden_key:" + key + "}}" for key in macros.hidden_keys(self.entry.content))
        return replace(self.entry, content=self.text + hidden)


class Troupe:
    def __init__(self, characters: Sequence[Character] = (), books: Mapping[int, Book] | None = None) -> None:
        self.characters = {character.id: character for character in characters}
        # Of two with one name, the first owns the book of that name.
        self._expanders = {each.card.name: each.expander() for each in reversed(characters)}
        narrator = macros.Expander({"char": "the narrator", "user": PLAYER}, "")
        self._expand = self._expanders[characters[0].card.name] if characters else narrator
        self.lore = dict(self._gather(books or {}))
        entries = {key: lore.for_matching for key, lore in self.lore.items()}
        self.matcher = Matcher(entries, self._expand) if entries else None
        self._sheets = {full: self._sheet(examples=full) for full in (True, False)}
        self.closing_tokens = max((tokens.count(self.closing(each)) for each in characters), default=0)

    def sheet(self, size: int) -> str:
        """The cast as the system prompt describes it. Example dialogue goes first when space is short."""
        return self._sheets[tokens.count(self._sheets[True]) <= size]

    def closing(self, character: Character) -> str:
        """What follows the history when this character is to speak."""
        card = character.card
        several = len(self.characters) > 1
        turn = f"[Write only {character.name}'s next message.]" if several else ""
        return "\n".join(filter(None, [*map(character.says, (card.depth_prompt, card.post_history)), turn]))

    def constant(self, budget: int, *, secret: bool) -> list[str]:
        return self.texts(self.matcher.constant(budget) if self.matcher else (), secret=secret)

    def texts(self, keys: Iterable[str], *, secret: bool) -> list[str]:
        known = (self.lore[key] for key in keys if key in self.lore)
        return [
            lore.text for lore in known if lore.entry.enabled and lore.entry.secret == secret and lore.text
        ]

    def named_in(self, text: str) -> list[Character]:
        """In the order in which the text names them."""
        places = [(each.called_at(text), each.id) for each in self.characters.values()]
        return [self.characters[key] for _, key in sorted(place for place in places if place[0] is not None)]

    def _gather(self, books: Mapping[int, Book]) -> Iterable[tuple[str, Lore]]:
        seen = Counter[Any]()
        for book_id, book in books.items():
            expand = self._expanders.get(book.name, self._expand)
            for index, entry in enumerate(book.entries):
                # Messages refer to an entry by this key, so it outlasts edits and a new import.
                identity = book.name, entry.title, entry.keys
                seen[identity] += 1
                text = expand(entry.content).strip()
                yield digest((identity, seen[identity])), Lore(book_id, index, entry, text)

    def _sheet(self, *, examples: bool) -> str:
        sections = []
        for character in self.characters.values():
            card = character.card
            dialogue = "\n\n".join(filter(None, map(str.strip, _SEPARATOR.split(card.examples)))) * examples
            parts = {
                "Instructions: ": card.system_prompt * (len(self.characters) > 1),
                "": card.description,
                "Personality: ": card.personality,
                "Scenario: ": card.scenario,
                "Examples of the voice, which are not part of the story:\n": dialogue,
            }
            lines = [f"{label}{text}" for label, raw in parts.items() if (text := character.says(raw))]
            sections.append("\n".join([f"# {character.name}", *lines]))
        return "\n\n".join(sections)
