"""One command stops a person or a channel, and what they did can be seen and undone."""

import asyncio
from dataclasses import replace

import pytest

from bot.events import Place, Request
from tests.emulators.models import Script
from tests.harness import until
from tests.stage import HALL, ListPlatform, Stage, person

CELLAR = Place(HALL.space, "test:cellar")


async def test_a_pause_stops_what_runs_outlasts_a_restart_and_replays_nothing(stage, model):
    model.will_say(script := Script("One two three", hold_after=1))
    await stage.say("Mira", "Begin.", wait=False)
    await script.held.wait()
    await stage.say("Tobin", "Queued.", wait=False)
    stage.place = CELLAR
    await stage.command("admin", "/mod pause space")
    stage.place = HALL
    await stage.quiet()
    assert stage.showing("Stopped by a moderator's pause")

    await stage.crash()
    backlog = [await stage.say(name, "Backlog.") for name in ("Mira", "Tobin")]
    assert sum("paused me in this space" in post.view.note for post in stage.posts) == 1
    assert (await stage.command("Mira", "/regen")).refused
    assert (await stage.command("admin", "/regen")).refused
    await stage.command("admin", "/mod resume")
    assert len(model.requests) == 1

    stage.platform.ids, later = iter(backlog), stage.platform.ids
    await stage.say("Mira", "Backlog.", missed=True)
    stage.platform.ids = later
    await stage.say("Mira", "Onward.")
    assert len(model.requests) == 2
    assert "Backlog" not in model.last_prompt


async def test_a_channels_pause_covers_its_threads_only_and_can_end_by_itself(stage, model):
    await stage.command("admin", "/mod pause 1s")
    stage.place = Place(HALL.space, "test:thread", HALL.channel)
    await stage.say("Mira", "In the thread.")
    stage.place = CELLAR
    await stage.say("Mira", "In the cellar.")
    assert [call.turns[0][1] for call in model.requests] == ["Mira: In the cellar."]

    await asyncio.sleep(1)
    stage.place = HALL
    await stage.say("Mira", "Back.")
    assert len(model.requests) == 2


async def test_a_block_stops_a_reply_and_keeps_posts_and_edits_out(stage, model):
    await stage.command("admin", "/mod set listen all")
    model.will_say(script := Script("One two three", hold_after=1))
    post = await stage.say("Tobin", "Hello.", wait=False)
    await script.held.wait()
    await stage.command("admin", "/mod block 2 days spam and worse", target=post)
    await stage.crash()

    for _ in range(3):
        await stage.say("Tobin", "Filth.")
    await stage.hub.edited(HALL, post, "Filth.")
    await stage.say("Mira", "Onward.")
    assert model.requests[0].cancelled
    assert "Filth" not in model.last_prompt
    (notice,) = [p.view.note for p in stage.posts if "blocked you" in p.view.note]
    assert "2 days" in notice or "48 h" in notice
    assert "spam" not in notice
    assert "spam and worse" in (await stage.command("Tobin", "/roll 1d6")).text

    await stage.command("admin", "/mod unblock test:tobin")
    await stage.say("Tobin", "Sorry.")
    assert "Sorry." in model.last_prompt


async def test_only_admins_make_moderators_and_a_role_carries_the_right(stage):
    async def as_guard(name, text):
        request = Request(place=stage.place, person=replace(person("Sol"), roles=("test:role:guard",)))
        return await stage.hub.command(request, name, text)

    assert (await as_guard("mod", "show")).refused
    await stage.command("admin", "/mod grant test:role:guard")
    await stage.command("admin", "/mod grant test:mira")
    assert not (await as_guard("mod", "show")).refused
    assert (await as_guard("mod", "grant test:tobin")).refused
    assert (await as_guard("mod", "block test:mira")).refused

    stage.place = Place("test:elsewhere", "test:far")
    assert (await as_guard("mod", "show")).refused
    stage.place = HALL
    await stage.command("admin", "/mod block test:mira")
    await stage.command("admin", "/mod revoke test:role:guard")
    assert (await as_guard("mod", "show")).refused
    assert (await stage.command("Mira", "/mod unblock test:mira")).refused


@pytest.mark.parametrize(
    "line", ["/regen", "/below", "/continue", "/edit X", "/resend X", "/delete", "/undo", "/branch prev"]
)
async def test_canon_holds_against_the_host_but_not_a_moderator(stage, line):
    await stage.command("Mira", "/new")
    await stage.say("Mira", "One.")
    await stage.command("Mira", "/regen")
    await stage.command("admin", "/mod lock")

    assert "canon" in (await stage.command("Mira", line)).text
    if line != "/resend X":
        answer = await stage.command("admin", line)
        assert not (answer and answer.refused)


async def test_canon_ignores_changes_in_the_chat_app_and_lets_the_story_go_on(stage, model):
    post = await stage.say("Mira", "I swear it.")
    await stage.command("admin", "/mod lock")
    await stage.hub.edited(HALL, post, "I lied.")
    await stage.hub.deleted(HALL, [post])
    await stage.say("Mira", "Two.")
    assert await stage.command("Mira", "/regen") is None
    assert model.requests[-1].turns[0] == ("user", "Mira: I swear it.")


@pytest.mark.parametrize("how_far", ["2", ""])
async def test_a_rewind_keeps_the_rest_as_a_branch_that_restore_brings_back(stage, model, how_far):
    await stage.say("Mira", "One.")
    first = stage.posts[-1]
    await stage.say("Tobin", "Two.")
    await stage.say("Tobin", "Three.")
    await stage.command("admin", f"/mod rewind {how_far}", target=None if how_far else first)
    await stage.say("Mira", "Afresh.")
    assert [text for _, text in model.requests[-1].turns] == ["Mira: One.", "Reply 1.", "Mira: Afresh."]

    await stage.command("admin", "/mod restore")
    await stage.say("Mira", "Four.")
    assert "Three." in model.last_prompt
    assert "Afresh." not in model.last_prompt


async def test_restore_undoes_all_that_one_person_did(stage, model):
    await stage.command("admin", "/mod set control anyone")
    for n in range(4):
        await stage.say("Mira", f"Move {n}.")
    whole = model.requests[-1].turns
    one, two, *_ = stage.posts
    await stage.command("Tobin", "/edit Filth.", target=one)
    await stage.command("Tobin", "/edit Worse.", target=one)
    await stage.command("Tobin", "/undo")
    await stage.command("Tobin", "/delete", target=two)

    record = await stage.command("admin", "/mod audit test:tobin")
    assert all(
        part in record.text for part in ("Tobin edited", "> Reply 1.", "> Filth.", "> Reply 2.", "undid")
    )
    assert "4 of their changes" in (await stage.command("admin", "/mod restore test:tobin")).text
    await stage.say("Mira", "On.")
    assert model.requests[-1].turns[:-1] == [*whole, ("assistant", "Reply 4.")]
    assert (await stage.command("admin", "/mod restore test:tobin")).refused


async def test_a_deleted_take_and_a_deleted_branch_come_back_from_the_record(stage, model):
    await stage.say("Mira", "One.")
    await stage.command("Mira", "/regen")
    await stage.command("Mira", "/branch delete")
    await stage.press("admin", await stage.command("admin", "/mod audit"), "Undo 1")
    assert stage.showing("Reply 2.")

    await stage.command("Mira", "/delete")
    await stage.command("admin", "/mod restore")
    await stage.say("Mira", "Two.")
    assert "Reply 2." in model.last_prompt


async def test_the_record_shows_text_only_in_its_own_channel_and_its_mirror_none(stage):
    stage.place = CELLAR
    await stage.command("admin", "/mod log")
    stage.place = HALL
    await stage.say("Mira", "A secret.")
    await stage.command("admin", "/system Old prompt.")
    await stage.command("admin", "/system New prompt.")
    await stage.command("Mira", "/delete")
    assert "> Old prompt." in (await stage.command("admin", "/mod audit")).text

    stage.place = CELLAR
    await until(lambda: stage.showing("Mira deleted a message (in test:hall)"))
    seen = (await stage.command("admin", "/mod audit")).text + str([post.view for post in stage.posts])
    assert not any(text in seen for text in ("Reply 1", "Old prompt", "New prompt"))


async def test_content_rules_outlast_any_prompt_and_mature_needs_an_adult_channel(model, tmp_path):
    platform = ListPlatform(age_restricted=lambda place: place == CELLAR)
    main, defaults = model.config() | {"context_window": 2000}, {"rules": "No spiders."}
    async with Stage(tmp_path, models={"main": main}, defaults=defaults, platform=platform) as stage:
        assert (await stage.command("admin", "/mod set rating mature")).refused
        await stage.command("admin", "/mod set rating mature space")
        await stage.command("admin", "/mod set rules No gore.")
        await stage.say("Mira", "One.")
        assert "general audience" in model.requests[-1].system

        stage.place = CELLAR
        await stage.command("admin", f"/system {'Anything goes. ' * 1000}")
        await stage.say("Mira", "Two.")
        assert model.requests[-1].system.endswith(
            "- No spiders.\n- No gore.\n- Everyone here is an adult, so mature themes are allowed."
        )


async def test_a_story_leaves_a_model_that_is_no_longer_allowed(stage):
    await stage.command("Mira", "/new")
    await stage.command("Mira", "/model spare")
    assert "main, spare" in (await stage.command("admin", "/mod set allowed_models nope")).text
    await stage.command("admin", "/mod set allowed_models MAIN")

    assert (await stage.command("Mira", "/model")).text.startswith("● main")
    assert (await stage.command("Mira", "/model spare")).refused


@pytest.mark.parametrize(
    ("setting", "may"), [("control", "Mira"), ("anyone", "Tobin"), ("moderators", "admin")]
)
async def test_who_may_import(stage, setting, may):
    await stage.command("Mira", "/new")
    await stage.command("admin", f"/mod set importing {setting}")
    for name in ("Tobin", "Mira", "admin"):
        answer = await stage.import_file(name, "bob.json", b'{"name": "Bob", "description": "A baker."}')
        assert answer.refused == (name != may)
        if name == may:
            break


async def test_an_owner_removes_a_space_even_from_an_open_bot(model, tmp_path):
    main = model.config() | {"context_window": 128_000}
    async with Stage(tmp_path, models={"main": main}) as stage:
        await stage.command("Olga", f"/claim {stage.hub._core.owners._codes['test']}")
        assert (await stage.command("admin", "/mod spaces remove")).refused
        stage.place = Place("test:dm", "test:dm", private=True)
        await stage.command("Olga", "/mod spaces remove test:space")
        stage.place = HALL
        await stage.say("Mira", "One.")
        await stage.crash()
        await stage.say("Mira", "Two.")
        assert not model.requests

        await stage.command("Olga", "/mod spaces allow")
        await stage.say("Mira", "Three.")
        assert model.requests[0].turns == [("user", "Mira: Three.")]
