import asyncio
import sys
import zipfile
from pathlib import Path

import pytest

from tests import databases
from tests.bot.session.play import Play
from tests.bot.transfer.files import CARD, CHAT, HOST, begin

FORKTALE = str(Path(sys.executable).with_name("forktale"))


@pytest.fixture
def forktale(tmp_path):
    """Its config names a model that cannot be opened."""
    (tmp_path / "own.toml").write_text(
        f'[storage]\nurl = "{databases.url(tmp_path)}"\n'
        '[models.main]\nprovider = "local"\nmodel = "no.gguf"\n'
    )
    (tmp_path / "Inn.jsonl").write_bytes(CHAT)
    (tmp_path / "wren.json").write_bytes(CARD)

    async def run(line, status=0):
        pipes = dict.fromkeys(("stdout", "stderr"), asyncio.subprocess.PIPE)
        arguments = [*line.split(), "--config", "own.toml"]
        process = await asyncio.create_subprocess_exec(FORKTALE, *arguments, cwd=tmp_path, **pipes)
        out, errors = (data.decode() for data in await process.communicate())
        assert process.returncode == status, errors
        return out, errors

    return run


async def test_a_chat_goes_in_and_comes_out(forktale, tmp_path):
    out, progress = await forktale("import Inn.jsonl")
    assert "Imported the chat Inn" in out
    assert "Stored 8 of 8 messages" in progress

    (out, _), _ = await asyncio.gather(forktale("export backup"), forktale("export --output inn.epub"))
    assert "Inn.backup.jsonl" in out
    assert b"The ghost is Ash." in (tmp_path / "Inn.backup.jsonl").read_bytes()
    assert zipfile.ZipFile(tmp_path / "inn.epub").read("mimetype") == b"application/epub+zip"


async def test_a_running_bot_loses_nothing(forktale, tmp_path):
    async with Play(tmp_path) as play:
        await begin(play)
        play.model.holding = True
        await play.say("Mira", "Hello.")

        (out, _), (_, wrong), (_, missing) = await asyncio.gather(
            forktale("import Inn.jsonl --channel test:hall"),
            forktale("export --channel test:hell", status=1),
            forktale("import nothing.png", status=1),
        )
        assert "send /sessions 2 in test:hall" in out
        assert wrong.startswith("There is no channel test:hell; --channel takes test:hall (")
        assert missing == "Cannot read nothing.png (No such file or directory).\n"
        assert [m.status for m in play.rows().messages.values()].count("streaming") == 1

        await play.release()
        await play.say("Mira", "Still the old story.")
        await play.command(HOST, "/sessions 2")
        assert play.posts[-1].text == "It is haunted."
        await play.command(HOST, "/sessions 1")
        assert play.story() == ["Hello.", "Reply 1.", "Still the old story.", "Reply 2."]

        out, _ = await forktale("import wren.json --channel test:hall")
        assert "restart it" in out
        await play.crash()
        await play.quiet()
        assert play.posts[-1].text == "Welcome."
