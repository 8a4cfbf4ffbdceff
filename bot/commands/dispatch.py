"""Every route to a command ends here: typed, pressed or reacted. One place turns errors into answers."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Sequence
from dataclasses import replace

from bot.commands import catalogue
from bot.commands.buttons import Press
from bot.commands.registry import Call, Command, Later
from bot.delivery.markup import escape
from bot.delivery.platform import Answer, File
from bot.errors import Refusal
from bot.events import Person, Place, Request, Upload
from bot.moderation import gate
from bot.session import outage, rights, rules
from bot.session.core import Core
from bot.session.intake import CLOSED, MAX_MESSAGE_CHARACTERS, storable
from bot.session.rules import Action, Role
from bot.session.scene import Scene, writing
from bot.workers.share import errand
from storage import messages, posts, spaces
from storage.database import UnavailableError
from storage.records import Message

log = logging.getLogger(__name__)

_SUGGESTIONS = 25
MOST_PASSED_BYTES = 20_000_000
_SLOW_SECONDS = 2
_BARRED_SECONDS = 600
_LIMITED_SECONDS = 60
_NEVER_LIMITED = ("stop", "stop_one")
# It names no wait, so that a platform whose answers are public can tell a repeat and leave it unsaid.
TOO_MANY = "That is too many commands and button presses in one minute. Try again shortly."


def refusal_answer(refusal: Refusal) -> Answer:
    return Answer(escape(str(refusal)), refusal.offers, refused=True)


def read_press(action: str, text: str | None) -> tuple[Command, Press]:
    """A button's action, or a form's with its text."""
    try:
        press = Press.read(action)
        command = catalogue.PRESSABLE[press.command]
    except (ValueError, KeyError):
        raise Refusal("That button no longer works.") from None
    if text is not None and not text.strip():
        raise Refusal("That was blank, so nothing changed.")
    return command, press


async def run(
    core: Core,
    request: Request,
    command: Command,
    text: str,
    *,
    message_id: int = 0,
    seal: str = "",
    about: str = "",
) -> Answer | None:
    committing, quiet, (place, person) = False, 0, _acting_in(core, request, command)
    try:
        if place != request.place and not core.share.owns(place.space):
            return await _pass_on(core, place, request, command.name, text, (message_id, seal, about))
        async with writing(core, place, person) as scene:
            scene.asked_privately = request.place.private
            if request.receipt and await spaces.has_receipt(scene.db, request.receipt):
                return None
            scene.receipt = request.receipt
            if (not scene.served or rights.shut_out(scene)) and rights.role(scene) < Role.OWNER:
                quiet = _BARRED_SECONDS * (not scene.served or rights.role(scene) < Role.MODERATOR)
            limited = not quiet and command.name not in _NEVER_LIMITED and not rights.spend_command(scene)
            quiet = _LIMITED_SECONDS if limited else quiet
            _require_service(scene, command, text)
            if limited:
                raise Refusal(TOO_MANY)
            target = await _target(scene, request, command, message_id)
            text = storable(text).strip()
            call = Call(
                command.name, text, target, seal, request.upload, about, request.target, request.target_author
            )
            answer = await command.run(scene, call)
            committing = True
        if place != request.place and isinstance(answer, Answer):
            return replace(answer, text=f"{answer.text}\n(That was for the group that you came from.)")
        if isinstance(answer, Later) and request.on_slow_work:
            request.on_slow_work()
        done = await answer.work() if isinstance(answer, Later) else answer
        return done and replace(done, quiet_seconds=quiet)
    except Refusal as refusal:
        if request.receipt and not committing:
            # Or else a repeat of the event could succeed later, when nobody wants it any more.
            with contextlib.suppress(UnavailableError):
                async with core.database.transaction() as db:
                    spaces.add_receipt(db, request.receipt)
        return replace(refusal_answer(refusal), quiet_seconds=quiet)
    except UnavailableError as error:
        core.outage.note(error)
        return Answer(outage.REFUSED, refused=True)
    except Exception:
        log.exception("/%s failed", command.name)
        return Answer("Something went wrong, and nothing was changed. The log has the details.", refused=True)


async def _pass_on(
    core: Core, place: Place, request: Request, name: str, text: str, pressed: tuple[int, str, str]
) -> Answer | None:
    """To the worker that owns the group which a private chat stands in for."""
    upload = request.upload
    if upload and upload.size > MOST_PASSED_BYTES:
        raise Refusal(f"A file sent here for a group can be at most {MOST_PASSED_BYTES // 10**6} MB.")
    try:
        file = File(upload.name, await upload.read()) if upload else None
    except OSError:
        raise Refusal("That file could not be downloaded. Send it again.") from None
    plain = replace(request, upload=None, on_slow_work=None)
    slow = asyncio.get_running_loop().call_later(_SLOW_SECONDS, request.on_slow_work or str)
    try:
        return await core.share.at(
            core, place.space, run_passed_on, plain, file, name, storable(text), pressed
        )
    finally:
        slow.cancel()


@errand
async def run_passed_on(
    core: Core, request: Request, file: File | None, name: str, text: str, pressed: tuple[int, str, str]
) -> Answer | None:
    if file:

        async def read() -> bytes:
            return file.data

        request = replace(request, upload=Upload(file.name, len(file.data), read))
    message_id, seal, about = pressed
    command = catalogue.COMMANDS.get(name) or catalogue.PRESSABLE[name]
    return await run(core, request, command, text, message_id=message_id, seal=seal, about=about)


async def suggest(core: Core, request: Request, command: Command, typed: Sequence[str]) -> list[str]:
    option = command.options[len(typed) - 1] if 0 < len(typed) <= len(command.options) else None
    if option is None or option.suggest is None:
        return []
    try:
        async with writing(core, request.place, request.person) as scene:
            _require_service(scene, command, "")
            values = await option.suggest(scene, typed)
    except Refusal:
        return []
    return [value for value in values if typed[-1].casefold() in value.casefold()][:_SUGGESTIONS]


def _acting_in(core: Core, request: Request, command: Command) -> tuple[Place, Person]:
    """The group that sent this person to their private chat, if one did."""
    until, place, person = core.private_entries.get(request.person.id, (0, request.place, request.person))
    sent_here = command.private_too and request.place.private and time.monotonic() < until
    return (place, person) if sent_here else (request.place, request.person)


def _require_service(scene: Scene, command: Command, text: str) -> None:
    if not command.open_to_all:
        if not scene.served and not (scene.is_owner and command.moderators_only):
            raise Refusal(CLOSED)
        standing, reason = rights.role(scene), rights.shut_out(scene)
        if reason and standing < Role.MODERATOR:
            raise Refusal(reason if scene.is_discreet else reason.partition(gate.REASON)[0])
        if command.moderators_only:
            rules.check(Action.MODERATE, scene.mode, standing, scene.policy.control, set())
    if scene.core.closing:
        raise Refusal("I am restarting. Try again in a moment.")
    if len(text) > MAX_MESSAGE_CHARACTERS:
        raise Refusal(f"That is over the limit of {MAX_MESSAGE_CHARACTERS:,} characters.")


async def _target(scene: Scene, request: Request, command: Command, message_id: int) -> Message | None:
    if not message_id and command.targets and request.target is not None:
        found = await posts.find(scene.db, scene.place.space, request.target)
        if not found or not found[2]:
            raise Refusal("That post is not part of the story.")
        message_id = found[2]
    if not message_id:
        return None
    # Ids come back from the platform, so only this channel's story is ever looked at.
    message = await messages.get(scene.db, message_id)
    stoppable = command.name == "stop_one" and message_id in scene.room.generations
    if message and (stoppable or message.topic_id == scene.session.topic_id):
        return message
    raise Refusal("That is not part of this channel's current story. See /sessions and /topics.")
