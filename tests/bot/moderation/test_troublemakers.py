"""Ways round a moderator, and ways to turn moderation's own tools against other people."""

# ruff: noqa: F811
import pytest

from bot.commands.durations import leading_duration
from bot.errors import Refusal
from bot.events import Person, Request
from tests.bot.moderation.test_erasure import MARKER, forget, holding, play, purge  # noqa: F401
from tests.stage import HALL, ListPlatform, Stage, person


@pytest.mark.parametrize(
    ("typed", "seconds", "rest"),
    [
        ("1h 30m spam", 5400, "spam"),
        ("1h 2 days of spam", 3600, "2 days of spam"),
        ("10m 10m of spam", 600, "10m of spam"),
        ("forever 10m of spam", None, "10m of spam"),
        ("1.5h", 5400, ""),
        ("for 1 month", 30 * 86_400, ""),
        ("1y", 365 * 86_400, ""),
        ("5 messages a second", None, "5 messages a second"),
    ],
)
def test_a_duration_ends_where_a_reason_starts(typed, seconds, rest):
    assert leading_duration(typed) == (seconds, rest)


def test_no_time_at_all_is_refused():
    with pytest.raises(Refusal, match="above zero"):
        leading_duration("0m")


async def test_a_purge_aimed_at_an_erased_post_does_not_take_everyone(play):
    await play.say("Tomas", "Mine.")
    post = await play.say("Mira", MARKER)
    await purge(play, "test:mira")

    for line in ("/mod purge", "/mod block"):
        assert "Say whom you mean" in (await play.command("admin", line, target=post)).text
    request = Request(place=HALL, person=person("admin"), target=post, target_author=person("Mira"))
    preview = await play.hub.command(request, "mod purge")
    assert "**Mira**" in preview.text and "**0 messages**" in preview.text


async def test_forgetting_again_and_again_disturbs_nobody(play):
    await play.command("Mira", "/new")
    await play.say("Mira", MARKER)
    question = await play.command("Mira", "/privacy forget")
    await play.press("Mira", question, "Forget")
    assert "Try again in" in (await play.press("Mira", question, "Forget")).text

    await play.crash()
    await play.command("admin", "/mod lock")
    play.model.holding = True
    await play.say("Tomas", "Go on.")
    made = len(play.model.calls)
    await play.press("Mira", question, "Forget")
    await play.release()
    assert len(play.model.calls) == made
    assert play.showing("made the story canon")


@pytest.mark.parametrize("command", ["/note", "/system"])
async def test_the_echo_of_a_forgotten_prompt_goes_too(play, command):
    await play.command("Mira", "/new")
    await play.command("Mira", f"{command} Mention {MARKER}.")
    play.model.will_say(f"Rain falls. So does {MARKER}.")
    await play.say("Tomas", "Hello.")
    await forget(play)

    assert holding(play) == set()
    assert play.story() == ["Hello.", "Rain falls."]


async def test_a_heap_of_edits_hides_nothing_from_restore(play):
    await play.say("Tobin", "Hello.")
    reply = play.posts[-1]
    await play.command("Tobin", "/edit Filth.", target=reply)
    post = await play.say("Tobin", "Noise.")
    for number in range(200):
        await play.hub.edited(HALL, post, f"Noise {number}.")

    assert "again for the rest" in (await play.command("admin", "/mod restore test:tobin")).text
    assert "1 of their changes" in (await play.command("admin", "/mod restore test:tobin")).text
    assert play.story() == ["Hello.", "Reply 1.", "Noise.", "Reply 2."]


async def test_restore_takes_a_time_without_a_person(play):
    for name in ("Mira", "Tobin"):
        await play.say(name, "Hello.")
        await play.command(name, "/edit Filth.", target=play.posts[-1])

    assert "2 of the changes" in (await play.command("admin", "/mod restore 2h")).text
    assert "Filth." not in play.story()


async def test_ending_a_channels_pause_says_that_the_spaces_goes_on(play):
    await play.command("admin", "/mod pause")
    await play.command("admin", "/mod pause space")
    assert "space's goes on" in (await play.command("admin", "/mod resume channel")).text


async def test_a_blocks_reason_is_not_read_out_to_the_group(tmp_path):
    platform = ListPlatform(private_answers=False)
    async with Stage(tmp_path, models={"main": {"provider": "mock"}}, platform=platform) as stage:
        await stage.command("admin", "/mod block test:tobin rudeness")
        for line in ("/mod audit", "/mod block"):
            shown = (await stage.command("admin", line)).text
            assert "test:tobin" in shown and "rudeness" not in shown


async def test_lists_give_names_until_their_owner_is_forgotten(tmp_path):
    async with Stage(tmp_path, models={"main": {"provider": "mock"}}, limits={"enabled": True}) as stage:
        quiet, role = Person("test:zed", "Quillon"), Person("test:role:7", "@Guards")
        for name, picked, rest in [
            ("mod grant", role, ""),
            ("mod limit", quiet, "2/min"),
            ("mod block", quiet, "1h spam"),
        ]:
            request = Request(place=HALL, person=person("admin"), target_author=picked)
            assert not (await stage.hub.command(request, name, f"{picked.id} {rest}")).refused
        await stage.crash()

        assert "@Guards (test:role:7)" in (await stage.command("admin", "/mod grant")).text
        assert "a minute for Quillon (test:zed)" in (await stage.command("admin", "/mod limit")).text
        blocks = await stage.command("admin", "/mod block")
        assert "Quillon (test:zed), for another 60 min: spam" in blocks.text
        assert (await stage.press("Mira", blocks, "Unblock 1")).refused
        assert "Quillon is no longer blocked" in (await stage.press("admin", blocks, "Unblock 1")).text

        await forget(stage, "Zed")
        for line in ("/mod limit", "/mod audit"):
            assert "Quillon" not in (await stage.command("admin", line)).text
        assert "No limit is set" in (await stage.command("admin", "/mod limit channel off")).text


async def test_forgetting_takes_names_from_later_replies_but_not_ordinary_words(stage, model):
    await stage.say("Tobin", "My name is Zebulon. lantern river bridge moth")
    for line in ("One.", "Two."):
        await stage.say("Mira", line)
    model.will_say("A lantern swings on the bridge. It lights up Zebulon. The river is high.")
    await stage.say("Mira", "Three.")
    await stage.press("Tobin", await stage.command("Tobin", "/privacy forget"), "")

    assert stage.showing("A lantern swings on the bridge. The river is high.")
