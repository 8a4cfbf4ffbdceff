"""Choosing a mode, the offer of work mode, and asking before a cached prompt is broken."""

import pytest

from bot.models.interface import ModelError

LONG = "The ledger lists another barrel of ale. " * 150


async def mode_of(play):
    return (await play.command("Ines", "/mode")).text


async def test_the_first_message_locks_the_mode(play):
    await play.command("Mira", "/new")
    await play.command("Mira", "/mode work")
    await play.say("Mira", "Sort these.")
    assert "/new" in (await play.command("Mira", "/mode chat")).text
    await play.set(mode="auto")
    assert "work, locked" in await mode_of(play)
    await play.command("Mira", "/new")
    assert "auto" in await mode_of(play)


async def test_moderators_can_fix_the_mode(play):
    await play.set(mode="work", mode_choice="fixed")
    await play.command("Mira", "/new")
    assert "fixed this channel's mode at work" in (await play.command("Mira", "/mode chat")).text


async def test_work_mode_neither_shows_nor_sends_the_system_prompt(play):
    await play.set(system="Speak like a pirate.", mode="work")
    await play.say("Mira", "Sort these.")
    assert "pirate" not in play.model.last.text
    assert (await play.command("admin", "/system")).refused


async def test_a_setting_hides_the_system_prompt_from_members(play):
    await play.command("admin", "/system The butler did it.")
    await play.say("Mira", "Who did it?")
    assert "The butler did it." in play.model.last.prompt.system
    assert "butler" in (await play.command("Mira", "/system")).text
    await play.set(system_visible="false")
    assert (await play.command("Mira", "/system")).refused
    assert (await play.command("admin", "/system")).form.text == "The butler did it."


@pytest.mark.parametrize(("choice", "mode"), [("Use work mode", "work"), ("Just chat", "chat")])
async def test_auto_offers_work_mode_and_the_answer_locks_it(play, choice, mode):
    await play.set(mode="auto")
    play.model.will_say("YES: it spans several files.")
    await play.say("Mira", "Rename these.", files={"notes.txt": b"private words"})
    assert "notes.txt" in play.model.last.text
    assert "private words" not in play.model.last.text
    offer = play.showing("it spans several files")
    assert (await play.press("Ines", offer, choice)).refused

    await play.press("Mira", offer, choice)
    assert play.story() == ["Rename these.", "Reply 2."]
    assert f"{mode}, locked" in await mode_of(play)
    assert "already" in (await play.press("Mira", offer, "Use work mode")).text


@pytest.mark.parametrize("verdict", ["NO", "Perhaps, who knows", "", ModelError("The server is down.")])
async def test_any_verdict_but_yes_is_chat_and_is_asked_for_once(play, verdict):
    await play.set(mode="auto")
    play.model.will_say(verdict)
    await play.say("Mira", "*draws her sword*")
    await play.say("Mira", "Now refactor the code.")
    assert [call.kind for call in play.model.calls] == ["classify", "story", "story"]
    assert "chat, locked" in await mode_of(play)


async def test_writing_on_past_the_offer_declines_it(play):
    await play.set(mode="auto")
    play.model.will_say("YES: steps.")
    await play.say("Mira", "Rename these.")
    await play.say("Mira", "Never mind.")
    assert "already in chat mode" in (await play.press("Mira", play.posts[0], "Use work mode")).text


@pytest.mark.parametrize(("mode", "reply"), [("work", "Done."), ("chat", LONG)], ids=["short", "chat"])
async def test_nothing_is_asked_where_no_cache_is_worth_keeping(play, mode, reply):
    await play.set(mode=mode)
    play.model.will_say(reply)
    await play.say("Mira", "Check the ledger.")
    assert await play.command("admin", "/model spare") is None
    assert play.rows().session.model == "spare"


@pytest.fixture
async def long_job(play):
    await play.set(mode="work", control="anyone")
    play.model.will_say(LONG)
    return await play.say("Mira", "Check the ledger.")


async def test_deleting_asks_only_if_something_follows_the_message(play, long_job):
    question = await play.command("Mira", "/delete " + "please " * 20, target=long_job)
    assert "cached context" in question.text
    assert all(len(button.action.encode()) <= 64 for button in question.buttons)
    assert len(play.story()) == 2

    assert not (await play.command("Mira", "/delete")).buttons
    assert play.story() == ["Check the ledger."]


async def test_not_asking_again_is_kept_for_one_person_and_one_action(play, long_job):
    await play.press("Mira", await play.command("Mira", "/model spare"), "don't ask again")
    await play.crash()
    assert await play.command("Mira", "/model main") is None
    assert (await play.command("Tomas", "/model spare")).buttons
    question = await play.command("Mira", "/delete", target=long_job)
    await play.press("Mira", question, "Yes")
    assert "Check the ledger." not in play.story()


async def test_deleting_a_summary_asks_however_short_the_story(play):
    await play.set(mode="work")
    await play.say("Mira", "Check the ledger.")
    await play.command("Mira", "/compact")
    await play.press("admin", await play.command("admin", "/summary delete"), "Yes")
    assert "no summary" in (await play.command("Mira", "/summary")).text
