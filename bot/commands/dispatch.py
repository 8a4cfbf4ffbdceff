"""Every route to a command ends here: typed, pressed or reacted. One place turns errors into answers."""

import contextlib
import logging
from collections.abc import Sequence
from dataclasses import replace

from bot.commands import catalogue, standing_in
from bot.commands.buttons import Press
from bot.commands.registry import Call, Command, Given, Later
from bot.delivery.markup import escape
from bot.delivery.platform import Answer, File
from bot.errors import Refusal
from bot.events import Request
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
_BARRED_SECONDS = 600
_LIMITED_SECONDS = 60
_NEVER_LIMITED = ("stop", "stop_one")
# It names no wait, so that a platform whose answers are public can tell a repeat and leave it unsaid.
TOO_MANY = "That is too many commands and button presses in one minute. Try again shortly."
UNKNOWN = "I don't know that command. /help lists them."


def refusal_answer(refusal: Refusal) -> Answer:
    return Answer(escape(str(refusal)), refusal.offers, refused=True)


def read_press(action: str, text: str | None) -> tuple[Command, Given]:
    """A button's action, or a form's with its text."""
    try:
        press = Press.read(action)
        command = catalogue.PRESSABLE[press.command]
    except (ValueError, KeyError):
        raise Refusal("That button no longer works.") from None
    if text is not None and not text.strip():
        raise Refusal("That was blank, so nothing changed.")
    about = storable(press.text) if text else ""
    return command, Given(text or press.text, press.target, press.seal, about)


async def run_typed(core: Core, request: Request, name: str, text: str) -> Answer | None:
    found = catalogue.find(name, text)
    return await run(core, request, found[0], Given(found[1])) if found else Answer(UNKNOWN, refused=True)


async def run(core: Core, request: Request, command: Command, given: Given) -> Answer | None:
    may_stand_in = command.private_too and request.place.private
    group = standing_in.came_from(core, request.person.id) if may_stand_in else None
    place, person = group or (request.place, request.person)
    committing, quiet = False, 0
    try:
        if place != request.place and not core.share.owns(place.space):
            return await standing_in.pass_on(core, place.space, run_passed_on, request, command.name, given)
        async with writing(core, place, person) as scene:
            scene.asked_privately = request.place.private
            if request.receipt and await spaces.has_receipt(scene.db, request.receipt):
                return None
            scene.receipt = request.receipt
            barred = _why_barred(scene)
            quiet = _BARRED_SECONDS if barred and not scene.is_owner else 0
            limited = not quiet and command.name not in _NEVER_LIMITED and not rights.spend_command(scene)
            quiet = _LIMITED_SECONDS if limited else quiet
            _require_service(scene, command, barred, given.text)
            if limited:
                raise Refusal(TOO_MANY)
            call = Call(
                command.name,
                storable(given.text).strip(),
                await _target(scene, request, command, given.message_id),
                given.seal,
                request.upload,
                given.about,
                request.target,
                request.target_author,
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


@errand
async def run_passed_on(
    core: Core, request: Request, file: File | None, name: str, given: Given
) -> Answer | None:
    upload = standing_in.as_upload(file) if file else None
    return await run(core, replace(request, upload=upload), catalogue.PRESSABLE[name], given)


async def suggest(core: Core, request: Request, command: Command, typed: Sequence[str]) -> list[str]:
    option = command.options[len(typed) - 1] if 0 < len(typed) <= len(command.options) else None
    if option is None or option.suggest is None:
        return []
    try:
        async with writing(core, request.place, request.person) as scene:
            _require_service(scene, command, _why_barred(scene))
            values = await option.suggest(scene, typed)
    except Refusal:
        return []
    return [value for value in values if typed[-1].casefold() in value.casefold()][:_SUGGESTIONS]


def _why_barred(scene: Scene) -> str:
    """Why this person's commands are not taken here, if they are not."""
    if not scene.served:
        return CLOSED
    reason = rights.shut_out(scene) if rights.role(scene) < Role.MODERATOR else ""
    return reason if scene.is_discreet else reason.partition(gate.REASON)[0]


def _require_service(scene: Scene, command: Command, barred: str, text: str = "") -> None:
    if not command.open_to_all:
        if barred and not (scene.is_owner and command.moderators_only):
            raise Refusal(barred)
        if command.moderators_only:
            rules.check(Action.MODERATE, scene.mode, rights.role(scene), scene.policy.control, set())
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
