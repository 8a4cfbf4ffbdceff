"""Who may give each command of the registry, on each route into the core. New ones are covered unasked."""

from dataclasses import replace

import pytest

from bot.commands.buttons import Press
from bot.commands.catalogue import COMMANDS, PRESSABLE
from bot.events import Person, Place, Request
from tests.databases import contents
from tests.stage import HALL, ListPlatform, Stage, person

MODERATORS_ONLY = [command for command in PRESSABLE.values() if command.moderators_only]
GUARDED = [command for command in PRESSABLE.values() if not command.open_to_all]
NOT_A_MODERATOR, BLOCKED = "Only a moderator can use", "blocked you"
# In the registry's order, each of these succeeds for an admin. The rest need no text.
WORKING = {
    "mod set": "busy block",
    **dict.fromkeys(("mod block", "mod unblock", "mod grant", "mod revoke", "mod audit"), "test:troll"),
    "mod limit": "person $1/day",
    "mod rewind": "1",
    "mod restore": "test:admin",
    "mod purge": "test:troll",
}
OWNER = Person("discord:1", "Owner")
HELPER = Person("test:helper", "Helper", roles=("test:role:helpers",))


def opened(model, folder, **abilities):
    # Each command's name is also an "emoji" that gives it.
    reactions = {name: f"{name} {WORKING.get(name, '')}" for name in COMMANDS}
    return Stage(
        folder,
        platform=ListPlatform(reactions=reactions, **abilities),
        models={"main": model.config() | {"context_window": 128_000}},
        access={"open": True, "owners": [OWNER.id]},
        limits={"requests_per_minute": 1000},
    )


async def begin(stage):
    await stage.command("Host", "/new")
    for words in ("One.", "Two.", "Three."):
        await stage.say("Mira", words)
    await stage.command("admin", "/mod grant test:role:helpers")


@pytest.fixture
async def stage(model, tmp_path):
    async with opened(model, tmp_path) as running:
        await begin(running)
        yield running


@pytest.fixture
async def public_stage(model, tmp_path):
    """Everyone sees each answer, so some commands go on in a private chat."""
    async with opened(model, tmp_path, private_answers=False, form_length=0) as running:
        await begin(running)
        yield running


def last_reply(stage):
    return next(post for post in reversed(stage.posts) if "🔄" in post.labels)


def own_chat(who):
    return Place(who.id, who.id, private=True)


async def answers(stage, who, command, place=HALL):
    """What each route says: button, form, and unless it is only a button, typed and on a post."""
    request, text = Request(place=place, person=who), WORKING.get(command.name, "")
    said = [
        await stage.hub.press(request, Press(command.name, 0, text).action),
        await stage.hub.press(request, Press(command.name).action, text or "words"),
    ]
    if command.name in COMMANDS:
        name, _, rest = f"{command.name} {text}".partition(" ")
        said.append(await stage.hub.command(request, name, rest))
        said.append(await stage.hub.command(replace(request, target=stage.posts[1].id), name, rest))
    await stage.quiet()
    return [answer.text if answer else "" for answer in said]


async def reacts(stage, who, command):
    taken = await stage.hub.react(Request(place=HALL, person=who, target=last_reply(stage).id), command.name)
    await stage.quiet()
    return taken


def test_everything_under_mod_is_for_moderators_and_little_is_open_to_all():
    assert all(command.moderators_only for name, command in COMMANDS.items() if name.startswith("mod "))
    open_to_all = {name.split()[0] for name, command in PRESSABLE.items() if command.open_to_all}
    assert open_to_all <= {"help", "claim", "privacy"}


@pytest.mark.parametrize(
    "who",
    [
        person("Mira"),
        person("Host"),
        Person("test:impostor", "admin", roles=("test:role:other",)),
        replace(HELPER, shared=True),
    ],
    ids=["member", "host", "named like an admin", "shared name"],
)
async def test_no_moderators_command_works_for_anyone_else(stage, tmp_path, who):
    before = contents(tmp_path)
    for command in MODERATORS_ONLY:
        said = await answers(stage, who, command) + await answers(stage, who, command, own_chat(who))
        assert all(NOT_A_MODERATOR in text for text in said), (command.name, said)
        assert not await reacts(stage, who, command), command.name
    assert contents(tmp_path) == before


@pytest.mark.parametrize("who", [person("admin"), HELPER], ids=["admin", "granted role"])
async def test_the_same_routes_let_a_moderator_in(stage, who):
    for command in MODERATORS_ONLY:
        said = await answers(stage, who, command)
        assert not any(NOT_A_MODERATOR in text or "went wrong" in text for text in said), (command.name, said)


async def test_the_same_reactions_work_for_an_admin(stage):
    for command in COMMANDS.values():
        if command.moderators_only:
            who = OWNER if command.name == "mod spaces" else person("admin")
            assert await reacts(stage, who, command), command.name


async def test_a_blocked_person_has_only_what_is_open_to_all(stage, model, tmp_path):
    mira = person("Mira")
    assert await reacts(stage, mira, COMMANDS["regen"])
    await stage.command("admin", "/mod block test:mira")
    before, calls = contents(tmp_path), len(model.requests)
    for command in GUARDED:
        said = await answers(stage, mira, command)
        assert all(BLOCKED in text for text in said), (command.name, said)
        assert not await reacts(stage, mira, command), command.name
    assert (contents(tmp_path), len(model.requests)) == (before, calls)

    for command in PRESSABLE.values():
        who = mira if command.open_to_all else person("Tobin")
        said = await answers(stage, who, command)
        assert not any(BLOCKED in text or "went wrong" in text for text in said), (command.name, said)


async def test_going_on_in_private_gives_no_more_rights_than_the_group_does(public_stage, tmp_path):
    stage, host, admin = public_stage, person("Host"), person("admin")
    await stage.command("Host", "/note The butler did it.")
    assert "private chat" in (await stage.command("Host", "/note")).text
    assert "butler" in (await answers(stage, host, COMMANDS["note"], own_chat(host)))[0]
    await stage.command("admin", "/mod audit")
    in_private = Request(place=own_chat(admin), person=replace(admin, admin=False))
    assert "made a moderator" in (await stage.hub.command(in_private, "mod", "audit")).text

    for command in MODERATORS_ONLY:
        said = await answers(stage, host, command, own_chat(host))
        assert all(NOT_A_MODERATOR in text for text in said), (command.name, said)

    await stage.command("admin", "/mod block test:host")
    before = contents(tmp_path)
    for command in GUARDED:
        if command.private_too:
            said = await answers(stage, host, command, own_chat(host))
            assert all(BLOCKED in text for text in said), (command.name, said)
    assert contents(tmp_path) == before


async def test_an_audit_entry_is_undone_from_the_private_chat_that_showed_it(public_stage):
    stage = public_stage
    await stage.command("Host", "/edit Vandalised.")
    await stage.command("admin", "/mod audit")
    request = Request(place=own_chat(person("admin")), person=Person("test:admin", "admin"))
    undo = (await stage.hub.command(request, "mod", "audit")).buttons[0]

    assert "Undone" in (await stage.hub.press(request, undo.action)).text
