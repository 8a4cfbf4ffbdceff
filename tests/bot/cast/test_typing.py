"""What hosts and players type by hand, and what must not be lost or reached through it."""

import json

import pytest

from bot.cast.records import Entry
from bot.cast.typed_lore import as_typed, new_entry, retyped
from bot.errors import Refusal
from bot.events import Place
from tests.bot.cast.test_scenes import CARD, book, bring
from tests.stage import HALL

PORCH = Place(HALL.space, "test:porch")
HALL_SECRETS = f"Written in secret {HALL.channel}"


@pytest.mark.parametrize(
    ("typed", "keys", "content"),
    [
        ("wolf, wolves: They say: run.", ("wolf", "wolves"), "They say: run."),
        ("AC/DC: A band.", ("AC/DC",), "A band."),
        (r"/a\/b{1,2}|c:/i, d: Yes.", (r"/a\/b{1,2}|c:/i", "d"), "Yes."),
        ("钟楼，塔：很旧。", ("钟楼", "塔"), "很旧。"),
        ("The bell rings at 10:30 daily.", (), "The bell rings at 10:30 daily."),
        ("See https://example.org", (), "See https://example.org"),
        ("always: Green.", (), "Green."),
    ],
)
def test_keys_end_at_the_colon_that_was_meant(typed, keys, content):
    assert new_entry(typed, secret=False) == Entry(content=content, keys=keys, constant=not keys)


@pytest.mark.parametrize(("typed", "cause"), [("wolf:", "after the colon"), ("/wolf(/: Grey.", "regular")])
def test_an_entry_that_could_not_work_is_refused(typed, cause):
    with pytest.raises(Refusal, match=cause):
        new_entry(typed, secret=False)


@pytest.mark.parametrize("keys", [("Act 1: Rain", "Smith, John"), ("a|b",), ()])
@pytest.mark.parametrize("constant", [False, True])
def test_editing_the_text_keeps_imported_keys(keys, constant):
    entry = Entry(content="Old.", keys=keys, constant=constant)
    changed = retyped(entry, as_typed(entry).replace("Old", "New"))
    assert changed == Entry(content="New.", keys=keys, constant=constant)


async def test_an_edit_says_which_keys_it_left_and_a_list_where_it_ends(stage):
    await stage.command("admin", "/lore add wolf: Grey.")
    assert "mentions They serve" in (await stage.command("admin", "/lore edit 1 They serve: the king")).text
    assert "ends at page 1" in (await stage.command("admin", "/lore list page 9")).text


async def test_a_mistyped_field_never_replaces_the_description(stage):
    await stage.command("admin", "/character create Brenna: Keeps the inn.")
    assert (await stage.command("admin", "/character edit Brenna greting Hello.")).refused
    for rest in ("first_mes *nods*", "Scenario: Dusk.", "name BRENNA"):
        assert not (await stage.command("admin", f"/character edit Brenna {rest}")).refused

    card = json.loads((await stage.command("admin", "/character export Brenna")).file.data)["data"]
    fields = [card[field] for field in ("name", "description", "first_mes", "scenario")]
    assert fields == ["BRENNA", "Keeps the inn.", "*nods*", "Dusk."]


async def test_the_edit_form_does_not_show_a_hidden_card(stage):
    await bring(stage, CARD)
    await stage.command("admin", "/mod set control anyone")
    assert (await stage.command("Mira", "/character edit Brenna")).form
    await stage.command("admin", "/mod set system_visible false")
    assert (await stage.command("Mira", "/character edit Brenna")).refused


async def test_a_character_comes_back_by_the_word_that_sent_it_off(stage):
    await stage.command("admin", "/character create Old Osric: Sweeps.")
    await stage.command("admin", "/character leave Osric")
    assert await stage.command("admin", "/character join Osric") is None


async def test_a_persona_keeps_a_long_name_and_its_description(stage, model):
    await stage.command("Mira", "/persona Kestrel: A courier.")
    await stage.command("Mira", "/persona Kestrel")
    await stage.command("Tobin", "/persona Sir Reginald of the Vale")
    await stage.say("Tobin", "I bow.")
    assert "Kestrel: A courier." in model.last_prompt
    assert "Sir Reginald of the Vale: I bow." in model.last_prompt


async def test_a_lorebook_outlasts_a_character_of_its_name(stage):
    await bring(stage, book(glade={"content": "It is safe."}) | {"name": "Eldoria"})
    stage.place = PORCH
    await stage.command("Tobin", "/new")
    await stage.command("Tobin", "/character create Eldoria: A queen.")
    await stage.press("Tobin", await stage.command("Tobin", "/character remove Eldoria"), "Delete")
    stage.place = HALL
    assert "It is safe" in (await stage.command("Mira", "/lore list")).text


@pytest.mark.parametrize("exporter", ["Mira", "admin"])
async def test_a_backup_brings_only_the_secrets_that_it_holds(stage, exporter):
    await stage.command("admin", "/lore secret butler: A zombie.")
    await stage.say("Mira", "Hello.")
    file = (await stage.command(exporter, "/export backup")).file
    stage.place = PORCH
    await stage.command("Mira", "/new")
    assert not (await stage.import_file("Mira", "backup", file.data)).refused
    stage.place = HALL
    await stage.command("admin", "/lore secret cook: A vampire.")
    assert "2 in all" in (await stage.command("admin", "/lore list")).text

    stage.place = PORCH
    listed = (await stage.command("Mira", "/lore list")).text
    assert ("zombie" in listed, "vampire" in listed) == (exporter == "admin", False)


async def test_no_name_reaches_another_channels_secrets(stage):
    await stage.command("admin", "/lore secret butler: A zombie.")
    stage.place = PORCH
    await stage.command("Mira", "/new")
    await stage.command("Mira", "/character create Wren: A bird.")
    assert (await stage.command("Mira", f"/character edit Wren name {HALL_SECRETS}")).refused
    for content in ({"description": "A bird."}, book(butler={"content": "Harmless."})):
        assert (await bring(stage, content | {"name": HALL_SECRETS}, "Mira")).refused
    assert not (await bring(stage, {"name": "Written in Blood", "description": "A tale."}, "Mira")).refused
