"""Sessions, topics and forks."""

from bot.delivery import markup


def lines(answer):
    return markup.parse(answer.text).text.splitlines()


async def test_an_earlier_story_can_be_resumed(play):
    await play.say("Mira", "The heist begins.")
    await play.command("admin", "/new Sea voyage")
    await play.say("Mira", "We sail.")
    assert play.model.last.turns == ["Mira: We sail."]
    listing = await play.command("Ines", "/sessions")
    assert [line.partition(" (")[0] for line in lines(listing)] == ["○ 1 The heist begins.", "● 2 Sea voyage"]
    assert (await play.press("Ines", listing, "Resume 1")).refused

    await play.press("admin", listing, "Resume 1")
    await play.say("Mira", "I pick the lock.")
    assert play.model.last.turns == ["Mira: The heist begins.", "Reply 1.", "Mira: I pick the lock."]


async def test_a_member_may_replace_a_story_that_has_slept_for_a_day(play):
    await play.say("Mira", "We enter.")
    assert (await play.command("Ines", "/new")).refused
    play.sql.execute("UPDATE sessions SET active_at = active_at - 86401")
    await play.crash()
    await play.command("Ines", "/new")
    assert play.rows().session.host_id == "test:ines"


async def test_a_reply_in_flight_ends_in_its_own_story(play):
    play.model.holding = True
    await play.say("Mira", "We enter.")
    await play.command("admin", "/new")
    await play.say("Mira", "We sail.")
    await play.release()
    assert play.story() == ["We sail.", "Reply 2."]
    assert "/sessions" in (await play.press("Mira", play.showing("Reply 1."), "🔄")).text
    await play.command("admin", "/sessions 1")
    assert play.story() == ["We enter.", "Reply 1."]


async def test_a_topic_starts_afresh_with_the_same_set_up(play):
    await play.command("admin", "/system Be grim.")
    await play.say("Mira", "We enter.")
    assert "no earlier topics" in (await play.command("Mira", "/topics")).text
    await play.command("admin", "/topic Winter")
    assert (await play.command("admin", "/topic")).refused
    await play.say("Mira", "Snow falls.")
    assert play.model.last.turns == ["Mira: Snow falls."]
    assert "Be grim." in play.model.last.prompt.system

    listing = await play.command("Mira", "/topics")
    assert lines(listing) == ["○ 1 We enter.", "● 2 Winter"]
    assert "current one" in (await play.command("admin", "/topics resume 2")).text
    await play.press("admin", await play.press("admin", listing, "Read 1"), "Go back")
    assert play.story() == ["We enter.", "Reply 1."]


async def test_a_long_topic_is_read_page_by_page(play):
    for number in range(6):
        await play.say("Mira", f"Step {number}.")
    told = play.story()
    await play.command("admin", "/topic")
    first = await play.command("Ines", "/topics 1")
    second = await play.press("Ines", first, "Read on")
    assert [line.partition(": ")[2] for line in lines(first) + lines(second) if line] == told
    assert not second.buttons


async def test_a_fork_goes_on_in_a_thread_and_leaves_the_original_alone(play):
    play.platform.threads = True
    await play.command("admin", "/system Be grim.")
    await play.say("Mira", "Read this.", files={"map.txt": b"The ford is north."})
    await play.command("admin", "/pin Ale is free.")
    await play.say("Mira", "We march.")
    home = play.place
    await play.command("Ines", "/fork Southward", target=play.showing("Reply 1."))
    play.place = list(play.platform.shown.values())[-1].place
    await play.quiet()
    assert play.place.parent == home.channel
    assert play.rows().session.host_id == "test:ines"

    await play.say("Ines", "We go south.")
    assert play.story() == ["Read this.", "Reply 1.", "We go south.", "Reply 3."]
    assert all(kept in play.model.last.text for kept in ("Be grim.", "Ale is free.", "The ford is north."))
    play.place = home
    assert play.story() == ["Read this.", "Reply 1.", "We march.", "Reply 2."]


async def test_without_threads_a_fork_is_saved_for_whoever_may_resume_it(play):
    await play.say("Mira", "We enter.")
    saved = await play.command("Ines", "/fork")
    assert "moderator can resume it" in saved.text
    assert not saved.buttons

    await play.press("admin", await play.command("admin", "/fork"), "Resume it")
    assert play.rows().session.title == "Fork of We enter."
    assert play.story() == ["We enter.", "Reply 1."]
