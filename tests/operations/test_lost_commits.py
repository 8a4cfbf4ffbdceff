"""PostgreSQL commits, and the connection breaks before its answer arrives."""

import asyncio
import contextlib

import pytest
from sqlalchemy import make_url

from tests import databases
from tests.harness import until
from tests.stage import Stage


class Relay:
    """Passes everything on, but for the answer to one commit."""

    def __init__(self, url):
        self.url, self.commits_left = make_url(url), -1

    async def serve(self, reader, writer):
        answers, server = await asyncio.open_connection(self.url.host, self.url.port or 5432)
        await asyncio.gather(self.pump(reader, server), self.pump(answers, writer, watched=True))

    async def pump(self, source, sink, *, watched=False):
        with contextlib.closing(sink), contextlib.suppress(ConnectionError):
            while data := await source.read(65_536):
                if watched and b"COMMIT\0" in data:
                    self.commits_left -= 1
                    if self.commits_left == 0:
                        return
                sink.write(data)


@databases.postgres_only
@pytest.mark.parametrize("lost", [1, 2, 3])
async def test_whichever_commit_of_a_turn_is_in_doubt_the_story_goes_on(model, tmp_path, caplog, lost):
    stage = Stage(tmp_path, models={"main": model.config() | {"context_window": 128_000}})
    url, relay = stage.url, Relay(stage.url)
    async with await asyncio.start_server(relay.serve, "127.0.0.1", 0) as server:
        through = relay.url.set(host="127.0.0.1", port=server.sockets[0].getsockname()[1])
        stage.url = through.update_query_dict({"sslmode": "disable"}).render_as_string(hide_password=False)
        async with stage:
            relay.commits_left = lost
            await stage.say("Mira", "I knock.")
            await until(lambda: relay.commits_left <= 0)
            await stage.say("Mira", "I knock again.")

            assert [post.view.streaming for post in stage.posts] == [False, False]
            assert stage.posts[-1].text == f"Reply {len(model.requests)}."

    assert model.last_prompt.count("I knock.") == 1
    assert databases.query(url, "SELECT 1 FROM messages WHERE status = 'streaming'") == []
    assert databases.query(url, "SELECT count(*) FROM usage GROUP BY message_id HAVING count(*) > 1") == []
    assert not [record for record in caplog.records if record.levelname == "ERROR"]
