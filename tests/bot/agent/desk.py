"""A toolbox on a stage's story, called as a model would call it."""

import json
from contextlib import asynccontextmanager

from sqlalchemy import select

from bot.agent.settings import WorkSettings
from bot.agent.toolbox import Workshop
from bot.models.interface import ToolCall
from storage.ids import new_id
from storage.schema import sessions


def call(tool, /, **arguments):
    return ToolCall(f"call{new_id()}", tool, json.dumps(arguments))


class Desk:
    def __init__(self, workshop, toolbox, workspace):
        self.workshop, self.toolbox, self.workspace = workshop, toolbox, workspace
        self.uses = []

    async def run(self, tool, /, tokens=2000, visible=(), approved=True, **arguments):
        made = call(tool, **arguments)
        result = await self.toolbox.run(made, tokens, visible, approved=approved)
        self.uses.append({"id": made.id, "name": tool, "arguments": made.arguments, "result": result.text})
        return result

    async def ok(self, tool, /, **arguments):
        result = await self.run(tool, **arguments)
        assert not result.is_error, result.text
        return result.text

    async def error(self, tool, /, **arguments):
        result = await self.run(tool, **arguments)
        assert result.is_error, result.text
        return result.text

    async def files(self):
        return {path: await self.workspace.data(e) for path, e in (await self.workspace.listing()).items()}


@asynccontextmanager
async def desk_on(stage, listed=True, **settings):
    """On the latest session, or on an empty one if nobody has spoken."""
    async with stage.database.transaction() as db:
        rows = await db.rows(select(sessions.c.id, sessions.c.topic_id).order_by(sessions.c.id.desc()))
    where = (stage.database, *(rows[0] if rows else (1, 1)))
    async with Workshop(WorkSettings.model_validate(settings)) as workshop:
        toolbox = await workshop.toolbox(*where, new_id(), listed=listed, file_bytes=1000)
        yield Desk(workshop, toolbox, workshop.workspace(*where))
