"""What each release wrote still opens."""

import shutil

import pytest

from adapters.cli import backups
from adapters.cli.config import Config
from storage import migrations
from tests import databases
from tests.bot.session.play import Play
from tests.storage import sample


@pytest.mark.parametrize("revision", migrations.known())
async def test_a_database_of_each_format_is_found_whole(revision, tmp_path, url):
    file = shutil.copy(sample.SAMPLES / f"{revision}.db", tmp_path / "forktale.db")
    if databases.SERVER:
        await backups.back_up(Config(storage={"url": f"sqlite:///{file}"}), tmp_path / "moved")
        await backups.restore(Config(storage={"url": url}), tmp_path / "moved")

    async with Play(tmp_path) as play:
        play.rows().check_shape()
        await sample.check(play)
