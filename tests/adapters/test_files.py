"""Files into and out of a command, on each platform. `/mirror` stands for any command that has them."""

import asyncio

import pytest

from adapters.terminal.lines import Lines
from adapters.terminal.platform import Terminal
from adapters.terminal.transcript import Transcript
from bot.commands.catalogue import COMMANDS
from bot.commands.registry import Command, Later
from bot.delivery.platform import Answer, File
from tests.emulators.discord import DiscordEmulator
from tests.emulators.telegram import TelegramEmulator
from tests.harness import Bot, until
from tests.stage import Stage

HALL = "hall"


@pytest.fixture(autouse=True)
def gate(monkeypatch):
    """`/mirror` answers with its file backwards, once this is set."""
    opened = asyncio.Event()
    opened.set()

    async def mirror(_scene, call):
        async def work():
            await opened.wait()
            data = await call.upload.read()
            return Answer(f"Mirrored **{call.upload.name}**.", file=File("雨 tale.md", data[::-1]))

        return Later(work)

    command = Command("mirror", "Mirror a file.", mirror, "People", takes_file=True)
    monkeypatch.setitem(COMMANDS, "mirror", command)
    return opened


@pytest.fixture(params=[DiscordEmulator, TelegramEmulator], ids=lambda kind: kind.name)
async def chat(request, model, tmp_path):
    async with request.param(limits=False) as emulator, Bot(emulator, model, tmp_path):
        yield emulator


def files(chat):
    return [post.file for post in chat.posts(HALL) if post.file]


def shows(chat, words):
    return any(post.ours and words in post.text for post in chat.posts(HALL))


async def test_a_slow_command_gets_its_file_and_sends_one_while_the_channel_goes_on(chat, gate):
    gate.clear()
    await chat.command(HALL, "Mira", "mirror", file=("card.png", b"\x00abc"))
    await chat.say(HALL, "Tobin", "Meanwhile.")
    await until(lambda: shows(chat, "Reply 1."))

    gate.set()

    assert await until(lambda: files(chat)) == [("雨 tale.md", b"cba\x00")]
    assert shows(chat, "card.png")
    assert chat.rejected == []


async def test_a_failed_upload_is_told_to_the_asker(chat):
    chat.upload_limit = 2

    await chat.command(HALL, "Mira", "mirror", file=("card.png", b"abc"))

    await until(lambda: shows(chat, "雨 tale.md could not be sent"))
    assert not shows(chat, "Mirrored")


async def test_on_telegram_a_command_may_reply_to_its_file_even_a_photo(model, tmp_path):
    async with TelegramEmulator(limits=False) as chat, Bot(chat, model, tmp_path):
        photo = await chat.say(HALL, "Mira", "", mention=False, file=("card.jpg", b"abc"))
        chat.flood(HALL, 1)

        await chat.command(HALL, "Mira", "mirror", target=photo)

        assert await until(lambda: files(chat)) == [("雨 tale.md", b"cba")]
        assert shows(chat, "photo.jpg")


async def test_the_terminal_reads_a_path_and_overwrites_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my card.png").write_bytes(b"abc")
    (tmp_path / "雨 tale.md").write_bytes(b"mine")
    terminal = Terminal(lambda *_: asyncio.sleep(0), live=False)
    async with Stage(tmp_path, platform=terminal) as stage:
        lines = Lines(stage.hub, terminal, Transcript())

        assert "雨 tale-2.md" in (await lines.send("/mirror 'my card.png'")).text
        assert "no file at lost.png" in (await lines.send("/mirror lost.png")).text

    assert (tmp_path / "雨 tale.md").read_bytes() == b"mine"
    assert (tmp_path / "雨 tale-2.md").read_bytes() == b"cba"
