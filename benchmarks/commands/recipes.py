"""How to give each command so that it does its work, and how to get back to where it can be given again.

A step is a line as it is typed. `{mira}` is another writer, `{word}` is in most messages, and `{n}` is
the number of the sample.
"""

from dataclasses import dataclass
from typing import Literal

from bot.commands.catalogue import COMMANDS, find

TURN = "On we go."
HELD_TURN = "Take your time."
"""Its reply stops after a word, until the sample has been taken."""


@dataclass(frozen=True)
class Recipe:
    line: str
    case: str = ""
    kind: Literal["quick", "model", "bulk"] = "quick"
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    story: Literal["told", "imported", "work"] = "told"
    far_back: bool = False
    """It points at the story's second message."""
    alone: bool = False
    """It leaves the story changed or busy, so it gets a copy of its own and one sample."""
    press: str = ""
    """The button of its answer that is timed in its place."""
    private: bool = False
    """Where a group would see the answer, it and the steps after it go in a private chat."""

    @property
    def command(self):
        name, _, text = self.line.removeprefix("/").partition(" ")
        return find(name, text)[0]

    @property
    def label(self):
        return f"/{self.command.name} {self.case}".strip()


_WREN, _NO_WREN = ("/character create Wren{n}: A ferryman.",), ("/character leave Wren{n}",)
_LORE, _NO_LORE = ("/lore add ferry: It sails at dusk.",), ("/lore remove 1",)
_BACK = ("/sessions 1",)

RECIPES = [
    Recipe("/regen", kind="model"),
    Recipe("/below", kind="model", before=(TURN,)),
    Recipe("/continue", kind="model", before=(TURN,)),
    Recipe("/stop", before=(HELD_TURN,)),
    Recipe("/reasoning", before=(TURN,)),
    Recipe("/branch"),
    Recipe("/branch next", "next", before=(TURN, "/regen")),
    Recipe("/branch early", "far back", before=(TURN, "/branch name late{n}"), after=("/branch late{n}",)),
    Recipe("/edit It was otherwise, {n}.", before=(TURN,)),
    Recipe("/edit It was otherwise, {n}.", "far back", far_back=True),
    Recipe("/resend Let us not, {n}.", kind="model", before=(TURN,)),
    Recipe("/delete", before=(TURN,)),
    Recipe("/delete", "far back", far_back=True, after=("/undo",)),
    Recipe("/undo", before=(TURN,)),
    Recipe("/new", after=_BACK),
    Recipe("/sessions"),
    Recipe("/sessions 1", "resume", before=("/new",)),
    Recipe("/topic", after=("/topics resume 1",)),
    Recipe("/topics", before=("/topic", "/topics resume 1")),
    Recipe("/topics resume 1", "resume", before=("/topic",)),
    Recipe("/fork", alone=True),
    Recipe("/compact", kind="model", before=(TURN,) * 3),
    Recipe("/summary"),
    Recipe("/pin The ferry is red.", after=("/pin remove 1",)),
    Recipe("/find {word}"),
    Recipe("/find {word}", "unindexed", story="imported", alone=True),
    Recipe("/context"),
    Recipe("/context", "unsummarised", story="imported"),
    Recipe("/model other", after=("/model main",)),
    Recipe("/mode"),
    Recipe("/system Be brief.", after=("/system reset",)),
    Recipe("/character list", before=_WREN, after=_NO_WREN),
    Recipe("/character show Wren{n}", before=_WREN, after=_NO_WREN),
    Recipe(*_WREN, after=_NO_WREN),
    Recipe("/character edit Wren{n} description Tall.", before=_WREN, after=_NO_WREN),
    Recipe("/character join Wren{n}", before=_WREN + _NO_WREN, after=_NO_WREN),
    Recipe(*_NO_WREN, before=_WREN),
    Recipe("/character remove Wren{n}", before=_WREN, press="Delete it"),
    Recipe("/character export Wren{n}", before=_WREN, after=_NO_WREN),
    Recipe("/speak Wren{n}", kind="model", before=_WREN, after=_NO_WREN),
    Recipe("/persona Ash: A thief.", after=("/persona clear",)),
    Recipe("/roll 2d6+3"),
    Recipe("/lore list", before=_LORE, after=_NO_LORE),
    Recipe(*_LORE, after=_NO_LORE),
    Recipe("/lore secret ferry: It is haunted.", before=("/web",), after=_NO_LORE, private=True),
    Recipe("/lore edit 1 ferry: It sails at dawn.", before=_LORE, after=_NO_LORE),
    Recipe(*_NO_LORE, before=_LORE),
    Recipe("/lore books", before=_LORE, after=_NO_LORE),
    Recipe("/note Keep it tense.", after=("/note clear",)),
    Recipe("/add The river rose."),
    Recipe("/chapter"),
    Recipe("/takes 2", kind="model", before=(TURN,), after=("/keep 1",)),
    Recipe("/vote", before=(TURN, "/takes 2"), after=("/keep 1",)),
    Recipe("/keep 2", before=(TURN, "/takes 2")),
    Recipe("/import", kind="bulk", alone=True),
    Recipe("/export md", "md", kind="bulk", alone=True),
    Recipe("/export backup", "backup", kind="bulk", alone=True),
    Recipe("/queue", story="work", before=(HELD_TURN, TURN), after=("/queue clear",)),
    Recipe("/steer Go left.", story="work", before=(HELD_TURN,), after=("/queue clear",)),
    Recipe("/soul Be kind.", after=("/soul reset",)),
    Recipe("/files", story="work"),
    Recipe("/mod set meter true", after=("/mod set meter default",)),
    Recipe("/mod show"),
    Recipe("/mod pause", after=("/mod resume",)),
    Recipe("/mod resume", before=("/mod pause",)),
    Recipe("/mod block {mira}", after=("/mod unblock {mira}",)),
    Recipe("/mod unblock {mira}", before=("/mod block {mira}",)),
    Recipe("/mod grant {mira}", after=("/mod revoke {mira}",)),
    Recipe("/mod revoke {mira}", before=("/mod grant {mira}",)),
    Recipe("/mod limit space 900 requests/minute", after=("/mod limit space off",)),
    Recipe("/mod lock", after=("/mod lock off",)),
    Recipe("/mod rewind 1", before=(TURN,)),
    Recipe("/mod rewind", "far back", far_back=True, after=("/mod restore",)),
    Recipe("/mod restore", before=(TURN, "/mod rewind 1")),
    Recipe("/mod audit"),
    Recipe("/mod audit {mira}", "person"),
    Recipe("/mod log", after=("/mod log off",)),
    Recipe("/mod purge {mira}", "preview", kind="bulk", alone=True),
    Recipe("/mod purge {mira}", kind="bulk", alone=True, press="Erase"),
    Recipe("/mod spaces", private=True),
    Recipe("/usage"),
    Recipe("/usage month", "month"),
    Recipe("/privacy show"),
    Recipe("/privacy export", kind="bulk", alone=True, private=True),
    Recipe("/privacy forget"),
    Recipe("/privacy optout", after=("/privacy optin",)),
    Recipe("/privacy optin", before=("/privacy optout",)),
    Recipe("/web"),
    Recipe("/claim"),
    Recipe("/help"),
]


def without_a_recipe():
    covered = {recipe.command.name for recipe in RECIPES}
    return [name for name in COMMANDS if name not in covered]
