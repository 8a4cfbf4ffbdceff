"""Real processes, one killed and one frozen. benchmarks/workers.py does the same at full size."""

import pytest

from benchmarks import workers
from tests import databases

pytestmark = databases.postgres_only


@pytest.mark.parametrize("platform", ["discord", "webhook"])
async def test_sessions_move_with_one_writer_and_nothing_lost(platform, tmp_path):
    found = await workers.failover(platform, tmp_path, channels=24, calm=1)

    assert {name: found[name] for name in workers.FAULTS if found[name]} == {}
    assert found["rows written by the owner"] > found["posts"] > 48
    assert found["partitions that the thawed one got back"] > 0
