"""`forktale backup` and `forktale restore`."""

import contextlib
import time
from collections.abc import AsyncIterator
from pathlib import Path

from adapters.cli.config import Config
from bot.errors import SetupError
from storage import archive
from storage.backend import Backend
from storage.database import CannotOpenError, StorageError, backend_for


async def back_up(config: Config, path: Path | None) -> None:
    path = path or Path(time.strftime("forktale-%Y-%m-%d-%H%M%S.backup"))
    async with _backend(config, f"write {path}") as backend, backend.as_it_is() as connection:
        counts = await connection.run_sync(archive.save, path)
    print(f"Saved {_contents(counts)} as {path}")


async def restore(config: Config, path: Path) -> None:
    async with _backend(config, f"read {path}") as backend:
        revision = archive.check(path)
        async with backend.alone() as connection:
            counts = await connection.run_sync(archive.load, path, revision)
    print(f"Restored {_contents(counts)} into {backend.name}")


@contextlib.asynccontextmanager
async def _backend(config: Config, file_work: str) -> AsyncIterator[Backend]:
    try:
        async with contextlib.aclosing(backend_for(config.storage.url)) as backend:
            yield backend
    except (CannotOpenError, archive.ArchiveError) as error:
        raise SetupError(str(error)) from None
    except StorageError as error:
        raise SetupError(f"The database failed ({error.orig}), so nothing was changed.") from None
    except OSError as error:
        raise SetupError(f"Cannot {file_work} ({error.strerror or error}), so nothing was changed.") from None


def _contents(counts: archive.Counts) -> str:
    stories, messages = counts["sessions"], counts["messages"]
    held = f"{messages:,} message{'s' * (messages != 1)}"
    return f"{stories:,} {'story' if stories == 1 else 'stories'} with {held}"
