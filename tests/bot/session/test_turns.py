"""When the bot replies, and what counts as part of the story."""

import pytest

from bot.session.asides import without_asides


async def test_by_default_only_posts_to_the_bot_are_kept_and_answered(play):
    await play.say("Tomas", "Lunch?", addressed=False)
    await play.say("Mira", "We enter.")
    assert play.story() == ["We enter.", "Reply 1."]


async def test_listening_to_all_keeps_posts_after_a_notice_but_answers_only_mentions(play):
    await play.set(listen="all")
    assert play.showing("sent to an AI model provider")
    await play.say("Tomas", "I light a torch.", addressed=False)
    await play.say("Mira", "What do we see?")
    assert [call.turns for call in play.model.calls] == [["Tomas: I light a torch.\n\nMira: What do we see?"]]


async def test_always_answers_every_post(play):
    await play.set(reply="always")
    await play.say("Tomas", "I light a torch.", addressed=False)
    assert play.story() == ["I light a torch.", "Reply 1."]


async def test_pause_answers_once_when_the_channel_falls_quiet(play):
    await play.set(reply="pause", pause_seconds=600)
    await play.say("Mira", "One.", addressed=False)
    await play.say("Tomas", "Two.", addressed=False)
    await play.set(pause_seconds=0.01)
    await play.say("Ines", "Three.", addressed=False)
    assert play.story() == ["One.", "Two.", "Three.", "Reply 1."]


async def seat_two_players(play):
    await play.set(reply="manual")
    await play.say("Mira", "Here.", addressed=False)
    await play.say("Tomas", "Here too.", addressed=False)
    await play.command("Mira", "/continue")


async def test_manual_replies_only_when_asked(play):
    await seat_two_players(play)
    await play.say("Mira", "Well?")
    assert play.story() == ["Here.", "Here too.", "Reply 1.", "Well?"]


async def test_a_round_ends_when_every_player_has_posted(play):
    await seat_two_players(play)
    await play.set(reply="round")
    await play.say("Mira", "I attack.", addressed=False)
    await play.say("Mira", "Twice.", addressed=False)
    await play.say("Tomas", "I hide.", addressed=False)
    assert play.story()[3:] == ["I attack.", "Twice.", "I hide.", "Reply 2."]


async def test_a_round_does_not_wait_for_ever(play):
    await seat_two_players(play)
    await play.set(reply="round", round_seconds=0.01)
    await play.say("Mira", "I attack.", addressed=False)
    assert play.story()[3:] == ["I attack.", "Reply 2."]


@pytest.mark.parametrize("line", ["/stop", "/undo", "/new", "/topic"])
async def test_a_reply_that_was_due_is_called_off(play, line):
    await play.set(reply="pause", pause_seconds=600)
    await play.say("Mira", "One.")
    await play.command("admin", line)
    await play.hub.idle(play.place)
    assert not play.model.calls


async def test_posts_during_a_reply_get_one_reply_afterwards(play):
    play.model.holding = True
    for name in ("Mira", "Tomas", "Ines"):
        await play.say(name, f"{name} acts.")
    assert len(play.model.calls) == 1
    await play.release()
    assert play.story() == ["Mira acts.", "Reply 1.", "Tomas acts.", "Ines acts.", "Reply 2."]


async def test_with_block_they_are_kept_and_get_only_a_notice(play):
    await play.set(busy="block")
    play.model.holding = True
    await play.say("Mira", "I knock.")
    late = await play.say("Tomas", "I shout.")
    await play.release()
    assert play.showing("gets no reply").view.quote == late
    assert play.story() == ["I knock.", "Reply 1.", "I shout."]


async def test_asides_are_never_stored_sent_or_answered(play):
    await play.say("Mira", "((pizza is here))")
    await play.say("Mira", "// pizza again")
    await play.say("Mira", "We enter. ((more pizza))")
    assert [call.turns for call in play.model.calls] == [["Mira: We enter."]]
    assert "pizza" not in repr(vars(play.rows()))


async def test_a_channel_can_choose_its_own_marks(play):
    await play.set(ooc="[[...]] OOC:")
    await play.say("Mira", "OOC: hello\nI bow ((deeply)). [[brb]]")
    assert play.story()[0] == "I bow ((deeply))."


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("I bow ((brb)) and leave.", "I bow and leave."),
        ("((back soon :)))", ""),
        ("((never closed", ""),
        ("((two\nlines)) I bow.", "I bow."),
        pytest.param(f"I bow. (({'long ' * 1000}))", "I bow.", id="long"),
        ("I bow.\n// brb\nI leave.", "I bow.\nI leave."),
        ("See https://example.org//map", "See https://example.org//map"),
        ("Call f((1, 2)) or `((x))`.", "Call f((1, 2)) or `((x))`."),
        ("```\n// a comment\n```", "```\n// a comment\n```"),
        ("她鞠躬((马上回来))。", "她鞠躬。"),
        ("((a+b)*c) is the sum", "((a+b)*c) is the sum"),
    ],
)
def test_what_is_in_character(text, kept):
    assert without_asides(text, "((...)) //") == kept
