"""What crosses spaces also crosses workers."""

import asyncio
import json
import logging
import re

import aiohttp
import pytest

from tests import databases
from tests.emulators.models import Script
from tests.harness import until
from tests.workers.conftest import Team, says
from tests.workers.fleet import TOKEN, soon

pytestmark = databases.postgres_only


@pytest.fixture(autouse=True)
def _no_errors(caplog):
    yield
    assert not [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


async def next_event(response, kind):
    async with asyncio.timeout(20):
        async for line in response.content:
            if line.startswith(b"data:") and (event := json.loads(line[5:]))["type"] == kind:
                return event
    raise AssertionError(f"The stream ended with no {kind}.")


async def test_a_private_chat_its_link_and_its_erasure_reach_another_workers_group(chat, model, tmp_path):
    async with Team(chat, model, tmp_path) as team, aiohttp.ClientSession() as client:
        far, near = team.group_of(team.other("@mira")), team.group_of(team.owner("@mira"))
        for group in (far, near):
            await chat.say(group, "mira", "I am Zorblax.")
            await says(chat, group, "Reply")
        await chat.command(far, "mira", "web")
        await says(chat, far, "private chat")
        await chat.command("@mira", "mira", "web")
        key = re.search(r"key=(\w+)", (await says(chat, "@mira", "#key=")).text)[1]
        await until(lambda: all(worker.notes.keys("link") for worker in team.workers))

        for page in team.pages.values():
            async with client.get(f"{page}/api/sessions", headers=bearer(key)) as response:
                (listed,) = (await response.json())["sessions"]
            query = f"SELECT channel_id FROM sessions WHERE id = {listed['session_id']}"
            assert team.value(query) == f"telegram:{chat._open(far).raw['id']}"
        assert team.value(f"SELECT count(*) FROM notes WHERE key || value LIKE '%{key}%'") == 0

        await chat.command("@mira", "mira", "privacy forget")
        await chat.press(await says(chat, "@mira", "cannot be undone"), "Forget", "mira")
        assert "2 messages from 2 stories" in (await says(chat, "@mira", "I have forgotten you")).text
        assert team.value("SELECT count(*) FROM messages WHERE text LIKE '%Zorblax%'") == 0
        await soon(lambda: team.value("SELECT count(*) FROM handovers") == 0)
        await soon(lambda: team.value("SELECT count(*) FROM notes WHERE lower(value) LIKE '%mira%'") == 0)


async def test_any_worker_streams_a_session_and_stops_it(chat, model, tmp_path):
    async with Team(chat, model, tmp_path) as team, aiohttp.ClientSession(headers=bearer(TOKEN)) as client:
        await chat.say("hall", "mira", "Begin.")
        await says(chat, "hall", "Reply")
        page = team.pages[team.other("hall")]
        session = f"{page}/api/sessions/{team.value('SELECT id FROM sessions')}"
        model.will_say(held := Script("The door creaks open slowly.", hold_after=3))

        async with client.post(f"{session}/chat", json={"message": "I knock."}) as stream:
            assert (await next_event(stream, "chunk"))["content"].startswith("The")
            async with client.post(f"{session}/commands", json={"command": "/stop"}) as response:
                assert response.status == 200
            await next_event(stream, "done")
        assert held.held.is_set()
        await says(chat, "hall", "The door creaks")

        (room,) = team.tenure("hall").core.rooms.values()
        async with client.get(f"{session}/chat") as stream:
            await until(lambda: room.watchers)
            stream.close()
        await until(lambda: not room.watchers)

        for page in team.pages.values():
            async with client.post(f"{page}/api/sessions", json={"title": "New"}) as response:
                made = (await response.json())["session_id"]
            for path, status in ((f"{made}/info", 200), ("7/info", 404), (f"{made}/messages?limit=0", 422)):
                async with client.get(f"{page}/api/sessions/{path}") as response:
                    assert response.status == status
            async with client.get(f"{page}/api/sessions", headers=bearer("wrong")) as response:
                assert response.status == 401

        async with client.get(f"{session}/chat") as stream:
            await until(lambda: room.watchers)
            await team.stop(team.owner("hall"))
            await asyncio.wait_for(stream.read(), 20)
        async with client.get(f"{session}/info") as response:
            assert response.status == 200


async def test_one_claim_makes_an_owner_on_every_worker(chat, model, tmp_path):
    async with Team(chat, model, tmp_path, access={"open": False}) as team:
        code = team.value("SELECT value FROM notes WHERE kind = 'code'")
        first, second = map(team.group_of, team.workers)
        await chat.command(first, "mira", "claim", code)
        await says(chat, first, "You are an owner")
        await until(lambda: team.workers[1].notes.keys("owner"))
        await chat.command(second, "tobin", "claim", code)
        await says(chat, second, "Only an owner")
        await chat.command(second, "mira", "claim")
        await says(chat, second, "You are an owner")

        model.will_say(held := Script("A long tale begins.", hold_after=2))
        await chat.say(second, "tobin", "Go on.")
        await held.held.wait()
        await chat.command(first, "mira", "mod spaces", f"remove {chat._open(second).raw['id']}")
        await says(chat, second, "Stopped by the bot's owner")


async def test_a_group_takes_its_story_to_its_new_ids_worker(chat, model, tmp_path):
    async with Team(chat, model, tmp_path) as team:
        for number in range(40):
            chat.basic_group(group := f"old{number}")
            await chat.say(group, "mira", f"The word is w{number}x.")
            await says(chat, group, "Reply")
            before = team.owner(group)
            await chat.migrate(group)
            model.will_say("Moved.")
            await chat.say(group, "mira", "What was the word?")
            await says(chat, group, "Moved.")
            assert f"w{number}x" in model.last_prompt
            if team.owner(group) is not before:
                return
        raise AssertionError("No group changed its worker.")
