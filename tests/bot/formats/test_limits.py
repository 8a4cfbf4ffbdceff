"""A small file must not be able to fill the memory."""

import gzip
import tracemalloc

import pytest

from bot.formats.importing import UnreadableError, read_import
from bot.formats.limits import MAX_CHARACTERS, MAX_CONTAINERS, MAX_KEYS, MAX_LINES, MAX_MESSAGES, MB
from tests.bot.formats.imports import as_json, as_lines, content_of, refusal_of

PAST = {
    "4,000,000 characters": lambda: "😀".encode() + b"word " * (2 * MAX_CHARACTERS),
    "5,000,000 JSON objects": lambda: b'{"name":"A","x":[' + b"{}," * MAX_CONTAINERS + b"0]}",
    "3,000,000 lines": lambda: b'{"forktale_backup":1}\n' + b'{"a":1}\n' * MAX_LINES,
}


@pytest.mark.parametrize("cause", PAST)
async def test_a_refusal_takes_little_more_memory_than_the_text(cause):
    data = PAST[cause]()
    packed = gzip.compress(data, 1)
    tracemalloc.start()
    try:
        assert cause in await refusal_of(packed)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 3 * len(data)


async def test_swipes_count_as_messages():
    data = b'{"mes":"a","swipes":[' + b'"a",' * MAX_MESSAGES + b'"a"]}'
    assert "1,000,000 messages and swipes" in await refusal_of(data)


@pytest.mark.parametrize("shares", [1, 2])
async def test_keys_are_counted_over_the_whole_book(shares):
    entry = {"keys": "a," * (MAX_KEYS // shares + 1), "content": "Lore."}
    assert "500,000 lore keys" in await refusal_of(as_json({"entries": [entry] * shares}))


async def test_an_entry_has_few_decorators():
    def book(lines):
        return as_json({"entries": [{"keys": "a", "content": "@@exclude_keys b\n" * lines + "Lore."}]})

    assert (await content_of(book(100))).entries[0].content == "Lore."
    assert "more than 100 @@ lines" in await refusal_of(book(101))


async def test_a_lower_limit_on_unpacking_names_the_way_round_it():
    with pytest.raises(UnreadableError, match=r"more than 1 MB.*forktale import"):
        await read_import("Saga.gz", gzip.compress(bytes(MB + 1)), MB)


async def test_lines_may_end_in_any_way_and_files_may_be_joined():
    first, second = as_lines({"mes": "a\u2028b"}), as_lines({"mes": "c"})
    for data in ((first + second).replace(b"\n", b"\r"), b"\n \n" + first + b"\n\xef\xbb\xbf" + second):
        assert [line.takes for line in (await content_of(data)).lines] == [("a\u2028b",), ("c",)]
