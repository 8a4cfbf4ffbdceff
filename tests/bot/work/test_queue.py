"""The queue's corners. Its main cases run on both platforms, in the scenarios."""

import pytest

from tests.emulators.models import Script
from tests.harness import until
from tests.working import calling, sql, story


@pytest.fixture
async def run(stage, model):
    """Mira's run, held before its one call. Ines and Tobin are queued behind it."""
    script = calling("list_dir", "Looking.")
    script.hold_after = 1
    model.will_say(script)
    await stage.say("Mira", "Go.", wait=False)
    await script.held.wait()
    script.posts = [await stage.say(name, f"From {name}.", wait=False) for name in ("Ines", "Tobin")]
    return script


async def finish(stage, run):
    run.release()
    await stage.quiet()


def asked(folder):
    return [text for text in story(folder) if text and "Reply" not in text and "Looking." not in text]


async def test_items_are_listed_and_changed_only_by_those_who_may(stage, run, tmp_path):
    async def command(name, line):
        return await stage.command(name, line, wait=False)

    assert (await command("Mira", "/queue")).text.startswith(
        "1 **Ines:** From Ines.\n2 **Tobin:** From Tobin."
    )
    for name, line in [
        ("Mira", "remove 1"),
        ("admin", "edit 1 Mine."),
        ("Mira", "clear"),
        ("Ines", "remove 3"),
    ]:
        assert (await command(name, f"/queue {line}")).refused
    assert (await command("Mira", "/steer 1")).refused
    form = await stage.press("Tobin", await until(lambda: stage.showing("in place 2")), "Edit", wait=False)
    await command("Tobin", "/queue edit 2 Meanwhile.")
    await command("admin", "/queue remove 1")
    await finish(stage, run)
    assert asked(tmp_path) == ["Go.", "Meanwhile."]
    assert "no longer in" in (await stage.submit("Tobin", form, "Too late.")).text
    assert not stage.showing("Queued")


async def test_the_chat_apps_edits_deletions_and_pieces_reach_an_item(stage, model, run, tmp_path):
    ines, tobin = run.posts
    piece = await stage.say(
        "Tobin", "More.", continues=tobin, addressed=False, files={"a.txt": b"Ale"}, wait=False
    )
    await stage.hub.edited(stage.place, piece, "Much more.")
    await stage.hub.deleted(stage.place, [ines])
    assert "plain text" in (await stage.command("Tobin", "/steer", wait=False)).text
    await finish(stage, run)
    assert asked(tmp_path) == ["Go.", "From Tobin.\nMuch more."]
    assert "Attached file: a.txt" in model.last_prompt
    await stage.command("Tobin", "/resend Never mind.", target=piece)
    assert asked(tmp_path) == ["Go.", "Never mind."]


async def test_a_full_queue_says_so_and_keeps_what_it_has(stage, run, tmp_path):
    for number in range(19):
        await stage.say("Sol", f"Item {number}.", wait=False)
    await finish(stage, run)
    assert stage.showing("20 messages are waiting already")
    assert asked(tmp_path)[3:] == [f"Item {number}." for number in range(18)]


async def test_a_restart_keeps_the_items_and_the_pause_but_no_steering(stage, run, tmp_path):
    await stage.command("Tobin", "/steer", wait=False)
    for _ in range(2):
        await stage.crash()
        await stage.quiet()
    listing = await stage.command("Ines", "/queue")
    assert "paused, as the last reply was stopped" in listing.text
    assert "steering" not in listing.text
    assert "paused" in (await stage.command("Tobin", "/steer")).text
    assert (await stage.press("Sol", listing, "Resume")).refused
    await stage.press("Ines", listing, "Resume")
    assert asked(tmp_path) == ["Go.", "From Ines.", "From Tobin."]


async def test_a_resume_holds_for_one_failure_and_an_empty_queue_is_not_paused(stage, model, run, tmp_path):
    model.will_say(Script(status=400), Script(status=400))
    await finish(stage, run)
    await stage.press("Ines", stage.showing("2 queued messages wait"), "Resume")
    assert "the last reply failed" in stage.showing("1 queued message waits").view.note
    await stage.say("Mira", "Out of turn.")
    assert asked(tmp_path)[-1] == "Out of turn."
    await stage.command("Tobin", "/queue clear")
    assert sql(tmp_path, "SELECT queue FROM sessions") == [(None,)]


async def test_a_changed_branch_pauses_it(stage, run, tmp_path):
    await stage.command("Mira", "/stop")
    await stage.command("Mira", "/regen")
    await stage.command("Ines", "/queue resume")
    assert asked(tmp_path) == ["Go."]
    await stage.press("Ines", stage.showing("has left the branch"), "Resume")
    assert asked(tmp_path) == ["Go.", "From Ines.", "From Tobin."]


async def test_a_story_that_was_left_keeps_its_queue(stage, run, tmp_path):
    await stage.command("admin", "/new", wait=False)
    await finish(stage, run)
    assert asked(tmp_path) == ["Go."]
    await stage.command("admin", "/sessions 1")
    assert asked(tmp_path) == ["Go.", "From Ines.", "From Tobin."]


async def test_steering_that_no_step_takes_is_answered_in_its_turn(stage, model, tmp_path):
    model.will_say(script := Script("One step.", hold_after=1))
    await stage.say("Mira", "Go.", wait=False)
    await script.held.wait()
    await stage.command("Ines", "/steer Faster.", wait=False)
    await finish(stage, script)
    await stage.command("Ines", "/steer And now?")
    assert story(tmp_path) == ["Go.", "One step.", "Faster.", "Reply 2.", "And now?", "Reply 3."]
    assert stage.showing("**Ines:** Faster.")


async def test_a_pause_cancels_every_item(stage, run, tmp_path):
    await stage.command("admin", "/mod pause")
    await stage.command("admin", "/mod resume")
    assert "Nothing is queued" in (await stage.command("admin", "/queue")).text
    assert asked(tmp_path) == ["Go."]
    assert not stage.showing("ueue")


async def test_a_block_cancels_that_persons_items(stage, run, tmp_path):
    for line in ("block", "unblock"):
        assert not (await stage.command("admin", f"/mod {line} test:ines", wait=False)).refused
    await finish(stage, run)
    assert asked(tmp_path) == ["Go.", "From Tobin."]


async def test_an_item_is_checked_again_when_its_turn_comes(stage, run, tmp_path):
    await stage.command("Mira", "/stop")
    sql(tmp_path, "INSERT INTO standings VALUES (?, 'opted_out', 'test:ines', NULL, '')", stage.place.space)
    await stage.crash()
    await stage.command("Tobin", "/queue resume")
    assert asked(tmp_path) == ["Go.", "From Tobin."]


async def test_a_number_that_names_no_item_is_not_sent_as_a_message(stage, run, tmp_path):
    assert "No queued message has" in (await stage.command("Ines", "/steer 3", wait=False)).text
    await finish(stage, run)
    assert asked(tmp_path) == ["Go.", "From Ines.", "From Tobin."]
