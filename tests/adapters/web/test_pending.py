"""What a story waits on, as a program and the page are told of it."""

from playwright.async_api import expect

from bot.models.interface import ToolCall
from tests.adapters.web.client import HALL, link_for
from tests.adapters.web.test_page import PHONE, lines, press, write
from tests.emulators.models import Script


async def open_page(page, story):
    await page.goto((await story.command("/web"))["text"].split()[0])


async def test_a_program_is_handed_the_offer_of_work_mode(api, model):
    model.will_say("YES: it sorts files.", "Sorted.")
    story = await api.create(mode="auto")
    (done,) = await story.chat("Sort my files.")
    assert (done["status"], done["buttons"][0]["label"]) == ("unanswered", "Use work mode")

    await story.post("/presses", action=done["buttons"][0]["action"])
    overview = await story.get("/overview")
    assert (overview["mode"], overview["offer"]) == ("work", [])


async def test_the_queue_offers_each_person_what_they_may_do(group):
    script = Script("Slowly now.", hold_after=1)
    group.model.will_say(script)
    await group.chat.command(HALL, "admin", "mode", "work")
    mira, tobin, admin = [
        await group.api.through(await link_for(group.chat, name)) for name in ("mira", "tobin", "admin")
    ]
    for text in ("First.", "Second."):
        await mira.post("/messages", message=text)

    queues = [(await each.get("/overview"))["queue"] for each in (mira, tobin, admin)]
    labels = [[button["label"] for button in queue["waiting"][0]["buttons"]] for queue in queues]
    assert labels == [["Steer", "Edit", "Remove"], [], ["Steer", "Remove"]]
    script.release()


async def test_the_offer_and_the_queue_stay_on_the_page_until_they_are_settled(page, api, model):
    listing = Script("Looking.", tool_calls=[ToolCall("1", "list_files", "{}")])
    model.will_say("YES: it sorts files.", listing, Script("Slowly now.", hold_after=1), "Done.")
    story, queue = await api.create(mode="auto"), page.get_by_role("region", name="Queue")
    await story.chat("Sort my files.")
    await page.set_viewport_size(PHONE)
    await open_page(page, story)
    await press(page, "Use work mode")
    await expect(lines(page).last).to_contain_text("Slowly")

    for count, text in enumerate(("<b>Second</b> " + "job " * 60, "Third job."), 1):
        await write(page, text)
        await expect(queue.get_by_role("listitem")).to_have_count(count)
    await expect(page.locator(".toast button.button")).to_have_count(0)
    await page.reload()
    await expect(queue).to_contain_text("<b>Second</b> job")
    assert await page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]

    await queue.get_by_role("button", name="Remove").first.focus()
    await page.keyboard.press("Enter")
    await expect(queue).to_contain_text("1 message queued.")
    await expect(page.locator("#reader")).to_be_focused()
    await press(page, "Stop")
    await expect(queue).to_contain_text("Paused, as the last reply was stopped.")
    await press(queue, "▶ Resume")
    await expect(lines(page).last).to_have_text("Done.")
    await expect(queue).to_be_hidden()

    await press(page.locator("article", has_text="Used list_files"), "More")
    await press(page, "Steps")
    await expect(page.get_by_text("1 list_files")).to_be_visible()
