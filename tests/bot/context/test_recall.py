import io

import pytest
from PIL import Image

from tests.emulators.models import Script
from tests.harness import until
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


async def test_a_diff_lasts_only_while_the_version_before_it_is_in_the_prompt(stage, model):
    draft = "\n".join(f"Line {n} of the draft." for n in range(100))
    first = await stage.say("Mira", "One.", files={"draft.txt": draft.encode()})
    await stage.say("Mira", "Two.", files={"draft.txt": draft.replace("Line 50 ", "Verse 50 ").encode()})
    await stage.hub.deleted(HALL, [first])
    await stage.say("Mira", "Well?")

    assert "Line 7 of the draft." in model.last_prompt
    assert "Line 50 " not in model.last_prompt


async def test_a_fork_recalls_what_its_original_had_compacted(stage, model):
    stage.platform.threads = True
    await stage.say("Mira", "Orla buried the lanterns under the mill.")
    await bury(stage)
    await stage.command("Mira", "/fork")
    await until(lambda: any(post.place != HALL for post in stage.platform.shown.values()))
    stage.place = next(post.place for post in stage.platform.shown.values() if post.place != HALL)
    await stage.say("Mira", "Where is the lantern?")

    assert "under the mill" in recalled(model)


@pytest.mark.parametrize("secret", ["Zed", "Кузьма", "麒麟"])
async def test_a_later_summary_loses_what_it_repeated_of_a_deleted_message(stage, model, secret):
    slip = await stage.say("Mira", f"{secret}!")
    await bury(stage)
    model.summarise = lambda call: Script(f"They rested. {secret} was named. Night fell.")
    await bury(stage)
    model.summarise = lambda call: Script("Nothing.")
    await stage.hub.deleted(HALL, [slip])
    await stage.say("Tobin", "Onward.")

    assert "They rested. Night fell." in model.replies[-1].text
    assert secret not in model.replies[-1].text


async def test_a_summary_written_by_hand_outlasts_changes_to_what_it_covers(stage, model):
    first, slip = await stage.say("Mira", "We sail."), await stage.say("Mira", "I am Zed.")
    await bury(stage)
    await stage.command("admin", "/summary edit They sail east. Zed came too.")
    await stage.hub.edited(HALL, first, "We ride.")
    await stage.hub.deleted(HALL, [slip])

    assert (await stage.command("Mira", "/summary")).text.endswith("\nThey sail east.")


async def test_a_reply_to_an_earlier_post_quotes_it_even_from_behind_the_summary(stage, model):
    model.will_say("The bell tolls thrice.")
    await stage.say("Mira", "I wait.")
    bell = stage.posts[-1].id
    await stage.say("Mira", "I sit.")
    await stage.say("Tobin", "Why?", reply_to=bell)
    assert "Tobin: (replying to you, “The bell tolls thrice.”) Why?" in model.last_prompt

    await stage.say("Tobin", "And?", reply_to=stage.posts[-1].id)
    assert "Tobin: And?" in model.last_prompt

    await bury(stage)
    await stage.say("Tobin", "Again?", reply_to=bell)
    assert "replies to you, “The bell tolls thrice.”" in model.last_prompt


async def test_a_pin_follows_its_messages_edit(stage, model):
    post = await stage.say("Mira", "The key is brass.")
    await stage.command("admin", "/pin", target=post)
    await stage.hub.edited(HALL, post, "The key is iron.")

    assert (await stage.command("Mira", "/pin")).text == "1. Mira: The key is iron."


async def test_pasted_code_arrives_as_it_was_typed(stage, model):
    code = "Fix this:\n```py\n# totals\ndef f(a: int):\n    [b] = a\n```\n((a+b)*c)"
    await stage.command("admin", "/mode work")
    await stage.say("Mira", f"{code}\n// and this")
    await stage.say("Mira", "// back soon")

    assert [call.turns for call in model.requests] == [[("user", f"Mira: {code}\n// and this")]]


async def test_a_bare_mention_answers_what_is_waiting_or_says_what_to_do(stage, model):
    await stage.say("Mira", "")
    assert stage.showing("Write your words in the same post")

    await stage.command("admin", "/mod set listen all")
    await stage.say("Mira", "I knock.", addressed=False)
    await stage.say("Mira", "")
    assert [call.turns for call in model.requests] == [[("user", "Mira: I knock.")]]
