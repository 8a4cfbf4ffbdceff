"""Nothing reaches a story from another space, or from another channel of its own space."""

from dataclasses import dataclass, replace

import pytest

from bot.commands.buttons import Press
from bot.commands.catalogue import COMMANDS, PRESSABLE
from bot.events import Opening, Place, Request
from tests.databases import contents
from tests.stage import HALL, person

SECRET, CHARACTER = "xyzzy", "Plugh"
BACK_ROOM = Place(HALL.space, "test:backroom")
ABROAD = Place("test:abroad", "test:square")


@dataclass
class Hidden:
    post: int
    reply: int
    presses: list[Press]
    ids: list[int]
    story: bytes


def text_of(answer):
    if answer is None:
        return ""
    file = answer.file.data.decode(errors="replace") if answer.file else ""
    return f"{answer.text} {answer.buttons} {answer.form} {file}"


async def export(stage):
    stage.place = BACK_ROOM
    return (await stage.command("Mira", "/export md")).file.data


@pytest.fixture
async def hidden(stage, model, tmp_path):
    """A story in the back room, with every kind of id, and the secret in every kind of text."""
    stage.place = BACK_ROOM
    model.will_say(*(f"The {SECRET} answers, {n}." for n in range(4)))
    await stage.command("Mira", f"/new Earlier {SECRET}")
    await stage.command("Mira", f"/add Once there was {SECRET}.")
    await stage.command("Mira", f"/new The {SECRET} affair")
    post = await stage.say("Mira", f"The word is {SECRET}.")
    reply = stage.posts[-1]
    for line in (f"/pin {SECRET} opens it", f"/note Mind {SECRET}", f"/lore add door: {SECRET} opens it"):
        await stage.command("Mira", line)
    await stage.command("Mira", f"/edit The word is still {SECRET}.", target=post)
    await stage.command("admin", f"/mod set system Guard {SECRET}.")
    offered = [await stage.press("Mira", reply, "⋯")]
    await stage.say("Mira", "And then?")
    await stage.command("Mira", "/takes 2")
    await stage.command("Mira", f"/character create {CHARACTER}: A ghost.")
    for line in ("/mod audit", "/sessions", f"/character remove {CHARACTER}", "/branch"):
        offered.append(await stage.command("admin", line))
    holders = [*offered, *(each.view for each in stage.posts)]
    presses = [Press.read(button.action) for holder in holders for button in holder.buttons]
    assert {"vote", "keep", "undo_entry", "character remove", "sessions"} <= {p.command for p in presses}
    [sessions] = contents(tmp_path, "sessions")
    ids = [next(p.target for p in presses if p.target), sessions[-1][0]]
    story, model.requests[:] = await export(stage), []
    return Hidden(post, reply.id, presses, ids, story)


async def attempts(stage, who, hidden):
    """Everything that is said to someone who tries each of the story's ids on each command."""
    request, said = Request(place=stage.place, person=person(who)), []
    seal = next(press.seal for press in hidden.presses if press.command == "vote")
    named = {press.text for press in hidden.presses if press.command in ("undo_entry", "character remove")}
    presses = [*hidden.presses]
    presses += [Press(name, hidden.ids[0]) for name in PRESSABLE]
    presses += [Press(name, 0, "", seal) for name in PRESSABLE]
    presses += [Press(name, 0, text) for text in (*named, str(hidden.ids[1])) for name in PRESSABLE]
    for press in dict.fromkeys(presses):
        said.append(await stage.hub.press(request, press.action))
        await stage.quiet()
    for post in (hidden.post, hidden.reply):
        await stage.say(who, "What was that?", reply_to=post)
        for name in COMMANDS:
            said.append(await stage.hub.command(replace(request, target=post), *name.split()))
            await stage.quiet()
    assert not any("went wrong" in text_of(answer) for answer in said)
    return said


def seen(stage, model, said):
    elsewhere = [f"{post.view}" for post in stage.platform.shown.values() if post.place != BACK_ROOM]
    return "\n".join([*map(text_of, said), *elsewhere, *(call.text for call in model.requests)])


@pytest.mark.parametrize("place", [ABROAD, HALL], ids=["another space", "another channel"])
async def test_no_id_works_elsewhere_even_for_a_moderator(stage, model, hidden, place):
    stage.place = place
    await stage.say("admin", "A story of our own.")

    everything = seen(stage, model, await attempts(stage, "admin", hidden))

    assert SECRET not in everything
    assert await export(stage) == hidden.story
    if place is ABROAD:  # A space's channels share one library.
        assert CHARACTER not in everything
        assert "Mira" not in everything
        assert CHARACTER in (await stage.command("Mira", "/character list")).text


async def test_the_same_ids_work_at_home(stage, hidden):
    request = Request(place=BACK_ROOM, person=person("admin"))
    for name in ("menu", "vote", "undo_entry", "character remove", "sessions"):
        press = next(press for press in hidden.presses if press.command == name)
        answer = await stage.hub.press(request, press.action)
        assert not (answer and answer.refused), (name, answer)


async def test_nothing_that_lists_or_copies_reaches_another_channel(stage, model, hidden):
    telling = ["/find word", "/export md", "/export jsonl", "/sessions", "/mod audit", "/mod show system"]
    telling += ["/pin", "/note", "/lore list"]
    for line in telling:
        assert SECRET in text_of(await stage.command("admin", line)), line

    stage.place, stage.platform.threads = HALL, True
    await stage.say("admin", "A word of our own.")
    others = ["/usage", "/usage csv", "/mod audit test:mira", "/context", "/topics", "/sessions 2", "/fork"]
    said = [await stage.command("admin", line) for line in (*telling, *others)]
    said.append(await stage.command("admin", "/fork", target=hidden.reply))

    assert said[-1].refused
    assert SECRET not in seen(stage, model, said)


@pytest.mark.parametrize("parent", [BACK_ROOM, HALL], ids=["its own thread", "another channel's"])
async def test_a_thread_inherits_only_from_its_parent(stage, model, hidden, parent):
    stage.place = HALL
    quoting = await stage.say("Tobin", "What was that?", reply_to=hidden.reply)

    async def opening(_place):
        return Opening(
            post=quoting if parent is HALL else hidden.reply, author=person("Tobin"), text="A post."
        )

    stage.platform.opening, stage.place = opening, Place(HALL.space, "test:thread", parent.channel)
    await stage.say("Tobin", "What was the word?")

    assert (SECRET in model.last_prompt) == (parent is BACK_ROOM)
