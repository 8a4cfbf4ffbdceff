import copy
import gzip
import random

import pytest

from bot.formats.imported import Backup
from bot.formats.limits import UnreadableError
from bot.transfer.restoring import from_backup
from tests.bot.transfer.files import CARD, HOST, begin, dump, exported, jsonl, long_chat, read_jsonl

SECRETS = (b"Wren is a ghost", b"a twist", b"Be terse", b"crypt", b"Thinking")


@pytest.fixture
async def full(play):
    """A story that has some of everything."""
    await begin(play)
    await play.import_file(HOST, "wren.json", CARD)
    play.model.will_say("First take.", "Second take.", "Doomed take.", "Doomed reply.")
    for name, move in (
        *((HOST, line) for line in ("/system Be terse.", "/note a twist", "/model spare", "/pin It rains.")),
        (HOST, "/lore add cellar: The cellar floods."),
        (HOST, "/lore secret crypt, cellar: Wren is a ghost."),
        ("Mira", "/persona Rover: A scout."),
        ("Mira", "To the cellar."),
        *((HOST, line) for line in ("/branch name Damp", "/regen", "/regen", "/branch delete")),
        ("Mira", "Onward."),
        (HOST, "/edit Doomed edit."),
        (HOST, "/delete"),
        ("Mira", "Further."),
        *((HOST, line) for line in ("/edit Edited.", "/compact", "/summary edit Our own words.")),
        (HOST, "/summary edit Our own words. And more."),
        (HOST, "/topic Later"),
    ):
        if move.startswith("/"):
            target = play.posts[-1] if move.startswith(("/edit", "/delete")) else None
            answer = await play.command(name, move, target=target)
            assert not (answer and answer.refused), (move, answer)
        else:
            await play.say(name, move)
    await play.say("Tomas", "A map.", files={"map.txt": b"North is up."})
    play.sql.execute("UPDATE messages SET reasoning = 'Thinking.' WHERE role = 'assistant'")
    return play


async def test_a_backup_survives_a_move_to_another_space(full):
    first = await exported(full, "/export backup")
    records = read_jsonl(first)
    kinds = "session item topic run message revision file summary pin persona end"
    assert {record["record"] for record in records[1:]} == set(kinds.split())
    assert all(text in first for text in (*SECRETS, b"First take.", b"Damp", b"Our own words.", b"spare"))
    assert b"Doomed" not in first
    assert read_jsonl(CARD)[0] in [record.get("data") for record in records]

    full.move_on()
    await begin(full)
    assert not (await full.import_file(HOST, "story", first)).refused
    assert await exported(full, "/export backup") == first

    await full.say("Mira", "Which way?")
    assert all(
        text in full.model.last.text for text in ("North is up.", "An innkeeper.", "Rover", "It rains.")
    )
    await full.command(HOST, "/topics resume 1")
    await full.say("Mira", "And now?")
    assert "Our own words." in full.model.last.text


async def test_a_members_backup_has_no_secrets_and_cannot_erase_them(full):
    await full.set(system_visible="false")
    answer = await full.command("Mira", "/export backup")
    assert (
        "note, secret lore, other people's earlier wordings, the system prompt and reasoning" in answer.text
    )
    assert not any(secret in answer.file.data for secret in SECRETS)

    library = dump(full)["library"]
    assert "the one already here stays" in (await full.import_file(HOST, "story", answer.file.data)).text
    assert dump(full)["library"] == library


async def test_a_reply_in_progress_is_backed_up_as_stopped(play):
    play.model.holding = True
    await play.say("Mira", "Hello.")
    assert not (await play.import_file("admin", "story", await exported(play, "/export backup"))).refused
    await play.release()

    assert [message.status for message in play.rows().path] == ["done", "stopped"]


async def test_a_large_backup_is_compressed(play):
    await begin(play)
    await play.import_file(HOST, "long.jsonl", long_chat(4000))
    file = (await play.command(HOST, "/export backup")).file
    await play.import_file(HOST, file.name, file.data)

    assert file.name == "long.backup.jsonl.gz"
    assert len(read_jsonl(gzip.decompress(file.data))) > 4000
    assert await exported(play, "/export backup") == file.data


async def test_a_damaged_backup_changes_nothing(full):
    records, before = read_jsonl(await exported(full, "/export backup")), dump(full)

    def every(kind, **changes):
        return [record | changes if record.get("record") == kind else record for record in records]

    for damaged, cause in (
        (records[:-1], "cut off"),
        (records[:5] + records[6:], "lines are missing"),
        ([{"forktale_backup": 2}, *records[1:]], "newer"),
        (every("session", mode="loud"), "usable mode"),
        (every("message", text=7), "usable text"),
        (every("message", lore={"fired": 1}), "usable message"),
        (every("message", tool_rounds=[[{}]]), "usable message"),
        (every("item", data={"entries": [{}]}), "usable item"),
        (every("message", id=1), "share an id"),
        (every("revision", message_id=999), "not there"),
        (every("message", position=5), "out of order"),
        (every("run", selected=True), "two takes"),
        ([r | {"parent_id": r["id"]} if r.get("name") == "Damp" else r for r in records], "hangs on nothing"),
        (every("summary", children=[1]), "part of itself"),
        (every("file", data="AAAA"), "altered"),
        (every("file", record="unheard of"), "file is missing"),
    ):
        answer = await full.import_file(HOST, "story", jsonl(damaged))
        assert answer.refused, cause
        assert cause in answer.text
        assert dump(full) == before


async def test_random_damage_is_refused_or_leaves_a_story_that_works(full):
    records, rng = read_jsonl(await exported(full, "/export backup")), random.Random(5)
    odd = [None, 0, 1, 2, 3, -1, 2**70, 1.5, True, False, "", "x", [], [1], [[]], {}, {"a": 1}]
    accepted = []
    for _ in range(400):
        damaged = copy.deepcopy(records)
        record = rng.choice(damaged)
        record[rng.choice(list(record))] = rng.choice(odd)
        try:
            from_backup(Backup(copy.deepcopy(damaged)))
        except UnreadableError:
            continue
        accepted.append(damaged)

    assert 20 < len(accepted) < 200
    for damaged in accepted[:20]:
        full.move_on()
        assert not (await full.import_file("admin", "story", jsonl(damaged))).refused
        await full.say("Mira", "To the cellar.")
        assert full.story()[-1].startswith("Reply")
        full.rows().check_shape()


async def test_a_members_backup_holds_only_their_own_earlier_wordings(stage):
    for name in ("Mira", "Tobin"):
        post = await stage.say(name, f"{name} lives at 12 Quay Street.")
        await stage.hub.edited(stage.place, post, "Hello.")
    data = (await stage.command("Tobin", "/export backup")).file.data

    assert b"Tobin lives" in data
    assert b"Mira lives" not in data
