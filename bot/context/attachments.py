"""Take in the files that come with a post, and decide what the model reads of each."""

import asyncio
import difflib
import hashlib
from collections.abc import Sequence

from bot.context import tokens
from bot.context.layout import Window, speaker
from bot.events import Upload
from bot.formats.documents import MAX_FILE_BYTES, Document, UnreadableError, read_document
from storage import messages
from storage.database import Db
from storage.records import Attachment, Message

MAX_FILES = 10
_DOWNLOAD_SECONDS = 60
_LONGEST_EXCERPT = 4000
_GLIMPSE = 1000
"""Of a file too long to show whole, where the model has tools to read it with."""
_LONGEST_DIFF_LINES = 5000


async def receive(db: Db, uploads: Sequence[Upload], window: Window) -> tuple[list[Attachment], list[str]]:
    """The attachments, now stored, and a sentence for each file that could not be read."""
    read: list[tuple[Attachment, Document]] = []
    problems = [f"I read only the first {MAX_FILES} files of a post."] * (len(uploads) > MAX_FILES)
    share = min(window.budget.one_message * 3 // 4, _LONGEST_EXCERPT) // min(len(uploads), MAX_FILES)
    for upload in uploads[:MAX_FILES]:
        try:
            document = await _download(upload)
        except UnreadableError as error:
            problems.append(f"I couldn't read {upload.name[:80]}: {error}.")
            continue
        digest = hashlib.sha256(document.data).hexdigest()
        size = min(share, _GLIMPSE) if window.tools and tokens.count(document.text) > share else share
        attachment = Attachment(
            name=speaker(upload.name), digest=digest, shown=tokens.clip(document.text, size)
        )
        if document.image:
            attachment["image"] = document.image
        else:
            await _add_changes(db, attachment, document.text, window.messages)
        read.append((attachment, document))
    # Only now, so that no download runs while the write lock is held.
    for attachment, document in read:
        messages.keep_file(db, attachment["digest"], document.text, document.data)
    return [attachment for attachment, _ in read], problems


async def _download(upload: Upload) -> Document:
    if upload.size > MAX_FILE_BYTES:
        raise UnreadableError(f"it is over the limit of {MAX_FILE_BYTES // 1_000_000} MB")
    try:
        async with asyncio.timeout(_DOWNLOAD_SECONDS):
            data = await upload.read()
    except OSError as error:
        raise UnreadableError("it could not be downloaded; send it again") from error
    return await read_document(upload.name, data)


async def _add_changes(db: Db, new: Attachment, text: str, recent: Sequence[Message]) -> None:
    """A diff against the version that the model has just seen, where that is much shorter."""
    versions = [old for message in recent for old in message.attachments or () if old["name"] == new["name"]]
    if not versions or any(old["digest"] == new["digest"] for old in versions):
        return
    before, after = (await messages.file_text(db, versions[-1]["digest"])).splitlines(), text.splitlines()
    if max(len(before), len(after)) > _LONGEST_DIFF_LINES:
        return
    lines = await asyncio.to_thread(lambda: [*difflib.unified_diff(before, after, lineterm="", n=1)][2:])
    changes = "\n".join(["Changes since the version above:", *(lines or ["None to its text."])])
    if len(changes) < len(new["shown"]) // 2:
        new["base"], new["changes"] = versions[-1]["digest"], changes
