"""PluralKit and Tupperbox: a post, its copy and the post's deletion are one turn."""

import itertools

import pytest

from adapters.discord import pluralkit
from bot.hub import Hub
from tests.adapters.discord.conftest import HALL, Server
from tests.emulators.discord_webhooks import PLURALKIT, TUPPERBOX
from tests.emulators.discord_world import BOT
from tests.emulators.models_script import Script
from tests.harness import Bot, until

ORDERS = ["".join(order) for order in itertools.permutations("ocd")]


@pytest.fixture
def received(monkeypatch):
    """What the adapter has handed to the core."""
    posts, receive = [], Hub.receive

    async def record(hub, posted):
        await receive(hub, posted)
        posts.append(posted)

    monkeypatch.setattr(Hub, "receive", record)
    return posts


@pytest.fixture
async def server(chat, model, tmp_path):
    async with Bot(chat, model, tmp_path, discord={"proxy_seconds": 0.3}) as bot:
        yield Server(bot)
    assert chat.rejected == []


def typed(chat, person, text, reply_to=None):
    post = chat.draft(chat.channel(HALL), person, reply_to)
    chat.type_in(post, text)
    return post


def proxy(chat, text, order="ocd", *, bot=PLURALKIT, reply_to=None, mention=True):
    """Mira speaks as Kestrel. `order` names the events that arrive: original, copy, deletion."""
    original = typed(chat, "Mira", f"k: {text}" + f" <@{BOT}>" * mention, reply_to)
    copy = chat.copy_of(original, "Kestrel", text + f" <@{BOT}>" * (mention and "o" not in order), bot)
    for event in order:
        (chat.withdraw if event == "d" else chat.publish)(copy if event == "c" else original)
    original.deleted = True
    return copy


async def story(server):
    """The prompt of one more turn."""
    await server.quiet()
    await server.turn("So far?", "That is all.", person="Tobin")
    return server.model.last_prompt


@pytest.mark.parametrize("bot", [PLURALKIT, TUPPERBOX], ids=["pluralkit", "tupperbox"])
async def test_a_proxied_post_is_one_turn_whichever_event_comes_first(server, received, bot):
    chat = server.chat
    for number, order in enumerate(["ocd", *ORDERS], 1):
        proxy(chat, f"Line {number}.", order, bot=bot)
        await server.finished(f"Reply {number}.")

    assert {(p.author.id, p.author.name) for p in received[-6:]} == {(chat.person_id("Mira"), "Kestrel")}
    prompt = await story(server)
    assert [prompt.count(f"Kestrel: Line {number}.") for number in range(1, 8)] == [1] * 7
    assert "k: " not in prompt
    assert len(server.replies()) == len(server.model.requests) == 8
    assert chat.look_ups == []


@pytest.mark.parametrize("finished", [False, True], ids=["streaming", "finished"])
@pytest.mark.parametrize("order", ["cd", "dc"])
async def test_the_first_copy_in_a_server_takes_over_the_turn_that_has_begun(
    server, received, order, finished
):
    chat, script = server.chat, Script("Who goes there?", hold_after=None if finished else 1)
    # A deletion that comes first cancels an unfinished reply, so the copy gets its own.
    server.model.will_say(script, *["Who goes there?"] * (order == "dc" and not finished))
    original = await chat.say(HALL, "Mira", "k: Hello.")
    await until(lambda: any("🔄" in post.buttons or not finished for post in server.replies()))

    copy = chat.copy_of(original, "Kestrel", "Hello.")
    if order == "dc":
        chat.withdraw(original)
        await until(lambda: finished or not server.replies())
        await chat.command(HALL, "Mira", "help")  # It is answered only after the deletion.
    chat.publish(copy)
    if order == "cd":
        chat.withdraw(original)
    await until(lambda: received[-1].proxied)
    script.release()

    await server.finished("Who goes there?")
    await server.quiet()
    assert len(server.replies()) == 1
    prompt = await story(server)
    assert prompt.count("Hello.") == prompt.count("Kestrel: Hello.") == 1


@pytest.mark.parametrize(("bot", "order"), [(TUPPERBOX, "odc"), (PLURALKIT, "c")], ids=["original", "embed"])
async def test_a_proxied_reply_still_addresses_the_bot(server, received, bot, order):
    asked = await server.turn("Hello.", "Who goes there?")

    proxy(server.chat, "A friend.", order, bot=bot, reply_to=asked, mention=False)

    await server.finished("Reply 2.")
    assert "Kestrel: A friend." in server.model.last_prompt
    assert received[-1].reply_to == asked.id


async def test_an_ordinary_post_never_waits_for_a_look_up_which_has_a_limit(server, received, monkeypatch):
    chat = server.chat
    monkeypatch.setattr(pluralkit, "LIMIT_SECONDS", 1)
    chat.pluralkit_open.clear()
    copy = proxy(chat, "Out of nowhere.", "c")
    await until(lambda: chat.look_ups)

    await server.turn("As myself.", "Welcome.", person="Tobin")

    await server.finished("Reply 2.")
    assert [(p.author.name, p.author.shared) for p in received] == [("Tobin", False), ("Kestrel", True)]
    assert chat.look_ups == [copy.id]


async def test_an_early_look_up_is_repeated_and_a_tupperbox_copy_alone_is_nobodys(server, received):
    chat = server.chat
    chat.early_look_ups = 1
    copy = proxy(chat, "One.", "c")
    await server.finished("Reply 1.")
    proxy(chat, "Two.", "c", bot=TUPPERBOX)
    await server.finished("Reply 2.")

    assert chat.look_ups == [copy.id, copy.id]
    assert (received[0].author.id, received[0].author.shared) == (chat.person_id("Mira"), False)
    assert received[1].author.shared


async def test_the_same_words_from_two_people_are_told_apart_by_the_deletion(server, received):
    chat = server.chat
    proxy(chat, "Hello.")
    await server.finished("Reply 1.")

    await chat.say(HALL, "Tobin", "Yes.")
    proxy(chat, "Yes.", bot=TUPPERBOX)

    await until(lambda: received[-1].text == "Yes." and received[-1].proxied)
    said = [(p.author.id, p.author.name) for p in received if p.text == "Yes."]
    assert said == [(chat.person_id("Tobin"), "Tobin"), (chat.person_id("Mira"), "Kestrel")]


async def test_edits_reproxies_and_deletions_of_a_copy_reach_the_story_and_commands_do_not(server):
    chat = server.chat
    kept = proxy(chat, "I take the sord.")
    await server.finished("Reply 1.")
    dropped = proxy(chat, "I sneeze.")
    reply = await server.finished("Reply 2.")

    await chat.say(HALL, "Mira", "pk;edit I take the sword.", mention=False, reply_to=reply)
    await chat.edit(kept, "I take the sword.")
    command = await chat.say(HALL, "Mira", "pk;reproxy Wren", mention=False)
    again = chat.publish(chat.copy_of(command, "Wren", "I sneeze."))
    await chat.delete(dropped)
    chat.publish(chat.copy_of(command, "Other bot", f"<@{BOT}> Buy gold.", bot="1234"))

    prompt = await story(server)
    assert "Kestrel: I take the sword." in prompt
    assert prompt.count("I sneeze.") == prompt.count("Wren: I sneeze.") == 1
    assert "pk;" not in prompt
    assert "Buy gold" not in prompt
    await chat.delete(again)
    await server.turn("And now?", "Quiet.", person="Tobin")
    assert "I sneeze." not in server.model.last_prompt


async def test_a_restart_reads_copies_back_and_remembers_to_wait(server, received):
    chat = server.chat
    await server.turn("Before.", "Go on.")
    await server.bot.stop()
    proxy(chat, "While away.", "c")

    await server.bot.start()
    await server.finished("Reply 2.")
    assert (received[-1].author.id, received[-1].text) == (chat.person_id("Mira"), "While away.")

    await server.bot.restart()
    await chat.command(HALL, "Mira", "help")  # It is answered once nothing is left to read back.
    received.clear()
    await chat.delete(await chat.say(HALL, "Mira", "k: Gone within the wait."))
    await server.turn("Next.", "Onward.", person="Tobin")
    assert [posted.text for posted in received] == ["Next."]
