"""The split of streamed output into story and reasoning."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.models.interface import Reply
from bot.models.text import ReplyWriter


def written(pieces: list[str]) -> tuple[str, str]:
    shown = [""]
    reply = Reply(on_text=lambda: shown.append(reply.text))
    writer = ReplyWriter(reply)
    for piece in pieces:
        writer.write(piece)
    writer.finish()
    assert shown[-1] == reply.text
    assert all(reply.text.startswith(earlier) for earlier in shown)
    return reply.text, reply.reasoning


@pytest.mark.parametrize(
    ("output", "text", "reasoning"),
    [
        ("<think>hide the twist<final>The door opens.</final>", "The door opens.", "hide the twist"),
        ("\n <think>\nplan</think>\n\nIt opens.", "It opens.", "plan"),
        ("<Thinking>a < b</THINKING>It opens.", "It opens.", "a < b"),
        ("<think>never closed", "", "never closed"),
        ("It <think>or not?</think>opens.", "It opens.", "or not?"),
        ("<think>use `key`</think>It opens.", "It opens.", "use `key`"),
        ("</think>It opens.", "It opens.", ""),
        (" \n It opens.\n", "It opens.\n", ""),
        ("\0 a\0b \ud83d\udc09 \udc09 \ud83d", "ab 🐉 \ufffd \ufffd", ""),
    ],
)
def test_story_and_reasoning_are_told_apart_wherever_the_chunks_end(output, text, reasoning):
    assert written(list(output)) == (text, reasoning)
    for cut in range(len(output)):
        assert written([output[:cut], output[cut:]]) == (text, reasoning)


@pytest.mark.parametrize(
    "prose", ["<sighs> I <3 you", "<thinks hard> <finally>", "1 << 2 <thin", "Write `<think>` first."]
)
def test_prose_that_looks_like_a_tag_survives(prose):
    assert written(list(prose)) == written([prose]) == (prose, "")


def test_only_a_possible_tag_is_held_back():
    reply = Reply()
    writer = ReplyWriter(reply)

    writer.write("Oh <th")
    assert reply.text == "Oh "
    writer.write("r")
    assert reply.text == "Oh <thr"


FRAGMENTS = ["<think>", "</think>", "<final>", "<", "</", "think", "ing", ">", "a", " ", "\n", "`", "\0"]


@given(st.lists(st.sampled_from([*FRAGMENTS, "\ud83d", "\udc09"])))
def test_chunking_never_changes_the_result(pieces):
    whole = "".join(pieces)

    assert written(pieces) == written([whole]) == written(list(whole))
