"""From Telegram's messages to the model's prompt."""

import asyncio
import io

import pytest
from PIL import Image

from tests.adapters.telegram.watching import calls, handled, last_turn, ours, shown
from tests.emulators.models import Script
from tests.emulators.telegram import MENTION
from tests.harness import until

pytestmark = pytest.mark.usefixtures("bot")

CHAPTER = " ".join(f"word{number}" for number in range(800))


async def test_only_mentions_replies_and_private_posts_are_answered(chat, model):
    await chat.say("tavern", "tobin", f"Lunch, {MENTION}_two?", mention=False)
    await chat.say("tavern", "robot", "Beep.", bot=True)
    await chat.say("tavern", "mira", f"Hello {MENTION.upper()}, meet @tobin.", mention=False)
    first = await shown(chat, "tavern", "Reply 1.")
    await chat.say("tavern", "tobin", "Charmed.", mention=False, reply_to=first)
    await shown(chat, "tavern", "Reply 2.")

    assert "Hello meet @tobin." in model.last_prompt
    assert "Charmed." in model.last_prompt
    assert "Lunch" not in model.last_prompt
    assert "Beep" not in model.last_prompt
    assert calls(chat, "getChatAdministrators") == []

    await chat.say("@mira", "mira", "Between us.")
    await shown(chat, "@mira", "Reply 3.")
    assert "Charmed." not in model.last_prompt


async def test_formatting_reaches_the_model_as_markdown(chat, model):
    styles = [("italic", "waves 🐉"), ("bold", "世界"), ("code", "x")]
    await chat.say("tavern", "mira", "🧙 waves 🐉 你好 世界 x *bows*", styles=styles)
    await shown(chat, "tavern", "Reply 1.")

    assert last_turn(model).endswith("🧙 *waves 🐉* 你好 **世界** `x` *bows*")


async def test_a_long_paste_is_one_turn_with_one_answer(chat, model):
    pieces = await chat.paste("tavern", "mira", CHAPTER)
    await shown(chat, "tavern", "Reply 1.")

    assert len(pieces) == 2
    assert len(model.requests) == len(model.requests[0].turns) == 1
    assert last_turn(model).split()[-800:] == CHAPTER.split()


async def test_a_paste_that_ends_with_the_mention_is_read_from_its_start(chat, model):
    await chat.paste("tavern", "mira", f"{CHAPTER} {MENTION}", mention=False)
    await shown(chat, "tavern", "Reply 1.")

    assert len(model.requests) == 1
    assert last_turn(model).split()[-800:] == CHAPTER.split()


@pytest.mark.parametrize("caption_on", [0, 2])
async def test_an_album_is_one_turn_whichever_item_has_the_caption(chat, model, caption_on):
    files = [(f"{way}.txt", f"The {way} road".encode()) for way in ("north", "south", "west")]
    await chat.album("tavern", "mira", files, "Which way?", caption_on=caption_on)
    await shown(chat, "tavern", "Reply 1.")

    assert len(model.requests) == 1
    assert all(words in last_turn(model) for words in ("Which way?", "north road", "south road", "west road"))


async def test_a_photo_is_fetched_at_its_largest_and_only_when_the_post_counts(chat, model):
    picture = io.BytesIO()
    Image.new("RGB", (8, 8)).save(picture, "JPEG")
    await chat.say("tavern", "tobin", "My lunch", mention=False, file=("lunch.jpg", picture.getvalue()))
    post = await chat.say("tavern", "mira", "My map", file=("map.jpg", picture.getvalue()))
    await shown(chat, "tavern", "Reply 1.")

    assert calls(chat, "getFile") == [{"file_id": post.raw["photo"][-1]["file_id"]}]
    assert "photo.jpg" in model.last_prompt
    assert len(ours(chat, "tavern")) == 1


async def test_a_rich_message_is_flattened(chat, model):
    def paragraph(*text):
        return {"type": "paragraph", "text": list(text)}

    mention = {"type": "mention", "text": MENTION, "username": MENTION[1:]}
    cells = [{"text": text, "align": "left", "valign": "top"} for text in ("Rope", "2")]
    blocks = [
        paragraph(mention, " 🧙 ", {"type": "italic", "text": "unrolls it"}),
        {"type": "heading", "text": "Supplies", "size": 1},
        {"type": "list", "items": [{"label": "1.", "blocks": [paragraph("A lamp")]}]},
        {"type": "table", "cells": [cells]},
        {"type": "details", "summary": "Secret", "blocks": [paragraph("A key")]},
    ]
    await chat.rich("tavern", "mira", blocks)
    await shown(chat, "tavern", "Reply 1.")

    assert last_turn(model).endswith(
        "🧙 *unrolls it*\n\n**Supplies**\n\n1. A lamp\n\nRope | 2\n\nSecret\nA key"
    )


async def test_an_edit_reaches_the_next_prompt(chat, model):
    post = await chat.say("tavern", "mira", "I take the sword.")
    await shown(chat, "tavern", "Reply 1.")
    await chat.edit(post, "I take the bow.")
    await chat.say("tavern", "mira", "What do I hold?")
    await shown(chat, "tavern", "Reply 2.")

    assert "I take the bow." in model.last_prompt
    assert "sword" not in model.last_prompt
    assert MENTION not in model.last_prompt


async def test_each_topic_has_its_own_story_and_keeps_its_replies(chat, model):
    await chat.thread("forum", "cave")
    await chat.thread("forum", "ship")
    for number, channel in enumerate(("forum", "cave", "ship"), 1):
        await chat.say(channel, "mira", f"I am in the {channel}.")
        await shown(chat, channel, f"Reply {number}.")
        assert len(model.requests[-1].turns) == 1

    await chat.press(ours(chat, "cave")[0], "⬇", "mira")
    await shown(chat, "cave", "Reply 4.")
    assert last_turn(model).endswith("I am in the cave.")
    assert [len(ours(chat, channel)) for channel in ("forum", "cave", "ship")] == [1, 2, 1]


async def test_a_fork_opens_a_topic_where_plain_posts_do_not_count_as_replies_to_the_bot(chat, model):
    await chat.thread("forum", "cave")
    await chat.say("cave", "mira", "I light a torch.")
    await shown(chat, "cave", "Reply 1.")
    await chat.command("cave", "mira", "fork", "Deeper")
    await shown(chat, "Deeper", "forked")

    await chat.say("Deeper", "tobin", "Lunch?", mention=False)
    await chat.say("Deeper", "mira", "I climb down.")
    await shown(chat, "Deeper", "Reply 2.")
    assert "I light a torch." in model.last_prompt
    assert "Lunch?" not in model.last_prompt


async def test_a_fork_outside_a_forum_asks_for_no_topic(chat):
    await chat.say("tavern", "mira", "I light a torch.")
    await shown(chat, "tavern", "Reply 1.")
    await chat.command("tavern", "mira", "fork")
    await shown(chat, "tavern", "/sessions")

    assert calls(chat, "createForumTopic") == []


async def test_the_story_follows_a_group_that_becomes_a_supergroup(chat, model):
    chat.basic_group("tavern")
    await chat.say("tavern", "mira", "The ship is the Heron.")
    await shown(chat, "tavern", "Reply 1.")
    await chat.migrate("tavern")
    await chat.say("tavern", "mira", "Name the ship.")
    await handled(chat)
    await shown(chat, "tavern", "Reply 2.")

    assert "Heron" in model.last_prompt


async def test_a_reply_cut_off_by_the_upgrade_is_delivered_in_the_supergroup(chat, model):
    script = Script("The door opens.", hold_after=0)
    model.will_say(script)
    chat.basic_group("tavern")
    await chat.say("tavern", "mira", "I knock.")
    await script.held.wait()
    sending = chat.gates["sendMessage"] = asyncio.Event()
    script.release()
    await until(lambda: calls(chat, "sendMessage"))
    await model.requests[0].finished.wait()
    await chat.migrate("tavern")
    sending.set()
    await shown(chat, "tavern", "The door opens.")

    assert len(ours(chat, "tavern")) == 1
    assert all("upgraded" in complaint for complaint in chat.rejected)
    chat.rejected.clear()
