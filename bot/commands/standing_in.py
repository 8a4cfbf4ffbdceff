"""A private chat that stands in for a group, which another worker may own."""

import asyncio
import time
from dataclasses import replace

from bot.commands.registry import Given
from bot.delivery.platform import Answer, File
from bot.errors import Refusal
from bot.events import Person, Place, Request, Upload
from bot.session.core import Core
from bot.session.intake import storable
from bot.workers.share import Errand

_MOST_PASSED_BYTES = 20_000_000
_SLOW_SECONDS = 2


def came_from(core: Core, person: str) -> tuple[Place, Person] | None:
    """The group that sent this person to their private chat, and who they were there."""
    entry = core.private_entries.get(person)
    return entry[1:] if entry and time.monotonic() < entry[0] else None


async def pass_on(
    core: Core,
    space: str,
    run: Errand[[Request, File | None, str, Given], Answer | None],
    request: Request,
    name: str,
    given: Given,
) -> Answer | None:
    """Have the space's worker `run` a command. Callbacks cannot travel, so an upload goes as its bytes."""
    upload = request.upload
    if upload and upload.size > _MOST_PASSED_BYTES:
        raise Refusal(f"A file sent here for a group can be at most {_MOST_PASSED_BYTES // 10**6} MB.")
    try:
        file = File(upload.name, await upload.read()) if upload else None
    except OSError:
        raise Refusal("That file could not be downloaded. Send it again.") from None
    plain, given = replace(request, upload=None, on_slow_work=None), replace(given, text=storable(given.text))
    slow = asyncio.get_running_loop().call_later(_SLOW_SECONDS, request.on_slow_work or str)
    try:
        return await core.share.at(core, space, run, plain, file, name, given)
    finally:
        slow.cancel()


def as_upload(file: File) -> Upload:
    async def read() -> bytes:
        return file.data

    return Upload(file.name, len(file.data), read)
