import json

from tests.emulators.models import Script


async def branched(api, model):
    """The path is A, B2, with B1, C and D on a hidden branch. Returns the story and B1."""
    story = await api.create()
    model.will_say("A", "B1", "C", "D", "B2")
    for number in range(1, 5):
        await story.chat(f"Step {number}")
    old = (await story.messages())[3]
    await story.command("/regen", old)
    await story.settled()
    return story, old


async def test_another_branch_is_read_in_pages_without_moving_the_story(api, model):
    story, old = await branched(api, model)
    whole = ["Step 1", "A", "Step 2", "B1", "Step 3", "C", "Step 4", "D"]

    for direction, edge, more in (("after", -1, "later"), ("before", 0, "earlier")):
        query, pages = {"after": 0} if direction == "after" else {}, []
        while not pages or pages[-1][more]:
            pages.append(await story.get("/messages", through=old["id"], limit=3, **query))
            query = {direction: pages[-1]["messages"][edge]["position"]}
        pages = pages if direction == "after" else pages[::-1]
        assert len(pages) == 3
        assert [message["text"] for page in pages for message in page["messages"]] == whole

    read = await story.messages(through=old["id"])
    assert [message["on_path"] for message in read] == [True] * 3 + [False] * 5
    assert [(m["take"], m["takes"]) for m in read if m["takes"] > 1] == [(1, 2)]
    assert [take["text"] for take in await story.get(f"/messages/{old['id']}/takes")] == ["B1", "B2"]
    assert await story.texts() == ["Step 1", "A", "Step 2", "B2"]

    await story.command("goto", old)
    assert await story.texts() == whole


async def test_the_tree_comes_in_pages_with_each_branch_before_its_parent(api, model):
    story, _ = await branched(api, model)
    first = await story.get("/tree", limit=2)
    second = await story.get("/tree", limit=2, cursor=first["next"])
    branches = first["branches"] + second["branches"]

    assert second["next"] is None
    assert [(b["opening"], b["size"], b["on_path"]) for b in branches] == [
        ("B2", 1, True),
        ("B1", 5, False),
        ("Step 1", 3, True),
        ("", 0, True),
    ]
    assert [b["parent"] for b in branches] == [branches[2]["id"]] * 2 + [branches[3]["id"], None]


async def test_deleted_text_is_nowhere_nor_what_hangs_under_a_deleted_branch(api, model):
    story, old = await branched(api, model)
    await story.command("goto", old)
    model.will_say("D2")
    await story.command("/regen")
    await story.settled()
    first, *_, deepest = await story.messages()
    await story.command("/branch delete", old)
    await story.command("/delete", first)

    assert await story.texts() == ["A", "Step 2", "B2"]
    assert [b["opening"] for b in (await story.get("/tree"))["branches"]] == ["B2", "A", ""]
    for gone in (first, old, deepest):
        for path in (
            f"/messages/{gone['id']}",
            f"/messages/{gone['id']}/takes",
            f"/messages?through={gone['id']}",
        ):
            assert (await story.request("GET", path))[0] == 404
    async with story.open("GET", "/chat", headers={"Last-Event-ID": "1"}) as response:
        replayed = (await response.content.readuntil(b'"changed"')).decode()
    told = [json.loads(line[6:]) for line in replayed.splitlines()[:-1] if line.startswith("data: ")]
    assert [event["content"] for event in told if event["type"] == "done"] == ["A", "B2"]


async def test_the_map_keeps_a_spoiler_that_its_excerpt_cuts_through(api):
    story = await api.create()
    await story.chat(f"It was ||the butler{' of course' * 40}||")
    assert "butler" not in str(await story.get("/tree"))


async def test_a_summary_is_edited_through_its_form_unless_it_changed_meanwhile(api, model):
    story = await api.create()
    for number in range(4):
        await story.chat(f"Step {number}.")
    model.will_say("They walked.")
    await story.command("/compact")
    await story.settled()
    summary = (await story.get("/overview"))["summary"]
    form = (await story.post("/presses", action=summary["edit"]["action"]))[1]["form"]
    assert summary["text"] == form["text"] == "They walked."

    assert (await story.post("/presses", action=form["action"], text="They ran."))[0] == 200
    status, refusal = await story.post("/presses", action=form["action"], text="They flew.")
    assert (status, "changed while you were editing" in refusal["detail"]) == (409, True)
    await story.chat("Onward.")
    assert "They ran." in model.last_prompt


async def test_export_and_usage(api, model):
    story = await api.create(title="Höhle")
    model.will_say(Script("It is dark.", cached_tokens=5))
    await story.chat("I look.")

    async with story.open("GET", "/export") as response:
        assert b"It is dark." in await response.read()
        assert response.content_disposition.filename == "Höhle.md"
    usage = await story.get("/usage")
    assert [(each["name"], each["calls"], each["cache_read_tokens"]) for each in usage["people"]] == [
        ("Owner", 1, 5)
    ]
    assert usage["days"][0]["output_tokens"] == usage["models"][0]["output_tokens"] > 0


async def test_a_fork_is_a_session_of_its_own(api):
    story = await api.create()
    await story.chat("Begin.")
    await story.command("/fork Elsewhere")
    fork = api.at((await api.get("/api/sessions"))["sessions"][0]["session_id"])
    await fork.chat("Only here.")
    assert await fork.texts() == ["Begin.", "Reply 1.", "Only here.", "Reply 2."]
    assert await story.texts() == ["Begin.", "Reply 1."]
