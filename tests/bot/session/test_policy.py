"""/mod set and /mod show."""

import pytest

from bot.delivery import markup
from bot.events import Place
from bot.session.policy import Policy
from tests.stage import HALL

CELLAR = Place(HALL.space, "test:cellar")
THREAD = Place(HALL.space, "test:thread", HALL.channel)


async def shown(play, setting, place=HALL):
    play.place = place
    answer = await play.command("admin", f"/mod show {setting}")
    play.place = HALL
    return markup.parse(answer.text).text.splitlines()


async def test_the_nearest_setting_wins_and_outlasts_a_restart(play):
    await play.command("admin", "/mod set space reply manual")
    await play.command("admin", "/mod set reply always")
    await play.crash()
    assert (await shown(play, "reply"))[0] == "reply: always, from this channel"
    assert (await shown(play, "reply", THREAD))[0] == "reply: always, from the parent channel"
    assert (await shown(play, "reply", CELLAR))[0] == "reply: manual, from this space"
    assert (await shown(play, "reply", Place("test:far", "test:far")))[0] == "reply: mention, from the config"

    await play.command("admin", "/mod set reply default")
    assert (await shown(play, "reply"))[0] == "reply: manual, from this space"


async def test_every_setting_is_listed_and_explained(play):
    assert [line.partition(":")[0] for line in await shown(play, "")][:-1] == list(Policy.model_fields)
    for name in Policy.model_fields:
        assert (await shown(play, name))[1].endswith(".")
    assert (await shown(play, "busy"))[2] == "It takes: catch_up, block."


@pytest.mark.parametrize(
    ("typed", "line"),
    [
        ("BUSY Catch-Up", "busy: catch_up, from this channel"),
        ("busy=block", "busy: block, from this channel"),
        ("busy = block space", "busy: block, from this space"),
        ("busy block (space)", "busy: block, from this space"),
        ("system Stories set in space", "system: Stories set in space, from this channel"),
        ("system Be brief. (space)", "system: Be brief., from this space"),
        ('ooc ""', "ooc: (none), from this channel"),
    ],
)
async def test_ways_to_write_a_setting(play, typed, line):
    answer = await play.command("admin", f"/mod set {typed}")
    assert markup.parse(answer.text).text.splitlines()[-1] == line


@pytest.mark.parametrize(
    ("typed", "help_"),
    [
        ("", "as in /mod set reply always"),
        ("reply", "as in /mod set reply always"),
        ("replay always", "Did you mean reply"),
        ("reply often", "mention, always, pause, round, manual"),
        ("model gpt", "main, spare"),
        ("pause_seconds -1", "greater than 0"),
        ("pause_seconds nan", "does not suit"),
        ("context_tokens many", "does not suit"),
    ],
)
async def test_a_bad_setting_is_refused_with_the_way_to_mend_it(play, typed, help_):
    answer = await play.command("admin", f"/mod set {typed}")
    assert answer.refused
    assert help_ in answer.text
    assert not play.sql.execute("SELECT * FROM settings").fetchall()
