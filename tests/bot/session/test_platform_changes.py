"""Posts that people edit or delete in their chat app."""


async def paste(play, *pieces):
    await play.set(reply="manual")
    posts = []
    for piece in pieces:
        posts.append(await play.say("Mira", piece, continues=posts[-1] if posts else None))
    await play.command("Mira", "/continue")
    return posts


async def test_in_chat_an_edit_is_saved_and_a_fresh_take_is_offered(play):
    post = await play.say("Mira", "I go left.")
    await play.edit_post(post, "I go right. ((sorry))")
    assert play.story() == ["I go right.", "Reply 1."]
    await play.press("Mira", play.showing("Edit saved"), "Fresh take")
    assert play.model.last.turns == ["Mira: I go right."]


async def test_a_link_preview_or_a_changed_aside_is_no_edit(play):
    post = await play.say("Mira", "See https://example.org ((look))")
    await play.edit_post(post, "See https://example.org ((look))")
    await play.edit_post(post, "See https://example.org ((do look))")
    assert len(play.posts) == 1
    assert not play.rows().revisions


async def test_in_work_an_edit_counts_once_it_is_resent(play):
    await play.set(mode="work")
    post = await play.say("Mira", "Sort by name.")
    await play.edit_post(post, "Sort by date.")
    offer = play.showing("once it is resent")
    assert play.story() == ["Sort by name.", "Reply 1."]
    assert (await play.press("admin", offer, "Save and resend")).refused

    await play.press("Mira", offer, "Save and resend")
    assert (await play.press("Mira", offer, "Save and resend")).refused
    assert play.story() == ["Sort by date.", "Reply 2."]
    await play.delete_post(post)
    assert play.kept() == {"Sort by name.", "Reply 1.", "Reply 2."}


async def test_an_edit_that_was_only_offered_goes_with_its_post(play):
    await play.set(mode="work")
    post = await play.say("Mira", "Sort by name.")
    await play.edit_post(post, "Sort by date.")
    await play.delete_post(post)
    assert play.kept() == {"Reply 1."}


async def test_deleting_a_post_cancels_its_unfinished_reply(play):
    play.model.holding = True
    post = await play.say("Mira", "Oops.")
    await play.delete_post(post)
    assert (play.model.held, play.posts, play.kept()) == ([], [], set())


async def test_it_is_cancelled_on_a_hidden_branch_too(play):
    post = await play.say("Mira", "Oops.")
    play.model.holding = True
    await play.command("Mira", "/regen")
    await play.command("Mira", "/branch prev")
    await play.delete_post(post)
    assert (play.model.held, play.kept()) == ([], {"Reply 1."})


async def test_the_rest_of_the_turn_is_answered_without_the_deleted_post(play):
    play.model.holding = True
    await play.say("Mira", "First.")
    oops = await play.say("Mira", "Oops.")
    await play.say("Tomas", "I open the door.")
    play.model.held[0].release()
    await play.quiet()
    await play.delete_post(oops)
    await play.release()
    assert play.story() == ["First.", "Reply 1.", "I open the door.", "Reply 3."]
    assert "Oops" not in play.model.last.text


async def test_a_reply_that_was_only_being_continued_survives_its_prompt(play):
    post = await play.say("Mira", "We enter.")
    play.model.holding = True
    await play.command("Mira", "/continue")
    await play.delete_post(post)
    assert not play.model.held
    assert play.story()[0].startswith("Reply 1.")


async def test_deleting_one_part_of_the_bots_reply_takes_all_of_it_out(play):
    play.model.will_say("\n\n".join(["Rain falls. " * 100] * 2))
    await play.say("Mira", "We enter.")
    await play.delete_post(play.posts[0].id)
    assert (play.story(), play.posts) == (["We enter."], [])


async def test_deleting_the_status_of_a_hidden_take_loses_no_text(play):
    await play.say("Mira", "We enter.")
    play.model.holding = True
    await play.command("Mira", "/regen")
    await play.command("Mira", "/branch prev")
    await play.delete_post(play.showing("on another branch").id)
    await play.release()
    assert [post.text for post in play.posts] == ["Reply 1."]
    assert "Reply 2." in play.kept()


async def test_a_post_edited_into_an_aside_leaves_the_story(play):
    post = await play.say("Mira", "We enter.")
    await play.edit_post(post, "// wrong channel")
    assert play.story() == ["Reply 1."]


async def test_each_piece_of_a_long_paste_changes_by_itself(play):
    first, second, third = await paste(play, "One.", "Two.", "Three.")
    await play.edit_post(second, "Two and a half.")
    assert play.story()[0] == "One.\nTwo and a half.\nThree."
    await play.delete_post(first)
    await play.edit_post(third, "Four.")
    assert play.story()[0] == "Two and a half.\nFour."
    assert not [revision for revision in play.rows().revisions if "One." in revision.text]
    await play.delete_post(third)
    await play.delete_post(second)
    assert play.story() == ["Reply 1."]


async def test_pieces_still_line_up_after_a_resend_in_work_mode(play):
    await play.set(mode="work")
    first, second = await paste(play, "One.", "Two.")
    for post, text in ((first, "One and a half."), (second, "Three.")):
        await play.edit_post(post, text)
        await play.press("Mira", play.showing("once it is resent"), "Save and resend")
    assert play.story()[0] == "One and a half.\nThree."
