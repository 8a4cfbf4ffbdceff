import gc
import logging

import pytest

from tests import databases
from tests.emulators.models import ModelEmulator
from tests.stage import Stage


def pytest_collection_finish():
    """Or the collector would go through every imported library, again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session", autouse=True)
def _databases_of_the_run():
    with databases.dropping():
        yield
    databases.finish()


@pytest.fixture(autouse=True)
def _databases_of_the_test():
    with databases.dropping():
        yield


@pytest.fixture
async def model():
    async with ModelEmulator() as emulator:
        yield emulator


@pytest.fixture
async def stage(model, tmp_path, caplog):
    main = model.config() | {"context_window": 128_000}
    async with Stage(tmp_path, models={"main": main, "spare": main}) as running:
        yield running
    assert not [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]
