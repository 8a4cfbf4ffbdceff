import base64
import json
import zlib
from io import BytesIO
from zipfile import ZipFile

import pytest
from PIL import Image

from bot.formats.card_png import read_png_card
from bot.formats.cards import EDITABLE, card_from, edited, field_of, new_card, write_card
from tests.bot.formats.imports import (
    as_json,
    card,
    card_chunk,
    chunk,
    content_of,
    ignored_in,
    picture,
    png,
    refusal_of,
)
from tests.bot.formats.samples import archive

ICON = {"type": "icon", "name": "main", "uri": "embeded://assets/face.png"}


@pytest.mark.parametrize(
    ("raw", "spec"),
    [
        ({"name": "Ilse", "description": "A\r\nB", "first_mes": "Hi", "scenario": None}, "v1"),
        ({"char_name": "Ilse", "char_persona": "A\nB", "char_greeting": "Hi"}, "v1"),
        ({"spec": "tavern_ai", "name": "Ilse", "description": "A\nB", "first_mes": "Hi"}, "tavern_ai"),
        ({"name": "Stale", "first_mes": "Hi"} | card(description="A\nB", first_mes=None), "chara_card_v2"),
        (card(9, description="A\nB", first_mes=" ", alternate_greetings=[None, "Hi", ""]), "chara_card_v9"),
    ],
)
async def test_every_version_of_a_card_reads_alike(raw, spec):
    file = await content_of(as_json(raw))
    assert (file.card.name, file.card.description, file.card.greetings) == ("Ilse", "A\nB", ("Hi",))
    assert (file.spec, file.card.raw, file.avatar, file.original) == (spec, raw, None, None)


def test_extensions_are_read_whatever_their_types():
    extensions = {"talkativeness": "0.8", "depth_prompt": {"prompt": "Limps.", "depth": "4"}}
    read = card_from(card(name=7, extensions=extensions, character_book={"entries": None}))
    assert (read.name, read.talkativeness, read.depth_prompt, read.book) == ("7", 0.8, "Limps.", None)


async def test_a_png_gives_its_first_ccv3_and_a_small_avatar_with_no_card():
    chunks = [("chara", "Old"), ("CCV3", "New"), ("ccv3", "Later")]
    data = png(*(card_chunk(keyword, card(name=name)) for keyword, name in chunks), size=(400, 600))
    file = await content_of(data)
    avatar = Image.open(BytesIO(file.avatar))
    assert (file.card.name, file.original) == ("New", data)
    assert (avatar.format, avatar.size, avatar.text) == ("PNG", (171, 256), {})


@pytest.mark.parametrize(
    "wrap",
    [
        lambda text: chunk(b"tEXt", b"chara\0" + base64.urlsafe_b64encode(text).rstrip(b"=")),
        lambda text: chunk(b"tEXt", b"chara\0" + base64.encodebytes(b"\xef\xbb\xbf" + text)),
        lambda text: chunk(b"tEXt", b"chara\0" + text),
        lambda text: chunk(b"zTXt", b"chara\0\0" + zlib.compress(base64.b64encode(text))),
        lambda text: chunk(b"iTXt", b"chara\0\0\0en\0\0" + base64.b64encode(text)),
    ],
)
def test_a_png_card_may_be_encoded_loosely(wrap):
    raw = card(description="???>>>~~~ 白露")
    assert json.loads(read_png_card(png(wrap(as_json(raw))))) == raw


async def test_an_edit_replaces_both_png_chunks_and_keeps_the_others():
    raw = card(3, mystery=[1, {"a": None}])
    data = png(card_chunk("chara", card()), card_chunk("ccv3", raw), chunk(b"tEXt", b"asset\0kept"))
    assert write_card(card_from(raw), data) == ("Ilse.png", data)

    changed = edited(card_from(raw), "scenario", "Fog.")
    texts = Image.open(BytesIO(write_card(changed, data)[1])).text
    assert texts.pop("asset") == "kept"
    cards = {keyword: json.loads(base64.b64decode(text)) for keyword, text in texts.items()}
    assert cards == {"chara": changed.raw, "ccv3": changed.raw}


@pytest.mark.parametrize("cover", [b"", picture("JPEG")], ids=["zip", "jpeg"])
async def test_a_charx_keeps_its_other_members_through_an_edit(cover):
    others = {"assets/face.png": picture(size=(9, 5)), "module.risum": b"\0\1"}
    file = await content_of(cover + archive({"card.json": as_json(card(3, assets=[ICON], odd=1))} | others))
    assert Image.open(BytesIO(file.avatar)).size == (9, 5)

    changed = edited(file.card, "name", "Ilse / the *Elder*")
    name, data = write_card(changed, file.original)
    with ZipFile(BytesIO(data)) as written:
        assert {member: written.read(member) for member in others} == others
        assert json.loads(written.read("card.json")) == changed.raw
    assert (name, data[: len(cover)]) == ("Ilse_the_Elder.charx", cover)


async def test_a_damaged_avatar_does_not_cost_the_card():
    data = archive({"ilse/card.json": as_json(card(3, assets=[ICON])), "ilse/assets/face.png": b"\x89PNG"})
    assert await ignored_in(data) == "the avatar, which is damaged or too large"


@pytest.mark.parametrize("field", EDITABLE)
async def test_a_new_card_can_be_edited_and_exported(field):
    before = new_card("Ilse", "Keeps the ferry.")
    after = edited(before, field, "Changed")
    assert {name for name in EDITABLE if field_of(after, name) != field_of(before, name)} == {field}
    assert (await content_of(write_card(after, None)[1])).card == after


def test_an_edit_reaches_every_copy_of_the_field():
    raw = card() | {"name": "Ilse", "char_name": "Ilse"}
    assert edited(card_from(raw), "name", "Bo").raw == card(name="Bo") | {"name": "Bo", "char_name": "Bo"}


async def test_what_will_not_be_acted_on_is_listed():
    raw = card(
        3,
        description="{{char}} has {{calc::1+1}} oars.",
        assets=[ICON | {"uri": "https://example.invalid/face.png"}, {"type": "emotion"}],
        extensions={"regex_scripts": [{"findRegex": "a"}], "world": "Delta"},
    )
    ignored = await ignored_in(as_json(raw))
    for phrase in ("never run", "never fetched", "macros: calc", "“Delta”", "other than the avatar"):
        assert phrase in ignored
    assert await ignored_in(as_json(card(extensions={"regex_scripts": [], "world": ""}))) == ""


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (picture(), "no character card"),
        (picture("WEBP"), "no character card"),
        (picture("JPEG"), "send it as a file"),
        (png(card_chunk("chara", card()))[:-20], "cut off"),
        (png(card_chunk("chara", card()).replace(b"eyJ", b"eyK")), "damaged"),
        (png(card_chunk("chara", [1])), "not a character card"),
        (png(chunk(b"tEXt", b"chara\0rcc||rccv1||abc")), "RisuAI"),
        (archive({"card.json": as_json(card())})[:-30], "cut off"),
        (picture("JPEG") + archive({"card.json": as_json(card())})[:-30], "cut off"),
        (archive({"notes.txt": "hello"}), "no card.json"),
        (as_json({"spec": "chara_card_v2", "data": {}}), "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_refusal_names_the_cause(data, cause):
    assert cause in await refusal_of(data)
