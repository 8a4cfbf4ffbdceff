"""Write a channel's current story as a file."""

import gzip
import re
from dataclasses import dataclass
from enum import StrEnum

from bot.delivery.platform import File
from bot.errors import Refusal
from bot.formats.writers import epub, lines, markdown
from bot.session import rights
from bot.session.rules import Action
from bot.session.scene import Scene
from bot.transfer import dumping
from bot.transfer.branch import Branch
from bot.transfer.threads import aside
from storage import backup, contests
from storage.backup import Progress, Rows
from storage.database import Database

_PLAIN_BACKUP_BYTES = 1_000_000


class Format(StrEnum):
    MD = "md"
    DOCX = "docx"
    EPUB = "epub"
    JSONL = "jsonl"
    BACKUP = "backup"


class Style(StrEnum):
    TRANSCRIPT = "transcript"
    MANUSCRIPT = "manuscript"


_USUAL_STYLE = {Format.MD: Style.TRANSCRIPT, Format.DOCX: Style.MANUSCRIPT, Format.EPUB: Style.MANUSCRIPT}


@dataclass(frozen=True, slots=True)
class Order:
    """What to write, settled inside the writer so that the slow part needs no scene."""

    session_id: int
    format: Format
    style: Style | None
    secrets: bool
    system_prompt: bool
    asker_id: str
    undecided: tuple[int, ...] = ()
    """The takes that still wait for one of them to be kept."""

    @property
    def left_out(self) -> str:
        """A sentence on what this asker does not get, or nothing. It is the same whether there is any."""
        if self.secrets or self.style:
            return ""
        things = ["the author's note"]
        if self.format is Format.BACKUP:
            things += [
                "secret lore",
                "other people's earlier wordings",
                *["the system prompt"] * (not self.system_prompt),
            ]
        return (
            f"It leaves out {', '.join(things)} and reasoning, which only the host and moderators get, "
            "and only where no one else sees the answer. `forktale export` includes them."
        )


async def order(scene: Scene, format: Format, style: Style | None) -> Order:
    if style and format not in _USUAL_STYLE:
        raise Refusal(f"Only md, docx and epub can be a {style}.")
    await rights.require(scene, Action.EXPORT)
    if not scene.session.started:
        raise Refusal("This story is still empty, so there is nothing to export.")
    seen = rights.may_see_secrets(scene), rights.may_see_system_prompt(scene)
    contest = await contests.of_topic(scene.db, scene.session.topic_id)
    undecided = tuple(contest.takes if contest else ())
    return Order(
        scene.session.id, format, style or _USUAL_STYLE.get(format), *seen, scene.person.id, undecided
    )


async def write(database: Database, order: Order, progress: Progress = lambda _: None) -> File:
    rows = await backup.read(database, order.session_id, progress, whole=order.format is Format.BACKUP)
    stem = "-".join(re.findall(r"\w+", rows["session"][0]["title"]))[:48] or "story"
    suffix, data = await aside(_written, rows, order)
    await aside(_let_go, rows)
    return File(f"{stem}.{suffix}", data)


def _let_go(rows: Rows) -> None:
    """Freeing them all at once could not be interrupted, and would hold up every channel."""
    for table in rows.values():
        while table:
            table.pop()


def _written(rows: Rows, order: Order) -> tuple[str, bytes]:
    if order.format is Format.BACKUP:
        data = lines.json_lines(
            dumping.records(
                rows, secrets=order.secrets, system_prompt=order.system_prompt, asker_id=order.asker_id
            )
        )
        if len(data) > _PLAIN_BACKUP_BYTES:
            return "backup.jsonl.gz", gzip.compress(data, compresslevel=6, mtime=0)
        return "backup.jsonl", data
    if order.format is Format.JSONL:
        chat, times = Branch(rows).chat(secrets=order.secrets, undecided=order.undecided)
        _require_text(chat.lines, order)
        return "jsonl", lines.tavern_chat(chat, times)
    story = Branch(rows).story(transcript=order.style is Style.TRANSCRIPT)
    _require_text(story.parts, order)
    if order.format is Format.DOCX:
        # python-docx and lxml would add to every start.
        from bot.formats.writers import word

        return "docx", word.write(story)
    return order.format, (epub if order.format is Format.EPUB else markdown).write(story)


def _require_text(found: object, order: Order) -> None:
    if not found and order.style is Style.MANUSCRIPT:
        raise Refusal("This topic has no replies or prose yet, so its manuscript is empty. Try a transcript.")
    if not found:
        raise Refusal("This topic is still empty, so there is nothing to export.")
