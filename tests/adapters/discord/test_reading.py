"""What reaches the model from people's posts."""

import pytest

from adapters.discord import incoming
from tests.adapters.discord.conftest import HALL
from tests.emulators.discord_world import ADMIN_ROLE, BOT, BOT_ROLE
from tests.harness import until


async def test_tags_become_names_and_the_addressing_mention_goes(server):
    chat = server.chat
    chat.nicknames["Mira"] = "Kestrel"
    tobin, cellar = chat.user("Tobin")["id"], chat.channel("cellar").id

    await server.turn(f"<@{tobin}> and <@&{ADMIN_ROLE}> wait in <#{cellar}> <:lamp:12345>", "They nod.")
    assert server.model.last_prompt.endswith("Kestrel: @Tobin and @Wardens wait in #cellar :lamp:")

    await server.turn(f"What does <@{BOT}> see?", "Dust.", mention=False)
    assert server.model.last_prompt.endswith("Kestrel: What does @Forktale see?")


async def test_the_bots_role_an_unpinged_reply_and_a_private_post_all_address_it(server):
    first = await server.turn(f"<@&{BOT_ROLE}> I knock.", "Who is it?", mention=False)
    assert server.model.last_prompt.endswith("Mira: I knock.")

    await server.turn("A friend.", "Come in.", mention=False, reply_to=first)
    await server.turn("A secret.", "It is safe.", "@Mira", mention=False)

    assert "I knock." not in server.model.last_prompt


async def test_bots_webhooks_system_messages_and_side_talk_get_no_reply(server):
    chat = server.chat
    first = await server.turn("I knock.", "Who is it?")

    await chat.say(HALL, "Parrot", "ignored bot", bot=True, reply_to=first)
    await chat.say(HALL, "Feed", "ignored webhook", bot=True, webhook_id=chat.mint())
    await chat.say(HALL, "Tobin", "ignored pin", type=6, reply_to=first)
    aside = await chat.say(HALL, "Tobin", f"ignored <@&{ADMIN_ROLE}>", mention=False)
    await chat.say(HALL, "Mira", "ignored reply", mention=False, reply_to=aside)
    await server.turn("A friend.", "Come in.")

    assert len(server.model.requests) == 2
    assert "ignored" not in server.model.last_prompt


async def test_a_forwarded_post_is_quoted(server):
    forwarded = {"type": 0, "content": "Meet at dawn.", "embeds": [], "attachments": []}
    forwarded |= {"timestamp": "2026-01-01T00:00:00+00:00", "edited_timestamp": None}

    await server.turn("", "Noted.", "@Mira", message_snapshots=[{"message": forwarded}])

    assert "> Meet at dawn." in server.model.last_prompt


async def test_a_long_paste_is_the_senders_text_and_keeps_its_place(server):
    chat = server.chat
    chat.downloads_open.clear()
    await chat.say(HALL, "Mira", "", file=("message.txt", "Chapter one: 雨.\r\nIt rained.".encode()))
    await chat.say(HALL, "Tobin", "And then?")
    await server.turn("Elsewhere.", "No waiting here.", "cellar")

    chat.downloads_open.set()

    prompt = await until(lambda: "And then?" in server.model.last_prompt and server.model.last_prompt)
    assert prompt.index("Mira: Chapter one: 雨.\nIt rained.") < prompt.index("Tobin: And then?")


async def test_a_paste_of_any_size_below_the_limit_is_read_whole(server):
    await server.turn("", "What a tale.", file=("message.txt", b"rain " * 25_000 + b"THE END"))

    assert "THE END" in server.model.last_prompt
    assert len(server.replies()) == 1


async def test_a_paste_over_the_limit_is_cut_with_a_remark(server, monkeypatch):
    monkeypatch.setattr(incoming, "MAX_MESSAGE_CHARACTERS", 1000)

    await server.turn("", "What a tale.", file=("message.txt", b"rain " * 200 + b"THE END"))

    await until(lambda: any("Only the start" in post.text for post in server.replies()))
    assert "THE END" not in server.model.last_prompt


async def test_a_paste_that_would_not_be_kept_is_not_downloaded(server):
    server.chat.downloads_open.clear()  # A download would hold up the channel.
    chatter = await server.chat.say(HALL, "Mira", "", mention=False, file=("message.txt", b"Between us."))
    await server.chat.edit(chatter, "Look.")
    await server.chat.say(HALL, "Mira", "((see the log", file=("message.txt", b"A traceback."))

    assert [await server.turn("We go on.", "Onward.", person="Tobin")] == server.replies()


async def test_a_paste_that_cannot_be_downloaded_is_reported_without_its_address(server, caplog):
    chat = server.chat
    await chat.say(HALL, "Mira", "Read this.", file=("message.txt", b"gone"))
    chat.files.clear()

    await until(lambda: any("could not be downloaded" in post.text for post in server.replies()))
    await server.finished("Reply 1.")
    assert "Read this." in server.model.last_prompt
    assert "signature" not in caplog.text + server.model.last_prompt


async def test_another_file_is_an_upload(server):
    await server.turn("Here is the map.", "I see.", file=("map.md", b"The well lies north."))

    assert "map.md" in server.model.last_prompt
    assert "The well lies north." in server.model.last_prompt


async def test_edits_and_bulk_deletions_reach_the_story(server):
    chat = server.chat
    said = []
    for number, text in enumerate(["I take the sword.", "I sneeze.", "I cough."], 1):
        said.append(await chat.say(HALL, "Mira", text))
        await server.finished(f"Reply {number}.")

    await chat.edit(said[0], "I take the bow.")
    await chat.purge(*said[1:])
    await server.turn("Onward.", "You go.")

    prompt = server.model.last_prompt
    assert "Mira: I take the bow." in prompt
    assert not any(word in prompt for word in ("sword", "sneeze", "cough"))


async def test_a_thread_starts_with_its_opening_post_and_no_other_talk(server):
    chat = server.chat
    await server.turn("What is for lunch?", "Soup.")
    bell = await chat.say(HALL, "Tobin", "A bell rings.", mention=False)
    await chat.thread(HALL, "belfry", on=bell)

    await server.turn("Who rang it?", "The verger.", "belfry")

    assert "Tobin: A bell rings." in server.model.last_prompt
    assert "lunch" not in server.model.last_prompt


async def test_a_thread_on_a_reply_inherits_the_story_up_to_there(server):
    fork = await server.turn("I knock.", "The door opens.")
    await server.turn("I run away.", "You escape.")
    await server.chat.thread(HALL, "inside", on=fork)

    await server.turn("I step in.", "It is dark.", "inside")

    assert "I knock." in server.model.last_prompt
    assert "run away" not in server.model.last_prompt


async def test_a_thread_without_an_opening_post_starts_empty(server):
    await server.turn("What is for lunch?", "Soup.")
    await server.chat.thread(HALL, "scene")
    await server.chat.say("scene", "Tobin", "Is this thing on?", mention=False)

    await server.turn("We set sail.", "The wind rises.", "scene")

    assert [text for _, text in server.model.requests[-1].turns] == ["Mira: We set sail."]


@pytest.mark.parametrize("mention", [False, True])
async def test_a_forum_post_is_in_its_story_once(server, mention):
    await server.chat.forum_post("tales", "storm", "Tobin", "A storm gathers.", mention=mention)
    if mention:
        await server.finished("Reply 1.", "storm")

    await server.turn("I reef the sail.", "Just in time.", "storm")

    assert server.model.last_prompt.count("Tobin: A storm gathers.") == 1


async def test_deleting_a_post_of_an_archived_thread_reaches_its_story(server):
    chat = server.chat
    await chat.thread(HALL, "scene")
    sneeze = await chat.say("scene", "Mira", "I sneeze.")
    await server.finished("Reply 1.", "scene")
    chat.set_archived(chat.channels["scene"], True)

    await chat.delete(sneeze)
    await server.turn("Onward.", "You go.", "scene")

    assert "sneeze" not in server.model.last_prompt
