"""Commands that bring a file in, and write the story out as one."""

import asyncio

from bot.commands.registry import Call, Family, Later, Option, fixed
from bot.delivery.markup import escape
from bot.delivery.platform import Answer
from bot.errors import Refusal
from bot.events import Upload
from bot.formats.importing import read_import
from bot.formats.limits import MAX_CHAT_UNPACKED_BYTES, MAX_FILE_BYTES, MB, UnreadableError
from bot.session import rights
from bot.session.rules import Action, Mode
from bot.session.scene import Scene
from bot.transfer import exporting, importing
from bot.transfer.exporting import Format, Style

family = Family("Files")

_DOWNLOAD_SECONDS = 120
_NO_WORKSPACE = "It holds no files that I wrote; /files gives those."
_SPELLINGS = {"markdown": Format.MD, "word": Format.DOCX}


@family.command("import", "Bring in a character card, lorebook, chat, draft or backup.", takes_file=True)
async def import_(scene: Scene, call: Call) -> Later:
    await rights.require(scene, Action.IMPORT)
    upload = call.upload
    if upload is None:
        raise Refusal("Send /import with a file: a character card, a lorebook, a chat, a draft or a backup.")
    rights.spend_request(scene, calls_model=False)

    async def work() -> Answer:
        try:
            imported = await read_import(upload.name, await _download(upload), MAX_CHAT_UNPACKED_BYTES)
            report = await importing.take(scene.core, scene.place, scene.person, imported)
        except UnreadableError as error:
            raise Refusal(f"I couldn't read {upload.name[:80]}: {error}.") from None
        return Answer(report.text)

    return Later(work)


@family.command(
    "export",
    "Get the story as a file.",
    Option("format", "md, docx, epub, jsonl or backup", fixed(*Format)),
    Option("style", "transcript or manuscript", fixed(*Style)),
)
async def export(scene: Scene, call: Call) -> Later:
    order = await exporting.order(scene, *_choices(call.text))
    rights.spend_request(scene, calls_model=False)

    async def work() -> Answer:
        file, most = await exporting.write(scene.core.database, order), scene.abilities.file_bytes
        if len(file.data) > most:
            style = f" --style {order.style}" if order.style else ""
            return Answer(
                f"That file is {len(file.data) / 1e6:,.1f} MB, and I can send {most / 1e6:,.3g} MB here. "
                f"Whoever runs me can write it with `forktale export {order.format}{style} "
                f"--channel {scene.place.channel}`.",
                refused=True,
            )
        what = order.style or ("backup" if order.format is Format.BACKUP else "SillyTavern chat")
        title = escape(scene.session.title) or "Untitled"
        left_out = [
            order.left_out,
            _NO_WORKSPACE * (order.format is Format.BACKUP and scene.mode is Mode.WORK),
        ]
        return Answer(" ".join([f"The {what} of **{title}**.", *filter(None, left_out)]), file=file)

    return Later(work)


def _choices(text: str) -> tuple[Format, Style | None]:
    """The two words may come in either order."""
    words = [_SPELLINGS.get(word, word) for word in text.lower().replace(".", " ").split()]
    formats, styles = [each for each in Format if each in words], [each for each in Style if each in words]
    if len(formats) > 1 or len(styles) > 1 or len(formats) + len(styles) < len(words):
        raise Refusal("Choose md, docx, epub, jsonl or backup, and perhaps transcript or manuscript.")
    return next(iter(formats), Format.MD), next(iter(styles), None)


async def _download(upload: Upload) -> bytes:
    if upload.size > MAX_FILE_BYTES:
        limit = f"it is over the limit of {MAX_FILE_BYTES // MB} MB"
        raise UnreadableError(f"{limit}; whoever runs me can bring it in with forktale import")
    try:
        async with asyncio.timeout(_DOWNLOAD_SECONDS):
            return await upload.read()
    except OSError as error:
        raise UnreadableError("it could not be downloaded; send it again") from error
