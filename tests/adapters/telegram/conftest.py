import pytest

from tests.emulators.models import ModelEmulator
from tests.emulators.telegram import TelegramEmulator
from tests.harness import Bot


@pytest.fixture
async def chat():
    async with TelegramEmulator() as emulator:
        yield emulator


@pytest.fixture
async def model():
    async with ModelEmulator() as emulator:
        yield emulator


@pytest.fixture
async def bot(chat, model, tmp_path):
    """A test that expects Telegram to refuse a call takes it out of `chat.rejected`."""
    async with Bot(chat, model, tmp_path) as running:
        yield running
    assert chat.rejected == []
