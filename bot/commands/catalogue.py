"""Every command, in the order of /help."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Final

from bot.commands import (
    branching,
    characters,
    editing,
    files,
    gauge,
    lore,
    memory,
    owning,
    players,
    policing,
    privacy,
    purging,
    repairing,
    settings,
    setup,
    spending,
    stories,
    takes,
    web,
    working,
    writing,
)
from bot.commands.buttons import button
from bot.commands.registry import Call, Command, Family, Option, first_word
from bot.delivery.markup import escape
from bot.delivery.platform import Answer
from bot.errors import Refusal
from bot.session import rights
from bot.session.rules import Role
from bot.session.scene import Scene

_helping = Family("People", open_to_all=True)


async def _subjects(_scene: Scene, _typed: Sequence[str]) -> Sequence[str]:
    return [*(title for title, _ in by_family()), *COMMANDS]


@_helping.command(
    "help", "List the commands, or explain some.", Option("about", "A group or a command", _subjects)
)
async def help_(scene: Scene, call: Call) -> Answer | None:
    moderator = rights.role(scene) >= Role.MODERATOR
    groups = {title: [c for c in each if moderator or not c.moderators_only] for title, each in by_family()}
    groups = {title: each for title, each in groups.items() if each}
    if about := call.text.lower().removeprefix("/"):
        meant = [
            c
            for each in groups.values()
            for c in each
            if about in (c.family.lower(), c.name, c.name.split()[0])
        ]
        if not meant:
            raise Refusal("There is no such command or group. /help lists them.")
        return Answer("\n".join(f"{escape(command.usage)}: {command.help}" for command in meant))
    how = "Write" if scene.place.private or scene.policy.reply != "mention" else "Mention me or reply to me"
    lines = [f"{how} to begin. The buttons under a reply give other takes of it.\n"]
    for title, commands in groups.items():
        lines.append(f"**{title}:** {' '.join(dict.fromkeys(f'/{c.name.split()[0]}' for c in commands))}")
    if reactions := scene.abilities.reactions:
        lines.append("\nReactions: " + ", ".join(f"{emoji} /{line}" for emoji, line in reactions.items()))
    if not scene.abilities.hears_deletions:
        lines.append(
            "I am not told when a post is deleted here, so use /delete to take one out of the story."
        )
    return Answer("\n".join(lines), tuple(button(title, "help", 0, title) for title in groups))


_FAMILIES = [
    *(each.family for each in (takes, branching, editing, stories, memory, gauge, setup)),
    *(each.family for each in (characters, players, lore, writing, files, working)),
    *(each.family for each in (settings, policing, spending, repairing, purging)),
    repairing.auditing,
    owning.for_moderators,
    spending.for_everyone,
    *(each.family for each in (privacy, web, owning)),
    _helping,
]

COMMANDS: Final[Mapping[str, Command]] = {c.name: c for family in _FAMILIES for c in family.commands}
PRESSABLE: Final[Mapping[str, Command]] = {
    **COMMANDS,
    **{c.name: c for family in _FAMILIES for c in family.button_actions},
}
GROUPS: Final[Mapping[str, str]] = {
    "mod": "For moderators.",
    "character": "The library and the cast.",
    "lore": "The story bible.",
    "privacy": "Your own data.",
}


def by_family() -> Iterator[tuple[str, list[Command]]]:
    for title in dict.fromkeys(command.family for command in COMMANDS.values()):
        yield title, [command for command in COMMANDS.values() if command.family == title]


def find(name: str, text: str) -> tuple[Command, str] | None:
    """The command that was typed, and its argument."""
    name = name.lower()
    if name == "start":
        return COMMANDS["help"], ""
    if name in GROUPS:
        word, text = first_word(text)
        name = (
            f"{name} {word}"
            if word
            else next(each for each in COMMANDS if each in (f"{name} list", f"{name} show"))
        )
    return (COMMANDS[name], text.strip()) if name in COMMANDS else None
