import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.delivery.markup import Span, Style, Styled, escape, parse, protect, write

quick = settings(max_examples=200, derandomize=True, deadline=None, database=None)
PIECES = [
    *"*_~|`\\[]()>#- \n.2a动🧙",
    "**",
    "~~",
    "||",
    "```",
    "\n> ",
    "\n\n",
    "word",
    "https://a.example/b_c",
]
soup = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)

PROSE = [
    "<sighs>",
    "<Alice>\nShe waits.",
    "[OOC]: hi",
    "2*3*4",
    "2 * 3 * 4",
    "x**2 + y**2",
    "(a+b)*(c+d)*(e+f)",
    "f**k this s**t",
    "snake_case_name and 变量_名字_x",
    "__init__.py",
    "src/*.py and lib/*.py",
    "1984. A year\n1990. Another",
    ">_< oh no >_<",
    "^_^ hello ^_^ and *_* wow *_*",
    "Hello~~ you~~ 好~~我来了~~",
    "- Hello\n- Who's there?",
    "* smiles*",
    "*smiles *",
    "    indented\n\tand tabbed",
    "A line\n---\n***\n~~~\n____",
    r"¯\_(ツ)_/¯ and ¯\_(ツ)_/¯",
    r"C:\new\\share \n \.",
    "https://a.example/_b_/__c__/~~d~~ and https://a.example/e_",
    "The gate_key is *gone",
    "*one paragraph\n\nand another*",
    "don`t, won`t",
    "a || b || c",
    "#1 fan\n# \n> ",
    "[x](tg://user?id=1) [y](javascript:1)",
    "```",
    "```hello\n```",
    "你好，世界 👩‍👩‍👧 *️⃣",
]


def styles(text: str, streaming: bool = False) -> list[tuple[str, str]]:
    styled = parse(text, streaming)
    return [(span.style, styled.text[span.start : span.end]) for span in styled.spans]


@pytest.mark.parametrize("text", PROSE)
def test_prose_that_looks_like_markup_is_untouched(text: str) -> None:
    assert parse(text) == Styled(text)


@pytest.mark.parametrize(
    ("text", "plain", "expected"),
    [
        ("*waves 🧙* Hi", "waves 🧙 Hi", [("italic", "waves 🧙")]),
        ("_x_, __y__", "x, y", [("italic", "x"), ("underline", "y")]),
        ("***both***", "both", [("italic", "both"), ("bold", "both")]),
        ("**a *b***", "a b", [("bold", "a b"), ("italic", "b")]),
        ("*a *b* c*", "a b c", [("italic", "a b c")]),
        ("~~no~~ ||yes||", "no yes", [("strike", "no"), ("spoiler", "yes")]),
        ("||one\n\ntwo||", "one\n\ntwo", [("spoiler", "one\n\ntwo")]),
        ("*she turns.*Hello", "she turns.Hello", [("italic", "she turns.")]),
        ("*counts 2*3*4*", "counts 2*3*4", [("italic", "counts 2*3*4")]),
        ("*gone. *She smiles*", "*gone. She smiles", [("italic", "She smiles")]),
        ("她*动作*然后", "她动作然后", [("italic", "动作")]),
        ("*她**很**好*", "她很好", [("italic", "她很好"), ("bold", "很")]),
        (
            "_see https://a.example/b_c_.",
            "see https://a.example/b_c.",
            [("italic", "see https://a.example/b_c")],
        ),
        ("`*a*` and `` `b` ``", "*a* and `b`", [("code", "*a*"), ("code", "`b`")]),
        ("A\n```\n  *x*\n```\nB", "A\n  *x*\nB", [("pre", "  *x*")]),
        ("```py\nstill open", "still open", [("pre", "still open")]),
        ("```Once upon a time\n```", "Once upon a time", [("pre", "Once upon a time")]),
        ("> *a\n> b*\n>\n> c\nd", "a\nb\n\nc\nd", [("quote", "a\nb\n\nc"), ("italic", "a\nb")]),
        ("## The **End**\nSo.", "The End\nSo.", [("bold", "The End")]),
        (r"\*a\* \\*b*", r"*a* \b", [("italic", "b")]),
    ],
)
def test_markers_become_spans(text: str, plain: str, expected: list[tuple[str, str]]) -> None:
    assert parse(text).text == plain
    assert styles(text) == expected


def test_links_and_code_blocks_keep_their_detail() -> None:
    assert parse("[*map*](https://a.example/b_(c))\n```python\nx\n```") == Styled(
        "map\nx",
        (
            Span(Style.LINK, 0, 3, "https://a.example/b_(c)"),
            Span(Style.ITALIC, 0, 3),
            Span(Style.PRE, 4, 5, "python"),
        ),
    )


def test_a_preview_closes_what_is_still_being_written() -> None:
    assert styles("*gone\n\n||It was *Tob", streaming=True) == [("spoiler", "It was Tob"), ("italic", "Tob")]
    assert protect("||It was *Tob ", streaming=True) == "||It was *Tob*|| "
    assert protect("```py\nx = 1", streaming=True) == "```py\nx = 1\n```"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("*waves* <sighs> [OOC]: snake_case_name", "*waves* <sighs> [OOC]: snake_case_name"),
        ("2*3*4", r"2\*3\*4"),
        (r"¯\_(ツ)_/¯", r"¯\\\_(ツ)\_/¯"),
        ("1984. A year\n- Hello", "1984\\. A year\n\\- Hello"),
        ("* smiles*", r"\* smiles\*"),
        ("https://a.example/_b_ `2*3*4`", "https://a.example/_b_ `2*3*4`"),
        ("#### The **End**", "**The End**"),
        ("> a\n>\n> - b", "> a\n> \n> \\- b"),
        (r"\*a\* [b](https://a.example/c_)", r"\*a\* [b](https://a.example/c_)"),
    ],
)
def test_protect_escapes_what_a_client_would_misread(text: str, expected: str) -> None:
    assert protect(text) == expected


@pytest.mark.parametrize(
    ("text", "spans", "expected"),
    [
        ("*typed by hand* 2*3", [], "*typed by hand* 2*3"),
        ("waves at you", [Span(Style.ITALIC, 0, 6)], "*waves* at you"),
        ("a\n\nb", [Span(Style.ITALIC, 0, 4)], "*a*\n\n*b*"),
        (
            "a b c",
            [Span(Style.ITALIC, 0, 2), Span(Style.ITALIC, 2, 5), Span(Style.BOLD, 2, 3)],
            "*a **b** c*",
        ),
        ("a b c", [Span(Style.STRIKE, 0, 3), Span(Style.SPOILER, 2, 5)], "~~a ||b||~~ ||c||"),
        ("a\nb\nc", [Span(Style.QUOTE, 0, 4), Span(Style.BOLD, 2, 3)], "> a\n> **b**\nc"),
        ("see x = 1 now", [Span(Style.PRE, 4, 9, "py")], "see \n```py\nx = 1\n```\n now"),
        ("a`b", [Span(Style.CODE, 0, 3)], "`` a`b ``"),
        ("map", [Span(Style.LINK, 0, 3, "https://a.example/(b")], "[map](https://a.example/%28b)"),
        ("Mira", [Span(Style.LINK, 0, 4, "tg://user?id=1")], "Mira"),
    ],
)
def test_write_rebuilds_markdown(text: str, spans: list[Span], expected: str) -> None:
    assert write(Styled(text, tuple(spans))) == expected


@pytest.mark.parametrize("style", Style)
def test_parse_reads_what_write_wrote(style: Style) -> None:
    detail = {Style.LINK: "https://a.example", Style.PRE: "py"}.get(style, "")
    styled = Styled("one\ntwo words\nthree", (Span(style, 4, 13, detail),))
    assert parse(write(styled)) == styled


@quick
@given(soup, st.booleans())
def test_only_markers_are_ever_removed(text: str, streaming: bool) -> None:
    styled = parse(text, streaming)
    remaining = iter(text)
    assert all(char in remaining for char in styled.text)
    kept = styled.text + "".join(span.detail for span in styled.spans)
    assert sorted(filter(str.isalnum, kept)) == sorted(filter(str.isalnum, text))
    assert bool(styled.text.strip()) == bool(text.strip())
    assert all(0 <= span.start < span.end <= len(styled.text) for span in styled.spans)
    assert re.findall(r"[^\W_]", protect(text, streaming)) == re.findall(r"[^\W_]", text)


@quick
@given(soup, st.booleans())
def test_escaped_text_parses_back_to_itself(plain: str, streaming: bool) -> None:
    assert parse(escape(plain), streaming) == Styled(plain)


@pytest.mark.parametrize(
    "unit", ["*", "[", "]", "\\", "`", "*a ", "a* ", "[a](", "[a](http://", "_a *b ", "\n"]
)
def test_a_flood_of_unpaired_markers_stays_text(unit: str) -> None:
    text = unit * (100_000 // len(unit))
    assert parse(text) == parse(escape(text)) == Styled(text)
    assert protect(text).replace("\\", "") == text.replace("\\", "")
