"""The tree by itself, at sizes and in corners that play seldom reaches."""

import contextlib

import pytest

from storage import messages, sessions
from storage.copying import copy_path
from storage.ids import new_id
from storage.records import TURN, Message, Session, Topic
from storage.tree import END, RUN_SPAN, Tree
from tests import databases
from tests.bot.session.reading import Rows

TURNS = RUN_SPAN // TURN * 2 + 5


@pytest.fixture
async def db(database, url):
    async with database.transaction() as transaction:
        yield transaction
    with contextlib.closing(databases.connect(url)) as connection:
        Rows(connection, "hall").check_shape()


def plant(db):
    tree, session_id = Tree.plant(db), new_id()
    sessions.add(db, Session(session_id, "hall", tree.topic_id, None, 0))
    sessions.add_topic(db, Topic(tree.topic_id, session_id, ""))
    return tree


def said(text):
    """A question is a person's, and anything else the bot's."""
    return Message(new_id(), 0, 0, 0, "user" if text.endswith("?") else "assistant", "mira", "Mira", text, 1)


async def grow(tree, *texts):
    return [await tree.append(said(text)) for text in texts]


async def path(tree):
    return [message.text for message in await tree.first(10_000)]


async def go_to(tree, message):
    run = await tree.run((await messages.get(tree.db, message.id)).run_id)
    await tree.follow(await tree.turnings_to(run))


async def long_story(db):
    tree = plant(db)
    return tree, await grow(tree, *(text for n in range(TURNS) for text in (f"{n}?", f"{n}.")))


async def test_any_stretch_of_a_long_path_reads_in_order(db):
    tree, story = await long_story(db)
    assert len({message.run_id for message in story}) == 3
    assert await tree.first(10_000) == story
    assert await tree.last(3) == story[-3:]
    assert await tree.first(20, story[249].position) == story[250:270]
    assert await tree.last(20, story[100].position, story[264].position) == story[245:265]


async def test_a_long_branch_leaves_and_returns_whole(db):
    tree, story = await long_story(db)
    await tree.add_take(story[1], said("Other."))
    assert await path(tree) == ["0?", "Other."]
    await go_to(tree, story[1])
    assert await path(tree) == [message.text for message in story]


async def test_going_to_a_deep_take_turns_every_fork_above_it(db):
    tree = plant(db)
    _, first, _, deep = await grow(tree, "A?", "B.", "C?", "D.")
    await tree.add_take(deep, said("Other D."))
    await tree.add_take(await messages.get(db, first.id), said("Other B."))
    await go_to(tree, deep)
    assert await path(tree) == ["A?", "B.", "C?", "D."]
    assert [len(takes) for takes in await tree.forks(5)] == [2, 2]


async def test_a_reply_inserted_above_a_fork_is_on_all_its_branches(db):
    tree = plant(db)
    prompt, _, follow_up = await grow(tree, "A?", "B.", "C?")
    await tree.add_take(follow_up, said("Other C?"))
    await tree.insert_reply(prompt.position, said("Below."))
    await go_to(tree, follow_up)
    assert await path(tree) == ["A?", "B.", "Below.", "C?"]


async def test_an_inserted_reply_never_shares_a_place_with_a_hidden_one(db):
    tree = plant(db)
    prompt, hidden = await grow(tree, "A?", "B.")
    tree.leave(await tree.fork_at(hidden))
    await grow(tree, "C?")
    await tree.insert_reply(prompt.position, said("Below."))
    assert await path(tree) == ["A?", "Below.", "C?"]
    await go_to(tree, hidden)
    assert await path(tree) == ["A?", "B."]


async def test_a_reply_set_aside_takes_its_branchs_name_along(db):
    tree = plant(db)
    _, first, second = await grow(tree, "A?", "B.", "C.")
    tree.change((await tree.fork_at(second)).id, name="Mine")
    await tree.set_aside(second.id, (await tree.fork_at(first)).parent_id)
    [named] = await tree.named()
    assert (await tree.head(named)).id == second.id
    assert await path(tree) == ["A?", "B."]


async def test_a_copy_holds_the_path_alone_and_grows_by_itself(db):
    tree, story = await long_story(db)
    await tree.add_take(story[-1], said("Last."))
    messages.change(db, story[2], deleted_at=1.0)
    copy = plant(db)
    await copy_path(tree, END, copy, needed_from=0, reasoning=True)
    await grow(copy, "More?")
    assert await path(copy) == [*await path(tree), "More?"]
    assert await copy.forks(1) == []
