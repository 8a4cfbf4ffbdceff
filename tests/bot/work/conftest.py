import logging

import pytest

from tests.working import workplace


@pytest.fixture(autouse=True)
def nothing_goes_wrong(model, caplog):
    yield
    assert not [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]


@pytest.fixture
async def stage(model, tmp_path):
    async with workplace(tmp_path, model) as running:
        yield running
    assert model.rejected == []
