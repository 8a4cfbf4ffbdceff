import asyncio
import gzip
import json
import struct

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.formats import limits
from bot.formats.card_files import from_charx, from_png
from bot.formats.cards import write_card
from bot.formats.charx import open_archive
from bot.formats.imported import Backup
from bot.formats.importing import UnreadableError, read_import
from tests.bot.formats.imports import as_json, as_lines, card, card_chunk, content_of, png, refusal_of
from tests.bot.formats.samples import archive

ENTRY = {"keys": ["toll"], "content": "@@scan_depth 3\nTwo coins, 白露.", "extensions": {"probability": 50}}
CARD = card(3, character_book={"entries": [ENTRY]}, assets=[{"type": "icon", "uri": "ccdefault:"}])
CHAT = [{"chat_metadata": {}}, {"name": "Ana", "mes": "é", "swipes": ["é", "b"], "swipe_id": 0, "extra": {}}]
RECORDS = [{"forktale_backup": 1}, {"text": "a\r\nb", "unknown": [None]}]
VALUES = [
    CARD,
    CHAT,
    {"entries": {"0": ENTRY}},
    {"name": "T", "messages": [{"from": "Ana", "text": ["a", {"type": "bold", "text": "b"}]}]},
    {"guild": {}, "messages": [{"author": {"name": "Bo", "isBot": True}, "embeds": [{"title": "a"}]}]},
]
TEXTS = [*(as_json(value, 2) for value in VALUES), as_lines(*CHAT), as_lines(*RECORDS), b"# A\n\nb\n## C\nd"]

seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize("data", TEXTS, ids=range(len(TEXTS)))
async def test_the_way_a_file_was_saved_makes_no_difference(data):
    expected = await read_import("Saga.json", data)
    text = data.decode()
    for saved in (
        text.encode("utf-8-sig"),
        text.encode("utf-16"),
        f"\n{text}\n\n".replace("\n", "\r\n").encode(),
    ):
        assert await read_import("Saga.png", saved) == expected


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
async def test_a_backup_is_read_record_by_record(pack):
    assert await content_of(pack(as_lines(*RECORDS))) == Backup(RECORDS)


async def test_nuls_and_half_surrogates_are_dropped():
    file = await content_of(json.dumps(card(description="a\0b\ud83dc 😀 \\u0000 \udc00")).encode())
    assert file.card.description == file.card.raw["data"]["description"] == "abc 😀 \\u0000 "


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b'{\n"name": "Ilse"\n"first_mes": ""}', "broken at line 3"),
        (b'// Mine\n{"type": "risu", "data": []}', "broken at line 1"),
        (b"{name: 'Ilse'}", "broken at line 1"),
        (b"```json\n" + as_json(CARD, 2) + b"\n```", "broken at line 1"),
        (as_lines(*CHAT) + b"\nnot json\n", "broken at line 4"),
        (as_lines(*CHAT)[:-9], "cut off at line 2"),
        (gzip.compress(as_lines(*RECORDS))[:-9], "cut off"),
        (as_lines(*RECORDS, 7), "record 3"),
        (b'{"temperature": 1}', "unknown kind"),
        (b"[1, 2]", "unknown kind"),
        (as_lines({"a": 1}, {"a": 2}), "JSON Lines"),
        ('{"name": "é"}'.encode("cp1252"), "UTF-8"),
        (b"<!DOCTYPE html><p>Hi", "as JSON"),
        (b"%PDF-1.7", "PDF"),
        (b'{"a":' * 101 + b"1" + b"}" * 101, "nested more than 100"),
        (b'{"a":' * 5000 + b"1" + b"}" * 5000, "nested more than 100"),
        (as_json({"entries": [{"key": "", "uid": 0}] * (limits.MAX_ENTRIES + 1)}), "50,000 lore entries"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_refusal_names_the_cause(data, cause):
    assert cause in await refusal_of(data)


async def test_an_archive_is_measured_before_it_is_unpacked():
    data = bytearray(archive({"card.json": as_json(CARD)}))
    struct.pack_into("<I", data, data.index(b"PK\1\2") + 24, limits.MAX_IMPORT_UNPACKED_BYTES + 1)
    assert "unpacks to more than 512 MB" in await refusal_of(bytes(data))
    crowded = archive(dict.fromkeys(map(str, range(limits.MAX_MEMBERS + 1)), ""))
    assert "more than 20,000 files" in await refusal_of(crowded)


async def test_gzip_is_not_unpacked_past_the_limit():
    assert "unpacks to more than 512 MB" in await refusal_of(gzip.compress(bytes(limits.MB)) * 513)


@st.composite
def damaged(draw, files):
    data = draw(st.sampled_from(files))
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(data)))
        data = (
            data[:start] + draw(st.binary(max_size=4)) + data[start + draw(st.sampled_from([0, 1, 4, 999])) :]
        )
    return data


@st.composite
def retyped(draw, value):
    if not value or not isinstance(value, dict | list) or not draw(st.integers(0, 6)):
        return draw(
            st.sampled_from([None, True, -1, 1e300, "", "NaN", "\0\ud800", [], [None], {}, {"a": [1]}])
        )
    copy = value.copy()
    place = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy[place] = draw(retyped(value[place]))
    return copy


@seeded
@given(
    damaged(TEXTS) | st.sampled_from(VALUES).flatmap(retyped).map(lambda value: json.dumps(value).encode())
)
def test_a_mutated_file_gives_clean_text_or_a_refusal(data):
    try:
        imported = asyncio.run(read_import("Saga", data))
    except UnreadableError as refusal:
        assert str(refusal)
    else:
        # orjson itself refuses half a surrogate pair.
        assert b"\\u0000" not in orjson.dumps(imported)


@seeded
@given(damaged([png(card_chunk("ccv3", CARD)), archive({"card.json": as_json(CARD), "a/b.png": "c"})]))
def test_a_mutated_container_is_refused_or_can_be_exported(data):
    def unpack(data):
        if data.startswith(b"\x89PNG\r\n\x1a\n"):
            return from_png(data, set()).card
        with open_archive(data) as opened:
            return from_charx(opened, data, set()).card

    try:
        read = unpack(data)
    except UnreadableError as refusal:
        assert str(refusal)
    else:
        assert unpack(write_card(read, data)[1]) == read
