import asyncio
import logging

import pytest

from tests.adapters.web.client import HALL, events_of, joined, link_for, serving_alone, up_to, web_table
from tests.emulators.models import Script
from tests.emulators.telegram import TelegramEmulator


async def page_of(group, person):
    return await group.api.through(await link_for(group.chat, person))


async def test_a_link_is_private_and_writes_in_the_channel_as_its_holder(group, caplog):
    caplog.set_level(logging.INFO)
    await group.turn("mira", "I knock.", "Who is there?")
    tobin = await page_of(group, "tobin")
    assert [post.only_for for post in group.chat.posts(HALL) if "#key=" in post.text] == ["tobin"]

    assert joined(await tobin.chat("A *friend*, @everyone.")) == "Reply 2."
    await group.sees("Reply 2.", "🔄")
    assert [post.text for post in group.screen[-2:]] == ["**tobin:** A *friend*, @everyone.", "Reply 2."]
    assert group.model.requests[-1].turns[-1] == ("user", "tobin: A *friend*, @everyone.")
    assert [message["mine"] for message in await tobin.messages()] == [False, False, True, False]
    assert tobin.token not in caplog.text


async def test_a_send_from_the_page_does_not_hide_posts_from_the_read_back(group):
    await group.turn("mira", "I knock.", "Who is there?")
    await (await page_of(group, "mira")).chat("From the page.")
    await group.sees("Reply 2.", "🔄")
    await group.quiet()
    await group.bot.stop()
    await group.chat.say(HALL, "tobin", "While it was down.")
    await group.bot.start()
    await group.sees("Reply 3.")
    assert group.model.requests[-1].turns[-1] == ("user", "tobin: While it was down.")


@pytest.mark.parametrize("chat", [TelegramEmulator], indirect=True)
async def test_in_a_telegram_group_the_link_comes_in_private_and_has_forms(group):
    chat = group.chat
    await group.turn("mira", "I knock.", "Who is there?")
    await chat.command(HALL, "mira", "web")
    await group.is_told("Open a private chat")
    mira = await group.api.through(await link_for(chat, "mira", "@mira"))

    assert not group.showing("#key=")
    assert (await mira.get("/overview"))["role"] == "member"
    assert (await mira.command("/edit"))["form"]["text"] == "Who is there?"
    await mira.chat("A friend.")
    await group.sees("mira: A friend.")
    await group.sees("Reply 2.", "🔄")


async def test_a_send_is_refused_while_the_channel_is_busy(group):
    script = Script("Wait for it.", hold_after=1)
    group.model.will_say(script)
    await group.chat.say(HALL, "mira", "I knock.")
    await script.held.wait()
    tobin = await page_of(group, "tobin")
    assert (await tobin.post("/chat", message="Me too."))[0] == 409
    script.release()
    await tobin.settled()
    assert await tobin.texts() == ["I knock.", "Wait for it."]


async def test_a_link_has_its_holders_rights_and_reaches_one_session(group):
    await group.turn("mira", "I knock.", "Who is there?")
    tobin, admin = await page_of(group, "tobin"), await page_of(group, "admin")
    other = await group.api.create()
    await other.chat("Elsewhere.")
    (foreign, _) = await other.messages()

    assert (await tobin.post("/commands", command="/regen"))[0] == 409
    assert (await tobin.request("GET", "/usage"))[0] == 403
    assert (await admin.get("/usage"))["people"][0]["name"] == "mira"
    await admin.command("/regen")
    for line in (
        "/new",
        "/sessions",
        "/mod set reply always",
        "/web",
        "/privacy export",
        "/soul Be terse.",
        "/character list",
    ):
        assert (await admin.post("/commands", command=line))[0] == 403, line
    assert (await admin.post("/presses", action="sessions|0||1"))[0] == 403
    assert (await admin.at(None).post("/api/sessions"))[0] == 403
    assert (await admin.at(other.session).request("GET", "/info"))[0] == 403
    assert (await admin.request("GET", f"/messages/{foreign['id']}"))[0] == 404
    assert (await admin.post("/commands", command="/delete", message_id=foreign["id"]))[0] == 409
    async with admin.open(
        "GET", "/chat", headers={"Last-Event-ID": f"1_{int(foreign['id'])}.0.0"}
    ) as response:
        assert "Elsewhere" not in str(await up_to(events_of(response), "changed"))
    assert "new" not in [command["name"] for command in await admin.get("/commands")]


async def test_reasoning_that_may_quote_a_secret_is_for_moderators(group):
    await group.chat.command(HALL, "admin", "note", "The butler did it.")
    mira, admin = await page_of(group, "mira"), await page_of(group, "admin")
    group.model.will_say(Script("A scream.", reasoning="The butler did it."))

    async with admin.open("GET", "/chat") as response:
        events = events_of(response)
        await up_to(events, "changed")
        seen = [await mira.chat("I listen.")]
        assert joined(await up_to(events, "done"), "thinking") == "The butler did it."
    (_, reply) = await admin.messages()
    assert (await admin.get(f"/messages/{reply['id']}"))["reasoning"] == "The butler did it."

    for path in ("/messages", f"/messages/{reply['id']}", "/overview", "/tree", "/export?format=backup"):
        seen.append(await mira.request("GET", path))
        assert seen[-1][0] == 200
    seen += [await mira.post("/commands", command=line) for line in ("/reasoning", "/note", "/context")]
    assert "butler" not in str(seen)
    assert not (await mira.messages())[-1]["has_reasoning"]


async def test_a_pause_and_a_block_hold_on_the_page(group):
    await group.turn("mira", "I knock.", "Who is there?")
    mira = await page_of(group, "mira")
    operator = group.api.at(mira.session)

    await operator.command("/mod pause")
    for path, body in (("/chat", {"message": "Hello?"}), ("/commands", {"command": "/regen"})):
        status, refusal = await mira.post(path, **body)
        assert (status, "paused" in refusal["detail"]) == (409, True)
    await operator.command("/mod resume")

    async with mira.open("GET", "/chat") as response:
        events = events_of(response)
        await up_to(events, "changed")
        await operator.command(f"/mod block {group.chat.person_id('mira')}")
        await up_to(events, "error", "blocked")
    assert (await mira.post("/chat", message="Hello?"))[0] == 403
    assert await operator.texts() == ["I knock.", "Who is there?"]


async def test_a_story_that_its_channel_has_left_can_only_be_read(group):
    await group.turn("mira", "I knock.", "Who is there?")
    mira = await page_of(group, "mira")
    await group.chat.command(HALL, "admin", "new")
    await group.turn("tobin", "A fresh start.", "Dawn.")

    assert await mira.texts() == ["I knock.", "Who is there?"]
    assert (await mira.get("/overview"))["may"] == []
    assert (await mira.post("/chat", message="Hello?"))[0] == 409
    assert (await mira.post("/commands", command="/undo"))[0] == 409
    await group.turn("tobin", "Still here.", "Noon.")
    assert "A fresh start." in group.model.last_prompt


async def test_the_operator_reads_a_story_whose_platform_is_not_being_served(group, tmp_path):
    await group.turn("mira", "I knock.", "Who is there?")
    await group.bot.stop()
    async with serving_alone(tmp_path, web_table(), models={"main": {"provider": "mock"}}) as api:
        story = api.at((await api.get("/api/sessions"))["sessions"][0]["session_id"])
        assert await story.texts() == ["I knock.", "Who is there?"]
        status, refusal = await story.post("/chat", message="Hello?")
        assert (status, "Discord is not being served" in refusal["detail"]) == (409, True)


async def test_a_link_points_under_the_public_url_and_expires(tmp_path):
    web = web_table(public_url="https://tales.example/map/", link_minutes=0.015)
    async with serving_alone(tmp_path, web, models={"main": {"provider": "mock"}}) as api:
        story = await api.create()
        link = (await story.command("/web"))["text"].split()[0]
        holder = await api.through(link)
        assert link.startswith("https://tales.example/map/#key=")
        async with holder.open("GET", "/chat") as response:
            await asyncio.sleep(0.9)
            await story.post("/messages", message="Too late.")
            assert "Mock" not in str(await up_to(events_of(response), "error", "expired"))
        status, refusal = await holder.request("GET", "/info")
        assert (status, "expired" in refusal["detail"]) == (401, True)


async def test_a_link_ends_with_its_holders_rights_and_holds_few_streams(group):
    admin, mira = await page_of(group, "admin"), await page_of(group, "mira")
    streams = [await admin.open("GET", "/chat") for _ in range(9)]
    assert [stream.status for stream in streams] == [200] * 8 + [409]

    place = (await group.bot.hub.atlas.as_operator(int(admin.session))).place
    group.bot.hub.atlas.withdraw_links(place.space, group.chat.person_id("admin"))
    assert [(await each.request("GET", "/info"))[0] for each in (admin, mira)] == [401, 200]


async def test_without_a_web_table_the_command_says_so(stage):
    assert "[web]" in (await stage.command("Mira", "/web")).text.replace("\\", "")
