"""A session's files: the attachments on its path, overlaid by what was written.

They are rows, not files on a disk, so a path is only a key and cannot lead anywhere.
"""

import difflib
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from bot.agent.settings import WorkSettings
from bot.delivery.platform import File
from bot.formats.documents import UnreadableError, read_document
from storage import messages, workspace
from storage.database import Database, Db
from storage.workspace import Entry

ROOT = "/workspace"
MB = 1_000_000
_LONGEST_PATH = 240
_SPLIT_AT_ONCE = 1 << 16
_FORBIDDEN = re.compile(r"[\x00-\x1f\x7f-\x9f\\\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class ToolError(Exception):
    """A call failed. The text is one sentence, fit for the model or for a chat."""


def clean(path: str) -> str:
    """The path as a key. The root is the empty string."""
    if len(path.encode(errors="replace")) > _LONGEST_PATH or _FORBIDDEN.search(path):
        raise ToolError(f"A path has at most {_LONGEST_PATH} bytes, and no backslash or control character.")
    inner = re.sub(rf"^{ROOT}(/+|$)|^/$", "", path)
    if inner.startswith("/") or ".." in inner.split("/"):
        raise ToolError(f"{path} is outside the workspace; use a relative path such as notes/plan.md.")
    return "" if (key := posixpath.normpath(inner)) == "." else key


def size_text(size: int) -> str:
    if size < 1000:
        return f"{size} B"
    return f"{size / 1000:.0f} kB" if size < MB else f"{size / MB:.1f} MB"


@dataclass(frozen=True, slots=True)
class Workspace:
    """Each method takes a short transaction of its own, and raises `ToolError`."""

    database: Database
    settings: WorkSettings
    session_id: int
    topic_id: int

    async def listing(self) -> dict[str, Entry]:
        """By path, sorted."""
        async with self.database.transaction() as db:
            attached = await self._attached(db)
            return _overlay(attached, await workspace.entries(db, self.session_id))

    async def find(self, path: str) -> Entry:
        key, listing = clean(path), await self.listing()
        if key in listing:
            return listing[key]
        if not key or any(other.startswith(f"{key}/") for other in listing):
            raise ToolError(f"{key or 'That'} is a folder, not a file.")
        near = difflib.get_close_matches(key, listing, n=3)
        raise ToolError(f"There is no file {key}." + (f" Did you mean {' or '.join(near)}?" if near else ""))

    async def under(self, path: str) -> list[Entry]:
        """One file, or all below a folder."""
        key, listing = clean(path), await self.listing()
        found = [entry for entry in listing.values() if not key or f"{entry.path}/".startswith(f"{key}/")]
        if key and not found:
            raise ToolError(f"There is no file or folder {key}.")
        return found

    async def file(self, path: str) -> File:
        """The file's own bytes, to post."""
        entry = await self.find(path)
        return File(posixpath.basename(entry.path), await self.data(entry))

    async def data(self, entry: Entry) -> bytes:
        async with self.database.transaction() as db:
            if entry.digest:
                return await messages.file_data(db, entry.digest)
            return await workspace.data(db, self.session_id, entry.path)

    async def text(self, entry: Entry) -> str:
        if entry.digest:
            async with self.database.transaction() as db:
                text = await messages.file_text(db, entry.digest)
        else:
            data = await self.data(entry)
            if (plain := plain_text(data)) is not None:
                return plain
            try:
                text = (await read_document(entry.path, data)).text
            except UnreadableError as error:
                raise ToolError(f"{entry.path} cannot be read: {error}.") from None
        if not text:
            raise ToolError(f"{entry.path} is a picture, and has no text.")
        return text

    async def save(self, reply_id: int, changes: Mapping[str, bytes | None]) -> None:
        """Write these files and remove those given as None: all of them, or none."""
        keyed = {clean(path): data for path, data in changes.items()}
        if "" in keyed:
            raise ToolError("Give the file a name.")
        self._check_caps([len(data) for data in keyed.values() if data is not None])
        async with self.database.transaction() as db:
            # Writing first takes the write lock, so two calls cannot both pass the caps.
            workspace.drop(db, self.session_id, list(keyed))
            attached = await self._attached(db)
            for path, data in keyed.items():
                if data is not None or path in attached:
                    # An attachment that came during this reply must not hide what is written over it.
                    writer = max(reply_id, attached[path].message_id if path in attached else 0)
                    workspace.add(db, self.session_id, writer, {path: data})
            if new := [path for path, data in keyed.items() if data is not None]:
                written = await workspace.entries(db, self.session_id)
                self._check_caps([entry.size for entry in written if entry.size is not None])
                _check_folders(new, _overlay(attached, written))

    def _check_caps(self, sizes: list[int]) -> None:
        megabytes, count = self.settings.workspace_mb, self.settings.workspace_files
        if len(sizes) > count or sum(sizes) > megabytes * MB:
            limit = f"{count} files" if len(sizes) > count else f"{megabytes:g} MB"
            raise ToolError(f"Nothing was saved, because the workspace holds at most {limit}; delete some.")

    async def _attached(self, db: Db) -> dict[str, Entry]:
        """Of several with one name, the latest."""
        named = (e._replace(path=_file_name(e.path)) for e in await workspace.attached(db, self.topic_id))
        return {entry.path: entry for entry in named}


def lines_of(text: str) -> Iterator[str]:
    """Parted as grep and sed would, so that line numbers agree with the shell's.

    A few at a time, since a list of short lines is twenty times the size of their text.
    """
    start, end = 0, len(text) - text.endswith("\n")
    while (cut := text.find("\n", start + _SPLIT_AT_ONCE, end)) >= 0:
        yield from text[start:cut].split("\n")
        start = cut + 1
    yield from text[start:end].split("\n")


def line_count(text: str) -> int:
    return text.count("\n") + (not text.endswith("\n"))


def plain_text(data: bytes) -> str | None:
    if b"\0" in data or data.startswith(b"%PDF-"):
        return None
    try:
        return data.decode()
    except UnicodeDecodeError:
        return None


def _file_name(name: str) -> str:
    plain = _FORBIDDEN.sub("_", name).replace("/", "_").encode()[-_LONGEST_PATH + 8 :].decode(errors="ignore")
    return plain if plain.strip(". ") else "file"


def _overlay(attached: Mapping[str, Entry], written: list[Entry]) -> dict[str, Entry]:
    """The later wins, so a file that is posted again replaces the edits to it."""
    merged = dict(attached)
    for entry in written:
        if entry.path not in attached or entry.message_id >= attached[entry.path].message_id:
            merged[entry.path] = entry
    return {path: entry for path, entry in sorted(merged.items()) if entry.size is not None}


def _check_folders(new: list[str], listing: Mapping[str, Entry]) -> None:
    folders = {path[: slash.start()] for path in listing for slash in re.finditer("/", path)}
    for both in folders & listing.keys():
        if any(path == both or path.startswith(f"{both}/") for path in new):
            raise ToolError(f"Nothing was saved, because {both} cannot be both a file and a folder.")
