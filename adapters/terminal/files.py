"""Files for commands: a path stands for an upload, and an answer's file lands in the working folder."""

import asyncio
import itertools
import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from bot.delivery.markup import escape
from bot.delivery.platform import Answer, File
from bot.events import Upload

_WORD_START = re.compile(r"(?<!\S)\S")
_UNSAFE_IN_A_NAME = re.compile(r'[\x00-\x1f<>:"/\\|?*]')
_LONGEST_PATH = 4096


def take_path(text: str) -> tuple[str, Upload | None]:
    """The words before the path that ends `text`, and the file there."""
    for word in _WORD_START.finditer(text, max(0, len(text) - _LONGEST_PATH)):
        typed = text[word.start() :].strip()
        # Dropping a file on a terminal quotes its path, or escapes its spaces.
        for spelling in (typed, typed.strip("'\""), re.sub(r"\\(.)", r"\1", typed)):
            if upload := _upload(spelling):
                return text[: word.start()].strip(), upload
    return text, None


def _upload(spelling: str) -> Upload | None:
    try:
        path = Path(spelling).expanduser()
        if path.is_file():
            return Upload(path.name, path.stat().st_size, partial(asyncio.to_thread, path.read_bytes))
    except (OSError, RuntimeError):  # Too long for a path, or a `~name` that is nobody's.
        pass
    return None


async def saved(answer: Answer | None) -> Answer | None:
    """The answer, saying where its file went."""
    if answer is None or answer.file is None:
        return answer
    try:
        path = await asyncio.to_thread(_write, answer.file)
    except OSError as error:
        return Answer(escape(f"{answer.file.name} could not be saved here: {error.strerror}."), refused=True)
    return replace(answer, text=f"{answer.text}\nSaved as `{path}`".strip(), file=None)


def _write(file: File) -> Path:
    path = wanted = Path(_UNSAFE_IN_A_NAME.sub("_", file.name).strip(". ") or "file")
    numbers = itertools.count(2)
    while True:
        try:
            with path.open("xb") as stream:
                stream.write(file.data)
        except FileExistsError:
            path = wanted.with_stem(f"{wanted.stem}-{next(numbers)}")
        else:
            return path
