import json

from tests.emulators.models import Script
from tests.harness import until
from tests.process import Process
from tests.scenarios.conftest import HALL, Group


async def test_sigterm_lets_a_reply_finish_and_closes_one_that_takes_too_long(chat, model, tmp_path):
    quick, slow = Script("The bell tolls twice.", hold_after=2), Script("A door never opens.", hold_after=2)
    model.will_say(quick, slow)
    operations = {"shutdown_seconds": 2, "log_format": "json"}
    async with Process(chat, model, tmp_path, operations=operations) as bot:
        await chat.say(HALL, "mira", "I listen.")
        finished = await Group(bot).sees("The")
        await chat.say("cellar", "tobin", "I wait.")
        cut_short = await until(lambda: next((p for p in chat.posts("cellar") if "door" in p.text), None))

        bot.terminate()
        await until(lambda: "Stopping" in bot.log)
        quick.release()

        assert await bot.child.wait() == 0

    assert (finished.text, "⬇" in finished.buttons) == ("The bell tolls twice.", True)
    assert "Interrupted" in cut_short.text
    assert "⏩ Continue" in cut_short.buttons
    assert {json.loads(line)["level"] for line in bot.log.splitlines()} <= {"info", "warning"}


async def test_a_second_sigterm_ends_the_wait(chat, model, tmp_path):
    model.will_say(Script("A door never opens.", hold_after=2))
    async with Process(chat, model, tmp_path, operations={"shutdown_seconds": 3600}) as bot:
        await chat.say(HALL, "mira", "I wait.")
        reply = await Group(bot).sees("door")
        bot.terminate()
        await until(lambda: "Stopping" in bot.log)
        bot.terminate()

        assert await bot.child.wait() == 0

    assert "Interrupted" in reply.text
