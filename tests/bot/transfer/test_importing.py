import asyncio
import json
import time

import pytest

from bot.events import Place, Request, Upload
from bot.formats.importing import read_import
from bot.transfer import planting
from storage import importing
from storage.records import TURN
from storage.tree import RUN_SPAN
from tests.bot.transfer.files import CARD, CHAT, HOST, begin, chat, dump, line, long_chat
from tests.stage import person


async def test_a_chat_goes_on_where_it_stopped(play):
    await begin(play)
    await play.say("Mira", "An earlier story.")
    answer = await play.import_file("admin", "Night at the inn.jsonl", CHAT)

    assert "5 messages, 3 other takes, 1 hidden line, 1 author's note" in answer.text
    rows = play.rows()
    assert (rows.session.title, rows.session.host_id) == ("Night at the inn", "test:admin")
    assert [(m.author_name, m.kind) for m in rows.path] == [
        *(("Wren", ""), ("Mira", ""), ("Tomas", "hidden"), ("Wren", ""), ("Ash", ""))
    ]
    assert rows.path[-1].position // TURN > rows.path[-2].position // TURN
    assert not any(m.author_id.startswith("test:") for m in rows.path)
    assert "The story now stands at" in play.posts[-2].text
    assert "1/2" in play.posts[-1].labels

    await play.press("admin", play.posts[-1], "▶")
    await play.say("Mira", "We take it.")
    prompt = play.model.last.text
    assert all(text in prompt for text in ("Good evening.", "It is damp.", "The ghost is Ash."))
    assert not any(text in prompt for text in ("Good day.", "haunted", "aside", "lying", "earlier story"))
    assert "The Inn" in (await play.command("Mira", "/sessions")).text


async def test_cards_and_books_join_the_channel(play):
    await begin(play)
    book = {"entries": {"0": {"key": ["cellar"], "content": "The cellar floods. {{calc::1}}"}}}
    card = await play.import_file(HOST, "wren.txt", CARD)
    lore = await play.import_file(HOST, "Inn.json", json.dumps(book).encode())
    await play.import_file(HOST, "chat.jsonl", CHAT)
    await play.say("Mira", "To the cellar.")

    assert "Wren" in card.text
    assert "Ignored: unsupported macros" in lore.text
    assert all(text in play.model.last.text for text in ("An innkeeper.", "The cellar floods."))
    assert [m.author_name for m in play.rows().path[:5] if m.character_id] == ["Wren", "Wren"]


@pytest.mark.parametrize("gap", ["\n\n", "\n", " "])
async def test_a_draft_is_cut_into_passages_between_sentences(play, gap):
    await begin(play)
    body = gap.join(f"Sentence {n} of the long night goes on and on." for n in range(600))
    await play.import_file(HOST, "draft.md", f"## One\n\n{body}\n\n## Two\n\nDawn.".encode())

    first, *passages, second, last = play.rows().path
    assert [(m.kind, m.text) for m in (first, second, last)] == [
        *(("chapter", "One"), ("chapter", "Two"), ("prose", "Dawn."))
    ]
    assert all(m.kind == "prose" and len(m.text) <= 5000 and m.text.endswith("on.") for m in passages)
    assert " ".join(m.text for m in passages).split() == body.split()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\xff\xd8\xff\xe0 a photo", "send it as a file"),
        (b'{"spec": "chara_card_v2", "data": {', "JSON"),
        (chat(), "no messages"),
        (chat(line("Mira", "x" * 2_000_001)), "2,000,000 characters"),
    ],
    ids=["photo", "cut", "empty", "huge"],
)
async def test_a_bad_file_changes_nothing(play, data, cause):
    await begin(play)
    before = dump(play)
    answer = await play.import_file(HOST, "file", data)

    assert answer.refused
    assert cause in answer.text
    assert dump(play) == before


async def test_a_missing_large_or_lost_file_is_named_as_such(play):
    async def fail():
        raise OSError

    await begin(play)
    for upload, cause in (
        (None, "with a file"),
        (Upload("a", 10**9, fail), "forktale import"),
        (Upload("a", 1, fail), "could not be downloaded"),
    ):
        answer = await play.hub.command(
            Request(place=play.place, person=person(HOST), upload=upload), "import"
        )
        assert answer.refused
        assert cause in answer.text


async def half_imported(play):
    task = asyncio.create_task(play.import_file(HOST, "long.jsonl", long_chat(6000), wait=False))
    while play.sql.execute("SELECT count(*) FROM messages").fetchone()[0] < 500:  # noqa: ASYNC110
        await asyncio.sleep(0.001)
    return task


async def test_a_long_chat_is_unseen_until_it_is_whole(play):
    await begin(play)
    task = await half_imported(play)
    assert [session.title for session in play.rows().sessions] == ["The Inn"]
    await play.command(HOST, "/note Written meanwhile.", wait=False)
    assert not task.done()
    await task

    rows = play.rows()
    assert rows.sessions[0].note == "Written meanwhile."
    assert play.story() == [f"Line {n}." for n in range(6000)]
    assert all(m.position - rows.runs[m.run_id].start <= RUN_SPAN for m in rows.path)


async def test_rights_lost_during_an_import_undo_it(play):
    await begin(play)
    task = await half_imported(play)
    await play.command("admin", "/new", wait=False)

    assert "Only the host" in (await task).text
    left = dump(play)
    assert [len(left[table]) for table in ("sessions", "topics", "runs", "messages")] == [2, 2, 2, 0]


async def test_a_cancelled_import_leaves_nothing(play):
    await begin(play)
    before = dump(play)
    task = await half_imported(play)
    task.cancel()
    await asyncio.wait([task])

    assert dump(play) == before


async def test_what_a_crash_left_is_swept_once_it_is_old(play):
    await begin(play)
    await play.say("Mira", "Hello.")
    before = dump(play)
    rows = planting.from_chat((await read_import("chat", CHAT)).content, {})
    await importing.stage(play.database, rows, lambda _: None)
    staged = dump(play)

    await importing.sweep(play.database)
    assert dump(play) == staged != before
    assert "chat" not in (await play.command(HOST, "/sessions")).text

    play.sql.execute("UPDATE sessions SET active_at = ? WHERE channel_id = ''", [time.time() - 7200])
    await importing.sweep(play.database)
    assert dump(play) == before
    with pytest.raises(importing.AbandonedError):
        async with play.database.transaction() as db:
            await importing.publish(db, rows["session"][0]["id"], play.place.channel, None)


async def test_a_private_chat_needs_no_story_first(play):
    play.place = Place("test:dm", "test:dm", private=True)
    await play.import_file("Mira", "chat.jsonl", CHAT)

    assert play.story()[-1] == "It is haunted."
