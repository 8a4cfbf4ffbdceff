"""The rows of a new session that holds an imported chat or draft."""

import re
import time
from collections.abc import Iterator, Mapping, Sequence

from bot.context import tokens
from bot.context.layout import speaker
from bot.events import Person
from bot.formats.imported import Chat, Draft
from bot.formats.limits import UnreadableError
from bot.session.history import title_from
from bot.session.intake import MAX_MESSAGE_CHARACTERS, storable
from storage.backup import Row, Rows
from storage.ids import new_id
from storage.records import TURN, Kind, Message, Run, Session, Topic
from storage.tree import RUN_SPAN

STRANGER = "imported:"
"""Starts the ids of people who are known only by a name in a file. No platform has this prefix."""

_PASSAGE_CHARACTERS = 4000
# Where a chapter may be cut, the best place first.
_CUTS = [re.compile(pattern) for pattern in (r"\n\s*\n", r"\n", r"[.!?…][\"'”’»]?\s|[。！？]", r"\s")]


def from_chat(chat: Chat, cast: Mapping[str, int]) -> Rows:
    """`cast` has the channel's characters by name, so that their old lines are theirs."""
    tree, people = _Sapling(), dict[str, str]()
    for line in chat.lines:
        name = speaker(storable(line.name)) if line.name or line.by_person else ""
        kind: Kind = "hidden" if line.hidden else ""
        if line.by_person:
            author = people.setdefault(name, f"{STRANGER}{len(people) + 1}")
            blank = Message(0, 0, 0, 0, "user", author, name, "", 0, kind=kind)
        else:
            blank = Message(0, 0, 0, 0, "assistant", STRANGER, name, "", 0, kind=kind)
            blank = blank._replace(character_id=cast.get(name))
        tree.add(blank, line.takes, line.chosen)["reasoning"] = storable(line.reasoning)
    return tree.rows(chat.title, chat.note)


def from_draft(draft: Draft, author: Person) -> Rows:
    tree = _Sapling()
    blank = Message(0, 0, 0, 0, "user", author.id, speaker(storable(author.name)), "", 0, kind="prose")
    for chapter in draft.chapters:
        if chapter.title:
            tree.add(blank._replace(kind="chapter"), [chapter.title])
        for passage in _passages(chapter.text):
            tree.add(blank, [passage])
    return tree.rows(draft.title, "")


def _passages(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = len(text) if len(text) - start <= _PASSAGE_CHARACTERS * 5 // 4 else _cut(text, start)
        if passage := text[start:end].strip():
            yield passage
        start = end


def _cut(text: str, start: int) -> int:
    """A long paragraph stays whole if it can, since an export would show the cut."""
    for pattern in _CUTS:
        within = [found.end() for found in pattern.finditer(text, start + 1, start + _PASSAGE_CHARACTERS)]
        if within:
            return within[-1]
        if beyond := pattern.search(text, start + 1, start + 3 * _PASSAGE_CHARACTERS):
            return beyond.end()
    return start + _PASSAGE_CHARACTERS


class _Sapling:
    """Lays messages out as `Tree.append` and `Tree.add_take` would, with no database to ask."""

    def __init__(self) -> None:
        self._topic_id = new_id()
        self._run = Run(self._topic_id, self._topic_id, None, 0)
        self._runs, self._messages, self._position = [self._run], list[Row](), 0

    def add(self, blank: Message, takes: Sequence[str], chosen: int = 0) -> Row:
        """Returns the row of the chosen take."""
        is_reply, offset = blank.role != "user", self._position % TURN
        new_turn = not is_reply or offset > 0
        self._position += (TURN - offset) * new_turn + is_reply
        run, position = self._run, self._position
        if len(takes) > 1 or run.parent_id is None or (new_turn and position - run.start >= RUN_SPAN):
            picked = (number == chosen for number in range(len(takes)))
            runs = [Run(new_id(), self._topic_id, run.id, position, on, on) for on in picked]
            self._runs += runs
        else:
            runs = [run]
        self._run = runs[chosen]
        rows = [self._row(blank, text, home) for text, home in zip(takes, runs, strict=True)]
        self._messages += rows
        return rows[chosen]

    def _row(self, blank: Message, text: str, run: Run) -> Row:
        if len(text) > MAX_MESSAGE_CHARACTERS:
            raise UnreadableError(f"one of its messages is over {MAX_MESSAGE_CHARACTERS:,} characters long")
        text = storable(text)
        place = {"id": new_id(), "topic_id": run.topic_id, "run_id": run.id, "position": self._position}
        size = tokens.of_message(blank.author_name, text)
        return blank._asdict() | place | {"text": text, "tokens": size, "reasoning": ""}

    def rows(self, title: str, note: str) -> Rows:
        if not self._messages:
            raise UnreadableError("it holds no messages")
        session = Session(new_id(), "", self._topic_id, None, time.time(), "chat", started=True)
        return {
            "session": [session._replace(title=title_from(storable(title)), note=storable(note))._asdict()],
            "topic": [Topic(self._topic_id, session.id, "")._asdict()],
            "run": [run._asdict() for run in self._runs],
            "message": self._messages,
        }
