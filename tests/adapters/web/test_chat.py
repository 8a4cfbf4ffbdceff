import asyncio

import pytest

from tests.adapters.web.client import events_of, joined, serving_alone, up_to, web_table
from tests.emulators.models import Script


async def test_a_new_session_is_listed_and_counts_its_turns(api):
    first, story = await api.create(), await api.create(model="mock", mode="work")
    listed = (await api.get("/api/sessions"))["sessions"]
    assert [each["session_id"] for each in listed] == [story.session, first.session]
    assert len({each["channel"] for each in listed}) == 2
    page = await api.get("/api/sessions", limit=1)
    assert (await api.get("/api/sessions", before=page["next"]))["sessions"] == listed[1:]

    assert joined(await story.chat("Hello.")).startswith("Mock reply 1")

    info = await story.get("/info")
    context = info.pop("context")
    assert info == {
        "session_id": story.session,
        "title": "Hello.",
        "status": "idle",
        "mode": "work",
        "model": "mock",
        "message_count": 2,
        "turn_count": 1,
        "acp_connected": False,
        "mock_mode": True,
        "mock_history_count": 2,
    }
    assert 0 < context["parts"]["History"] < context["used"] < context["limit"]
    other = await first.get("/info")
    assert (other["mode"], other["mock_mode"], other["mock_history_count"]) == ("chat", False, None)


async def test_an_answer_streams_its_thinking_and_text_before_it_ends(api, model):
    story, script = (
        await api.create(),
        Script("The gate swings open. ", reasoning="Let them in.", hold_after=2),
    )
    model.will_say(script)
    async with story.open("POST", "/chat", json={"message": "I knock."}) as response:
        events = events_of(response)
        early = await up_to(events, "chunk", "gate")
        assert (await story.get("/info"))["status"] == "streaming"
        script.release()
        *rest, done = [event async for event in events]

    assert response.content_type == "text/event-stream"
    assert (joined(early, "thinking"), joined(early)) == ("Let them in.", "The gate")
    assert joined(early + rest) == done["content"] == "The gate swings open."
    assert (done["type"], done["has_thinking"], done["thinking"]) == ("done", True, "Let them in.")
    plain = (await story.chat("I go in."))[-1]
    assert (plain["has_thinking"], plain["thinking"]) == (False, "")


async def test_a_failed_reply_ends_its_stream_with_the_cause(api, model):
    model.will_say(Script(status=401))
    (event,) = await (await api.create()).chat("I knock.")
    assert event["type"] == "error"
    assert "key" in event["content"]


async def test_a_busy_chat_session_refuses_and_stores_nothing(api, model):
    story, script = await api.create(), Script("Slowly now.", hold_after=1)
    model.will_say(script)
    first = asyncio.create_task(story.chat("One."))
    await script.held.wait()

    for path in ("/chat", "/messages"):
        status, body = await story.post(path, message="Two.")
        assert status == 409
        assert "still being written" in body["detail"]
    script.release()
    await first
    assert await story.texts() == ["One.", "Slowly now."]


async def test_sends_to_a_work_session_are_answered_in_order_each_on_its_own_stream(api, model):
    story, script = await api.create(mode="work"), Script("Answer 0.", hold_after=1)
    model.will_say(script, *(f"Answer {n}." for n in range(1, 6)))
    responses = [await story.open("POST", "/chat", json={"message": f"Job {n}."}) for n in range(6)]
    responses[3].close()  # Its sender goes away, and the job is still done in its turn.
    script.release()

    for n in (0, 1, 2, 4, 5):
        assert joined([event async for event in events_of(responses[n])]) == f"Answer {n}."
    assert await story.texts() == [text for n in range(6) for text in (f"Job {n}.", f"Answer {n}.")]


async def test_a_waiting_send_goes_behind_the_stored_queue(api, model):
    story, script = await api.create(mode="work"), Script("Answer 0.", hold_after=1)
    model.will_say(script, "Answer 1.", "Answer 2.", "Answer 3.")
    for n in range(3):
        assert (await story.post("/messages", message=f"Job {n}."))[0] == 204
    async with story.open("POST", "/chat", json={"message": "Job 3."}) as response:
        script.release()
        assert joined([event async for event in events_of(response)]) == "Answer 3."
    assert await story.texts() == [text for n in range(4) for text in (f"Job {n}.", f"Answer {n}.")]


async def test_sends_that_arrive_together_each_get_their_own_answer(api):
    story = await api.create(mode="work")
    answers = await asyncio.gather(*(story.chat(f"Job {n}.") for n in range(5)))
    texts = await story.texts()
    assert texts[1::2] == [f"Reply {n}." for n in range(1, 6)]
    assert [joined(events) for events in answers] == [texts[texts.index(f"Job {n}.") + 1] for n in range(5)]


@pytest.mark.parametrize(
    ("reply", "status", "text"), [("pause", "done", "Reply 1."), ("manual", "unanswered", "")]
)
async def test_the_stream_follows_the_channels_turn_taking(api, reply, status, text):
    story = await api.create()
    await story.command(f"/mod set reply {reply}")
    await story.command("/mod set pause_seconds 0.05")
    events = await story.chat("Anyone there?")
    assert (events[-1]["status"], joined(events)) == (status, text)


async def test_a_follower_resumes_without_a_gap_or_a_repeat_even_after_a_restart(model, tmp_path):
    web, tables = web_table(), {"models": {"main": model.config() | {"context_window": 128_000}}}
    script = Script("One two three four.", hold_after=2)
    model.will_say(script, "Five six.")
    async with serving_alone(tmp_path, web, **tables) as api:
        story = await api.create()
        async with api.http.get(f"{api.url}/api/sessions/{story.session}/chat?token={api.token}") as response:
            events = events_of(response)
            await up_to(events, "changed")
            await story.post("/messages", message="Count.")
            before = await up_to(events, "chunk", "two")
        script.release()
        await story.settled()
        await story.chat("Go on.")

    async with (
        serving_alone(tmp_path, web, **tables) as api,
        api.at(story.session).open("GET", "/chat", headers={"Last-Event-ID": before[-1]["id"]}) as response,
    ):
        after = await up_to(events_of(response), "changed")

    assert joined(before) == "One two"
    assert [(event["type"], event["content"]) for event in after[:-1]] == [
        ("chunk", " three four."),
        ("done", "One two three four."),
        ("chunk", "Five six."),
        ("done", "Five six."),
    ]


async def test_a_follower_hears_a_continued_reply_a_deleted_one_and_notices(api, model):
    story, script = await api.create(), Script("A secret word.", hold_after=1)
    model.will_say("First.", "Second.", script)
    await story.chat("Begin.")
    async with story.open("GET", "/chat") as response:
        events = events_of(response)
        await up_to(events, "changed")
        await story.command("/continue")
        assert (await up_to(events, "done"))[-1]["content"] == "First. Second."
        await story.command("/pin The key is brass.")
        await up_to(events, "notice", "The key is brass.")

        await story.post("/messages", message="More.")
        await up_to(events, "chunk", "A")
        await story.command("/delete")
        assert (await up_to(events, "error"))[-1]["content"] == "That reply was deleted."


async def test_readers_that_never_read_hold_up_neither_the_reply_nor_the_shutdown(model, tmp_path):
    main = model.config() | {"context_window": 128_000}
    model.will_say(Script(["word " * 20_000] * 20))
    async with serving_alone(tmp_path, web_table(), models={"main": main}) as api:
        story = await api.create()
        stuck = [await story.open("GET", "/chat", params={"styled": "true"})]
        stuck.append(await story.open("POST", "/chat", json={"message": "At length."}))
        await story.settled()
        (*_, reply) = await story.messages()
        assert (reply["status"], reply["cut"]) == ("done", True)
        assert len((await story.get(f"/messages/{reply['id']}"))["text"]) == 5 * 400_000 - 1
