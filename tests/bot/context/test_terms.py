import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.context.terms import MAX_TERM_LENGTH, passages, terms

quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)
WORDS = [
    "rain",
    "falls.",
    "Mira's",
    "пещера",
    "café!",
    "검을",
    "🧙",
    "*runs*",
    "\n",
    "\n\n",
    "\r\n",
    " " * 50,
]
prose = st.lists(st.sampled_from(WORDS), max_size=80).map(" ".join)
soup = st.text(st.sampled_from([*"aя龙。」，.'! \n\u0301🧙\ud800"]), max_size=200) | st.text()


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("dragons burned", "Dragon burning"),
        ("Zoë CAFÉ Łódź Straße İzmir", "zoe cafe lodz strasse izmir"),
        ("Ｍｉｒａ ﬁre 𝐁𝐨𝐥𝐝 ｶﾞﾗｽ", "mira fire bold ガラス"),
        ("Mira's Tomas’s wolves' O'Dell’ll", "Mira Tomas wolves O'Dell"),
        ("_key_ *door* __lock__ ||тайна|| _ключ_", "key door lock тайна ключ"),
        ("Ёлка за́мок драконами", "елки замок дракон"),
        ("lan\xadtern", "lantern"),
    ],
)
def test_spellings_of_the_same_words_match(one: str, other: str) -> None:
    assert terms(one) == terms(other) != set()


def test_function_words_are_dropped() -> None:
    assert terms("Where was it? I don't, they've, she’s. Где же он был, и что у неё?") == set()


@pytest.mark.parametrize("word", ["Will", "May", "Don", "mine", "Turn00012x", "r2d2s", "42", "किताब"])
def test_names_and_identifiers_stay_whole(word: str) -> None:
    assert terms(f"({word})") == {word.lower()}


def test_short_i_is_a_letter_of_its_own() -> None:
    assert terms("война") != terms("воина")


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("龙", "那条龙醒了。"),
        ("钥匙", "Mira把钥匙藏在井里"),
        ("Mira", "Mira把钥匙藏在井里"),
        ("ドラゴン", "赤いドラゴンが来た"),
        ("검", "미라는 검을 들었다"),
        ("มังกร", "มีมังกรอยู่ในถ้ำ"),
    ],
)
def test_a_word_is_found_in_unspaced_text(query: str, text: str) -> None:
    assert set() < terms(query) <= terms(text)


def test_a_korean_noun_matches_with_another_particle() -> None:
    assert "열쇠" in terms("열쇠를") & terms("열쇠가")


def test_bigrams_stop_at_punctuation() -> None:
    assert terms("巨龙。醒") == {"巨龙", "巨", "龙", "醒"}


def test_blobs_and_piles_of_marks_give_short_terms() -> None:
    assert terms("7" * 100_000) == {"7" * MAX_TERM_LENGTH}
    assert terms("key" + "\u0301\u0316" * 100_000) == {"key"}


@quick
@given(soup)
def test_terms_can_be_stored(text: str) -> None:
    for term in terms(text):
        assert term.split() == [term]
        assert b"\0" not in term.encode()


@quick
@given(prose)
def test_case_and_composition_do_not_matter(text: str) -> None:
    assert terms(unicodedata.normalize("NFD", text.upper())) == terms(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" \n ", []),
        ("One. Two.\n\nThree.", ["One. Two.\n\nThree."]),
        ("The cave is dark.\n\nGo. We go in and look.", ["The cave is dark.", "Go. We go in and look."]),
        ('Run. "Go now!" We go in and look around.', ['Run. "Go now!"', "We go in and look around."]),
        ("one two three four five six seven eight", ["one two three four five six", "seven eight"]),
        ("「龙醒了。」我们都跑了。", ["「龙醒了。」", "我们都跑了。"]),
        ("一二三四五六Tobin七", ["一二三四五六Tobin", "七"]),
        ("x" * 40, ["x" * 30, "x" * 10]),
    ],
)
def test_passages_end_at_the_best_boundary(text: str, expected: list[str]) -> None:
    assert passages(text, 30) == expected


def test_a_chinese_passage_is_eighty_characters() -> None:
    assert [len(passage) for passage in passages("龙" * 200)] == [80, 80, 40]


def test_a_size_that_holds_no_character_is_an_error() -> None:
    with pytest.raises(ValueError, match="room"):
        passages("龙", 3)


@quick
@given(soup, st.integers(4, 60))
def test_passages_fit_and_lose_nothing(text: str, size: int) -> None:
    found = passages(text, size)
    assert all(0 < len(passage.encode(errors="replace")) <= size for passage in found)
    assert "".join("".join(found).split()) == "".join(text.split())


@quick
@given(prose, st.integers(16, 120))
def test_passages_keep_words_whole(text: str, size: int) -> None:
    assert " ".join(passages(text, size)).split() == text.split()
