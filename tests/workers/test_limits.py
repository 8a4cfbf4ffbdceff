"""Spending and request limits hold across workers."""

import asyncio

import pytest

from bot.moderation.ledger import LimitError
from bot.moderation.limits import EVERYTHING, Limit
from bot.workers.partitions import Kind, partition_of, quota
from tests import databases
from tests.emulators.models import Script
from tests.harness import until
from tests.workers.conftest import Team, says
from tests.workers.fleet import soon


@databases.postgres_only
async def test_200_requests_on_three_workers_stay_within_a_budget_for_10(chat, model, tmp_path):
    each = 1000  # The prompt and the reply together.
    model.will_say(*[Script("word " * 900)] * 200)
    limits = {"enabled": True, "requests_per_minute": 1000, "total_daily_tokens": 10 * each}
    models = {"main": model.config() | {"context_window": 128_000, "max_output_tokens": 900}}
    async with Team(chat, model, tmp_path, 3, limits=limits, models=models) as team:
        for number in range(200):
            await chat.say(f"hall{number}", "mira", "Tell a long tale.")
        await soon(lambda: team.value("SELECT count(*) FROM messages WHERE role = 'user'") == 200, 60)
        await soon(lambda: not team.value("SELECT count(reply_due) FROM sessions"), 60)
        await soon(lambda: not team.value("SELECT count(*) FROM messages WHERE status = 'streaming'"), 60)
        await soon(lambda: not team.value("SELECT count(*) FROM holds"))

        billed = team.value("SELECT sum(input_tokens + output_tokens) FROM usage")
        assert 8 * each < billed <= 10 * each
        assert team.value("SELECT tokens FROM spending WHERE account = 'all'") == billed
        assert 9 <= len(model.requests) < 20


@databases.postgres_only
async def test_a_dead_workers_hold_is_freed_and_requests_are_counted_together(chat, model, tmp_path):
    async with Team(chat, model, tmp_path, limits={"enabled": True, "requests_per_minute": 2}) as team:
        here, there = map(team.group_of, team.workers)
        for group in (here, there):
            await chat.say(group, "mira", "Hello.")
            await says(chat, group, "Reply")
        await until(lambda: len(team.workers[0].requests._times[f"person {chat.person_id('mira')}"]) == 2)
        await chat.say(here, "mira", "A third time.")
        await says(chat, here, "2 requests a minute")

        dying, living = (team.tenure(group).core.ledger for group in (here, there))
        call = ["x"], [Limit("x", "tokens", "day", 1000, "")], None, 500, 400
        await dying.reserve(*call)
        waiting = asyncio.create_task(living.reserve(*call))
        await until(lambda: living._near_a_limit)
        assert not waiting.done()
        await team.stop(team.workers[0])
        assert (await asyncio.wait_for(waiting, 20)).most_output == 400
        with pytest.raises(LimitError):
            await living.reserve([EVERYTHING], [Limit(EVERYTHING, "tokens", "day", 100, "")], None, 500, 400)


@pytest.mark.parametrize(("total", "members"), [(12, 5), (3, 3), (1, 4), (2, 3), (16, 1)])
def test_quotas_cover_every_partition_evenly_and_leave_the_remainder_where_it_is(total, members):
    workers = range(100, 100 + members)
    owners = dict.fromkeys(range(total), workers[-1])
    quotas = [quota(worker, workers, owners, total) for worker in workers]
    assert sum(quotas) == total
    assert quotas[-1] == max(quotas) <= min(quotas) + 1


def test_a_discord_space_belongs_to_the_shard_that_hears_it():
    space, totals = f"discord:{(7 << 22) + 99}", {Kind.DISCORD: 4}
    assert str(partition_of(space, False, totals)) == "discord/3"
    assert str(partition_of(space, True, totals)) == "discord/0"
    assert str(partition_of("telegram:5", True, totals)) == "rest/0"
