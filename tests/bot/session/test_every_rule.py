"""Every cell of the rule tables, played through the hub's real commands."""

import itertools
import re

import pytest
import pytest_asyncio

from bot.delivery import markup
from bot.session.rules import MODES, ROLES, Action, Lock, Mode, Role
from tests.bot.session.play import Play
from tests.bot.session.recipes import HOST, RECIPES, Set

pytestmark = pytest.mark.asyncio(loop_scope="module")

CAST = {
    Role.MEMBER: "Ines",
    Role.PARTICIPANT: "Mira",
    Role.HOST: HOST,
    Role.MODERATOR: "admin",
    Role.OWNER: "Olga",
}
HELD = {
    None: set(),
    Lock.TARGET: {Lock.TARGET, Lock.STREAMING},
    Lock.STREAMING: {Lock.STREAMING},
    Lock.COMPACTING: {Lock.COMPACTING},
}
DEFAULT = "participants"


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def play(tmp_path_factory):
    async with Play(tmp_path_factory.mktemp("rules")) as running:
        await running.command("Olga", f"/claim {running.hub._core.owners._codes['test']}")
        yield running


def reason_against(actions, mode, lock, role, control):
    """A pattern for the refusal that the tables call for, or None."""
    for action in actions:
        what = re.escape(action.value)
        if mode not in MODES[action]:
            return rf"You can't {what} in {mode} mode\. \S"
        if role < ROLES[action][control]:
            return rf"Only .*a moderator can {what}\."
        for held in Lock:
            if held in HELD[lock] & MODES[action][mode]:
                return f"You can't {what} now: {re.escape(held.value)}"
    return None


async def set_scene(play, recipe, mode, lock, author):
    play.move_on()
    scene = Set(play, mode, author)
    await play.command(HOST, "/new")
    if mode is Mode.WORK:
        await play.command(HOST, "/mode work")
    await recipe.prepare(scene)
    play.model.holding = lock is not None
    if lock is Lock.STREAMING:
        await play.say(author, "Meanwhile.")
    elif lock:
        await play.command(HOST, "/continue" if lock is Lock.TARGET else "/compact")
    assert len(play.model.held) == (lock is not None)
    await recipe.once_locked(scene)
    return scene


async def strike(play):
    if play.room.tasks:
        await play.command(HOST, "/stop")
    await play.release()


def everything(play):
    rows = play.rows()
    for message in rows.messages.values():
        message.text = "" if message.status == "streaming" else message.text
    settings = play.sql.execute("SELECT * FROM settings WHERE space_id = ?", [play.place.space]).fetchall()
    screen = [post.view for post in play.posts]
    return (
        rows.sessions,
        rows.runs,
        rows.messages,
        rows.summaries,
        rows.library,
        rows.pins,
        settings,
        screen,
        len(play.model.calls),
    )


def cases(action, mode, lock):
    """Every refusal, and then what is allowed. Refusals come first because they can share a scene."""
    recipe, found = RECIPES[action], []
    for control, role in itertools.product(ROLES[Action.SEND], CAST):
        if recipe.own and role is Role.MEMBER:
            continue  # Its author took part in the turn.
        found.append((reason_against([*recipe.after, action], mode, lock, role, control), control, role))
    # An allowed action mostly uses up its scene, so the other settings are tried only where they
    # draw the line: by the lowest role that they let in.
    allowed = [(control, role) for reason, control, role in found if not reason]
    lowest = dict(reversed(allowed))
    return [case for case in found if case[0]] + [
        (None, control, role)
        for control, role in allowed
        if recipe.repeatable
        or control == DEFAULT
        or (role is lowest[control] and role is not lowest[DEFAULT])
    ]


async def play_through(play, action, mode, lock):
    recipe, scene = RECIPES[action], None
    todo = cases(action, mode, lock)
    for reason, control, role in sorted(todo, key=lambda case: case[2]) if recipe.own else todo:
        case, author = (
            f"{mode}, {lock}, {role.name}, control = {control}",
            CAST[role] if recipe.own else "Mira",
        )
        if scene is None or scene.author != author:
            await strike(play)
            scene, in_force, before = await set_scene(play, recipe, mode, lock, author), DEFAULT, None
        if control != in_force:
            await play.set(control=control)
            in_force, before = control, None
        before = before or everything(play)
        answer = await recipe.perform(scene, CAST[role])
        after = everything(play)
        if reason:
            assert answer and answer.refused, case
            assert re.match(reason, markup.parse(answer.text).text), case
            assert after == before, case
        else:
            assert not (answer and answer.refused), f"{case}: {answer}"
            assert (answer.file and after == before) if recipe.gives_file else after != before, case
            scene, before = scene if recipe.repeatable else None, after
    await strike(play)


@pytest.mark.parametrize("action", Action, ids=lambda action: action.name.lower())
async def test_commands_obey_the_tables(play, action):
    recipe = RECIPES[action]
    locks = [lock for lock in Lock if recipe.lockable and (recipe.on_last_reply or lock is not Lock.TARGET)]
    for mode, lock in itertools.product(Mode, [None, *locks]):
        await play_through(play, action, mode, lock)
