import pytest

from benchmarks import kills
from tests.databases import sqlite_only


@sqlite_only
@pytest.mark.parametrize("platform", kills.PLATFORMS)
async def test_sigkill_under_load_loses_nothing_and_repeats_no_turn(platform, tmp_path):
    counts = await kills.measure(platform, tmp_path, kills=3, channels=4, longest_life=2)

    assert {name: counts[name] for name in kills.FAULTS} == dict.fromkeys(kills.FAULTS, 0)
    assert counts["posts"] > 8
    assert platform == "telegram" or counts["replies posted twice"] == 0
