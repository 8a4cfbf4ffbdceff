import io

import pytest
from PIL import Image

from tests.emulators.models import Script
from tests.stage import HALL, Place
from tests.storyteller import prose


async def bury(stage):
    """Put all that was said so far behind a summary that tells nothing."""
    for n in range(2):
        await stage.say("Sol", prose(10, n))
    await stage.command("Sol", "/compact")


def recalled(model):
    return model.replies[-1].text.partition("[Recalled")[2]


@pytest.mark.parametrize(
    ("fact", "question"),
    [
        ("Orla buried the lanterns under the mill.", "Where could we dig for a lantern?"),
        ("白露把钥匙藏在井底。", "那把钥匙现在在哪里？"),
        ("美咲は宝石を神社に隠した。", "宝石はどこですか。"),
        ("민수는 열쇠를 우물에 숨겼다.", "열쇠가 어디 있지?"),
        ("Ольга спрятала кинжал под мостом.", "Что стало с кинжалом?"),
    ],
)
async def test_a_compacted_fact_comes_back_when_it_is_asked_about(stage, model, fact, question):
    await stage.say("Mira", fact)
    await bury(stage)
    await stage.say("Tobin", "We rest.")
    assert fact not in model.last_prompt

    await stage.say("Tobin", question)
    assert f"Mira: {fact}" in recalled(model)
    await stage.say("Tobin", "We rest.")
    assert fact not in model.last_prompt


async def test_other_branches_channels_and_deleted_text_never_surface(stage, model):
    stage.place = Place("test:elsewhere", "test:cellar")
    await stage.say("Mira", "The password is mackerel.")
    await bury(stage)
    stage.place = HALL
    model.will_say("The password is turbot.")
    await stage.say("Mira", "I listen at the door.")
    await stage.command("Mira", "/find password")
    model.will_say("The password is herring.")
    await stage.command("Mira", "/regen")
    slip = await stage.say("Mira", "My own password is haddock.")
    await bury(stage)
    await stage.hub.deleted(HALL, [slip])

    await stage.say("Tobin", "What was the password?")
    found = (await stage.command("Tobin", "/find passwords")).text

    assert "herring" in recalled(model)
    assert f"https://chat.example/{stage.showing('herring').id}" in found
    assert not any(fish in model.replies[-1].text + found for fish in ("mackerel", "turbot", "haddock"))


async def test_common_words_recall_nothing(stage, model):
    for n in range(12):
        await stage.say("Mira", prose(40, n))
    await bury(stage)
    await stage.say("Mira", prose(40, 99))

    assert recalled(model) == ""


async def test_a_large_file_enters_as_an_excerpt_and_stays_searchable(stage, model):
    pages = [prose(200, n) for n in range(300)]
    pages[150] += " The abbot keeps a basilisk in the crypt."
    await stage.say("Mira", "Our bible.", files={"bible.md": "\n\n".join(pages).encode()})
    assert "characters left out" in model.last_prompt
    assert "basilisk" not in model.last_prompt

    await stage.say("Tobin", "What does the abbot keep?")

    assert "bible.md" in recalled(model)
    assert "basilisk" in recalled(model)


async def test_a_repeated_file_enters_as_a_reference_or_a_diff(stage, model):
    draft = "\n".join(f"Line {n} of the draft." for n in range(100))
    await stage.say("Mira", "One.", files={"draft.txt": draft.encode()})
    await stage.say("Mira", "Two.", files={"copy.txt": draft.encode()})
    await stage.say(
        "Mira", "Three.", files={"draft.txt": draft.replace("Line 50 of", "Verse 50 of").encode()}
    )

    assert model.last_prompt.count("Line 7 of the draft.") == 1
    assert "[Attached again, unchanged: copy.txt]" in model.last_prompt
    assert "-Line 50 of the draft.\n+Verse 50 of the draft." in model.last_prompt


@pytest.mark.parametrize("data", [b"\x00\x01\x02\xff" * 50, b"a" * 21_000_000], ids=["binary", "huge"])
async def test_the_text_beside_an_unreadable_file_still_counts(stage, model, data):
    await stage.say("Mira", "Look at this.", files={"thing.bin": data})

    assert stage.showing("I couldn't read thing.bin: ")
    assert model.requests[-1].turns == [("user", "Mira: Look at this.")]


async def test_a_picture_goes_to_a_model_until_it_turns_out_not_to_see(stage, model):
    picture = io.BytesIO()
    Image.new("RGB", (8, 8), "red").save(picture, "PNG")
    await stage.say("Mira", "Our map.", files={"map.png": picture.getvalue()})
    assert "data:image/png;base64," in str(model.requests[-1].body)

    model.will_say(Script(status=400, error="image input is not supported"), "I cannot see it.")
    await stage.say("Mira", "Where are we?")

    assert stage.showing("I cannot see it.")
    assert "base64" not in str(model.requests[-1].body)
    assert "map.png" in model.last_prompt
