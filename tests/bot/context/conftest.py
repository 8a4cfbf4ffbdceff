import pytest

from tests.storyteller import Storyteller


@pytest.fixture
async def model():
    async with Storyteller() as emulator:
        yield emulator
