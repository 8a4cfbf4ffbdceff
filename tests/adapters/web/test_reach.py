"""A link shows no more than the chat would, and a program's odd requests get clear answers."""

import pytest
from playwright.async_api import expect

from tests.adapters.web.client import HALL, events_of, up_to
from tests.adapters.web.test_links import page_of
from tests.adapters.web.test_page import visit


async def test_a_link_hears_nothing_of_its_channels_next_story(group):
    await group.turn("mira", "I knock.", "Who is there?")
    mira = await page_of(group, "mira")
    async with mira.open("GET", "/chat") as response:
        events = events_of(response)
        await up_to(events, "changed")
        await group.chat.command(HALL, "admin", "new")
        await group.turn("tobin", "A fresh start.", "Dawn.")
        await group.chat.command(HALL, "admin", "pin", "The key is brass.")
        await group.sees("The key is brass.")
        await group.chat.command(HALL, "admin", "mod block", group.chat.person_id("mira"))
        assert {event["type"] for event in await up_to(events, "error", "blocked")} <= {"changed", "error"}


async def test_a_link_cannot_name_a_message_of_a_deleted_branch(group):
    await group.turn("mira", "I knock.", "Nobody comes.")
    mira = await page_of(group, "mira")
    operator = group.api.at(mira.session)
    group.model.will_say("A dog barks.", "The butler did it.", "The butler, again.")
    await mira.command("/regen")
    await mira.settled()
    await mira.chat("Who did it?")
    await mira.command("/regen")
    await mira.settled()
    _, outer, _, inner = await mira.messages()
    await operator.command("/branch delete", outer)
    assert await mira.texts() == ["I knock.", "Nobody comes."]

    for line in ("/branch", "/edit", "/pin", "/fork", "goto"):
        status, body = await mira.post("/commands", command=line, message_id=inner["id"])
        assert (status, "butler" in str(body)) == (409, False), line


async def test_what_a_person_edited_out_is_theirs_alone_to_read(group):
    await group.turn("mira", "I live at 4 Mill Lane.", "Noted.")
    mira, tobin = await page_of(group, "mira"), await page_of(group, "tobin")
    (said, _) = await mira.messages()
    await mira.command("/edit I live nearby.", said)

    assert "Mill Lane" in (await mira.command("earlier_wording", said))["text"]
    assert (await tobin.post("/commands", command="earlier_wording", message_id=said["id"]))[0] == 409


@pytest.mark.parametrize(("model_name", "table"), [("Story-Model", "main"), ("mock", "mock"), (None, "main")])
async def test_a_model_is_chosen_by_either_of_its_names(api, model_name, table):
    story = await api.create(model=model_name, mode=None, title=None)
    assert (await story.get("/info"))["model"] == table


async def test_an_oversized_body_of_no_stated_length_is_told_the_limit(api):
    async def pieces():
        for _ in range(9):
            yield b" " * 1_000_000

    answer = await (await api.create()).request("POST", "/chat", data=pieces())
    assert answer == (413, {"detail": "A request holds at most 8 MB."})


async def test_a_spoiler_is_not_read_aloud_and_its_first_click_opens_no_link(page, group):
    await visit(page, group, "mira")
    await group.turn("mira", "I knock.", "Who is there?")
    await expect(page.get_by_text("Who is there?").first).to_be_visible()
    group.model.will_say(f"It was ||[the butler]({group.api.url}/healthz)||.")
    await group.chat.say(HALL, "mira", "Who did it?")
    await expect(page.locator("#spoken")).to_have_text("It was (spoiler).")
    await expect(page.locator(".spoiler a")).to_have_css("pointer-events", "none")
