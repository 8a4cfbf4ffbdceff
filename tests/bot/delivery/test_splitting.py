from collections.abc import Callable

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.delivery.markup import Style, parse
from bot.delivery.splitting import split

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)
limits = st.integers(60, 200)

MARKERS = [
    *"*_`\\>#[] \n.a动。",
    "**",
    "||",
    "\n```\n",
    "\n> ",
    "\n\n",
    " " * 70,
    "word " * 6,
    "👩‍👩‍👧",
    "x" * 70,
]
soup = st.lists(st.sampled_from(MARKERS), min_size=10, max_size=60).map("".join)

words = st.lists(
    st.sampled_from(["rain", "falls.", "2*3", "a_b", "动作。", "🧙", "lantern,"]), min_size=1, max_size=30
)
phrases = st.builds(
    lambda marker, words: f"{marker}so {' '.join(words)}{marker}",
    st.sampled_from(["", "*", "**", "***", "_", "||", "~~", "`"]),
    words,
)
lines = st.lists(phrases, min_size=1, max_size=3).map(" ".join)
blocks = st.builds(
    str.format, st.sampled_from(["{}", "{}\n{}", "> {}\n> {}", "# {}", "```py\n{}\n  {}\n```"]), lines, lines
)
stories = st.lists(blocks, min_size=1, max_size=3).map("\n\n".join)


def within(limit: int) -> Callable[[str], bool]:
    return lambda part: len(part) <= limit


def as_shown(parts: list[str]) -> list[tuple[str, set[Style]]]:
    """Each visible character with its styles."""
    return [
        (char, {span.style for span in styled.spans if span.start <= index < span.end})
        for styled in map(parse, parts)
        for index, char in enumerate(styled.text)
        if not char.isspace()
    ]


def test_a_text_that_fits_is_one_part_and_a_blank_one_is_none() -> None:
    assert split("\n  *open\n\nend \n", within(12)) == ["  *open\n\nend"]
    assert split(" \n\t", within(12)) == []


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("The rain fell all night.\n\nIt was.\nSo. And then the bell rang", "The rain fell all night."),
        ("The rain fell all night\nIt was. So then the bell rang", "The rain fell all night"),
        ('"The rain fell all night." It was then that the bell rang', '"The rain fell all night."'),
        ("「" + "雨" * 24 + "。」" + "鐘" * 30, "「" + "雨" * 24 + "。」"),
        ("The rain fell all night and the weathervane turned", "The rain fell all night and the"),
        ("Hi.\n\nThe rain fell all night on weathervanes", "Hi.\n\nThe rain fell all night on"),
        ("Look at [the old. Map](https://a.example/b)", "Look at"),
    ],
)
def test_the_best_break_wins(text: str, first: str) -> None:
    assert split(text, within(40))[0] == first


@pytest.mark.parametrize("emoji", ["👩‍👩‍👧", "🇯🇵", "👍🏽", "e\u0301", "1️⃣"])
def test_an_emoji_is_never_cut(emoji: str) -> None:
    parts = split(emoji * 100, within(33))
    assert "".join(parts) == emoji * 100
    assert {part.replace(emoji, "") for part in parts} == {""}


def test_a_code_block_is_closed_and_reopened_with_its_language_and_indent() -> None:
    code = [f"    print({number})" for number in range(160)]
    first, second = split("\n".join(["Look:", "```python", *code, "```", "Done."]), within(2000))
    assert first.endswith(")\n```")
    assert second.startswith("```python\n    print(")
    assert f"{parse(first).text}\n{parse(second).text}" == "\n".join(["Look:", *code, "Done."])


def test_a_spoiler_stays_hidden_across_a_cut_even_before_it_is_closed() -> None:
    assert split("||It was *Tobin who rang. He lied* to", within(32)) == [
        "||It was *Tobin who rang.*||",
        "||*He lied* to",
    ]


def test_parts_obey_any_measure() -> None:
    parts = split("*nods* " * 450, lambda part: len(parse(part).spans) <= 100)
    assert len(parts) == 5
    assert " ".join(parts).split() == ["*nods*"] * 450


def test_a_link_longer_than_a_post_is_kept_as_text() -> None:
    text = f"[map](https://a.example/{'b' * 100})"
    assert "".join(split(text, within(40))) == text


@quick
@given(soup, limits)
def test_parts_fit_are_not_blank_and_lose_nothing(text: str, limit: int) -> None:
    parts = split(text, within(limit))
    assert all(len(part) <= limit and parse(part).text.strip() for part in parts)
    remaining = iter("".join(parts))
    assert all(char in remaining for char in "".join(text.replace(">", "").split()))


@quick
@given(stories, limits)
def test_every_character_keeps_its_style(text: str, limit: int) -> None:
    assert as_shown(split(text, within(limit))) == as_shown([text])


@quick
@given(stories, limits, st.integers(0, 100))
def test_earlier_parts_stay_as_the_text_grows(text: str, limit: int, percent: int) -> None:
    # The end of a stream may be half a marker, so a stream is cut between words here.
    so_far = text[: len(text) * percent // 100].rpartition(" ")[0]
    earlier = split(so_far, within(limit))[:-1]
    assert split(text, within(limit))[: len(earlier)] == earlier


@pytest.mark.parametrize("unit", ["*She nods.* The rain falls on. ", "x", "*", "雨。"])
def test_the_work_grows_with_the_length_alone(unit: str) -> None:
    text = unit * (1_000_000 // len(unit))
    measured: list[int] = []

    def fits(part: str) -> bool:
        measured.append(len(part))
        return len(part) <= 2000

    parts = split(text, fits)
    assert len(parts) < 560
    assert len(measured) < 4 * len(parts)
    assert sum(measured) < 6 * len(text)
