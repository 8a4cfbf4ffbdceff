"""From the model's text to Telegram's posts."""

import pytest

from tests.adapters.telegram.watching import calls, ours, shown
from tests.emulators.models import Script
from tests.emulators.telegram_rules import width
from tests.harness import until

pytestmark = pytest.mark.usefixtures("bot")


@pytest.mark.parametrize("word", ["word", "🧙🐉"])
async def test_a_long_reply_arrives_as_ordered_parts(chat, model, word):
    words = [f"{word}{number}" for number in range(700)]
    model.will_say(Script([" ".join(words)]))
    await chat.say("tavern", "mira", "Write a chapter.")
    await shown(chat, "tavern", words[-1])

    parts = ours(chat, "tavern")
    assert len(parts) == 2
    assert " ".join(part.text for part in parts).split() == words
    assert all(width(part.text) <= 4096 for part in parts)


async def test_a_reply_is_also_split_when_it_has_too_many_entities(chat, model):
    actions = [f"nods{number}" for number in range(150)]
    model.will_say(Script([" and ".join(f"*{action}*" for action in actions)]))
    await chat.say("tavern", "mira", "Go on.")
    await shown(chat, "tavern", actions[-1])

    styled = [style for part in ours(chat, "tavern") for style in chat.styles(part)]
    assert styled == [("italic", action) for action in actions]


async def test_formatting_lands_on_the_right_words_after_emoji_and_cjk(chat, model):
    model.will_say(
        "🧙 *waves 🐉* 你好 **世界** ||👀|| [map](https://example.org/m) <sighs> 2*3*4\n```py\nx\n```"
    )
    await chat.say("tavern", "mira", "Hello.")
    reply = await shown(chat, "tavern", "2*3*4")

    assert reply.text == "🧙 waves 🐉 你好 世界 👀 map <sighs> 2*3*4\nx"
    assert chat.styles(reply) == [
        ("italic", "waves 🐉"),
        ("bold", "世界"),
        ("spoiler", "👀"),
        ("text_link", "map"),
        ("pre", "x"),
    ]
    assert all(call["link_preview_options"] == {"is_disabled": True} for call in calls(chat, "sendMessage"))


async def test_an_unpaired_marker_is_shown_as_written(chat, model):
    model.will_say("The gate_key is *gone")
    await chat.say("tavern", "mira", "Where is it?")

    assert (await shown(chat, "tavern", "gone")).text == "The gate_key is *gone"


async def test_refused_entities_are_resent_as_plain_text_that_still_pings_nobody(chat, model):
    script = Script(["**Run** `@tobin`"], hold_after=1)
    model.will_say(script)
    chat.fail_entities_once = True
    await chat.say("tavern", "mira", "What now?")
    (preview,) = await until(lambda: ours(chat, "tavern"))

    assert preview.text.replace("\u2060", "") == "Run @tobin"
    assert (chat.styles(preview), chat.pings) == ([], [])
    assert "can't parse entities" in chat.rejected.pop()
    script.release()


@pytest.mark.filterwarnings("ignore:.*retry_after")  # The library trips over its own deprecation.
async def test_a_flood_wait_on_the_last_edit_keeps_the_formatting(chat, model):
    script = Script("The door is **open**", hold_after=1)
    model.will_say(script)
    await chat.say("tavern", "mira", "I knock.")
    await until(lambda: ours(chat, "tavern"))
    chat.flood("tavern", 1)
    script.release()

    assert chat.styles(await shown(chat, "tavern", "open")) == [("bold", "open")]
    assert chat.throttled == 1
    assert all(call["entities"] for call in calls(chat, "editMessageText"))


async def test_model_text_mentions_nobody_and_code_and_addresses_stay_usable(chat, model):
    pinging = "@mira, *ask @tobin* 🧙@everyone **now** [him](tg://user?id=5001)"
    model.will_say(f"{pinging} `@cache` https://example.org/@ann a@bc.de")
    await chat.say("tavern", "mira", "Call them.")
    reply = await shown(chat, "tavern", "a@bc.de")

    assert chat.pings == []
    assert "https://example.org/@ann" in reply.text
    assert reply.text.replace("\u2060", "").startswith("@mira, ask @tobin 🧙@everyone now")
    assert chat.styles(reply) == [("italic", "ask @\u2060tobin"), ("bold", "now"), ("code", "@cache")]


async def test_a_note_is_an_italic_line_under_the_prose(chat, model):
    model.will_say(Script("The 🐉 wakes and", fault="early_end"))
    await chat.say("tavern", "mira", "Go on.")
    reply = await shown(chat, "tavern", "wakes and")

    prose, note = reply.text.split("\n\n")
    assert prose == "The 🐉 wakes and"
    assert chat.styles(reply) == [("italic", note)]


async def test_a_reply_whose_post_was_deleted_midway_is_posted_again(chat, model):
    script = Script("The door opens.", hold_after=1)
    model.will_say(script)
    await chat.say("tavern", "mira", "I knock.")
    (preview,) = await until(lambda: ours(chat, "tavern"))
    await chat.delete(preview)
    script.release()

    assert await shown(chat, "tavern", "The door opens.") is not preview
    assert "message to edit not found" in chat.rejected.pop()


async def test_a_slow_model_shows_as_typing_in_the_topic(chat, model):
    script = Script("At last.", hold_after=0)
    model.will_say(script)
    await chat.thread("forum", "cave")
    post = await chat.say("cave", "mira", "Hello?")
    (action,) = await until(lambda: calls(chat, "sendChatAction"))
    script.release()

    assert action["message_thread_id"] == post.raw["message_thread_id"]
    await shown(chat, "cave", "At last.")


@pytest.mark.parametrize("too_old", [False, True])
async def test_a_deleted_reply_leaves_the_screen_even_when_too_old_to_delete(chat, too_old):
    await chat.say("tavern", "mira", "Hello.")
    reply = await shown(chat, "tavern", "Reply 1.")
    chat.refuse_deletes = too_old
    await chat.command("tavern", "admin", "delete", target=reply)
    await until(lambda: reply.deleted or "Reply 1." not in reply.text)

    assert reply.deleted is not too_old
    if too_old:
        assert "can't be deleted" in chat.rejected.pop()


async def test_a_search_result_links_to_its_post(chat):
    await chat.thread("forum", "cave")
    post = await chat.say("cave", "mira", "The ship is the Heron.")
    await shown(chat, "cave", "Reply 1.")
    await chat.command("cave", "mira", "find", "Heron")
    found = await shown(chat, "cave", "Heron")

    number = str(post.raw["chat"]["id"]).removeprefix("-100")
    address = f"https://t.me/c/{number}/{post.raw['message_thread_id']}/{post.id}"
    assert address in [entity.get("url") for entity in found.raw["entities"]]
