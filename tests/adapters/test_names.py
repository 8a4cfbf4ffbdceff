"""Where posts cannot be made under a character's name, the name is a bold first line."""

from adapters.terminal.platform import PLACE, Terminal
from bot.delivery.platform import Speaker, View
from tests.emulators.telegram import TelegramEmulator
from tests.harness import Bot, until


async def test_on_telegram_the_name_heads_the_first_part_only(model, tmp_path):
    async with TelegramEmulator(limits=False) as chat, Bot(chat, model, tmp_path):
        await chat.command("hall", "admin", "character create", "Wren: A herald.")
        model.will_say("The road goes on. " * 300)

        await chat.say("hall", "Mira", "Where to?")

        await until(lambda: any("🔄" in post.buttons for post in chat.posts("hall")))
        first, second = (post for post in chat.posts("hall") if "The road" in post.text)
        assert first.text.startswith("Wren\nThe road")
        assert (chat.styles(first), chat.styles(second)) == ([("bold", "Wren")], [])
        assert chat.rejected == []


async def test_in_the_terminal_a_name_is_never_markup():
    shown = []

    async def show(_post, view):
        shown.append(view.text)

    await Terminal(show, live=False).post(PLACE, View("Hello.", speaker=Speaker("*Wren*\nII")), "key")

    assert shown == ["**\\*Wren\\* II**\nHello."]
