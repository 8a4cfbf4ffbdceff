"""Commands from a page or a program. They take the usual route, as the visitor, in the story's channel."""

import sys
from dataclasses import replace
from typing import Final

from bot.atlas import passages
from bot.atlas.visits import OPERATOR, PLATFORM, Forbidden, Unsuitable, Visit, looking, require_writable
from bot.commands import catalogue, dispatch
from bot.commands.registry import Call, Command, Given, Later
from bot.delivery.platform import Answer
from bot.errors import Refusal
from bot.events import Place, Request
from bot.session.core import Core
from bot.session.history import title_from
from bot.session.intake import storable
from bot.session.scene import Scene, writing
from storage.ids import new_id

_LONGEST_FOR_A_CHAT_APP = 20_000
"""The bot posts what is sent from the page, and a longer text would flood the channel."""

# What stays inside one session. Anything else, also what is added later, is closed to a link.
_FAMILIES_FOR_LINKS: Final = ("Takes", "Context", "Writing")
_COMMANDS_FOR_LINKS: Final = (
    *("edit", "resend", "resend_version", "delete", "undo", "topic", "topics", "fork"),
    *("queue", "queued", "steer", "decide", "steps", "files"),
    *("speak", "persona", "roll", "note", "export", "help"),
)


def reaches(visit: Visit, command: Command) -> bool:
    stays_inside = command.family in _FAMILIES_FOR_LINKS or command.name in _COMMANDS_FOR_LINKS
    return not visit.by_link or stays_inside


def new_place() -> Place:
    return Place(f"{PLATFORM}:api", f"{PLATFORM}:{new_id()}", private=True)


async def create(core: Core, title: str, mode: str | None, model: str | None) -> int:
    """A session in a channel of its own."""
    async with writing(core, new_place(), OPERATOR) as scene:
        scene.ensure_session()
        scene.session = scene.session._replace(title=title_from(storable(title)))
        try:
            table = model and _table_of(scene, model)
            for name, value in (("mode", mode != scene.policy.mode and mode), ("model", table)):
                if value:
                    await catalogue.COMMANDS[name].run(scene, Call(name, value))
        except Refusal as refusal:
            raise Unsuitable(str(refusal)) from None
        return scene.session.id


def _table_of(scene: Scene, model: str) -> str:
    """The config's name for a model, which a program may know only by its provider's name for it."""
    names = scene.core.models_for(scene.place, scene.policy)
    tables = {name: scene.core.backends[name].settings for name in reversed(names)}
    known = {(table.model or table.provider).casefold(): name for name, table in tables.items()}
    return (known | {name.casefold(): name for name in names}).get(model.casefold(), model)


def adapt(scene: Scene, visit: Visit) -> None:
    """For this action, the asker has what the page offers, whatever the channel's platform does."""
    require_writable(scene.core, visit)  # Again, since another action may have come in between.
    scene.asked_privately = True
    scene.abilities = replace(
        scene.abilities, keeps_drafts=True, form_length=sys.maxsize, file_bytes=sys.maxsize
    )


async def require_admitted(core: Core, visit: Visit, text: str) -> None:
    if visit.place.platform != PLATFORM and len(text) > _LONGEST_FOR_A_CHAT_APP:
        raise Unsuitable(f"From here, this channel takes at most {_LONGEST_FOR_A_CHAT_APP:,} characters.")
    async with looking(core, visit):
        require_writable(core, visit)


async def command(core: Core, visit: Visit, line: str, message_id: int) -> Answer | None:
    """`line` is a command as it is typed, or the name of a button's."""
    name, text = [*line.strip().removeprefix("/").split(maxsplit=1), "", ""][:2]
    found = catalogue.find(name, text) or (name in catalogue.PRESSABLE and (catalogue.PRESSABLE[name], text))
    if not found:
        raise Unsuitable(dispatch.UNKNOWN)
    return await _run(core, visit, found[0], Given(found[1], message_id))


async def press(core: Core, visit: Visit, action: str, text: str | None) -> Answer | None:
    """A button's action, or a form's with its text."""
    try:
        pressed, given = dispatch.read_press(action, text)
    except Refusal as refusal:
        raise Unsuitable(str(refusal)) from None
    return await _run(core, visit, pressed, given)


async def _run(core: Core, visit: Visit, command: Command, given: Given) -> Answer | None:
    if not reaches(visit, command):
        raise Forbidden(f"A link is for one story, so give /{command.name} in the chat.")
    await require_admitted(core, visit, given.text)

    async def run(scene: Scene, call: Call) -> Answer | Later | None:
        adapt(scene, visit)
        if visit.by_link and call.target and command.name != "stop_one":
            await passages.find(scene, call.target.id)
        return await command.run(scene, call)

    request = Request(place=visit.place, person=visit.person)
    return await dispatch.run(core, request, replace(command, run=run, private_too=False), given)
