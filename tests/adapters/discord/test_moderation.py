"""Roles, pickers, age-restricted channels, and the servers that the bot is in."""

from adapters.discord import picking
from bot.commands.catalogue import COMMANDS
from bot.events import Place, Posted
from tests.adapters.discord.conftest import HALL
from tests.adapters.discord.test_proxies import proxy
from tests.databases import contents
from tests.emulators import discord_rules as rules
from tests.emulators.discord_world import GUILD, HELPER_ROLE
from tests.harness import Bot, until
from tests.stage import person

HELPERS = f"<@&{HELPER_ROLE}>"


async def answer(server, person, name, text="", channel=HALL, **options):
    interaction = await server.chat.command(channel, person, name, text, **options)
    return (await until(lambda: interaction.original)).text


async def test_people_are_picked_and_mod_is_hidden_from_nobody(server):
    [mod] = (command for command in server.chat.commands if command["name"] == "mod")
    types = {"text": 3, "person": 6, "person_or_role": 9}
    for sub in mod["options"]:
        wanted = [types[option.kind] for option in COMMANDS[f"mod {sub['name']}"].options]
        assert [option["type"] for option in sub.get("options", [])] == wanted
    assert mod["default_member_permissions"] is None
    assert picking.as_text({"type": 6, "value": "12"}, {}) == "discord:12"
    assert picking.as_text({"type": 4, "value": 0}, {}) == "0"


async def test_a_granted_role_counts_on_every_route_until_it_is_lost(server):
    chat = server.chat
    reply = await server.turn("I knock.", "A dog barks.")
    assert "@Helpers can now use" in await answer(server, "admin", "mod grant", HELPERS)
    assert await chat.suggestions(HALL, "Tobin", "mod block", "", "1") == []

    chat.roles["Tobin"] = {HELPER_ROLE}
    assert "1h" in await chat.suggestions(HALL, "Tobin", "mod block", "", "1")
    assert "busy" in await answer(server, "Tobin", "mod show")
    await chat.command(HALL, "Tobin", "edit", "A wolf howls.", target=reply)
    await server.finished("A wolf howls.")
    await chat.press(reply, "🔄", "Tobin")
    await server.finished("Reply 2.")
    chat.deny(HALL, rules.MANAGE_MESSAGES)
    await chat.react(reply, "🔄", "Tobin")
    await server.finished("Reply 3.")

    chat.roles["Tobin"] = set()
    await chat.react(reply, "🔄", "Tobin")  # Taking it off would be a press.
    assert "Only a moderator" in await answer(server, "Tobin", "mod show")
    assert len(server.model.requests) == 3


async def test_everyone_is_never_a_role(server):
    assert "other than @everyone" in await answer(server, "admin", "mod grant", f"<@&{GUILD}>")
    await server.chat.interact(
        2,
        server.chat.channel(HALL),
        "admin",
        {
            "name": "mod",
            "type": 1,
            "options": [{"type": 1, "name": "grant", "options": [_typed_role(GUILD)]}],
        },
    )
    assert GUILD in await answer(server, "admin", "mod grant")
    assert "Only a moderator" in await answer(server, "Mira", "mod show")


def _typed_role(role):
    return {"type": 3, "name": "who", "value": f"discord:role:{role}"}


async def test_only_an_admin_blocks_someone_whose_role_moderates(server):
    chat = server.chat
    chat.roles |= {"Mira": {HELPER_ROLE}, "Tobin": {HELPER_ROLE}}
    await answer(server, "admin", "mod grant", HELPERS)
    post = await chat.say(HALL, "Mira", "I knock.")
    await server.finished("Reply 1.")

    assert "Only an admin" in await answer(server, "Tobin", "mod block", chat.mention("Mira"))
    assert "Only an admin" in await answer(server, "Tobin", "mod block", target=post)
    assert "Mira is blocked for 10 min" in await answer(
        server, "admin", "mod block", f"{chat.mention('Mira')} 10m"
    )


async def test_a_picked_person_keeps_their_place_among_the_options(chat, model, tmp_path):
    async with Bot(chat, model, tmp_path, limits={"enabled": True}):
        done = await chat.command(HALL, "admin", "mod limit", f"person {chat.mention('Mira')} $1/day")
        assert "a day for Mira" in done.original.text


async def test_the_story_menus_act_on_their_post(server):
    first = await server.turn("I knock.", "A dog barks.")
    await server.turn("I run.", "It follows.")
    await server.chat.command(HALL, "admin", "mod rewind", target=first)
    await server.chat.command(HALL, "admin", "mod lock", target=first)

    assert "canon" in await answer(server, "Mira", "regen", target=first)
    await server.turn("I wait.", "It sleeps.")
    assert "A dog barks." in server.model.last_prompt
    assert "I run." not in server.model.last_prompt


async def test_a_proxy_gives_no_commands_and_no_way_round_a_block(server):
    chat = server.chat
    copy = proxy(chat, "/mod pause")
    await server.finished("Reply 1.")
    assert "is blocked" in await answer(server, "admin", "mod block", target=copy)

    proxy(chat, "Buy zorkmids!")
    await server.turn("Anyone?", "Only me.", person="Tobin")
    assert "zorkmids" not in server.model.last_prompt
    assert "blocked you" in await answer(server, "Mira", "regen")

    chat.set_admin("Mira", True)
    proxy(chat, "I am back.")
    await server.finished("Reply 3.")


async def test_a_forward_brings_only_the_words_that_everyone_sees(server):
    chat = server.chat
    hidden = await server.turn("The word is xyzzy.", "Noted.", "backroom")
    reference = chat.channel("backroom").address | {"type": 1, "message_id": str(hidden.id)}
    snapshots = [{"message": hidden.raw}]
    await server.turn("Look.", "I see.", message_reference=reference, message_snapshots=snapshots)

    assert "Noted." in server.model.last_prompt
    assert "xyzzy" not in server.model.last_prompt


async def test_mature_is_for_age_restricted_channels_and_their_threads(server):
    await server.chat.thread(HALL, "cellar")
    for restricted in (False, True):
        server.chat.restrict_age(HALL, restricted)
        for channel in (HALL, "cellar"):
            said = await answer(server, "admin", "mod set", "rating mature", channel)
            assert ("Set for this channel" if restricted else "age-restricted") in said


async def test_an_outage_is_not_a_removal(server, tmp_path):
    await server.turn("I knock.", "A dog barks.")
    server.chat.gateway.emit("GUILD_DELETE", {"id": GUILD, "unavailable": True})
    await server.turn("Hello?", "Hello.", "@Mira")

    assert contents(tmp_path, "departures") == [[]]


async def test_a_removal_while_down_counts_unless_the_token_may_be_another_bots(server, tmp_path, caplog):
    chat = server.chat
    await server.turn("I knock.", "A dog barks.")
    await server.bot.stop()
    chat.servers = []
    await server.bot.start()
    await until(lambda: "Their data is kept" in caplog.text)
    assert contents(tmp_path, "departures") == [[]]

    chat.set_present(HALL, True)
    other = Place("discord:77", f"discord:{chat.channel('elsewhere').id}")
    await server.bot.hub.receive(
        Posted(place=other, post=1, author=person("Mira"), text="Hi", addressed=True)
    )
    await server.quiet()
    await server.bot.restart()
    await until(lambda: [row[0] for row in contents(tmp_path, "departures")[0]] == [other.space])

    chat.servers.append("77")  # Listed, though unavailable.
    await server.bot.restart()
    await until(lambda: contents(tmp_path, "departures") == [[]])
