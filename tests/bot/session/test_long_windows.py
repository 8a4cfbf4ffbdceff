"""A window is read a page at a time."""

import re

from tests.bot.transfer.files import HOST, long_chat


async def test_a_window_of_several_pages_holds_each_message_once_and_in_order(play):
    await play.command(HOST, "/new")
    await play.import_file(HOST, "long.jsonl", long_chat(2000))
    await play.say("Mira", "And now?")
    assert re.findall(r"Line (\d+)\.", play.model.last.text) == [str(number) for number in range(2000)]
