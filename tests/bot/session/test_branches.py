"""Moving between branches, naming and deleting them, and who may."""

import pytest

from bot.commands.buttons import Press
from bot.delivery import markup


async def takes(play, *texts):
    play.model.will_say(*texts)
    await play.say("Mira", "We enter.")
    for _ in texts[1:]:
        await play.command("Mira", "/regen")


async def test_in_chat_a_stream_carries_on_unseen_after_a_switch(play):
    await takes(play, "A dragon.")
    play.model.holding = True
    play.model.will_say("Only bats.")
    await play.command("Mira", "/regen")
    assert await play.command("Mira", "/branch prev") is None
    assert play.showing("on another branch").labels == ["⏹"]

    await play.release()
    assert [post.text for post in play.posts] == ["A dragon."]
    await play.press("Mira", play.posts[0], "▶")
    assert play.story() == ["We enter.", "Only bats."]


async def test_in_work_a_switch_waits_for_the_stream(play):
    await play.set(mode="work")
    await takes(play, "A dragon.")
    play.model.holding = True
    await play.command("Mira", "/regen")
    assert "still being written" in (await play.command("Mira", "/branch prev")).text


async def test_stop_reaches_a_hidden_branch(play):
    await takes(play, "A dragon.")
    play.model.holding = True
    await play.command("Mira", "/regen")
    await play.command("Mira", "/branch prev")
    await play.command("Ines", "/stop")
    assert not play.model.held
    assert [post.text for post in play.posts] == ["A dragon."]


async def test_no_branch_is_deleted_while_a_reply_streams(play):
    await takes(play, "A dragon.", "Bats.")
    play.model.holding = True
    await play.say("Mira", "I duck.")
    assert "still being written" in (await play.command("Mira", "/branch delete")).text
    assert {"A dragon.", "Bats."} <= play.kept()


async def test_a_compaction_holds_the_branch_still(play):
    await takes(play, "A dragon.", "Bats.")
    play.model.holding = True
    await play.command("Mira", "/compact")
    for line in ("/branch prev", "/branch delete"):
        assert "being compacted" in (await play.command("Mira", line)).text
    await play.release()
    assert await play.command("Mira", "/branch prev") is None


async def test_choosing_a_branch_brings_back_what_followed_it(play):
    await takes(play, "A dragon.", "Bats.", "A lake.")
    play.model.will_say("It is cold.")
    await play.say("Mira", "I swim.")
    await play.command("Mira", "/branch 1")
    assert play.story() == ["We enter.", "A dragon."]
    assert play.showing("It is cold.").labels == ["↩ Return to this branch"]
    assert "A dragon." in play.showing("switched branch").text

    await play.command("Mira", "/branch 3")
    assert play.story() == ["We enter.", "A lake.", "I swim.", "It is cold."]
    assert play.showing("No longer in the story") is None
    assert {"A dragon.", "Bats."} <= play.kept()


async def test_next_and_previous_wrap_around_and_a_bad_choice_does_nothing(play):
    await takes(play, "One.", "Two.", "Three.")
    await play.command("Mira", "/branch next")
    assert play.story()[-1] == "One."
    await play.command("Mira", "/branch prev")
    assert "already" in (await play.command("Mira", "/branch 3")).text
    assert "from 1 to 3" in (await play.command("Mira", "/branch 4")).text
    assert "No branch is called north" in (await play.command("Mira", "/branch north")).text
    assert play.story()[-1] == "Three."


async def test_the_tree_fits_a_phone_and_its_buttons_lead_to_the_takes(play):
    await takes(play, "A dragon wakes, and it is a great deal larger than the door.", "Bats.")
    await play.command("Mira", "/branch name Quiet way")
    await play.say("Mira", "I duck.")
    await play.command("Mira", "/regen")
    tree = await play.command("Ines", "/branch")
    assert markup.parse(tree.text).text.splitlines() == [
        "Turn 1",
        "├ ○ 1 A dragon wakes, and it is a…",
        "└ ● 2 Quiet way Bats.",
        "Turn 2",
        "├ ○ 1 Reply 3.",
        "└ ● 2 Reply 4.",
        "Named: Quiet way",
    ]
    await play.press("Mira", tree, "Turn 1")
    assert len(play.story()) == 2
    await play.command("Mira", "/branch quiet  WAY")
    assert play.story()[1:] == ["Bats.", "I duck.", "Reply 4."]


@pytest.mark.parametrize("name", ["", "7", "next", "delete it", "x" * 33, "taken"])
async def test_a_name_must_be_one_that_leads_back_to_the_branch(play, name):
    await takes(play, "One.", "Two.")
    await play.command("Mira", "/branch name Taken")
    await play.command("Mira", "/branch prev")
    assert (await play.command("Mira", f"/branch name {name}")).refused


async def test_a_name_inside_a_deleted_branch_is_free_again(play):
    await takes(play, "One.", "Two.")
    first = play.posts[0]
    await play.say("Mira", "On.")
    await play.command("Mira", "/regen")
    await play.command("Mira", "/branch name Deep")
    await play.command("Mira", "/branch delete", target=first)
    assert not (await play.command("Mira", "/branch name Deep")).refused


async def test_the_next_take_follows_a_deleted_branch_and_undo_brings_it_back(play):
    await takes(play, "One.", "Two.", "Three.")
    await play.command("Mira", "/branch 2")
    await play.say("Mira", "On.")
    await play.command("Mira", "/branch delete")
    assert play.story() == ["We enter.", "Three."]
    assert "2/2" in play.posts[0].labels
    assert play.showing("Reply 4.") is None

    await play.command("Mira", "/undo")
    assert play.story() == ["We enter.", "Two.", "On.", "Reply 4."]
    assert [post.text for post in play.posts if post.view.buttons] == ["Two.", "Reply 4."]


async def test_only_the_branch_that_the_story_is_on_can_be_deleted(play):
    await takes(play, "One.", "Two.")
    first = play.posts[0]
    await play.say("Mira", "On.")
    await play.command("Mira", "/regen")
    deep = play.rows().path[-1]
    await play.press("Mira", first, "◀")
    assert "not on that branch" in (await play.act("Mira", Press("branch", deep.id, "delete"))).text
    assert play.story() == ["We enter.", "One."]


async def test_a_take_with_nothing_left_in_it_is_no_longer_offered(play):
    await takes(play, "One.", "Two.", "Three.")
    await play.delete_post(play.posts[0].id)
    await play.command("Mira", "/branch 1")
    assert "1/2" in play.showing("One.").labels


async def test_a_member_who_would_displace_others_is_offered_a_fork(play):
    play.platform.threads = True
    await takes(play, "A dragon.")
    opening = play.posts[0]
    await play.say("Tomas", "I poke it.")
    refusal = await play.press("Mira", opening, "🔄")
    assert refusal.refused
    await play.press("Mira", refusal, "Fork")
    assert len(play.story()) == 4

    play.place = list(play.platform.shown.values())[-1].place
    await play.quiet()
    await play.press("Mira", play.posts[-1], "🔄")
    assert play.story() == ["We enter.", "Reply 3."]


async def test_the_menu_holds_only_what_the_person_and_the_mode_allow(play):
    async def menu(name):
        return [button.label for button in (await play.press(name, play.posts[-1], "⋯")).buttons]

    await takes(play, "A dragon.")
    assert await menu("Ines") == ["Fork from here", "Branches"]
    assert "✏ Edit" in await menu("Mira")
    await play.set(control="anyone", mode="work")
    await play.command("Ines", "/new")
    await takes(play, "A plan.")
    assert await menu("Tomas") == ["⏩ Continue", "🗑 Delete", "Fork from here", "Branches"]
    assert "⬇" not in play.posts[-1].labels
