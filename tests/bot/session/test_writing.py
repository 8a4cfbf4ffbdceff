"""People's own prose, and chapters."""

from dataclasses import replace


async def test_prose_enters_with_no_call_and_its_author_can_edit_it(play):
    await play.command("Ines", "/add The *Heron* sailed at dusk. ((my bit))")
    assert play.posts[-1].text == "**Ines:** The *Heron* sailed at dusk."
    assert (await play.command("Mira", "/edit No.", target=play.posts[0])).refused
    await play.command("Ines", "/edit She sailed at dawn.")
    assert [(m.role, m.kind, m.text) for m in play.rows().path] == [("user", "prose", "She sailed at dawn.")]
    assert play.posts[0].text == "**Ines:** She sailed at dawn."
    assert not play.model.calls


async def test_a_bare_add_opens_a_form(play):
    form = await play.command("Ines", "/add")
    assert play.rows().session is None
    await play.submit("Ines", form, "One.\n\nTwo.")
    assert play.story() == ["One.\n\nTwo."]


async def test_prose_that_was_typed_in_public_is_not_posted_again(play):
    play.platform.abilities = replace(play.platform.abilities, private_answers=False, form_length=0)
    assert "Send /add with" in (await play.command("Ines", "/add")).text
    await play.command("Ines", f"/add {'Waves. ' * 50}Land.")
    [post] = play.posts
    assert "added to the story" in post.text
    assert "Land" not in post.text


async def test_untitled_chapters_are_numbered_along_the_path(play):
    for line in ("/chapter", "/chapter The\nStorm", "/chapter", "/undo", "/chapter"):
        await play.command("admin", line)
    assert play.story() == ["Chapter 1", "The Storm", "Chapter 3"]
    assert (await play.command("admin", f"/chapter {'long ' * 50}")).refused


async def test_continue_asks_the_model_to_carry_on(play):
    for line in ("/add It rained.", "/chapter"):
        await play.command("admin", line)
        await play.command("admin", "/continue")
        assert "next passage" in play.model.last.prompt.tail
    assert play.story() == ["It rained.", "Reply 1.", "Chapter 1", "Reply 2."]
