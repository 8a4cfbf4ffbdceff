import json
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from bot.agent.shortening import packed, shorten
from bot.context.tokens import count

PIECES = ["\n", "  3: ", "a/ (2 files)", "error", "潮", "word " * 40, "\n[… 7 lines left out …]\n", "  "]


@settings(deadline=None)
@given(
    st.sampled_from(["read_file", "grep_search", "list_dir", "run_shell", "call_tool"]),
    st.lists(st.sampled_from(PIECES), max_size=60).map("".join),
    st.integers(0, 300),
)
def test_any_result_fits_and_one_that_fitted_is_untouched(tool, text, tokens):
    short = shorten(tool, text, tokens)
    assert count(short) <= tokens
    assert short == text or count(text) > tokens


def test_a_file_keeps_its_ends_and_a_true_count_when_shortened_twice():
    text = "\n".join(f"This is line {number}." for number in range(1000))
    for tokens in (500, 60):
        text = shorten("read_file", text, tokens)
        lines = text.split("\n")
        (missing,) = re.findall(r"(\d+) lines left out", text)
        assert (lines[0], lines[-1]) == ("This is line 0.", "This is line 999.")
        assert int(missing) + len(lines) - 1 == 1000


def test_one_long_line_keeps_its_ends():
    short = shorten("call_tool", f"start {'middle ' * 3000}end", 100)
    assert short.startswith("start middle")
    assert short.endswith("middle end")


def test_grep_gives_up_text_before_places():
    matches = [f"  {number},{number + 50}: {'The tide came in. ' * 9}" for number in range(1, 4)]
    text = "\n".join(["Matching lines: 12. Files: 2.", "a.md", *matches, "lore/b.md", *matches])
    assert shorten("grep_search", text, 60).split("\n")[1:] == [
        "a.md: 1,2,3,51,52,53",
        "lore/b.md: 1,2,3,51,52,53",
    ]


def test_a_listing_keeps_every_folder():
    lines = ["The workspace: 300 files, 3 MB"]
    for folder in ("drafts", "lore", "notes"):
        lines += [f"{folder}/ (100 files)", *(f"  {folder}{number}.md (10 kB)" for number in range(100))]
    short = shorten("list_dir", "\n".join(lines), 150)
    for folder in ("drafts", "lore", "notes"):
        assert f"{folder}/ (100 files)\n  {folder}0.md" in short


def test_shell_output_keeps_errors_and_the_end():
    lines = ["Exit code 1.", *(f"step {number}" for number in range(2000))]
    lines[700] = "a.c:3: error: no such name"
    short = shorten("run_shell", "\n".join(lines), 80).split("\n")
    assert short[:3] == ["Exit code 1.", "[… 699 lines left out …]", lines[700]]
    assert short[-2:] == ["step 1998", "step 1999"]


def test_long_json_loses_only_its_indentation():
    record = {"text": 'a  "b" \\ },{ \n', "at": [1, 2]}
    written = json.dumps([record] * 50, indent=2).replace("    2\n", "    2.50\n")
    head, *lines = packed(written).split("\n")
    assert (head, len(lines)) == ("[Indentation removed.]", 50)
    assert json.loads("".join(lines)) == json.loads(written)
    assert '"at":[1,2.50]' in lines[0]
    for kept in (json.dumps(record, indent=2), f"Found:\n{written}"):
        assert packed(kept) == kept
