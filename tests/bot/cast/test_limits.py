"""A small card or book must not be able to fill the memory or hold up a scan."""

import random
import tracemalloc

from bot.cast.keys import Allowance, Index, Plain, Text
from bot.cast.macros import MAX_ADDED, MAX_SHARED, expand
from bot.cast.records import Book, Card, Entry
from bot.cast.troupe import Character, Troupe
from bot.cast.typed_lore import new_entry


def peak_of(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_book_cannot_pull_in_its_card_without_end():
    card = Card(raw={}, name="Sera", description="x" * MAX_ADDED)
    entries = [Entry(content="{{description}}", keys=(f"key{number}",)) for number in range(200)]
    entries.append(Entry(content="{{char}} waits.", keys=("{{char}}",)))
    troupe = Troupe([Character(1, "Sera", card)], {1: Book(name="Sera", entries=tuple(entries))})

    texts = [lore.text for lore in troupe.lore.values()]
    assert texts[0] == card.description
    assert sum(map(len, texts)) < MAX_SHARED + MAX_ADDED
    fired = troupe.matcher.scan(["Sera?"], 1, 1, {}, 100, random.Random(0)).fired
    assert troupe.texts([each.id for each in fired], secret=False) == ["Sera waits."]


def test_options_that_are_not_drawn_take_no_room():
    text = "{{random:" + "ab," * 50_000 + "ab}}"
    assert expand(text, {}, "") == "ab"
    assert peak_of(lambda: expand(text, {}, "")) < 10 * len(text)


def test_a_typed_key_that_never_ends_takes_no_room():
    text = "/" + "a" * 100_000
    assert peak_of(lambda: new_entry(text, secret=False)) < 10 * len(text)


def test_an_endless_nickname_is_not_searched_for():
    sera = Character(1, "Sera", Card(raw={}, name="Sera", nickname="ab" * 50_000))
    assert peak_of(lambda: sera.called_at("Well, Sera?")) < 10 * len(sera.card.nickname)
    assert sera.called_at("Well, Sera?") == 6


def test_a_key_is_found_wherever_it_lies_in_a_long_text():
    key = Plain("the kingdom of the north", case_sensitive=False, whole_words=True)
    index = Index([key])
    assert all(index.candidates(" " * at + key.written) == {key} for at in range(9_970, 10_005))


def test_near_misses_use_up_a_scans_allowance():
    key, text = Plain("a", case_sensitive=False, whole_words=True), Text("a" * 100 + " a")
    assert key.found(text, Allowance())
    assert not key.found(text, scarce := Allowance(characters=1000))
    assert scarce.spent
