"""Edit, resend, delete and undo, and what the sweep erases afterwards."""

import time

import pytest

from bot.delivery.platform import RejectedError
from storage.sweeping import sweep
from tests.bot.session.play import Play
from tests.stage import ListPlatform

MAP = {"map.txt": b"The ford is north."}


async def sweep_everything(play):
    async with play.database.transaction() as db:
        await sweep(db, time.time() + 1)


def stored_files(play):
    return play.sql.execute("SELECT count(*) FROM files").fetchone()[0]


async def test_while_one_reply_streams_only_the_others_can_be_edited(play):
    await play.say("Mira", "First.")
    earlier = play.posts[0]
    play.model.holding = True
    await play.say("Mira", "Second.")
    assert await play.command("Mira", "/edit A better reply.", target=earlier) is None
    assert "that message is still being written" in (await play.command("Mira", "/edit No.")).text
    await play.release()
    assert play.story() == ["First.", "A better reply.", "Second.", "Reply 2."]
    assert earlier.text == "A better reply."


async def test_an_edit_opens_filled_in_and_never_overwrites_a_newer_one(play):
    await play.say("Mira", "We enter.")
    mine, theirs = await play.command("Mira", "/edit"), await play.command("admin", "/edit")
    assert mine.form.text == "Reply 1."
    await play.submit("admin", theirs, "It is dark.")
    assert "You wrote:\n\nIt is bright." in (await play.submit("Mira", mine, "It is bright.")).text
    assert (await play.submit("Mira", mine, " ")).refused

    menu = await play.press("Mira", play.posts[0], "⋯")
    assert "Reply 1." in (await play.press("Mira", menu, "Earlier wording")).text
    assert play.story()[-1] == "It is dark."


async def test_nobody_edits_or_resends_another_persons_words(play):
    post = await play.say("Mira", "We enter.")
    for line in ("/edit I give up.", "/resend I give up."):
        assert (await play.command("admin", line, target=post)).refused
    assert play.kept() == {"We enter.", "Reply 1."}


async def test_work_mode_points_from_edit_to_resend(play):
    await play.set(mode="work")
    post = await play.say("Mira", "Sort these.")
    assert "/resend" in (await play.command("Mira", "/edit Sort those.", target=post)).text


@pytest.mark.parametrize("mode", ["chat", "work"])
@pytest.mark.parametrize("earlier_turns", [0, 1])
async def test_resending_keeps_the_old_prompt_and_its_reply_as_a_branch(play, mode, earlier_turns):
    await play.set(mode=mode)
    for _ in range(earlier_turns):
        await play.say("Mira", "Hello.")
    play.model.will_say("A wall.", "A door.")
    await play.say("Mira", "I go left.")
    before = play.rows().path
    await play.command("Mira", "/resend I go right.")

    assert play.story()[-2:] == ["I go right.", "A door."]
    assert play.rows().path[-2].id != before[-2].id
    assert "left" not in play.model.last.text
    await play.press("Mira", play.showing("I go right."), "◀")
    assert [(m.id, m.text) for m in play.rows().path] == [(m.id, m.text) for m in before]


async def test_a_file_lives_while_any_version_of_its_prompt_does(play):
    original = await play.say("Mira", "Read this.", files=MAP)
    await play.command("Mira", "/resend Read it aloud.")
    await play.delete_post(original)
    await sweep_everything(play)
    await play.command("Mira", "/regen")
    assert "The ford is north." in play.model.last.text
    assert stored_files(play) == 1

    await play.command("Mira", "/delete", target=play.showing("Read it aloud."))
    assert stored_files(play) == 1
    await sweep_everything(play)
    assert stored_files(play) == 0


async def test_deleting_the_message_at_a_fork_leaves_every_branch_under_it(play):
    pivot = await play.say("Mira", "We enter.")
    await play.say("Mira", "Deeper.")
    await play.command("Mira", "/regen")
    await play.command("Mira", "/regen", target=pivot)
    await play.command("Mira", "/delete", target=pivot)
    assert play.story() == ["Reply 4."]

    await play.command("Mira", "/branch prev")
    assert play.story() == ["Reply 1.", "Deeper.", "Reply 3."]
    assert "Reply 2." in play.kept()


async def test_deleted_words_leave_the_prompt_the_search_and_the_list_of_stories(play):
    post = await play.say("Mira", "My password is swordfish.")
    await play.command("Mira", "/delete", target=post)
    await play.say("Mira", "Forget that.")
    assert "swordfish" not in play.model.last.text
    assert "Nothing on this branch" in (await play.command("Ines", "/find swordfish")).text
    assert "swordfish" not in (await play.command("Ines", "/sessions")).text


@pytest.mark.parametrize("mode", ["chat", "work"])
async def test_a_deleted_take_gives_way_to_another_until_the_delete_is_undone(play, mode):
    await play.set(mode=mode)
    await play.say("Mira", "We enter.")
    await play.command("Mira", "/regen")
    await play.command("Mira", "/delete")
    assert [(post.text, "◀" in post.labels) for post in play.posts] == [("Reply 1.", False)]
    assert (await play.command("Ines", "/undo")).refused
    await play.command("Mira", "/undo")
    assert [(post.text, "2/2" in post.labels) for post in play.posts] == [("Reply 2.", True)]


async def test_deleting_a_post_does_not_bring_back_an_undone_turn(play):
    await play.say("Mira", "A mistake.")
    await play.command("Mira", "/undo")
    await play.set(reply="manual")
    await play.say("Mira", "Another mistake.")
    await play.command("Mira", "/delete")
    assert play.story() == []


async def test_undo_takes_every_part_of_a_long_reply_off_the_screen(play):
    await play.say("Mira", "First.")
    play.model.will_say("\n\n".join(["Rain falls. " * 100] * 3))
    await play.say("Mira", "Second.")
    assert len(play.posts) == 4
    await play.command("Mira", "/undo")
    assert play.showing("Rain falls.") is None
    assert "Reply 1." in play.showing("undid the last turn").text

    await play.say("Mira", "Third.")
    assert play.model.last.turns == ["Mira: First.", "Reply 1.", "Mira: Third."]
    await play.command("Mira", "/branch prev")
    assert play.story()[2] == "Second."


async def test_undo_holds_where_posts_cannot_be_removed(tmp_path):
    class TooOld(ListPlatform):
        async def remove(self, place, post):
            raise RejectedError("The post is too old.")

    async with Play(tmp_path, platform=TooOld()) as play:
        play.model.will_say("\n\n".join(["Rain falls. " * 100] * 3))
        await play.say("Mira", "First.")
        await play.command("Mira", "/undo")
        assert [(post.text, post.view.note) for post in play.posts[:3]] == [("", "Removed.")] * 3
        assert play.story() == []


async def test_going_back_posts_the_reply_that_the_story_has_come_to(play):
    await play.say("Mira", "First.")
    await play.say("Mira", "Second.")
    await play.command("admin", "/fork")
    await play.command("admin", "/sessions 2")
    await play.command("admin", "/undo")
    await play.press("admin", [post for post in play.posts if post.text == "Reply 1."][-1], "🔄")
    assert play.story() == ["First.", "Reply 3."]


@pytest.mark.parametrize("line", ["/delete", "/branch delete"])
async def test_the_sweep_makes_a_delete_final(play, line):
    play.model.will_say("Harmless.", "Swordfish.")
    await play.say("Mira", "We enter.")
    await play.command("Mira", "/regen")
    play.model.will_say("They said Swordfish.")
    await play.command("Mira", "/compact")
    await play.command("Mira", line)
    await sweep_everything(play)

    rows = play.rows()
    assert not [row for row in (*rows.messages.values(), *rows.summaries) if "Swordfish" in row.text]
    assert all(message.deleted_at for message in rows.messages.values() if not message.text)
    assert "too long ago" in (await play.command("Mira", "/undo")).text
    await play.command("Mira", "/undo")
    assert play.story() == []
