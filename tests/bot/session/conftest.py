import logging

import pytest

from tests.bot.session.play import Play


@pytest.fixture
async def play(tmp_path, caplog):
    async with Play(tmp_path) as running:
        yield running
        running.rows().check_shape()
    assert not [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]
