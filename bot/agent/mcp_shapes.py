"""An MCP server's names, schemas and results, in the shapes that model APIs take."""

import json
import re
import zlib
from typing import TYPE_CHECKING

from bot.models.interface import Tool

if TYPE_CHECKING:
    from mcp.types import CallToolResult

LONGEST_NAME = 64
_COMBINATIONS = ("allOf", "anyOf", "oneOf")


def public_name(server: str, tool: str) -> str:
    """One that every model API accepts, and that no other tool has."""
    name = f"{server}__{tool}"
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:LONGEST_NAME]
    return (
        name
        if plain == name
        else f"{plain[:-9] if len(plain) > 55 else plain}_{zlib.crc32(name.encode()):08x}"
    )


def offered(tool: Tool) -> Tool:
    """MCP allows any keyword at the top of a schema. For some, a provider refuses the whole request."""
    schema = dict(tool.parameters)
    rules = {key: schema.pop(key) for key in (*_COMBINATIONS, "not", "enum") if key in schema}
    branches = [branch for key in _COMBINATIONS for branch in rules.get(key) or ()]
    schema["properties"] = {
        name: shape
        for part in (*branches, schema)
        if isinstance(part, dict)
        for name, shape in (part.get("properties") or {}).items()
    }
    note = f"\nThe arguments must also fit {json.dumps(rules, ensure_ascii=False)}" if rules else ""
    return Tool(tool.name, tool.description + note, schema)


def text_of(result: "CallToolResult") -> str:
    parts = [
        getattr(getattr(block, "resource", block), "text", None)
        or (f"[{block.type} {getattr(block, 'uri', 'left out')}]" * (block.type != "text"))
        for block in result.content
    ]
    if not any(parts) and result.structured_content is not None:
        parts = [json.dumps(result.structured_content, ensure_ascii=False)]
    return "\n".join(parts) or "Done, with no output."
