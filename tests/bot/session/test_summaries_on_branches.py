"""A summary belongs to a stretch of one path."""

from bot.models.interface import ModelError


async def rounds(play, *posts):
    for post in posts:
        await play.say("Mira", post)


async def test_of_three_rounds_only_the_first_is_summarised(play):
    await rounds(play, "One.", "Two.", "Three.")
    play.model.will_say("It began.")
    await play.command("Ines", "/compact")
    assert play.model.last.turns[:2] == ["Mira: One.", "Reply 1."]
    assert "Two." not in play.model.last.text

    await play.say("Mira", "Four.")
    assert play.model.last.turns[:2] == ["[The story so far]\nIt began.\n\nMira: Two.", "Reply 2."]
    assert play.story()[:2] == ["One.", "Reply 1."]


async def test_a_summary_up_to_a_fork_serves_every_branch_after_it(play):
    await rounds(play, "One.", "Two.")
    play.model.will_say("It began.")
    await play.command("Mira", "/compact")
    await play.command("Mira", "/resend Other two.")
    assert play.model.last.turns == ["[The story so far]\nIt began.\n\nMira: Other two."]
    await play.command("Mira", "/branch prev")
    await play.command("Mira", "/regen")
    assert play.model.last.turns == ["[The story so far]\nIt began.\n\nMira: Two."]


async def test_a_summary_stays_behind_with_its_branch(play):
    await rounds(play, "One.", "Two.")
    opening = play.posts[0]
    play.model.will_say("It began.")
    await play.command("Mira", "/compact")
    await play.press("Mira", opening, "🔄")
    await play.say("Mira", "Other two.")
    assert "story so far" not in play.model.last.text


async def test_a_failed_summary_is_reported_and_changes_nothing(play):
    await rounds(play, "One.", "Two.", "Three.")
    play.model.will_say(ModelError("The server is down."))
    await play.command("Mira", "/compact")
    assert "The server is down." in play.showing("not compacted").text

    await play.say("Mira", "Four.")
    assert play.model.last.turns[0] == "Mira: One."
    assert len(play.story()) == 8
