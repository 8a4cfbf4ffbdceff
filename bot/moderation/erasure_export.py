"""A person's own data as a file."""

import asyncio
import io
import json
import re
import zipfile
from collections.abc import Sequence
from datetime import UTC, datetime

from bot.delivery.platform import File
from bot.errors import Refusal
from bot.events import Person
from bot.transfer.threads import aside
from storage import messages
from storage.database import Database
from storage.erasure import Row
from storage.erasure_export import words_of

_NAME = "my-data.json"
_ZIP_ENTRY_BYTES = 500


async def own_data(database: Database, person: Person, spaces: Sequence[str], most: int) -> tuple[File, int]:
    """JSON, in a zip if there are files or it is large. Also how many files did not fit in `most` bytes."""
    found = {space: await words_of(database, space, person.id) for space in spaces}
    found = {space: tables for space, tables in found.items() if any(tables.values())}
    paths: dict[str, str] = {}

    def describe() -> bytes:
        for row in (row for tables in found.values() for rows in tables.values() for row in rows):
            _make_readable(row, paths)
        return json.dumps({"person": person.id, "spaces": found}, ensure_ascii=False, indent=1).encode()

    text = await aside(describe)
    if not paths and len(text) <= most:
        return File(_NAME, text), 0
    packed, left_out = io.BytesIO(), 0
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        await asyncio.to_thread(archive.writestr, _NAME, text)
        for digest, path in paths.items():
            async with database.transaction() as db:
                data = await messages.file_data(db, digest)
            if packed.tell() + len(data) * 1.001 + _ZIP_ENTRY_BYTES * (len(archive.filelist) + 2) > most:
                left_out += 1
            else:
                await asyncio.to_thread(archive.writestr, path, data)
    if packed.tell() > most:
        raise Refusal(
            f"Your data is more than the {most / 1e6:,.3g} MB that I can send here. Ask whoever runs me."
        )
    return File("my-data.zip", packed.getvalue()), left_out


def _make_readable(row: Row, paths: dict[str, str]) -> None:
    for name, per_second in (("time", 1e9), ("deleted_at", 1), ("until", 1)):
        if row.get(name):
            row[name] = datetime.fromtimestamp(row[name] / per_second, UTC).isoformat(timespec="seconds")
    for name in ("id", "message_id", "origin_id"):
        if row.get(name):
            row[name] = str(row[name])  # Many readers of JSON would round it.
    # Not what the model was shown of a file, which may be a comparison with someone else's.
    if files := row.get("attachments"):
        for file in files:
            safe = re.sub(r"[^\w.-]+", "_", file["name"])[-60:]
            paths.setdefault(file["digest"], f"files/{len(paths) + 1}-{safe}")
        row["attachments"] = [paths[file["digest"]] for file in files]
