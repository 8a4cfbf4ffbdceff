import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.cast.macros import MAX_ADDED, MAX_ROLLS, expand, unsupported

NAMES = {"char": "Sera", "user": "Mira", "description": "{{char}} guards {{user}}.", "original": "Be kind."}


def draws(text, names=NAMES):
    return {expand(text, names, str(seed)) for seed in range(60)}


@pytest.mark.parametrize(
    ("text", "expanded"),
    [
        ("{{Char}} and {{ USER }}", "Sera and Mira"),
        ("<BOT>, <char>, <USER>, <START>", "Sera, Sera, Mira, <START>"),
        ("{{original}} {{description}}", "Be kind. Sera guards Mira."),
        ("[{{persona}}] {{group}} {{charIfNotGroup}}", "[] Sera Sera"),
        ("a{{// about {{char}}\n}}b{{comment: x}}c{{hidden_key:elf}}d{{noop}}", "abcd"),
        ("a{{newline}}b\n\n{{trim}}\r\nc", "a\nbc"),
        ("{{reverse:{{char}}!}}", "!areS"),
        ("{{{char}}}", "{Sera}"),
        ("}} {{ open {{char}}", "}} {{ open Sera"),
        ("{{Time}} {{getvar::{{user}}}} {{}} {{char card}}", "{{Time}} {{getvar::Mira}} {{}} {{char card}}"),
        ("[{{roll:banana}}{{roll:9999d6}}]", "[]"),
    ],
)
def test_macros_expand(text, expanded):
    assert expand(text, NAMES, "") == expanded


@pytest.mark.parametrize(
    ("text", "outcomes"),
    [
        ("{{random:a, b}}", {"a", "b"}),
        ("{{random::a,b::c}}", {"a,b", "c"}),
        (r"{{pick:a\,b,c}}", {"a,b", "c"}),
        ("{{random:{{char}},{{pick::x::y}}}}", {"Sera", "x", "y"}),
        ("{{random:a,b}}{{random:a,b}}", {"aa", "ab", "ba", "bb"}),
        ("{{roll:3}}", {"1", "2", "3"}),
        ("{{roll::1d2+10}}", {"11", "12"}),
        ("{{roll d2}}", {"1", "2"}),
    ],
)
def test_draws_cover_their_options(text, outcomes):
    assert draws(text) == outcomes


def test_the_same_seed_draws_the_same_whoever_is_playing():
    text = "{{roll:d1000000}} {{user}}"
    assert expand(text, NAMES, "s").split()[0] == expand(text, {"user": "Tomas"}, "s").split()[0]


@pytest.mark.parametrize("name", ["{{char}}", "<BOT>", "{{roll:6}}", "a,b::c", "}}", r"\1"])
def test_a_name_is_only_ever_text(name):
    names = NAMES | {"user": name}
    assert draws("{{random:{{user}}}} {{description}}", names) == {f"{name} Sera guards {name}."}


def test_a_name_nobody_has_stays_as_written():
    assert expand("{{Char}} <USER>", {}, "") == "{{Char}} <USER>"


def test_fields_that_name_each_other_end():
    names = {"description": "d{{scenario}}{{description}}", "scenario": "s{{description}}"}
    assert expand("{{description}} {{scenario}}", names, "") == "d s"


def test_output_is_bounded():
    names = {"char": "x" * 1000, "description": "{{char}}" * 1000}
    assert len(expand("{{description}}" * 1000, names, "")) == MAX_ADDED
    assert expand("{{roll:1}}" * 1000, names, "") == "1" * MAX_ROLLS


def test_deep_nesting_is_left_as_text():
    text = "{{a:" * 5000 + "}}" * 5000
    assert expand(text + "{{char}}", NAMES, "") == text + "Sera"


def test_unsupported_macros_are_named():
    text = "{{char}} {{Time}} {{random:{{date}},b}} {{#if x}}{{/if}} {{setvar::a::1}} {{// {{img::x}}}}"
    assert unsupported(text) == {"time", "date", "if", "setvar"}


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*"{}:,<> \n\ud800", "{{", "}}", "time", "<b>"]), max_size=30).map("".join))
def test_text_without_a_known_macro_is_untouched(text):
    assert expand(text, NAMES, "") == text
