"""A partition has one writer, and moves when its worker leaves or is cut off."""

import asyncio

import pytest

from bot.workers.share import MovingError
from storage import spaces, workers
from tests import databases
from tests.emulators.models import Script
from tests.harness import until
from tests.operations.test_outages import server_away
from tests.workers.conftest import Team, says

pytestmark = databases.postgres_only


async def test_a_new_tenure_waits_for_the_old_ones_write_and_refuses_its_next(chat, model, tmp_path):
    async with Team(chat, model, tmp_path, 1) as team:
        old = team.tenure("hall")

        async def take_over():
            async with old.worker.database.transaction() as db:
                workers.begin_tenure(db, *old.partition, old.total, holder=1)

        async with old.database.transaction() as db:
            spaces.add_owner(db, "telegram:1")
            await spaces.claimed_owners(db)
            taking = asyncio.create_task(take_over())
            await until(
                lambda: team.value("SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'")
            )
            assert not taking.done()
        await taking
        with pytest.raises(MovingError):
            async with old.database.transaction() as db:
                spaces.add_owner(db, "telegram:2")
        assert databases.query(team.url, "SELECT id FROM owners") == [("telegram:1",)]

        await chat.say("hall", "mira", "Are you back?")
        await says(chat, "hall", "Reply")
        assert team.tenure("hall") is not old


async def test_a_reply_outlasts_a_lost_database_and_a_sigterm(chat, model, tmp_path):
    async with Team(chat, model, tmp_path) as team:
        model.will_say(cut := Script("Cut off nowhere.", hold_after=2))
        await chat.say("hall", "mira", "One.")
        await cut.held.wait()
        await until(lambda: team.value("SELECT count(*) FROM messages WHERE text LIKE 'Cut%'"))
        tenure = team.tenure("hall")
        others = "datname = current_database() AND pid <> pg_backend_pid()"
        team.value(f"SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE {others}")
        cut.release()
        await says(chat, "hall", "Cut off nowhere.")
        assert team.tenure("hall") is tenure
        await team.settled()

        model.will_say(whole := Script("Told to its very end.", hold_after=2))
        await chat.say("hall", "mira", "Two.")
        await whole.held.wait()
        leaving = team.owner("hall")
        leaving.grace = 30
        await until(lambda: len(leaving.tenures) == 1)
        await chat.say("hall", "mira", "Three.")
        whole.release()
        await team.tasks[leaving]
        await says(chat, "hall", "Told to its very end.")
        await says(chat, "hall", "Reply 3.")


async def test_a_worker_that_is_stopped_in_an_outage_waits_to_store_its_reply(chat, model, tmp_path, caplog):
    async with Team(chat, model, tmp_path, 1) as team:
        model.will_say(script := Script("Told to its very end.", hold_after=2))
        await chat.say("hall", "mira", "One.")
        await script.held.wait()
        await until(lambda: team.value("SELECT count(*) FROM messages WHERE text LIKE 'Told%'"))
        (worker,) = team.workers
        with server_away(team):
            worker.grace = 30
            await until(lambda: "Lost its place" in caplog.text)
            script.release()
        await team.tasks[worker]
        assert team.value("SELECT text FROM messages WHERE role = 'assistant'") == "Told to its very end."


async def test_a_worker_that_may_have_been_replaced_tells_of_no_outage(chat, model, tmp_path):
    async with Team(chat, model, tmp_path) as team:
        await chat.say("hall", "mira", "One.")
        reply, tenure = await says(chat, "hall", "Reply"), team.tenure("hall")
        (place,) = (room.place for room in tenure.core.rooms.values())
        with server_away(team):
            await until(tenure.may_be_replaced)
            await tenure.hub.tell_of_outage(place)
        assert chat.posts("hall")[-1] is reply
