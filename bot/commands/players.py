"""What players bring to a scene: a persona, and dice."""

import random

from bot.cast import dice
from bot.commands.characters import name_and_text
from bot.commands.registry import Call, Family, Option
from bot.context.layout import speaker
from bot.delivery.markup import escape
from bot.delivery.platform import Answer
from bot.errors import Refusal
from bot.session import casting, forks, rights, screen
from bot.session.intake import spoken_by
from bot.session.rules import Action
from bot.session.scene import Scene
from storage import library
from storage.records import Persona

family = Family("Cast")

_LONGEST_DESCRIPTION = 1500
_MOST_PERSONAS = 50
_fair = random.SystemRandom()


@family.command(
    "persona", "Choose who you play in this story.", Option("text", "Name: description, or clear")
)
async def persona(scene: Scene, call: Call) -> Answer | None:
    everyone = await casting.personas_of(scene)
    if not call.text:
        lines = [
            f"{'●' if each.person_id == scene.person.id else '○'} "
            f"**{escape(each.name)}** {escape(each.description)}"
            for each in everyone
        ]
        return Answer("\n".join([*lines, "Send /persona Name: description to take one, or /persona clear."]))
    await rights.require(scene, Action.PERSONA)
    name, description = ("", "") if call.text.lower() in ("clear", "reset") else name_and_text(call.text)
    name, others = name and speaker(name), [each for each in everyone if each.person_id != scene.person.id]
    if name and not description:
        description = next(
            (
                each.description
                for each in everyone
                if each not in others and each.name.casefold() == name.casefold()
            ),
            "",
        )
    if len(description) > _LONGEST_DESCRIPTION or len(others) >= _MOST_PERSONAS:
        raise Refusal(
            f"A story takes {_MOST_PERSONAS} personas of up to {_LONGEST_DESCRIPTION:,} characters."
        )
    await forks.ensure_story(scene)
    taken = [each.name for each in others]
    taken += [each.name for each in (await casting.troupe_of(scene)).characters.values()]
    taken += [
        m.author_name for m in await scene.tree.last(200, role="user") if m.author_id != scene.person.id
    ]
    if name and name.casefold() in map(str.casefold, taken):
        raise Refusal("Someone else in this story has that name.")
    library.set_persona(
        scene.db, Persona(scene.session.id, scene.person.id, name, " ".join(description.split()))
    )
    scene.session = scene.session._replace(has_personas=True)
    scene.notify(note=f"{scene.person.name} now plays {name or 'under their own name'}.")
    return None


@family.command(
    "roll", "Roll dice. The result enters the story.", Option("dice", "As in 2d6+3, 4d6kh3 or d20+5 stealth")
)
async def roll(scene: Scene, call: Call) -> Answer | None:
    await rights.require(scene, Action.ROLL)
    try:
        result = dice.roll(call.text, _fair)
    except dice.DiceError as error:
        raise Refusal(str(error)) from None
    await forks.begin_story(scene)
    message = spoken_by(scene.person, f"🎲 {result.shown}", name=await casting.name_in_story(scene))
    await screen.draw(scene, await scene.tree.append(message._replace(kind="roll")), place=True)
    return None
