"""Standing instructions for summaries, from the files of a work session."""

import re

from storage import messages
from storage.tree import Tree

_LONGEST = 2000
_SECTION = re.compile(
    r"^(#{1,6})[ \t]*compact instructions[ \t#]*$(.*?)(?=^(?!\1#)#{1,6}[ \t]|\Z)",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)


async def from_files(tree: Tree) -> str:
    """`compact.md`, or else the "Compact Instructions" section of `CLAUDE.md` or `AGENTS.md`."""
    newest = {
        file["name"].lower(): file["digest"] for file in await messages.files_on_path(tree.db, tree.topic_id)
    }
    if "compact.md" in newest:
        return (await messages.file_text(tree.db, newest["compact.md"])).strip()[:_LONGEST]
    for name in ("claude.md", "agents.md"):
        if name in newest and (found := _SECTION.search(await messages.file_text(tree.db, newest[name]))):
            return found[2].strip()[:_LONGEST]
    return ""
