"""What tests of work mode share."""

import contextlib
import itertools
import json

from bot.models.interface import ToolCall
from tests import databases
from tests.emulators.models import Script
from tests.stage import HALL, Stage

_ids = itertools.count(1)


def call(tool, /, **arguments):
    return ToolCall(f"call_{next(_ids)}", tool, json.dumps(arguments))


def calling(tool, /, saying="", **arguments):
    """A step that makes one call."""
    return Script(saying, tool_calls=[call(tool, **arguments)])


def results(request):
    return [text for role, text in request.turns if role == "tool"]


def workplace(
    folder, model, provider="custom", window=128_000, *, listed=True, main=None, work=None, **tables
):
    return Stage(
        folder,
        models={"main": main or model.config(provider) | {"context_window": window}}
        | tables.pop("models", {}),
        defaults={"mode": "work"} | tables.pop("defaults", {}),
        work={"spaces": [HALL.space] * listed} | (work or {}),
        **tables,
    )


def sql(folder, query, *values):
    with contextlib.closing(databases.connect(databases.url(folder))) as connection:
        return connection.execute(query, values).fetchall()


def story(folder):
    query = "SELECT text FROM messages JOIN runs ON runs.id = run_id WHERE on_path"
    return [text for (text,) in sql(folder, f"{query} AND messages.deleted_at IS NULL ORDER BY position")]
