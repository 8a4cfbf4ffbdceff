"""Which tools a work session's prompts offer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Final

from bot.agent.toolbox import Toolbox
from bot.context.layout import Window
from bot.models.interface import Tool
from bot.session.scene import Scene

SPAWN: Final = Tool(
    "spawn_agent",
    "Have a helper read and search the workspace and the story in a context of its own, and get its short "
    "report. It sees nothing of this chat and can change nothing.",
    {
        "type": "object",
        "properties": {"task": {"type": "string", "description": "What to find out, and in which files"}},
        "required": ["task"],
    },
)


async def open_toolbox(scene: Scene, session_id: int, topic_id: int, reply_id: int) -> Toolbox:
    """May wait for MCP servers, so call it outside the writer."""
    core, listed = scene.core, scene.core.config.work.lists(scene.place.space)
    file_bytes = scene.board.platform.abilities.file_bytes
    box = await core.workshop.toolbox(
        core.database, session_id, topic_id, reply_id, listed=listed, file_bytes=file_bytes
    )
    core.tool_lists[listed] = (SPAWN, *box.tools)
    return box


async def expected(scene: Scene) -> Sequence[Tool]:
    """Those of the last run, or before any, those that need no server to be known."""
    core, work = scene.core, scene.core.config.work
    if (listed := work.lists(scene.place.space)) not in core.tool_lists:
        waits = not all(work.on_demand if s.on_demand is None else s.on_demand for s in work.mcp.values())
        box = await core.workshop.toolbox(core.database, 0, 0, 0, listed=listed and not waits)
        core.tool_lists[listed] = (SPAWN, *box.tools)
    return core.tool_lists[listed]


def equipped(window: Window, tools: Sequence[Tool]) -> Window:
    """With none, if they would leave too little room to use them."""
    full = replace(window, tools=tools)
    return full if full.tool_tokens <= window.budget.total // 2 else replace(window, tools=())
