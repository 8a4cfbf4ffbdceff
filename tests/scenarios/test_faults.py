import asyncio
import logging
import re
import time

import pytest

from tests import databases
from tests.emulators.models import Script
from tests.harness import Bot, until
from tests.scenarios.conftest import HALL, Group


@pytest.mark.parametrize("fault", ["early_end", "error", "drop"])
async def test_a_broken_stream_keeps_both_texts_and_offers_a_retry(group, fault):
    broken = Script("The gate creaks and then", fault=fault, hold_after=5)
    group.model.will_say(broken, "The gate opens.")
    await group.chat.say(HALL, "mira", "I push the gate.")
    await group.sees("The")
    broken.release()
    reply = await group.sees("The gate creaks and then", "Retry")

    await group.chat.press(reply, "Retry", "mira")

    await group.sees("The gate opens.", "2/2")
    assert group.model.requests[-1].turns == [("user", "mira: I push the gate.")]


async def test_a_refused_key_is_explained_and_never_shown(group, caplog):
    key = group.model.api_key
    group.model.will_say(Script(status=401, error=f"Incorrect API key provided: {key}"), "Welcome.")
    await group.chat.say(HALL, "mira", "Hello?")
    reply = await group.sees("key", "Retry")
    assert key not in reply.text + caplog.text

    await group.chat.press(reply, "Retry", "mira")

    assert await group.sees("Welcome.", "⬇") is reply
    assert "◀" not in reply.buttons


async def test_reasoning_is_never_story_but_opens_on_request(group):
    thinking = Script(["<thi", "nk>hide the", " twist<fin", "al>The door", " opens.</final>"], hold_after=4)
    group.model.will_say(thinking)
    await group.chat.say(HALL, "mira", "I knock.")
    assert "twist" not in (await group.sees("The door")).text
    thinking.release()
    assert (await group.sees("opens.", "🔄")).text == "The door opens."

    await group.chat.command(HALL, "mira", "reasoning")
    await group.is_told("hide the twist")
    await group.turn("mira", "I enter.", "It is dark.")
    assert "twist" not in group.model.last_prompt


async def test_a_flood_wait_means_silence_and_then_one_edit_with_the_latest_text(group):
    chat, stream = group.chat, Script("One two three four five six.", hold_after=1)
    group.model.will_say(stream)
    await chat.say(HALL, "mira", "Count.")
    reply = await group.sees("One")
    chat.flood(HALL, 2)
    stream.release()
    await group.sees("One two three four five six.", "🔄")

    assert chat.throttled == 1
    assert [kind for *_, kind in chat.writes] == ["send", "edit", "edit"]
    assert group.screen == [reply]


async def test_text_owed_behind_a_long_flood_wait_arrives_once_after_a_restart(group):
    chat, stream = group.chat, Script("The letter ends with a name.", hold_after=2)
    group.model.will_say(stream)
    await chat.say(HALL, "mira", "I read.")
    reply = await group.sees("The")
    # Longer than a shutdown waits, so only what was stored can finish the reply.
    chat.flood(HALL, 5)
    stream.release()
    await until(lambda: chat.throttled)
    lifted = time.monotonic() + 5
    await group.bot.stop()
    assert "name" not in reply.text
    await asyncio.sleep(lifted - time.monotonic())
    await group.bot.start()

    assert await group.sees("The letter ends with a name.", "🔄") is reply
    await group.quiet()
    assert group.screen == [reply]
    assert len(group.model.requests) == 1


async def test_a_shutdown_closes_a_stream_and_posts_sent_while_down_get_one_reply(group):
    chat, model = group.chat, group.model
    model.will_say(Script("The bell tolls twice.", hold_after=2))
    await chat.say(HALL, "mira", "I listen.")
    reply = await group.sees("The")
    await group.bot.stop()
    assert "Interrupted" in reply.text
    assert "⏩ Continue" in reply.buttons

    model.will_say("You both hear it.")
    await chat.say(HALL, "tobin", "What was that?")
    await chat.say(HALL, "sol", "A bell?")
    await group.bot.start()
    await group.sees("You both hear it.", "🔄")

    assert len(model.requests) == 2
    assert model.requests[-1].turns[-1] == ("user", "tobin: What was that?\n\nsol: A bell?")


async def test_the_bot_is_closed_until_its_owner_claims_it(chat, model, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    async with Bot(chat, model, tmp_path, access={"open": False}) as bot:
        group = Group(bot)
        await chat.say(HALL, "mira", "A secret of mine.")
        await group.sees("closed")
        await chat.command(HALL, "admin", "claim", "GUESS")
        await group.is_told("Only an owner")
        code = re.search(r"/claim (\w+)", caplog.text)[1]
        await chat.command(HALL, "mira", "claim", code.lower())
        await group.is_told("You are an owner")

        await bot.restart()
        await group.turn("tobin", "Hello.", "Well met.")
        await chat.command("@sol", "sol", "claim", code)
        await until(lambda: any("Only an owner" in post.text for post in chat.posts("@sol")))
        await chat.say("@sol", "sol", "A secret of mine.")
        await until(lambda: any("closed" in post.text for post in chat.posts("@sol")))

    assert len(model.requests) == 1
    assert not any(b"secret of mine" in file.read_bytes() for file in tmp_path.iterdir())


async def test_posts_that_do_not_address_the_bot_leave_no_trace(group, tmp_path):
    await group.chat.say(HALL, "tobin", "Lunch at noon?", mention=False)
    await group.chat.say(HALL, "echo", "Another bot's answer.", bot=True)
    await group.turn("mira", "I wait. ((brb, kettle))", "Time passes.")
    await group.bot.stop()

    assert group.model.requests[-1].turns == [("user", "mira: I wait.")]
    stored = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    stored += str(databases.contents(tmp_path)).encode()
    assert b"I wait." in stored
    assert not any(words in stored for words in (b"Lunch", b"Another bot", b"kettle"))


async def test_one_person_cannot_flood_the_model(chat, model, tmp_path):
    async with Bot(chat, model, tmp_path, limits={"enabled": True, "requests_per_minute": 2}) as bot:
        group = Group(bot)
        await group.turn("tobin", "One.", "First.")
        await group.turn("tobin", "Two.", "Second.")
        for text in ("Three.", "Four."):
            await chat.say(HALL, "tobin", text)
        await group.turn("mira", "My turn.", "Yours.")

        assert len(model.requests) == 3
        assert sum("requests a minute" in post.text for post in group.screen) == 1


async def test_role_play_prose_reaches_the_screen_whole(group):
    words = ["<sighs>", "[OOC]: hello", "她笑了。", "🧙‍♀️", "1984. It was cold."]
    group.model.will_say("*bows* 2*3*4\n" + "\n".join(words))
    await group.chat.say(HALL, "mira", "Go on.")
    shown = (await group.sees("cold", "🔄")).text.replace("\\", "")

    assert all(word in shown for word in ("bows", "2*3*4", *words))
