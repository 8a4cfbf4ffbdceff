"""/branch: see the tree, and move about in it."""

from collections.abc import Sequence

from bot.commands.asking import target_of
from bot.commands.buttons import button
from bot.commands.registry import Call, Family, Option, first_word, numbered
from bot.delivery.excerpts import excerpt
from bot.delivery.markup import escape
from bot.delivery.platform import Answer, Button
from bot.errors import Refusal
from bot.session import branches, rights
from bot.session.rules import Action
from bot.session.scene import Scene
from storage.records import TURN, Run

family = Family("Takes")

_WORDS = ("prev", "next", "name", "delete")
_STEPS = {"prev": -1, "previous": -1, "next": 1}
_FORKS_SHOWN, _TAKES_SHOWN, _NAMES_SHOWN = 4, 6, 20
_LONGEST_NAME = 32


async def _suggest(scene: Scene, _: Sequence[str]) -> Sequence[str]:
    return [*_WORDS, *(run.name for run in await scene.tree.named())]


@family.command(
    "branch",
    "Show the branches, switch to one, or name or delete the current one.",
    Option("which", "prev, next, a number, a branch's name, name NAME, or delete", _suggest),
    targets=True,
)
async def branch(scene: Scene, call: Call) -> Answer | None:
    word, rest = first_word(call.text)
    way = await scene.tree.turnings_to((await scene.tree.standing(call.target)).run) if call.target else []
    if any(run.deleted_at for run in way):
        raise Refusal("That branch was deleted.")
    if not word:
        return await _overview(scene, call)
    if word == "name":
        return await _name(scene, call, " ".join(rest.split()))
    if word not in {*_WORDS, *_STEPS} and not call.text.isdecimal():
        return await _switch(scene, await _called(scene, " ".join(call.text.split())))
    takes = await _fork(scene, call)
    current = next((index for index, take in enumerate(takes) if take.selected), None)
    if word == "delete" and not rest:
        pointed_at = call.target and await scene.tree.run(call.target.run_id)
        await branches.delete_branch(scene, pointed_at or takes[current or 0])
        return Answer("The branch is deleted. /undo brings it back.")
    if word in _STEPS and not rest:
        return await _switch(scene, takes[-1 if current is None else (current + _STEPS[word]) % len(takes)])
    if (index := numbered(call.text, len(takes))) is None:
        raise Refusal(
            f"Choose prev, next, a number from 1 to {len(takes)}, a branch's name, name NAME or delete."
        )
    return await _switch(scene, takes[index])


@family.button_action
async def goto(scene: Scene, call: Call) -> Answer | None:
    run = call.target and await scene.tree.run(call.target.run_id)
    if run is None:
        raise Refusal("That branch is gone.")
    return await _switch(scene, run)


async def _switch(scene: Scene, run: Run) -> Answer | None:
    if run.on_path:
        return Answer("The story is already on that branch.")
    await branches.switch(scene, run)
    return None


async def _called(scene: Scene, name: str) -> Run:
    if found := await scene.tree.named(name):
        return found[0]
    raise Refusal(f"No branch is called {name[:_LONGEST_NAME]}. /branch lists them.")


async def _fork(scene: Scene, call: Call) -> list[Run]:
    """The takes beside the target, or else those at the latest fork."""
    if call.target:
        takes = (await scene.tree.standing(call.target)).takes
        if len(takes) > 1:
            return [take for take in takes if not take.deleted_at]
    elif forks := await scene.tree.forks(1):
        return forks[0]
    raise Refusal("There is no other take there. /regen writes one.")


async def _name(scene: Scene, call: Call, name: str) -> Answer:
    if not name or len(name) > _LONGEST_NAME or name.isdecimal() or first_word(name)[0] in {*_WORDS, *_STEPS}:
        raise Refusal(
            f"Give a name of up to {_LONGEST_NAME} characters that is not a number or a /branch word."
        )
    tree = scene.tree
    message = await target_of(scene, call)
    # The name goes on the take that the message is in; before any fork, on the message itself.
    forks = [] if call.target else await tree.forks(1)
    chosen = next((take for takes in forks for take in takes if take.selected), None)
    run = chosen or await tree.fork_at(message)
    await rights.require(scene, Action.NAME_BRANCH, await tree.head(run))
    if any(other.id != run.id for other in await tree.named(name)):
        raise Refusal("Another branch already has that name.")
    tree.change(run.id, name=name)
    return Answer(f"This branch is now called {escape(name)}.")


async def _overview(scene: Scene, call: Call) -> Answer:
    forks = await scene.tree.forks(_FORKS_SHOWN + 1)
    if call.target and len((await scene.tree.standing(call.target)).takes) > 1:
        forks = [await _fork(scene, call)]
    named = await scene.tree.named()
    if not forks and not named:
        return Answer("The story has one branch so far. /regen writes another take.")
    lines, buttons = ["⋮ earlier forks"] * (len(forks) > _FORKS_SHOWN), list[Button]()
    for takes in reversed(forks[:_FORKS_SHOWN]):
        lines.append(f"**Turn {max(1, takes[0].start // TURN)}**")
        chosen = next((index for index, take in enumerate(takes) if take.selected), len(takes) - 1)
        start = max(0, min(chosen - _TAKES_SHOWN // 2, len(takes) - _TAKES_SHOWN))
        for number, take in list(enumerate(takes, 1))[start : start + _TAKES_SHOWN]:
            head = await scene.tree.head(take)
            label = f"**{escape(take.name)}** " if take.name else ""
            text = excerpt(head.text[:400], 28) or "…" if head else "(deleted)"
            twig = "└" if number == len(takes) else "├"
            lines.append(f"{twig} {'●' if take.selected else '○'} {number} {label}{text}")
            if head and not take.selected:
                buttons.append(button(f"Turn {max(1, take.start // TURN)}: {number}", "goto", head.id))
    if named:
        lines.append("Named: " + ", ".join(escape(run.name) for run in named[:_NAMES_SHOWN]))
    return Answer("\n".join(lines), tuple(buttons[-10:]))
