"""The chosen branch of a topic, as a book or as another app's chat."""

from collections import defaultdict
from collections.abc import Container, Iterator

from bot.formats.imported import Chat, Line
from bot.formats.writers.book import Part, Passage, Story, one_line
from storage.backup import Row, Rows

_NARRATOR = "Narrator"


class Branch:
    def __init__(self, rows: Rows) -> None:
        """`rows` hold one topic."""
        (self._session,), (topic,) = rows["session"], rows["topic"]
        names = (one_line(self._session["title"]) or "Untitled", one_line(topic["name"]))
        self.title = ": ".join(filter(None, names))
        self._takes: dict[int | None, list[Row]] = defaultdict(list)
        self._inside: dict[int, list[Row]] = defaultdict(list)
        for run in sorted(rows["run"], key=lambda run: run["id"]):
            if run["deleted_at"] is None:
                self._takes[run["parent_id"]].append(run)
        for message in sorted(rows["message"], key=lambda message: message["position"]):
            if message["deleted_at"] is None and (message["text"].strip() or message["attachments"]):
                self._inside[message["run_id"]].append(message)
        self._path = list(self._onward(self._takes[None][0]))

    def story(self, *, transcript: bool) -> Story:
        parts, people, model_wrote = [Part("")], dict[str, None](), False
        for message in (m for run in self._path for m in self._inside[run["id"]] if m["kind"] != "hidden"):
            name, is_reply = one_line(message["author_name"]), message["role"] == "assistant"
            model_wrote |= is_reply
            if name and not is_reply:
                people[name] = None
            if message["kind"] == "chapter":
                parts.append(Part(one_line(message["text"])))
            elif transcript:
                parts[-1].passages.append(Passage(_with_files(message), name or _NARRATOR))
            elif is_reply or message["kind"] == "prose":
                parts[-1].passages.append(Passage(message["text"]))
        parts = [part for part in parts if part.title or part.passages]
        return Story(
            title=self.title, parts=parts, people=list(people), model_wrote=model_wrote, transcript=transcript
        )

    def chat(self, *, secrets: bool, undecided: Container[int] = ()) -> tuple[Chat, list[float]]:
        """With the time of each line. `undecided` takes are not offered as swipes."""
        lines, times = [], []
        for run in self._path:
            for number, message in enumerate(self._inside[run["id"]]):
                takes = [message] if number else self._beside(message, run)
                takes = [take for take in takes if take is message or take["id"] not in undecided]
                line = Line(
                    name=message["author_name"] or _NARRATOR,
                    by_person=message["role"] == "user",
                    takes=tuple("# " * (take["kind"] == "chapter") + _with_files(take) for take in takes),
                    chosen=takes.index(message),
                    hidden=message["kind"] == "hidden",
                    reasoning=message["reasoning"] * secrets,
                )
                lines.append(line)
                times.append(message["id"] / 1e9)
        return Chat(title=self.title, lines=lines, note=self._session["note"] * secrets), times

    def _beside(self, message: Row, run: Row) -> list[Row]:
        """The first message of each take, where the same side speaks it."""
        heads = (
            next((head for step in self._onward(take) for head in self._inside[step["id"]]), None)
            for take in self._takes[run["parent_id"]]
        )
        return [head for head in heads if head and head["role"] == message["role"]]

    def _onward(self, run: Row | None) -> Iterator[Row]:
        while run:
            yield run
            run = next((child for child in self._takes[run["id"]] if child["selected"]), None)


def _with_files(message: Row) -> str:
    files = (f"[Attached: {file['name']}]" for file in message["attachments"] or ())
    return "\n".join(filter(None, [message["text"], *files]))
