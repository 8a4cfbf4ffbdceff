from tests.emulators.models import Script
from tests.harness import until
from tests.scenarios.conftest import HALL


async def test_every_turn_names_its_speaker(group):
    await group.turn("mira", "I take the lamp.", "It is warm.")
    await group.turn("tobin", "I take the rope.", "It is frayed.")
    await group.turn("sol", "Who has the lamp?", "Mira does.")

    assert group.model.requests[-1].turns == [
        ("user", "mira: I take the lamp."),
        ("assistant", "It is warm."),
        ("user", "tobin: I take the rope."),
        ("assistant", "It is frayed."),
        ("user", "sol: Who has the lamp?"),
    ]


async def test_both_takes_stay_and_the_prompt_holds_the_one_on_screen(group):
    chat, model = group.chat, group.model
    reply = await group.turn("mira", "I arm myself.", "You find a sword.")

    model.will_say("You find a bow.")
    await chat.press(reply, "🔄", "mira")
    assert await group.sees("You find a bow.", "🔄") is reply
    assert "2/2" in "".join(reply.buttons)
    assert "sword" not in model.last_prompt

    await chat.press(reply, "◀", "mira")
    assert await group.sees("You find a sword.", "1/2") is reply
    await chat.press(reply, "▶", "mira")
    await group.sees("You find a bow.", "2/2")
    await group.turn("tobin", "Which weapon is it?", "The one you hold.")

    assert "bow" in model.last_prompt
    assert "sword" not in model.last_prompt
    assert len(group.screen) == 2


async def test_later_turns_return_unchanged_after_a_detour_at_an_old_reply(group):
    chat, model = group.chat, group.model
    replies = [await group.turn("mira", f"Step {n}.", f"Room {n}.") for n in range(1, 6)]
    before = [*model.requests[-1].turns, ("assistant", "Room 5.")]

    model.will_say("A trapdoor.")
    await chat.press(replies[1], "🔄", "mira")
    await group.sees("A trapdoor.", "🔄")
    await group.quiet()
    assert model.requests[-1].turns == before[:3]
    assert all("No longer in the story" in reply.text for reply in replies[2:])

    await chat.press(replies[1], "◀", "mira")
    await group.sees("The story now stands at")
    await group.turn("mira", "Onward.", "Room 6.")

    assert model.requests[-1].turns[:-1] == before
    assert [reply.text for reply in replies] == [f"Room {n}." for n in range(1, 6)]


async def test_replies_below_stream_at_once_and_all_enter_the_prompt(group):
    chat, model = group.chat, group.model
    first = await group.turn("mira", "I knock.", "A dog barks.")
    owl, cat = Script("An owl hoots.", hold_after=1), Script("A cat stirs.", hold_after=2)
    model.will_say(owl, cat)

    await chat.press(first, "⬇", "mira")
    await owl.held.wait()
    await chat.command(HALL, "mira", "below", "make it feline")
    await cat.held.wait()
    assert "dog" not in model.last_prompt
    assert "make it feline" in model.last_prompt
    cat.release()
    owl.release()
    await group.sees("An owl hoots.", "🔄")
    await group.sees("A cat stirs.", "🔄")
    await group.turn("tobin", "I listen.", "Silence.")

    assert model.requests[-1].turns[1] == ("assistant", "A dog barks.\n\nAn owl hoots.\n\nA cat stirs.")
    assert "feline" not in model.last_prompt


async def hide_a_stream(group):
    reply = await group.turn("mira", "I open the chest.", "Gold spills out.")
    slow = Script("Moths pour out and settle.", hold_after=2)
    group.model.will_say(slow)
    await group.chat.press(reply, "🔄", "mira")
    await group.sees("Moths", "⏹")
    await group.chat.press(reply, "◀", "mira")
    await group.sees("Gold spills out.", "1/2")
    return reply, slow, await group.sees("another branch", "⏹")


async def test_a_stream_finishes_on_its_own_branch_after_a_switch(group):
    reply, slow, status = await hide_a_stream(group)

    slow.release()
    await until(lambda: status.deleted)
    assert reply.text == "Gold spills out."
    await group.chat.press(reply, "▶", "mira")

    assert await group.sees("Moths pour out and settle.", "2/2") is reply


async def test_stop_reaches_a_hidden_branch(group):
    reply, _, status = await hide_a_stream(group)

    await group.chat.command(HALL, "tobin", "stop")
    await group.model.requests[-1].finished.wait()
    await until(lambda: status.deleted)
    await group.chat.press(reply, "▶", "mira")

    assert group.model.requests[-1].cancelled
    assert "Stopped" in (await group.sees("Moths pour", "⏩")).text


async def test_posts_during_a_reply_get_one_reply_afterwards(group):
    chat, model = group.chat, group.model
    slow = Script("The bridge sways and holds.", hold_after=1)
    model.will_say(slow, "You both follow.")
    await chat.say(HALL, "mira", "I cross.")
    await slow.held.wait()
    await chat.say(HALL, "tobin", "Me too.")
    await chat.say(HALL, "sol", "And me.")
    await chat.command(HALL, "sol", "compact")
    await group.is_told("still being written")
    slow.release()
    await group.sees("You both follow.", "🔄")

    assert len(model.requests) == 2
    assert model.requests[-1].turns[-2:] == [
        ("assistant", "The bridge sways and holds."),
        ("user", "tobin: Me too.\n\nsol: And me."),
    ]


async def test_compaction_shortens_the_prompt_and_everything_survives_a_restart(group):
    chat, model = group.chat, group.model
    await chat.command(HALL, "admin", "system", "Write like a sailor.")
    await group.is_told("changed the system prompt")
    await group.turn("mira", "The ship is the Heron. " + "Waves roll by. " * 60, "A fine name.")
    await group.turn("tobin", "We sail north.", "The wind is fair.")
    reply = await group.turn("sol", "I keep watch.", "You see a sail.")
    model.will_say("You see a whale.", "They named their ship Heron.")
    await chat.press(reply, "🔄", "sol")
    await group.sees("You see a whale.", "🔄")
    full = model.last_prompt
    await chat.command(HALL, "mira", "compact", "the ship's name")
    await group.sees("Compacted")
    assert "the ship's name" in model.last_prompt

    await group.bot.restart()
    await chat.press(reply, "◀", "sol")
    await group.sees("You see a sail.", "1/2")
    await group.turn("mira", "Onward.", "The Heron flies.")

    assert len(model.last_prompt) < len(full) - 600
    for kept in ("Write like a sailor.", "They named their ship Heron.", "We sail north.", "You see a sail."):
        assert kept in model.last_prompt
    assert "whale" not in model.last_prompt
    assert "Waves" not in model.last_prompt


async def test_continue_carries_on_in_the_same_post(group):
    reply = await group.turn("mira", "Tell it.", "The tower stood")
    group.model.will_say("alone on the moor.")
    await group.chat.command(HALL, "mira", "continue")

    assert await group.sees("The tower stood alone on the moor.", "🔄") is reply


async def test_undo_takes_every_part_of_a_long_reply_off_the_screen(group):
    chat, model = group.chat, group.model
    await group.turn("mira", "Begin.", "It begins.")
    for refuse_deletes in (False, True):
        part = 1600 if chat.name == "discord" else 3500
        model.will_say("\n\n".join(f"Canto {n}. " + "la " * (part // 3 - 10) for n in (1, 2, 3)))
        await chat.say(HALL, "mira", "Sing the epic.")
        await group.sees("Canto 3", "🔄")
        assert sum("Canto" in post.text for post in group.screen) == 3

        chat.refuse_deletes = refuse_deletes
        await chat.command(HALL, "mira", "undo")
        await until(lambda: not group.showing("Canto"))
        await group.quiet()

    await group.turn("mira", "Hum instead.", "Hmm.")
    assert "Canto" not in model.last_prompt
    assert "epic" not in model.last_prompt
    assert len(chat.rejected) == 3
    chat.rejected.clear()
