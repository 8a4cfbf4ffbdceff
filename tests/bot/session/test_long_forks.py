"""A long fork answers before its earlier part is copied."""

import pytest

from bot.commands.buttons import Press
from bot.transfer.exporting import Format
from storage import copying
from storage.records import TURN
from tests.bot.transfer.files import HOST, long_chat

LINES = 2 * (3 * copying.STEP // TURN) + 50


@pytest.fixture
async def story(play):
    await play.command(HOST, "/new")
    await play.import_file(HOST, "long.jsonl", long_chat(LINES))
    await play.say("Mira", "And now?")
    await play.command(HOST, "/compact")
    return play.story()


def forked(play):
    rows = play.rows()
    rows.check_shape()
    return [message for run in rows.chain(rows.sessions[-1].topic_id) for message in rows.inside[run.id]]


async def halt_at_once(play):
    """Fork, and end the copy before it has begun, as a crash would."""
    await play.command(HOST, "/fork", wait=False)
    for task in play.room.tasks:
        task.cancel()
    await play.quiet()


async def test_the_copy_ends_whole_in_order_and_searchable(play, story):
    await play.press(HOST, await play.command(HOST, "/fork"), "Resume it")
    assert play.rows().session.title.startswith("Fork of")
    assert play.story() == story
    assert [message.id for message in forked(play)] == sorted(message.id for message in forked(play))
    assert all(message.indexed for message in forked(play))
    assert not play.sql.execute("SELECT * FROM copies").fetchall()


async def test_a_restart_finishes_the_copy(play, story):
    await halt_at_once(play)
    assert 0 < len(forked(play)) < len(story)
    await play.crash()
    await play.quiet()
    assert [message.text for message in forked(play)] == story
    assert all(message.indexed for message in forked(play))


async def test_a_page_never_gets_half_a_fork(play, story):
    await halt_at_once(play)
    visit = await play.hub.atlas.as_operator(play.rows().sessions[-1].id)
    _, *lines = (await play.hub.atlas.export(visit, Format.JSONL, None)).data.splitlines()
    assert len(lines) == len(story)


async def test_the_original_does_not_change_until_it_is_copied(play, story):
    await halt_at_once(play)
    assert len(forked(play)) < len(story)
    early = play.rows().path[2]
    await play.act(HOST, Press("delete", early.id))
    assert early.text not in play.story()
    assert [message.text for message in forked(play)] == story
