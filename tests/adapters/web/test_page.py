"""The page in a real headless Chromium, beside the Discord emulator."""

import asyncio
import base64
import io
import json

from PIL import Image
from PIL.PngImagePlugin import PngInfo
from playwright.async_api import expect

from bot.models.interface import ToolCall
from tests.adapters.web.client import HALL, TOKEN, joined, link_for, long_story, serving_alone, web_table
from tests.emulators.models import Script

PHONE = {"width": 390, "height": 780}


async def visit(page, group, person):
    await page.goto(await link_for(group.chat, person))
    await expect(page.locator("#passages > *").first).to_be_visible()


def lines(page):
    return page.locator("article > .prose")


async def write(page, text):
    await page.get_by_label("Your message").fill(text)
    await page.keyboard.press("Enter")


async def press(scope, name):
    await scope.get_by_role("button", name=name, exact=True).last.click()


async def test_a_story_is_written_from_the_page_and_from_discord_at_once(page, group):
    chat, model, draft = group.chat, group.model, page.get_by_label("Your message")
    await group.turn("mira", "I knock.", "Who is there?")
    await visit(page, group, "admin")
    assert "key" not in page.url

    # Send, and watch it stream. A second send is refused meanwhile, and its draft stays.
    script = Script("The *old* door opens slowly.", reasoning="Let them in.", hold_after=3)
    model.will_say(script)
    await write(page, "A friend.")
    await expect(page.locator("[aria-busy] > .prose")).to_have_text("The old door")
    await expect(page.locator("[aria-busy] em")).to_have_text("old")
    await write(page, "Hurry!")
    await expect(page.locator(".toast")).to_contain_text("still being written")
    await expect(draft).to_have_value("Hurry!")
    script.release()
    await expect(lines(page)).to_have_text(
        ["I knock.", "Who is there?", "A friend.", "The old door opens slowly."]
    )
    await group.sees("**admin:** A friend.")
    reply = await group.sees("door opens slowly.", "🔄")
    await expect(page.get_by_text("Let them in.")).to_be_hidden()
    await page.get_by_text("Reasoning").click()
    await expect(page.get_by_text("Let them in.")).to_be_visible()

    # Regenerate, and compare.
    model.will_say("The old door stays shut.")
    await press(page.locator("article:last-child"), "Regenerate")
    assert await group.sees("stays shut.", "2/2") is reply
    await expect(page.locator("article:last-child:not([aria-busy]) .count")).to_have_text("2 / 2")
    await press(page, "Compare")
    await expect(page.locator("dialog mark")).to_have_text(["opens slowly", "stays shut"])
    await page.keyboard.press("Escape")

    # Browsing the map moves nothing, until the reader chooses.
    await page.get_by_role("option").filter(has_text="opens slowly").click()
    await expect(lines(page).last).to_have_text("The old door opens slowly.")
    await group.quiet()
    assert "stays shut." in reply.text
    await press(page, "Move the story here")
    assert await group.sees("opens slowly.", "1/2") is reply
    await expect(draft).to_have_value("Hurry!")
    await expect(draft).to_be_visible()

    # The reverse: a switch and a turn in Discord.
    await chat.press(reply, "▶", "admin")
    await expect(lines(page).last).to_have_text("The old door stays shut.")
    await group.turn("tobin", "I try the window.", "It gives.")
    await expect(lines(page).last).to_have_text("It gives.")

    # A summary, edited here and then there.
    model.will_say("Mira knocked.")
    await write(page, "/compact")
    await press(page, "Memory")
    await expect(page.locator(".summary")).to_have_text("Mira knocked.")
    await press(page, "Edit the summary")
    await page.get_by_role("textbox", name="The story so far").fill("Mira knocked three times.")
    await press(page, "Save")
    await group.sees("admin edited the summary.")
    await chat.command(HALL, "mira", "summary")
    await group.is_told("Mira knocked three times.")
    await chat.command(HALL, "admin", "summary", "edit Mira rang the bell.")
    await expect(page.locator(".summary")).to_have_text("Mira rang the bell.")
    await expect(page.locator("#memory tr", has_text="Summaries")).not_to_have_class("unused")

    await press(page, "Usage")
    await expect(page.locator(".share", has_text="tobin")).to_contain_text("tokens")


async def test_a_table_is_drawn_as_one_and_its_cells_stay_text(page, group):
    table = "| 🐉 Foe | Loot |\n|:--|--:|\n| **Troll** | `a|b` |\n| <img src=x> | |"
    await group.turn("mira", "Who is here?", f"These:\n{table}\n\n| No rule |\n```\n| a |\n|---|\n```\nRun.")
    await visit(page, group, "admin")
    reply = lines(page).last

    await expect(reply.locator("th")).to_have_text(["🐉 Foe", "Loot"], use_inner_text=True)
    await expect(reply.locator("td")).to_have_text(["Troll", "a|b", "<img src=x>", ""], use_inner_text=True)
    await expect(reply.locator("td > strong")).to_have_text("Troll")
    await expect(reply.locator("pre")).to_have_text("| a | |---|")
    await expect(reply).to_contain_text("| No rule |", use_inner_text=True)


async def test_a_member_votes_on_a_phone(page, group):
    await page.set_viewport_size(PHONE)
    await group.turn("mira", "I knock.", "Nobody comes.")
    group.model.will_say("A dog barks.", "A light goes on.")
    await group.chat.command(HALL, "mira", "takes", "2")
    await visit(page, group, "tobin")
    await expect(page.get_by_role("button", name="Usage")).to_be_hidden()

    await press(page, "Compare and vote")
    await press(page.locator(".take", has_text="A light goes on."), "Vote")
    await group.sees("Take 3: 1 vote")
    await group.chat.press(await group.sees("A dog barks.", "Vote"), "Vote", "mira")
    await expect(page.locator(".votes")).to_have_text(["0 votes", "1 vote", "1 vote"])
    await expect(page.get_by_role("button", name="Keep")).to_have_count(0)
    await press(page, "Close")

    await press(page, "Map")
    await page.get_by_role("option").filter(has_text="A dog barks.").click()
    await expect(lines(page).last).to_have_text("A dog barks.")
    await expect(lines(page).last).to_be_visible()
    assert await page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


async def test_names_and_story_text_stay_text(page, group):
    name, picture, card = "Wren &amp; Co", io.BytesIO(), PngInfo()
    card.add_text("chara", base64.b64encode(json.dumps({"name": name, "description": "A guide."}).encode()))
    Image.new("RGB", (64, 64), "teal").save(picture, "PNG", pnginfo=card)
    await group.chat.command(HALL, "admin", "import", file=("wren.png", picture.getvalue()))
    await group.is_told("Wren")
    text = "<img src=x onerror=alert(1)> 🐉 [go](javascript:alert(1)) ||the butler|| [map](https://tales.example)"
    group.model.will_say(text)
    await visit(page, group, "admin")
    await write(page, "<h1>Hello</h1>")

    await expect(page.locator("#title")).to_have_text("<h1>Hello</h1>")
    await expect(lines(page).last).to_have_text(
        text.replace("||", "").replace("[map](https://tales.example)", "map")
    )
    await expect(page.locator(".spoiler")).to_have_text("the butler")
    await expect(page.locator(".speaker").last).to_have_text(name)
    await expect(page.locator(".avatar img")).to_have_js_property("naturalWidth", 64)
    await expect(page.locator("article a")).to_have_attribute("href", "https://tales.example")
    await expect(page.locator(".prose img, .speaker *, #title *, .prose h1")).to_have_count(0)


async def test_a_long_story_is_read_by_keyboard_with_little_of_it_drawn(page, api):
    story = await long_story(api, messages=1200, every=4)
    await page.goto(api.url)
    await page.get_by_label("Token").fill("wrong")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("token is wrong")
    await page.get_by_label("Token").fill(TOKEN)
    await page.keyboard.press("Enter")
    await page.locator(f"a[href$='{story.session}']").click()
    await expect(lines(page).last).to_contain_text("Passage 1199,")

    await page.keyboard.press("Home")
    await expect(lines(page).first).to_contain_text("Passage 0,")
    for _ in range(5):
        last = await lines(page).last.text_content()
        await page.evaluate("reader.scrollTop = reader.scrollHeight")
        await expect(lines(page).last).not_to_have_text(last)
    numbers = [int(text.split()[1].rstrip(",")) for text in await lines(page).all_text_contents()]
    assert numbers == list(range(numbers[0], numbers[0] + 160))

    await page.keyboard.press("m")
    for _ in range(30):
        await page.keyboard.press("PageUp")
    await expect(page.locator("[role=option][aria-selected=true]")).to_be_in_viewport()
    assert await page.get_by_role("option").count() < 50

    for key in ("End", "ArrowUp", "ArrowDown", "Enter"):
        await page.keyboard.press(key)
    await expect(lines(page).last).to_contain_text("Passage 1197, take 2")
    await page.locator("article").last.focus()
    await page.keyboard.press("ArrowLeft")
    await expect(page.locator("article:focus")).to_contain_text("Passage 1197, take 1")
    await page.keyboard.press("w")
    await page.keyboard.type("/conte")
    await page.keyboard.press("Tab")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("dialog")).to_contain_text("History:")


async def test_a_tab_catches_up_after_being_hidden_and_says_when_its_link_has_ended(page, group):
    hide = """(value) => {
        Object.defineProperty(document, "hidden", { value, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    await visit(page, group, "mira")
    await group.turn("mira", "I knock.", "Who is there?")
    await expect(page.get_by_role("button", name="Regenerate")).to_be_visible()
    async with page.expect_event("requestfailed", lambda request: "/chat" in request.url):
        await page.evaluate(hide, True)
    await group.turn("mira", "A friend.", "Come in.")
    await page.evaluate(hide, False)
    await expect(lines(page).last).to_have_text("Come in.")

    await page.get_by_label("Your message").fill("Half a thought")
    await group.bot.restart()
    await expect(page.get_by_role("alert")).to_contain_text("Send /web in the chat for a new link.")
    await visit(page, group, "mira")
    await expect(page.get_by_label("Your message")).to_be_visible()
    await expect(page.get_by_label("Your message")).to_have_value("Half a thought")


async def test_a_work_reply_waits_for_a_decision_that_outlasts_a_reload(page, model, tmp_path):
    tables = {"models": {"main": model.config() | {"context_window": 128_000}}, "work": {"max_steps": 1}}
    model.will_say(Script("Looking.", tool_calls=[ToolCall("1", "list_files", "{}")]), "It is empty.")
    async with serving_alone(tmp_path, web_table(), **tables) as api:
        story = await api.create(mode="work")
        answer = asyncio.create_task(story.chat("What files are there?"))
        await page.goto((await story.command("/web"))["text"].split()[0])
        await expect(page.get_by_role("button", name="Go on")).to_be_visible()
        await page.reload()
        await press(page, "Go on")

        await expect(lines(page).last).to_contain_text("It is empty.")
        await expect(page.get_by_text("Used list_files")).to_be_visible()
        events = await answer
        assert joined(events) == events[-1]["content"] == (await story.texts())[-1]
