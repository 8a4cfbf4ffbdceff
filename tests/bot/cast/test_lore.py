import json
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.cast import macros
from bot.cast.keys import Allowance, Text, read_key
from bot.cast.lore import MAX_PASSES, MAX_SCANNED, Matcher
from bot.cast.records import Book, Entry, Logic
from bot.cast.troupe import Troupe
from bot.context import tokens

RUNAWAY = "/(a|aa)+$/"
BAIT = "a" * 80 + "!"


def entry(*keys, content="Lore.", **options):
    return Entry(keys=keys, content=content, **options)


def book(**entries):
    return Matcher(entries, lambda text: macros.expand(text, {"char": "Sera", "user": "Mira"}, ""))


def scan(matcher, *messages, fresh=1, count=10, timers=None, budget=1000, seed=0):
    return matcher.scan(messages, fresh, count, timers or {}, budget, random.Random(seed))


def fired(matcher, *messages, **options):
    return [firing.id for firing in scan(matcher, *messages, **options).fired]


@pytest.mark.parametrize(
    ("key", "hit", "miss"),
    [
        (" Elf ", "herself, an ELF!", "herself, elf_1"),
        ("钟楼", "我去旧钟楼看看", "钟"),
        ("дракон", "Драконами", "драка"),
        ("old tower", "bold towers", "old  tower"),
        ("c++", "I like C++.", "c+"),
        ("averyveryverylongkeyword", "averyveryverylongkeyword", "averyveryverylongkey"),
        ("{{char}}", "\ud800 sera", "{{char}}"),
        ("/Elf/", "Elfin", "elf"),
        ("/(?:red|blue) dragons?/i", "BLUE Dragon", "green dragon"),
        ("/colou?r|\\d{3}/", "123", "١٢٣"),
        ("/\\bкот/", "aкот", " кот"),
        ("/\\belf\\b/", "яelfя", "self"),
        ("/\\belf\\W/i", "İelfİ", "elfi"),
        ("/a.b/", "a b", "a\rb"),
        ("/a.b/s", "a\nb", "ab"),
        ("/a[^]b[]?/", "a\nb", "ab"),
        ("/end$/", "the end", "the end\n"),
        ("/^b$/m", "a\nb\nc", "ab"),
        ("/.a/y", "a", "ba"),
        ("/(?<x>a|b)-\\k<x>/", "b-b", "a-b"),
        ("/(?<!no )fire(?!fly)/", "a fire", "no fire, firefly"),
        ("/\\p{Script=Han}\\u{1F409}/u", "龍🐉", "x🐉"),
        ("/\\ud83d\\udc09/", "🐉", "🐈"),
        ("/x[^\\Wa-c-]/", "xd", "xa x- x!"),
        ("/a\\/b/", "a/b", "ab"),
        ("/cat{e<=1}/", "cat{e<=1}", "cot"),
        ("/\\x01{{user}}:[^\\x01]*?hello/", "Mira: oh, hello", "Sera: Mira: hello"),
    ],
)
def test_a_key_matches_as_in_sillytavern(key, hit, miss):
    matcher = book(a=entry(key))
    assert (fired(matcher, hit), fired(matcher, miss)) == (["a"], [])


@pytest.mark.parametrize(
    "key", ["/(a/", "/a/x", "/a/ii", "/a/a/", "/*a/", "/(?R)/", "/\\p{Nope}/u", "/((a{999}){999}){999}/"]
)
def test_an_invalid_or_huge_pattern_is_a_plain_key(key):
    matcher = book(a=entry(key))
    assert (fired(matcher, f"say {key}"), fired(matcher, "a/a")) == (["a"], [])


def test_a_runaway_pattern_is_switched_off_and_the_rest_still_match():
    matcher = book(slow=entry(RUNAWAY), plain=entry("elf"))
    assert fired(matcher, "aa") == ["slow"]
    assert fired(matcher, f"elf {BAIT}") == ["plain"]
    assert (fired(matcher, "aa"), matcher.timed_out()) == ([], [RUNAWAY])


def test_one_scan_does_not_wait_for_every_runaway_pattern():
    matcher = book(**{f"e{n}": entry(f"/(a|aa)+x{{0,{n}}}$/") for n in range(200)}, plain=entry("elf"))
    assert fired(matcher, f"elf {BAIT}") == ["plain"]
    assert 0 < len(matcher.timed_out()) < 200


def test_a_pattern_that_had_no_time_is_tried_again():
    key = read_key("/elf/", False, True)
    assert [key.found(Text("elf"), Allowance(seconds)) for seconds in (0, 1)] == [False, True]


def test_depth_covers_every_unanswered_message():
    matcher = book(usual=entry("elf"), deep=entry("elf", scan_depth=3), none=entry("elf", scan_depth=0))
    assert fired(matcher, "elf", "b", "c") == ["deep"]
    assert fired(matcher, "elf", "b", "c", fresh=3) == ["usual", "deep"]
    assert fired(matcher, " " * MAX_SCANNED + "elf") == []


def test_reasons_name_the_key_and_its_source_but_no_secret_title():
    matcher = book(
        forest=entry("glade", title="Forest", content="An elf."),
        elf=entry("elf", title="The traitor", secret=True, content="{{hidden_key:poison}}"),
        poison=entry("poison"),
    )
    assert dict(scan(matcher, "A glade.").fired) == {
        "forest": "key “glade”",
        "elf": "key “elf” in the entry Forest",
        "poison": "key “poison” in another entry",
    }


def test_a_hidden_key_works_in_a_channels_book_and_is_not_shown():
    entries = entry("elf", content="An elf.{{hidden_key:poison}}"), entry("poison", content="It is green.")
    troupe = Troupe((), {1: Book(name="World", entries=entries)})
    keys = dict(scan(troupe.matcher, "An elf!").fired)
    assert troupe.texts(keys, secret=False) == ["An elf.", "It is green."]


def test_recursion_levels_open_in_turn():
    matcher = book(
        start=entry("go", content="elf"),
        first=entry("elf", delay_until_recursion=1, content="orc"),
        blocked=entry("elf", delay_until_recursion=2, secondary_keys=("orc",), logic=Logic.NONE),
        second=entry("elf", delay_until_recursion=2),
    )
    assert (fired(matcher, "go"), fired(matcher, "elf")) == (["start", "first", "second"], [])


def test_recursion_is_bounded():
    chain = {f"e{n}": entry(f"k{n}", content=f"k{n + 1}") for n in range(100)}
    assert len(fired(book(**chain), "k0")) == MAX_PASSES


def test_constants_come_first_and_trigger_lore():
    matcher = book(
        late=entry(constant=True, order=3, content="elf"),
        early=entry(constant=True, order=2),
        huge=entry(constant=True, order=1, content="orc " * 2000),
        free=entry(constant=True, order=0, ignore_budget=True),
        timed=entry(constant=True, delay=10),
        elf=entry("elf"),
        orc=entry("orc"),
    )
    assert matcher.constant(1000) == ["free", "early", "late"]
    assert (fired(matcher, count=9), fired(matcher, count=10)) == (["elf"], ["timed", "elf"])
    assert scan(matcher).skipped == [("huge", "over the budget")]


def test_the_first_overflow_ends_the_scan():
    matcher = book(
        high=entry("elf", order=4, content="orc"),
        huge=entry("elf", order=3, content="word " * 2000),
        small=entry("elf", order=2),
        free=entry("elf", order=1, ignore_budget=True),
        orc=entry("orc"),
    )
    result = scan(matcher, "elf")
    assert [firing.id for firing in result.fired] == ["free", "high"]
    assert result.skipped == [("small", "over the budget"), ("huge", "over the budget")]


def test_an_entry_sticks_then_cools_down_then_fires_again():
    matcher, timers, story = book(a=entry("elf", sticky=3, cooldown=2)), {}, []
    for count, text in enumerate(["elf", "", "elf", "elf", "", "elf"], 1):
        before = json.dumps(timers)
        result = scan(matcher, text, count=count, timers=timers)
        assert json.dumps(timers) == before
        timers = json.loads(json.dumps(result.timers))
        story.append("".join(firing.why for firing in result.fired + result.skipped))
    assert story == ["key “elf”", "sticky", "sticky", "cooling down", "", "key “elf”"]


def test_timers_lapse_on_a_rewind_or_when_their_entry_goes():
    matcher = book(a=entry("elf", sticky=5))
    timers = scan(matcher, "elf", count=10).timers
    assert scan(matcher, "", count=10, timers=timers).timers == {}
    assert scan(book(), "", count=11, timers=timers).timers == {}


def test_a_sticky_entry_keeps_its_roll_its_group_and_its_room():
    matcher = book(
        held=entry(sticky=5, probability=0, group="g", order=1),
        rival=entry("elf", group="g", group_override=True),
        other=entry("elf"),
    )
    assert fired(matcher, "elf", timers={"held": [9, 14, 14]}, budget=tokens.count("Lore.")) == ["held"]


def test_probability_is_rolled_once_however_many_passes():
    matcher = book(a=entry("elf", probability=25), b=entry("elf", content="elf orc"), c=entry("orc"))
    results = [scan(matcher, "elf", seed=seed) for seed in range(400)]
    assert 270 < sum(result.skipped == [("a", "lost its 25% roll")] for result in results) < 330


def test_a_group_has_one_winner_by_weight():
    matcher = book(
        a=entry("elf", group="g", group_weight=300, content="orc"),
        b=entry("elf", group="h, g", content="orc"),
        late=entry("orc", group="g"),
    )
    winners = ["".join(fired(matcher, "elf", seed=seed)) for seed in range(400)]
    assert set(winners) == {"a", "b"}
    assert 270 < winners.count("a") < 330


def test_the_highest_override_wins_its_group():
    matcher = book(
        plain=entry("elf", group="g", order=9),
        low=entry("elf", group="g", order=1, group_override=True),
        high=entry("elf", group="g", order=2, group_override=True),
    )
    assert fired(matcher, "elf") == ["high"]


def naive_match(key, text, entry):
    if key.startswith("/"):
        _, body, flags = key.split("/")
        return bool(re.search(body, text, re.ASCII | (re.IGNORECASE if flags else 0)))
    if not entry.case_sensitive:
        key, text = key.lower(), text.lower()
    if entry.whole_words and " " not in key:
        return bool(re.search(rf"(?:^|\W){re.escape(key)}(?:$|\W)", text, re.ASCII))
    return key in text


def naive_scan(entries, messages, budget):
    """Every key against the whole text on every pass, with no index and nothing remembered."""
    ranked = sorted((id for id in entries if entries[id].enabled), key=lambda id: -entries[id].order)
    active, lore = [], []

    def admit(ids, room):
        full = False
        for id in ids:
            cost = 0 if entries[id].ignore_budget else tokens.count(entries[id].content)
            full = full or cost > room
            if entries[id].ignore_budget or not full:
                room -= cost
                active.append(id)
                lore.extend([] if entries[id].prevent_recursion else [entries[id].content])
        return room, full

    def matches(entry, recursing):
        if entry.constant or (entry.exclude_recursion if recursing else entry.delay_until_recursion):
            return False
        depth = 2 if entry.scan_depth is None else entry.scan_depth
        text = "\n\x01".join(messages[::-1][:depth] + (lore if recursing else []))
        others = [naive_match(key, text, entry) for key in entry.secondary_keys]
        logics = [any(others), not all(others), not any(others), all(others)]
        return any(naive_match(key, text, entry) for key in entry.keys) and (
            not others or logics[entry.logic]
        )

    budget, _ = admit([id for id in ranked if entries[id].constant], budget)
    recursing, read = False, 0
    while True:
        new = [id for id in ranked if id not in active and matches(entries[id], recursing)]
        budget, full = admit(new, budget)
        if full or len(lore) == read:
            return sorted((id for id in entries if id in active), key=lambda id: entries[id].order)
        recursing, read = True, len(lore)


WORDS = ["elf", "Elf", "self", "orc", "elf orc", "钟楼", "楼", "Дом", "дома", "ß", "SS", "ΟΣ", "İ", "a-b"]
PATTERNS = ["/\\belf/i", "/(?:s|El)+f/", "/orcs?|楼/", "/[A-Z]{2}/", "/e?lf(?! )/", "/\\w-\\w/"]


def random_case(rng):
    def text():
        return "".join(rng.choice(WORDS) + rng.choice(["", " ", " ", "_", "."]) for _ in range(3))

    odds = {"enabled": 0.9, "constant": 0.1, "case_sensitive": 0.3, "whole_words": 0.7, "ignore_budget": 0.1}
    odds |= {"exclude_recursion": 0.2, "prevent_recursion": 0.2}
    entries = {}
    for n in range(rng.randrange(14)):
        options = {name: rng.random() < chance for name, chance in odds.items()}
        entries[f"e{n}"] = entry(
            *rng.sample(WORDS + PATTERNS, rng.randrange(3)),
            content=text(),
            secondary_keys=tuple(rng.sample(WORDS + PATTERNS, rng.choice([0, 0, 1, 2]))),
            logic=rng.choice(list(Logic)),
            order=rng.randrange(3),
            scan_depth=rng.choice([None, None, 0, 1, 4]),
            delay_until_recursion=int(not options["constant"] and rng.random() < 0.2),
            **options,
        )
    return (
        entries,
        [[text() for _ in range(rng.randrange(5))] for _ in range(3)],
        rng.choice([0, 15, 40, 999]),
    )


@settings(max_examples=250, derandomize=True, deadline=None, database=None)
@given(st.randoms(use_true_random=True).map(random_case))
def test_matching_agrees_with_a_naive_reference(case):
    entries, chats, budget = case
    matcher = book(**entries)
    for messages in chats:
        expected = naive_scan(entries, messages, budget)
        assert matcher.constant(budget) == [id for id in expected if entries[id].constant]
        assert fired(matcher, *messages, budget=budget) == [id for id in expected if not entries[id].constant]
