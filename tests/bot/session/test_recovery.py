"""What a crash leaves behind, and what the next start makes of it."""

from tests.harness import until


async def crash_once_saved(play, text):
    await until(lambda: text in play.kept())
    await play.crash()
    await play.release()


async def test_a_half_written_reply_is_closed_and_can_be_continued(play):
    play.model.holding = True
    play.model.will_say("Something stirs.", "wakes.")
    await play.say("Mira", "We enter.")
    await crash_once_saved(play, "Something")
    [post] = play.posts
    assert (post.text, post.view.note) == ("Something", "Interrupted by a restart.")
    assert post.labels == ["🔄", "⏩ Continue", "⋯"]
    await play.press("Mira", post, "Continue")
    assert play.story() == ["We enter.", "Something wakes."]


async def test_so_is_one_on_a_hidden_branch(play):
    await play.say("Mira", "We enter.")
    play.model.holding = True
    play.model.will_say("Something stirs.")
    await play.command("Mira", "/regen")
    await play.command("Mira", "/branch prev")
    await crash_once_saved(play, "Something")
    [post] = play.posts
    await play.press("Mira", post, "▶")
    assert (post.text, post.view.note) == ("Something", "Interrupted by a restart.")
    assert "⏩ Continue" in post.labels


async def test_and_one_in_a_story_that_was_left(play):
    play.model.holding = True
    play.model.will_say("Something stirs.")
    await play.say("Mira", "We enter.")
    await play.command("admin", "/new")
    await crash_once_saved(play, "Something")
    assert play.showing("Something").view.note == "Interrupted by a restart."


async def test_posts_that_were_waiting_are_answered_once(play):
    play.model.holding = True
    await play.say("Mira", "We enter.")
    await play.say("Tomas", "I follow.")
    await crash_once_saved(play, "Reply")
    await play.crash()
    await play.quiet()
    assert play.story() == ["We enter.", "Reply", "I follow.", "Reply 2."]


async def test_a_crash_during_a_compaction_frees_the_lock(play):
    await play.say("Mira", "We enter.")
    play.model.holding = True
    await play.command("Mira", "/compact")
    await crash_once_saved(play, "Reply 1.")
    assert len([post for post in play.posts if "not compacted" in post.text]) <= 1
    assert await play.command("Mira", "/below") is None
    assert play.model.last.turns == ["Mira: We enter."]
