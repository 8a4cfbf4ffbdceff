"""Regenerate, reply below, continue and keep."""

import asyncio

import pytest

from bot.commands.buttons import Press
from bot.events import Request
from bot.models.interface import ModelError
from tests.stage import person


async def test_a_new_take_replaces_the_old_one_in_its_post_and_in_the_prompt(play):
    play.model.will_say("A sword.", "A bow.")
    await play.say("Mira", "What is in the chest?")
    await play.command("Mira", "/regen something lighter")
    assert "something lighter" in play.model.last.prompt.tail
    [post] = play.posts
    assert (post.text, post.labels) == ("A bow.", ["◀", "2/2", "▶", "🔄", "⬇", "⋯"])

    await play.say("Mira", "I take it.")
    assert play.model.last.turns == ["Mira: What is in the chest?", "A bow.", "Mira: I take it."]
    assert "A sword." in play.kept()


@pytest.mark.parametrize("slow", [True, False])
@pytest.mark.parametrize("route", ["button", "command"])
async def test_twenty_people_regenerating_at_once_start_one_generation(play, slow, route):
    await play.set(control="anyone")
    await play.say("Mira", "We enter.")
    action = play.posts[0].view.buttons[0].action
    play.model.holding = slow
    crowd = [Request(place=play.place, person=person(f"Fan{n}")) for n in range(20)]
    asks = [play.hub.press(r, action) if route == "button" else play.hub.command(r, "regen") for r in crowd]
    answers = await asyncio.gather(*asks)
    await play.quiet()
    await play.release()

    assert [answer.refused for answer in answers if answer] == [True] * 19
    assert len(play.model.calls) == 2
    assert "2/2" in play.posts[0].labels


async def test_a_late_press_on_a_replaced_take_starts_nothing(play):
    await play.say("Mira", "We enter.")
    seen = play.posts[0].view
    await play.press("Mira", seen, "🔄")
    assert "moved to another take" in (await play.press("Mira", seen, "🔄")).text
    assert len(play.model.calls) == 2


async def test_replies_below_an_earlier_prompt_stream_together_and_follow_its_last_reply(play):
    play.model.will_say("An owl.", "It hoots.", "A fox.", "A hare.")
    prompt = await play.say("Mira", "What moves?")
    await play.say("Mira", "I listen.")
    play.model.holding = True
    await play.command("Mira", "/below", target=prompt)
    await play.command("Mira", "/below", target=prompt)
    assert [call.turns for call in play.model.held] == [["Mira: What moves?"]] * 2
    assert [(post.labels, post.view.quote) for post in play.posts[-2:]] == [(["⏹"], prompt)] * 2

    await play.release()
    assert play.story() == ["What moves?", "An owl.", "A fox.", "A hare.", "I listen.", "It hoots."]
    assert "one branch" in (await play.command("Mira", "/branch")).text


async def test_each_reply_below_has_its_own_stop(play):
    await play.say("Mira", "What moves?")
    play.model.holding = True
    play.model.will_say("One fox.", "Two hares.")
    await play.command("Mira", "/below")
    await play.command("Mira", "/below")
    await play.press("Ines", play.showing("One"), "⏹")
    await play.release()
    assert play.story()[2:] == ["One", "Two hares."]
    assert play.showing("One").view.note == "Stopped."


async def test_a_reply_below_is_no_take_of_a_turn_that_was_undone(play):
    await play.say("Mira", "First.")
    await play.say("Mira", "Second.")
    await play.command("Mira", "/undo")
    await play.command("Mira", "/below")
    assert "◀" not in play.showing("Reply 3.").labels
    await play.command("Mira", "/branch next")
    assert play.story() == ["First.", "Reply 1.", "Reply 3.", "Second.", "Reply 2."]


async def test_keeping_one_reply_turns_its_fellows_into_takes(play):
    play.model.will_say("An owl.", "A fox.", "A hare.", "It flees.")
    await play.say("Mira", "What moves?")
    await play.command("Mira", "/below")
    await play.command("Mira", "/below")
    await play.say("Mira", "I chase it.")
    await play.press("Mira", play.showing("A fox."), "Keep this one")

    assert play.story() == ["What moves?", "A fox.", "I chase it.", "It flees."]
    assert [post.text for post in play.posts] == ["A fox.", "It flees."]
    assert "1/3" in play.posts[0].labels
    await play.press("Mira", play.posts[0], "▶")
    assert play.story() == ["What moves?", "An owl."]


async def test_continue_adds_to_a_reply_and_search_finds_the_new_words(play):
    play.model.will_say("The door opens.", "A basilisk waits.")
    await play.say("Mira", "I knock.")
    await play.command("Mira", "/find door")
    await play.command("Mira", "/continue")
    assert [post.text for post in play.posts] == ["The door opens. A basilisk waits."]
    assert "The door opens" in (await play.command("Mira", "/find basilisk")).text


async def test_retrying_a_reply_that_never_began_moves_nobodys_posts(play):
    play.model.will_say(ModelError("The server is down."))
    await play.say("Mira", "I knock.")
    await play.say("Tomas", "I wait.")
    assert await play.press("Mira", play.showing("server is down"), "Retry") is None
    assert play.story() == ["I knock.", "Reply 3.", "I wait.", "Reply 2."]


async def test_regenerating_during_a_compaction_never_drops_a_waiting_post(play):
    await play.say("Mira", "First.")
    play.model.holding = True
    await play.command("Mira", "/compact")
    await play.say("Mira", "Second.")
    assert "being compacted" in (await play.command("Mira", "/regen")).text
    await play.release()
    assert play.story() == ["First.", "Reply 1.", "Second.", "Reply 3."]


@pytest.mark.parametrize("command", ["regen", "below", "edit", "delete", "fork", "goto", "stop_one", "menu"])
async def test_a_message_of_another_channel_is_out_of_reach(play, command):
    await play.say("Mira", "A secret.")
    play.model.holding = True
    await play.command("Mira", "/below")
    home, ids = play.place, [message.id for message in play.rows().path]
    play.place = type(home)(home.space, "test:cellar")
    await play.hub.command(Request(place=play.place, person=person("admin")), "new")
    for key in ids:
        answer = await play.hub.press(
            Request(place=play.place, person=person("admin")), Press(command, key).action
        )
        assert answer.refused
        assert "not part of this channel's current story" in answer.text
    play.place = home
    await play.release()
    assert play.story() == ["A secret.", "Reply 1.", "Reply 2."]


@pytest.mark.parametrize(
    "action", ["", "regen", "nothing|0||", "regen|zz||", "regen|-1||", "resend_version|0||zz"]
)
async def test_a_garbled_button_is_refused(play, action):
    await play.say("Mira", "We enter.")
    assert (await play.act("Mira", action)).refused
    assert len(play.model.calls) == 1
