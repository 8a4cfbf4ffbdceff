"""CHARX: a ZIP of card.json and its assets, which RisuAI may append to a JPEG."""

import shutil
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from posixpath import basename, dirname, join
from typing import Final
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from bot.formats.limits import (
    MAX_CARD_BYTES,
    MAX_IMPORT_UNPACKED_BYTES,
    MAX_MEMBERS,
    MB,
    UnreadableError,
    require_count,
)

_DAMAGED: Final = "the archive is cut off or damaged; download or export it again"
_DIRECTORY_ENTRY: Final = b"PK\x01\x02"


@contextmanager
def open_archive(data: bytes) -> Iterator[ZipFile]:
    """Open a ZIP that is within the limits. Damage met while it is open becomes a refusal too."""
    # Opening builds an object for every entry, so they are counted first.
    require_count(data.count(_DIRECTORY_ENTRY), MAX_MEMBERS, "files inside")
    try:
        with ZipFile(BytesIO(data)) as archive:
            _require_safe(archive.infolist())
            yield archive
    except (
        BadZipFile,
        EOFError,
        NotImplementedError,
        OverflowError,
        ValueError,
        struct.error,
        zlib.error,
    ) as error:
        raise UnreadableError(_DAMAGED) from error


def card_member(archive: ZipFile) -> ZipInfo | None:
    """A card that was unpacked and zipped again may have gained a folder."""
    found = (member for member in archive.infolist() if basename(member.filename).lower() == "card.json")
    return min(found, key=lambda member: member.filename.count("/"), default=None)


def read_charx_card(archive: ZipFile) -> bytes:
    member = card_member(archive)
    if member is None:
        raise UnreadableError("it is an archive with no card.json; unpack it and send the files themselves")
    if member.file_size > MAX_CARD_BYTES:
        raise UnreadableError(f"the card inside is larger than {MAX_CARD_BYTES // MB} MB")
    return _read(archive, member)


def require_intact(archive: ZipFile) -> None:
    """An export copies every member, and by then it is too late to ask for the file again."""
    for member in archive.infolist():
        with archive.open(member) as stream:
            while stream.read(MB):
                pass


def read_asset(archive: ZipFile, path: str) -> bytes | None:
    card = card_member(archive)
    wanted = join(dirname(card.filename) if card else "", path.lstrip("/"))
    for member in archive.infolist():
        if member.filename == wanted and member.file_size <= MAX_CARD_BYTES:
            return _read(archive, member)
    return None


def cover(archive: ZipFile, data: bytes) -> bytes:
    """Return the picture that stands before the archive, if any."""
    return data[: min(member.header_offset for member in archive.infolist())]


def with_charx_card(data: bytes, card: bytes) -> bytes:
    buffer = BytesIO()
    with open_archive(data) as old, ZipFile(buffer, "w") as new:
        replaced = card_member(old)
        for member in old.infolist():
            copy = ZipInfo(member.filename, member.date_time)
            copy.compress_type, copy.external_attr = member.compress_type, member.external_attr
            with (
                BytesIO(card) if member is replaced else old.open(member) as source,
                new.open(copy, "w") as to,
            ):
                shutil.copyfileobj(source, to)
        picture = cover(old, data)
    return picture + buffer.getvalue()


def _require_safe(members: list[ZipInfo]) -> None:
    if sum(member.file_size for member in members) > MAX_IMPORT_UNPACKED_BYTES:
        raise UnreadableError(f"it unpacks to more than {MAX_IMPORT_UNPACKED_BYTES // MB} MB")
    if any(member.flag_bits & 1 for member in members):
        raise UnreadableError("it is an archive with a password; export it again with none")
    # Python unpacks the other methods with no bound on what comes out.
    if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in members):
        raise UnreadableError("the archive is packed in an unusual way; save it as an ordinary ZIP")


def _read(archive: ZipFile, member: ZipInfo) -> bytes:
    # Without a size, `read` unpacks all there is before it holds that against the directory.
    with archive.open(member) as stream:
        return stream.read(member.file_size + 1)
