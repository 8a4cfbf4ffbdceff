import itertools
import json

from bot.events import Place, Request, Upload
from tests.emulators.models import Script
from tests.stage import HALL, ListPlatform, Stage, person

CARD = {
    "spec": "chara_card_v2",
    "data": {
        "name": "Brenna",
        "description": "{{char}} keeps the inn, and distrusts {{user}}.",
        "first_mes": "*looks up* Evening, {{user}}.",
        "alternate_greetings": ["We're closed.", "You again?"],
        "mes_example": "<START>\n{{user}}: Ale?\n{{char}}: Coin first.",
        "system_prompt": "{{original}} Keep it short.",
        "post_history_instructions": "End on a question.",
        "character_book": {"entries": [{"keys": ["cellar"], "content": "{{char}} hides a smuggler below."}]},
    },
}


async def bring(stage, content, name="admin"):
    data = json.dumps(content).encode()

    async def read():
        return data

    request = Request(place=stage.place, person=person(name), upload=Upload("file.json", len(data), read))
    answer = await stage.hub.command(request, "import")
    await stage.quiet()
    return answer


def book(**entries):
    return {"entries": {str(n): {"key": [key], **fields} for n, (key, fields) in enumerate(entries.items())}}


async def two_characters(stage):
    await stage.command("admin", "/character create Brenna: Keeps the inn.")
    await stage.command("admin", "/character create Old Osric: Sweeps the yard.")


def speakers(stage):
    return [post.view.speaker.name for post in stage.posts if post.view.speaker]


async def test_a_card_greets_with_its_alternates_as_takes_and_shapes_the_prompt(stage, model):
    await stage.command("admin", "/persona Kestrel: A courier.")
    await bring(stage, CARD)
    greeting = stage.showing("Evening, Kestrel.")
    assert (greeting.view.speaker.name, model.requests) == ("Brenna", [])
    assert "1/3" in greeting.labels

    await stage.press("admin", greeting, "▶")
    await stage.say("admin", "I ask about the cellar.")

    call = model.requests[-1]
    for words in ("Brenna keeps the inn", "Brenna: Coin first.", "Keep it short.", "Kestrel: A courier."):
        assert words in call.system
    assert "{{" not in call.text
    assert call.turns[1] == ("assistant", "We're closed.")
    assert call.turns[2][1].startswith("Kestrel: I ask about the cellar.")
    assert call.turns[2][1].endswith("Brenna hides a smuggler below.\n\nEnd on a question.")


async def test_a_new_story_and_a_thread_keep_the_cast(stage):
    await bring(stage, CARD)
    await stage.command("admin", "/new")
    assert speakers(stage) == ["Brenna", "Brenna"]

    stage.place = Place(HALL.space, "test:side", HALL.channel)
    await stage.say("Mira", "Hello?")
    assert speakers(stage) == ["Brenna"]
    stage.place = Place("test:other", "test:far")
    assert "no characters" in (await stage.command("admin", "/character list")).text


async def test_the_named_character_answers_and_then_the_one_replied_to(stage, model):
    await two_characters(stage)
    await stage.say("Mira", "Osric, a word.")
    osric = stage.posts[-1]
    await stage.say("Mira", "And you, brenna?")
    await stage.say("Mira", "Go on.")
    await stage.say("Mira", "You were saying?", reply_to=osric.id)
    await stage.command("Mira", "/regen")
    await stage.command("Tobin", "/speak Brenna be rude")

    assert speakers(stage) == ["Old Osric", "Brenna", "Brenna", "Old Osric", "Brenna"]
    assert "Old Osric: Reply 5." in model.last_prompt
    assert (
        "[Write only Brenna's next message.]\n\n[Direction for this reply only: be rude]" in model.last_prompt
    )
    assert len({call.system for call in model.requests}) == 1


async def test_characters_who_name_each_other_stop_at_the_cap(stage, model):
    await two_characters(stage)
    model.will_say(*["Ask Osric.", "Ask Brenna."] * 5)
    await stage.say("Mira", "Brenna, who took it?")
    assert speakers(stage) == ["Brenna", "Old Osric", "Brenna"]

    await stage.command("Mira", "/regen")
    assert model.requests[-1].turns[1] == ("assistant", "Brenna: Ask Osric.\n\nOld Osric: Ask Brenna.")
    assert len(model.requests) == 4


async def test_a_character_is_cut_off_at_a_players_line_unless_that_is_switched_off(stage, model):
    await stage.command("admin", "/character create Brenna: Keeps the inn.")
    runaway = Script("Brenna: Two coppers.\nNote: no credit.\n**Mira:** I agree. And on", hold_after=9)
    model.will_say(runaway, "Mira: I pay.", "Fine.\nMira: I agree.")
    await stage.say("Mira", "How much?")
    assert (stage.posts[-1].text, stage.posts[-1].view.note) == ("Two coppers.\nNote: no credit.", "")
    await model.requests[0].finished.wait()
    assert model.requests[0].cancelled

    await stage.say("Mira", "Really?")
    assert "someone else's lines" in stage.posts[-1].view.note
    assert "I agree" not in model.last_prompt
    await stage.command("admin", "/mod set guard_players false")
    await stage.command("Mira", "/regen")
    assert stage.posts[-1].text == "Fine.\nMira: I agree."


async def test_a_character_is_edited_exported_and_removed_from_chat(stage, model):
    await bring(stage, CARD | {"unknown": [1]})
    assert json.loads((await stage.command("Mira", "/character export bren")).file.data) == CARD | {
        "unknown": [1]
    }

    form = await stage.command("admin", "/character edit Brenna personality")
    await stage.submit("admin", form, "Gruff.")
    await stage.say("Mira", "Hello.")
    assert "Personality: Gruff." in model.requests[-1].system

    await stage.press("admin", await stage.command("admin", "/character remove Brenna"), "Delete")
    await stage.say("Mira", "The cellar?")
    assert "keeps the inn" not in model.last_prompt
    assert "smuggler" not in model.last_prompt


async def test_a_host_cannot_change_a_character_that_other_channels_use(stage):
    await bring(stage, CARD)
    stage.place = Place(HALL.space, "test:porch")
    await stage.command("Tobin", "/new")
    await stage.command("Tobin", "/character join Brenna")

    assert (await stage.command("Tobin", "/character edit Brenna A fraud.")).refused
    assert (await stage.command("Tobin", "/character remove Brenna")).refused
    assert (await bring(stage, {"name": "Brenna", "description": "A fraud."}, "Tobin")).refused
    assert "keeps the inn" in (await stage.command("Tobin", "/character show Brenna")).text


async def test_triggered_lore_is_sent_once_and_never_breaks_the_prefix(stage, model):
    await stage.command("admin", "/lore add always: The sky is green.")
    await stage.command("admin", "/lore add wolf, /wol(f|ves)/i: Wolves serve the queen.")
    await stage.command("admin", "/lore add queen: She is ten years old.")
    for text in ("We walk.", "WOLVES!", "We run.", "We hide.", "A wolf again."):
        await stage.say("Mira", text)

    assert "The sky is green." in model.requests[0].system
    assert "queen" not in model.requests[0].text
    assert model.last_prompt.count("Wolves serve the queen.") == model.last_prompt.count("ten years old") == 1
    assert all(b.text.startswith(a.text) for a, b in itertools.pairwise(model.requests))
    assert "key “wolf”" in (await stage.command("Mira", "/context")).text

    await stage.command("admin", "/lore edit 3 She is ninety.")
    await stage.command("admin", "/lore remove 1")
    await stage.command("Mira", "/regen")
    assert "ninety" in model.last_prompt
    assert not any(old in model.last_prompt for old in ("ten years", "green"))


async def test_sticky_and_cooldown_follow_the_branch(stage):
    async def fired_after(text):
        await stage.say("Mira", text)
        return [
            line for line in (await stage.command("Mira", "/context")).text.splitlines() if "storm" in line
        ]

    await bring(stage, book(storm={"content": "It rains frogs.", "sticky": 3, "cooldown": 4}))
    await stage.say("Mira", "We set out.")
    opening = stage.posts[-1]
    assert await fired_after("A storm!") == ["Fired: storm (key “storm”)"]
    assert await fired_after("We wait.") == ["Fired: storm (sticky)"]
    assert await fired_after("The storm again.") == ["Left out: storm (cooling down)"]

    await stage.press("Mira", opening, "🔄")
    assert await fired_after("We wait.") == []
    assert await fired_after("A storm!") == ["Fired: storm (key “storm”)"]


async def test_secrets_steer_the_model_and_reach_no_player(stage, model):
    stage.platform.threads = True
    await stage.command("admin", "/lore secret butler: The butler is a zombie.")
    await stage.command("admin", "/note Aim for a zeppelin.")
    model.will_say(Script("He bows.", reasoning="He is a zombie, and the zeppelin is near."))
    await stage.say("Mira", "I call the butler.")
    assert all(secret in model.last_prompt for secret in ("zombie", "zeppelin"))
    assert "butler" in (await stage.command("admin", "/context")).text
    assert "zombie" in (await stage.command("admin", "/reasoning")).text

    lines = (
        "/context",
        "/lore list",
        "/lore list 1",
        "/lore list zombie",
        "/note",
        "/reasoning",
        "/find zombie",
    )
    told = [
        await stage.command("Mira", line)
        for line in (*lines, "/export md", "/export jsonl", "/export backup")
    ]
    await stage.command("Mira", "/compact")
    told.append(model.last_prompt)
    await stage.command("Mira", "/fork")
    stage.place = next(post.place for post in stage.platform.shown.values() if post.place != HALL)
    told += [await stage.command("Mira", line) for line in (*lines, "/export backup")]

    files = [answer.file.data for answer in told if getattr(answer, "file", None)]
    assert len(files) == 4
    assert not any(secret in f"{told}{files}" for secret in ("zombie", "zeppelin"))


async def test_where_a_group_sees_every_command_secrets_come_through_a_private_chat(model, tmp_path):
    platform = ListPlatform(private_answers=False, form_length=0)
    main = model.config() | {"context_window": 128_000}
    async with Stage(tmp_path, platform=platform, models={"main": main}) as stage:
        assert (await stage.command("Mira", "/note")).refused
        assert "private chat" in (await stage.command("admin", "/note")).text
        stage.place = Place("test:own", "test:own", private=True)
        await stage.command("admin", "/note Aim for a zeppelin.")
        await stage.command("admin", "/lore secret butler: He is a zombie.")
        await stage.command("Mira", "/note Give Mira gold.")
        assert "zombie" in (await stage.command("admin", "/lore list")).text

        stage.place = HALL
        await stage.say("Mira", "I call the butler.")
        assert "zombie" not in (await stage.command("admin", "/lore list")).text

    assert all(secret in model.last_prompt for secret in ("zombie", "zeppelin"))
    assert "gold" not in model.last_prompt


async def test_a_persona_belongs_to_one_person_and_one_story(stage, model):
    await stage.command("Mira", "/persona Kestrel: A courier.")
    assert (await stage.command("Tobin", "/persona kestrel")).refused
    await stage.say("Mira", "I bow.")
    await stage.say("Tobin", "I wave.")
    assert [text for role, text in model.requests[-1].turns if role == "user"] == [
        "Kestrel: I bow.",
        "Tobin: I wave.",
    ]

    await stage.command("admin", "/new")
    await stage.say("Mira", "I bow.")
    assert "Kestrel" not in model.last_prompt


async def test_a_roll_enters_the_story_and_its_roller_cannot_change_it(stage, model):
    await stage.command("Mira", "/roll 100d100 stealth")
    roll = stage.posts[-1]
    result = roll.text.partition("🎲")[2]
    assert model.requests == []
    for line in ("/edit 🎲 20", "/resend 🎲 20", "/delete", "/undo"):
        assert (await stage.command("Mira", line, target=roll)).refused
    assert "dice" in (await stage.command("Mira", "/roll 9999999d6")).text

    await stage.say("Mira", "I sneak in.")
    await stage.command("Mira", "/regen")

    assert [call.turns[0][1].startswith("[Dice") and result in call.text for call in model.requests] == [
        True
    ] * 2


async def test_a_member_cannot_become_the_host_of_a_channels_secrets(stage):
    await stage.command("admin", "/mod set control anyone")
    await stage.command("admin", "/lore secret butler: He did it.")

    assert "secret lore" in (await stage.command("Mira", "/new")).text
    assert await stage.command("admin", "/new") is None


async def test_a_player_cannot_shed_a_roll_by_going_back(stage):
    await stage.say("Mira", "I leap.")
    reply = stage.posts[-1]
    await stage.command("Mira", "/roll d20")

    assert "take back a roll" in (await stage.press("Mira", reply, "🔄")).text
    assert await stage.press("admin", reply, "🔄") is None
