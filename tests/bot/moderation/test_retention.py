# ruff: noqa: F811
from bot.moderation import retention
from tests.bot.moderation.test_erasure import MARKER, holding, on_disk, play  # noqa: F401
from tests.bot.session.play import Play
from tests.bot.transfer.files import HOST, long_chat

DAY = 86_400


async def test_a_story_goes_once_it_has_lain_untouched(play, tmp_path):
    await play.say("Mira", MARKER, files={"a.txt": MARKER.encode()})
    play.sql.execute("UPDATE sessions SET active_at = active_at - ?", [31 * DAY])
    await retention.enforce(play.hub._core)
    assert holding(play)

    await play.set(retention_days=30)
    await retention.enforce(play.hub._core)
    assert on_disk(tmp_path) == 0

    await play.say("Mira", "Anew.")
    await retention.enforce(play.hub._core)
    assert play.story() == ["Anew.", "Reply 2."]


async def test_a_space_goes_some_days_after_the_bot_is_removed_unless_it_returns(play, tmp_path):
    async def wait(days):
        play.sql.execute("UPDATE departures SET left_at = left_at - ?", [days * DAY])
        play.sql.execute("UPDATE sessions SET active_at = active_at - ?", [days * DAY])
        await retention.enforce(play.hub._core)

    await play.say("Mira", "Elsewhere.")
    play.move_on()
    await play.say("Mira", MARKER)
    await play.set(system=MARKER)
    await play.hub.left_space(play.place.space)
    await play.hub.joined_space(play.place.space)
    await wait(8)
    await play.hub.left_space(play.place.space)
    await wait(6)
    assert MARKER in play.story()

    await play.hub.left_space(play.place.space)
    await wait(2)
    assert on_disk(tmp_path) == 0
    assert holding(play, play.place.space) <= {("spending", "account")}
    assert holding(play, "elsewhere")


async def test_with_no_days_of_grace_it_goes_at_once_even_mid_reply(tmp_path):
    async with Play(tmp_path, privacy={"erase_after_leaving_days": 0}) as stage:
        stage.model.holding = True
        stage.model.will_say(f"{MARKER} again")
        await stage.say("Mira", MARKER)
        await stage.hub.left_space(stage.place.space)
        await stage.quiet()
        assert on_disk(tmp_path) == 0


async def test_a_story_that_is_being_indexed_leaves_no_passages(tmp_path):
    async with Play(tmp_path, privacy={"erase_after_leaving_days": 0}) as stage:
        await stage.command(HOST, "/new")
        await stage.import_file(HOST, "long.jsonl", long_chat(900))
        await stage.command(HOST, "/find line", wait=False)
        await stage.hub.left_space(stage.place.space)
        await stage.quiet()
        assert holding(stage, "line ") == set()
