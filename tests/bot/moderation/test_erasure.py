import asyncio
import json
import logging
import random
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from sqlalchemy import JSON, LargeBinary, Text

from bot.errors import Refusal
from bot.events import Place
from bot.moderation.erasure import Outcome, erase, scrub
from bot.moderation.erasure_times import time_range
from storage.erasure import Target
from storage.schema_workers import TRANSIENT, metadata
from storage.search import _codes
from tests import databases
from tests.bot.session.play import Play

MARKER = "zorblax"

# Every column that can hold text is one or the other, so a new one fails here until it is thought about.
ERASED = """
    sessions: title system note agent; topics: name; runs: name; revisions: text; files: text data;
    messages: author_name lore tool_rounds note text attachments reasoning; slots: owed; posts: digest;
    summaries: text; passages: source text; pins: text; personas: name description; usage: person_name;
    audit: actor_name detail before; workspace_files: path data; queued: author_name text attachments;
    live_rounds: uses; questions: text asker_name
"""
NOT_A_PERSONS_WORDS = """
    allowed_spaces: id; proxied_spaces: id; owners: id; preferences: name; receipts: id; channels: id;
    settings: name value; library: kind name data avatar original; standings: kind subject detail;
    sessions: mode model last_deletion pauses canon soul queue;
    messages: role status kind; revisions: replaced_by;
    files: digest; slots: kind; posts: speaker voice; summaries: state children; contests: takes;
    usage: action provider model; spending: account; audit: action; questions: kind
"""


@pytest.fixture
async def play(tmp_path, caplog):
    async with Play(tmp_path) as running:
        yield running
        running.rows().check_shape()
    assert not [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]


def named(listing):
    tables = (part.split(":") for part in listing.split(";"))
    return {(table.strip(), column) for table, columns in tables for column in columns.split()}


def textual():
    kinds = Text | JSON | LargeBinary
    return {(t.name, c.name) for t in metadata.tables.values() for c in t.c if isinstance(c.type, kinds)}


def holding(play, word=MARKER):
    query = 'SELECT "{1}" FROM {0}'
    return {
        pair for pair in textual() if word in str(play.sql.execute(query.format(*pair)).fetchall()).lower()
    }


def on_disk(folder, word=MARKER):
    """Read by another process, because closing a file here would drop SQLite's locks on it."""
    if databases.SERVER:  # A server's files are out of reach, so only its rows can be checked.
        return str(databases.contents(folder)).lower().count(word)
    count = "open(file, 'rb').read().lower().count(sys.argv[1].encode())"
    script = f"import sys; print(sum({count} for file in sys.argv[2:]))"
    return int(
        subprocess.check_output([sys.executable, "-S", "-c", script, word, *folder.glob("forktale.db*")])
    )


async def forget(play, name="Mira"):
    answer = await play.press(name, await play.command(name, "/privacy forget"), "Forget")
    assert not answer.refused, answer.text
    return answer


async def purge(play, what):
    preview = await play.command("admin", f"/mod purge {what}")
    assert not preview.refused, preview.text
    answer = await play.press("admin", preview, "Erase")
    assert not answer.refused, answer.text
    return preview


def test_every_column_that_can_hold_text_is_accounted_for():
    # What workers pass to each other is deleted once handled, which their own tests check.
    unknown = (
        {pair for pair in textual() if pair[0] not in TRANSIENT} - named(ERASED) - named(NOT_A_PERSONS_WORDS)
    )
    assert {(table, column) for table, column in unknown if not column.endswith("_id")} == set()


async def test_forgetting_leaves_no_trace_anywhere_and_others_intact(play, tmp_path):
    play.platform.threads = True
    await play.set(control="anyone")
    play.model.will_say(f"Rain falls. You whisper {MARKER}.", "Bells ring.", "Owls call.")
    post = await play.say("Mira", f"{MARKER} is my secret", files={f"{MARKER}.txt": MARKER.encode()})
    await play.edit_post(post, f"{MARKER} was my secret")
    await play.say("Tomas", "I light the lantern.", files={"map.txt": b"A northern pass."})
    for line in (
        f"/edit Bells toll {MARKER}ish.",
        f"/pin {MARKER} lives",
        f"/persona {MARKER}",
        f"/note {MARKER}",
    ):
        assert not getattr(await play.command("Mira", line), "refused", False)
    await play.say("Mira", "Onward.", files={"map.txt": b"A northern pass."})
    await play.say("Tomas", "I follow.")
    play.model.will_say(f"They spoke of {MARKER}.")
    await play.command("admin", "/compact")
    await play.command("admin", f"/summary edit The host insists. Mira said {MARKER}.")
    await play.command("Tomas", "/fork")
    await play.command("Mira", f"/system Serve {MARKER}.")
    await play.command("admin", "/system Be brief.")
    session = play.rows().session.id
    await play.command("Mira", f"/topic {MARKER}")
    await play.command("admin", "/topics resume 1")
    rounds = json.dumps([[{"id": "1", "name": "recall", "arguments": "", "result": MARKER}]])
    reply = play.rows().path[-1].id
    values = {"word": MARKER, "data": MARKER.encode(), "rounds": rounds, "session": session, "reply": reply}
    for statement in (
        "UPDATE messages SET reasoning = :word, tool_rounds = :rounds WHERE role = 'assistant'",
        "UPDATE usage SET person_name = :word WHERE person_id = 'test:mira'",
        "UPDATE runs SET name = :word WHERE parent_id IS NOT NULL",
        "INSERT INTO workspace_files VALUES (:session, 'a.md', 9, :reply, :data)",
        "INSERT INTO live_rounds VALUES (:reply, 1, :rounds)",
        "INSERT INTO questions VALUES (1, :reply, 'call', :word, 0, 'test:mira', :word, 0)",
        "INSERT INTO queued (id, session_id, author_id, author_name, text, steers) "
        "VALUES (:session, :session, 'test:mira', :word, :word, false)",
    ):
        play.sql.execute(statement, values)
    assert len(holding(play)) >= 20 and on_disk(tmp_path)
    topic = play.rows().session.topic_id
    spent = play.sql.execute("SELECT * FROM spending").fetchall()

    await forget(play)
    await asyncio.gather(*(done.wait() for done in play.hub._core.boards["test"].pending()))

    assert holding(play) == set()
    assert on_disk(tmp_path) == 0
    (code,) = _codes(topic, [MARKER])
    if not databases.SERVER:
        assert not play.sql.execute("SELECT rowid FROM passage_terms(?)", [str(code)]).fetchall()
    assert not play.sql.execute("SELECT 1 FROM term_counts WHERE term = ?", [code]).fetchall()
    assert on_disk(tmp_path, str(code)) == 0
    assert not [post.view for post in play.platform.shown.values() if MARKER in repr(post.view)]
    assert play.story()[:3] == ["Rain falls.", "I light the lantern.", "Bells ring."]
    assert play.sql.execute("SELECT text FROM files").fetchall() == [("A northern pass.",)]
    assert play.sql.execute("SELECT * FROM spending").fetchall() == spent
    assert "lantern" in (await play.command("Tomas", "/find lantern")).text
    await play.say("Tomas", "And then?")
    assert MARKER not in play.model.last.text
    assert "The host insists." in play.model.last.text and "Be brief." in play.model.last.text


async def test_a_reply_in_flight_cannot_write_it_back(play, tmp_path):
    await play.say("Tomas", "Hello.")
    play.model.holding = True
    play.model.will_say(f"{MARKER[:6]} {MARKER}")
    await play.say("Mira", MARKER)
    await forget(play)
    await play.release()

    assert play.story() == ["Hello.", "Reply 1."]
    assert on_disk(tmp_path, MARKER[:6]) == 0


async def test_a_fork_loses_the_echo_of_a_message_that_it_never_held(play):
    play.model.will_say(f"Indeed. {MARKER} it is.")
    await play.delete_post(await play.say("Mira", MARKER))
    await play.command("Tomas", "/fork")
    await forget(play)

    assert holding(play) == set()
    assert play.kept() == {"Indeed."}


async def test_a_purge_keeps_to_its_person_channel_space_and_preview(play):
    hall = play.place
    for play.place in (Place("test:far", "test:far"), Place(hall.space, "test:yard"), hall):
        await play.say("Mira", f"In {play.place.channel}.")
    preview = await play.command("admin", "/mod purge test:mira 1h")
    assert "**1 message**" in preview.text
    await play.say("Mira", "Afterwards.")
    assert (await play.press("Tomas", preview, "Erase")).refused
    assert holding(play, "in test:hall")

    await play.press("admin", preview, "Erase")
    assert (
        not holding(play, "in test:hall") and holding(play, "in test:yard") and "Afterwards." in play.story()
    )

    await purge(play, "10m space")
    assert play.story() == []
    assert not holding(play, "in test:yard") and holding(play, "in test:far")


async def test_a_purge_that_a_crash_cut_off_is_finished_by_repeating_it(play, tmp_path):
    await play.say("Tomas", "Hello.")
    for steps in range(0, 900, 150):
        play.model.will_say(f"So. {MARKER}{steps}!")
        await play.say("Mira", f"{MARKER}{steps}")
        preview = await play.command("admin", "/mod purge test:mira")
        pressed = asyncio.create_task(play.press("admin", preview, "Erase", wait=False))
        for _ in range(steps):
            await asyncio.sleep(0)
        pressed.cancel()
        await asyncio.wait([pressed])
        await play.crash()
        await play.press("admin", preview, "Erase")
        assert holding(play) == set()
    assert on_disk(tmp_path) == 0
    assert play.story() == ["Hello.", "Reply 1.", *["So."] * 6]


@databases.sqlite_only
async def test_traces_that_had_to_wait_go_when_the_bot_stops(play, tmp_path):
    await play.say("Mira", MARKER)
    async with play.database.snapshot() as connection:
        await connection.exec_driver_sql("SELECT * FROM messages")
        await erase(play.hub._core, Target(play.place.space, person="test:mira"), Outcome())
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(scrub(play.hub._core), 0.05)
    assert on_disk(tmp_path)
    await play.crash()
    assert on_disk(tmp_path) == 0


@databases.sqlite_only
async def test_the_log_is_emptied_only_once_a_long_read_has_ended(play):
    async with play.database.snapshot() as connection:
        await connection.exec_driver_sql("SELECT * FROM messages")
        await play.say("Mira", "Hello.")
        assert not await play.database.empty_log(0)
    assert await play.database.empty_log(0)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("30m", "10 11:30 10 12:00"),
        ("last 2 days", "08 12:00 10 12:00"),
        ("1h30m", "10 10:30 10 12:00"),
        ("the past hour", "10 11:00 10 12:00"),
        ("yesterday", "09 00:00 10 00:00"),
        ("9:00-10:15", "10 09:00 10 10:16"),
        ("from 11pm to 1am", "09 23:00 10 01:01"),
        ("between 3h ago and 1h ago", "10 09:00 10 11:00"),
        ("2026-05-01 to 2026-05-02", "01 00:00 03 00:00"),
        ("since 2026-05-03 14:00", "03 14:00 10 12:00"),
    ],
)
def test_times_are_read_as_people_type_them(typed, expected):
    found = time_range(typed, datetime(2026, 5, 10, 12, tzinfo=UTC))
    assert " ".join(f"{end:%d %H:%M}" for end in found) == expected


@pytest.mark.parametrize(
    "typed", ["Mira", "5", "25:00", "2026-13-01", "2031-01-01", "1h to 2h", "99999 months", "the"]
)
def test_an_unclear_time_is_refused(typed):
    with pytest.raises(Refusal):
        time_range(typed, datetime(2026, 5, 10, 12, tzinfo=UTC))


@databases.sqlite_only
async def test_no_copy_stays_where_sqlite_once_moved_a_row(play, tmp_path):
    """Rows that grow push their neighbours to other pages, and `secure_delete` misses what those leave."""
    chance = random.Random(0)
    play.sql.executescript("PRAGMA secure_delete = ON; BEGIN")
    for key in range(0, 4000, 2):
        text = MARKER * (key % 6 == 0) + "x" * chance.randint(20, 400)
        play.sql.executemany("INSERT INTO revisions VALUES (?, 0, '', ?)", [(key, text), (key + 1, "")])
        for size in (1, 2, 3):
            grown = "y" * size * chance.randint(50, 400), key + 1 - 2 * chance.randint(0, 2)
            play.sql.execute("UPDATE revisions SET text = ? WHERE id = ?", grown)
    play.sql.execute("UPDATE revisions SET text = '' WHERE id % 6 = 0")
    play.sql.execute("COMMIT")
    play.sql.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    assert on_disk(tmp_path)

    await forget(play)
    assert on_disk(tmp_path) == 0
