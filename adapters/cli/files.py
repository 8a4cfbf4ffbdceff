"""`forktale import` and `export`: the chat commands' own code, with no platform and no model behind it."""

import asyncio
import contextlib
import gzip
import sys
from collections.abc import AsyncIterator
from pathlib import Path

from adapters.cli.config import Config
from adapters.terminal.files import saved
from adapters.terminal.lines import login_name
from adapters.terminal.platform import PLACE, Terminal
from bot.context.budget import Backend
from bot.delivery import markup
from bot.delivery.board import Board, place_of
from bot.delivery.platform import Answer, File
from bot.errors import Refusal, SetupError
from bot.events import Person, Place
from bot.formats.importing import read_import
from bot.formats.limits import MAX_IMPORT_BYTES, UnreadableError
from bot.models.mock import MockModel
from bot.models.settings import ModelSettings
from bot.moderation.access import Owners
from bot.moderation.ledger import Ledger
from bot.session.core import Core
from bot.session.scene import writing
from bot.transfer import exporting, importing
from bot.transfer.exporting import Format, Style
from bot.transfer.planting import STRANGER
from storage import sessions
from storage.database import CannotOpenError, Database, StorageError

_LISTED = 20
_ANY_WINDOW = 16_384


async def import_file(config: Config, path: Path, channel_id: str | None) -> None:
    try:
        data = await asyncio.to_thread(_read, path)
    except OSError as error:
        raise SetupError(f"Cannot read {path} ({error.strerror}).") from None
    async with _opened(config, channel_id) as (core, place, person):
        print(f"Reading {path.name}…", file=sys.stderr)
        try:
            imported = await read_import(path.name, data)
            with contextlib.closing(_Counter("Stored")) as counter:
                # A running bot would not post the notice, and at its next start it would be stale.
                report = await importing.take(
                    core, place, person, imported, counter.reach, announce=place == PLACE
                )
        except UnreadableError as error:
            raise SetupError(f"Cannot import {path}: {error}.") from None
    print(markup.parse(report.text).text)
    if report.number and report.number > 1:
        print(
            f"If Forktale is running now, send /sessions {report.number} in {place.channel} to go on with it."
        )
    else:
        print(f"If Forktale is running now, restart it to see this in {place.channel}.")


async def export_file(
    config: Config, format: Format, style: Style | None, channel_id: str | None, output: Path | None
) -> None:
    async with _opened(config, channel_id) as (core, place, person):
        async with writing(core, place, person) as scene:
            if scene.current is None:
                raise SetupError(f"There is no story in {place.channel}; {await _choices(core.database)}.")
            order = await exporting.order(scene, format, style)
        with contextlib.closing(_Counter("Read")) as counter:
            file = await exporting.write(core.database, order, counter.add)
    if output:
        await asyncio.to_thread(_write, file, output)
    elif answer := await saved(Answer(file=file)):
        if answer.refused:
            raise SetupError(markup.parse(answer.text).text)
        print(markup.parse(answer.text).text)


def _read(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(MAX_IMPORT_BYTES + 1)  # Enough for the reader to refuse it.


def _write(file: File, output: Path) -> None:
    data = file.data
    if file.name.endswith(".gz") != (output.suffix == ".gz"):
        data = gzip.compress(data) if output.suffix == ".gz" else gzip.decompress(data)
    try:
        output.write_bytes(data)
    except OSError as error:
        raise SetupError(
            f"Cannot write {output} ({error.strerror}); check the path after --output."
        ) from None
    print(f"Saved as {output}")


@contextlib.asynccontextmanager
async def _opened(config: Config, channel_id: str | None) -> AsyncIterator[tuple[Core, Place, Person]]:
    """A core that starts nothing: no recovery, no chores, no delivery."""
    try:
        async with contextlib.aclosing(await Database.open(config.storage.url)) as database:
            place = await _place(database, channel_id or PLACE.channel)
            settings = ModelSettings(provider="mock")
            idle = Backend("main", settings, MockModel(settings), _ANY_WINDOW, settings.output_tokens)
            core = Core(config, database, {"main": idle}, Owners(config.access, set()), Ledger(()))
            # Closed, so that a greeting stays owed until the channel's own platform starts.
            board = core.boards[place.platform] = Board(Terminal(_show_nothing, live=False), database)
            await board.close()
            at_home = place == PLACE
            yield core, place, Person(PLACE.channel, login_name()) if at_home else Person(STRANGER, "Author")
    except (CannotOpenError, Refusal) as error:
        raise SetupError(str(error)) from None
    except StorageError as error:
        raise SetupError(f"The database failed ({error.orig}), so nothing was changed; try again.") from None


async def _show_nothing(*_: object) -> None:
    """The board is closed, and never asks."""


async def _place(database: Database, channel_id: str) -> Place:
    if channel_id == PLACE.channel:
        return PLACE
    async with database.transaction() as db:
        channel, *_ = await sessions.load_channel(db, channel_id)
    if channel is None:
        raise SetupError(f"There is no channel {channel_id}; {await _choices(database)}.")
    return place_of(channel)


async def _choices(database: Database) -> str:
    async with database.transaction() as db:
        known = await sessions.latest_stories(db, _LISTED)
    if not known:
        return "no channel has a story yet"
    listed = (f"{channel} ({title})" if title else channel for channel, title in known)
    return f"--channel takes {', '.join(listed)}"


class _Counter:
    """Progress on stderr: one line that changes on a terminal, and a line now and then in a log."""

    def __init__(self, verb: str) -> None:
        self._verb, self._live = verb, sys.stderr.isatty()
        self._done = self._shown = 0
        self._of = ""

    def reach(self, done: int, total: int) -> None:
        self._of = f" of {total:,}"
        self.add(done - self._done)

    def add(self, count: int) -> None:
        self._done += count
        if self._live or self._done - self._shown >= 10_000:
            self._show()

    def close(self) -> None:
        if self._done > self._shown:
            self._show()
        if self._live and self._done:
            print(file=sys.stderr)

    def _show(self) -> None:
        self._shown = self._done
        line = f"{self._verb} {self._done:,}{self._of} messages"
        print(line, end="\r" if self._live else "\n", file=sys.stderr, flush=True)
