"""A scripted MCP server on the official SDK, over stdio or HTTP.

It offers a studio's tools, ten verbs for each of ten kinds of record, and with `faults` a few that misbehave.
"""

import asyncio
import json
import os
import socket
import sys
from contextlib import asynccontextmanager

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

KINDS = {
    "character": "a person in the story bible, with aliases, appearance and relationships",
    "location": "a place in the atlas, with its region, climate and travel times",
    "chapter": "a part of the manuscript, with its word count and revision state",
    "event": "a dated happening on the timeline, with its witnesses",
    "faction": "a guild, house or army, with its members and rivals",
    "artifact": "a named object, with its owners in order",
    "issue": "a ticket in the editorial tracker, with its priority and assignee",
    "meeting": "an entry in the shared calendar, with its guests and agenda",
    "invoice": "a bill from an illustrator or editor, with its amount and due date",
    "illustration": "a commissioned picture, with its artist and licence",
}
FIELDS = {
    "id": ("string", "The identifier of the {kind}, as returned by list_{kind} or search_{kind}."),
    "title": ("string", "The name shown for the {kind}. At most 200 characters."),
    "body": ("string", "The full text, in Markdown."),
    "tags": ("array", "Labels to attach or to filter by. Matching ignores case."),
    "query": ("string", "Words to look for in titles and bodies. Quote a phrase to match it exactly."),
    "limit": ("integer", "How many results to return, from 1 to 100. The default is 20."),
    "cursor": ("string", "The next_cursor of an earlier response, to get the following page."),
    "reason": ("string", "Why this is done. It is recorded in the project's history."),
    "target": ("string", "The identifier of the other record."),
    "format": ("string", "One of markdown, json and csv."),
}
VERBS = {  # The first field is required, but for `list`.
    "list": ("List every {kind}, newest first.", "limit cursor tags"),
    "search": ("Search for a {kind} by its text.", "query limit tags"),
    "get": ("Fetch one {kind} in full.", "id format"),
    "create": ("Create a new {kind}.", "title body tags"),
    "update": ("Change the given fields of a {kind}.", "id title body tags"),
    "delete": ("Delete a {kind} for good.", "id reason"),
    "archive": ("Hide a {kind} from lists without deleting it.", "id reason"),
    "comment": ("Add a comment to a {kind}.", "id body"),
    "link": ("Relate a {kind} to another record.", "id target reason"),
    "export": ("Write a {kind} out as a document.", "id format"),
}
FAULTS = ("die", "hang", "fail", "environment", "picture", "odd.name/" + "x" * 70)
_PAGE = 40


def _tool(verb, kind):
    summary, names = VERBS[verb]
    properties = {
        name: {"type": FIELDS[name][0], "description": FIELDS[name][1].format(kind=kind)}
        | ({"items": {"type": "string"}} if name == "tags" else {})
        for name in names.split()
    }
    return types.Tool(
        name=f"{verb}_{kind}",
        description=f"{summary.format(kind=kind)} Each {kind} is {KINDS[kind]}. The answer is JSON.",
        input_schema={
            "type": "object",
            "properties": properties,
            "required": names.split()[: verb != "list"],
        },
    )


def _server(count, faults, calls):
    tools = [_tool(verb, kind) for kind in KINDS for verb in VERBS][:count]
    tools += [types.Tool(name=name, input_schema={"type": "object"}) for name in FAULTS if faults]

    async def list_tools(_, params):
        # A cursor is opaque, and the first one here is empty.
        page = 0 if params is None or params.cursor is None else len(params.cursor) + 1
        start = page * _PAGE
        more = "+" * page if start + _PAGE < len(tools) else None
        return types.ListToolsResult(tools=tools[start : start + _PAGE], next_cursor=more)

    async def call_tool(_, params):
        name, arguments = params.name, params.arguments or {}
        calls.append((name, arguments))
        verb, _, kind = name.partition("_")
        answer = {"tool": name, "arguments": arguments, "process": os.getpid()}
        if name == "die":
            os._exit(1)
        elif name == "hang":
            await asyncio.Event().wait()
        elif name == "picture":
            return types.CallToolResult(content=[types.ImageContent(data="AAAA", mime_type="image/png")])
        elif name == "environment":
            answer = dict(os.environ)
        elif verb in ("list", "search"):
            answer["results"] = [
                {"id": f"{kind}-{number}", "title": f"{kind.title()} {number}", "body": KINDS[kind]}
                for number in range(1, arguments.get("limit", 20) + 1)
            ]
        content = [types.TextContent(text=json.dumps(answer, indent=2))]
        return types.CallToolResult(content=content, is_error=name == "fail")

    return Server("studio", on_list_tools=list_tools, on_call_tool=call_tool)


def over_stdio(count=100, faults=False):
    """A `[work.mcp.NAME]` table. -P keeps this folder's other modules from hiding libraries."""
    return {"command": sys.executable, "args": ["-P", __file__, str(count), *["faults"] * faults]}


@asynccontextmanager
async def over_http(count=100, faults=False, token=None, port=0):
    """Yields a `[work.mcp.NAME]` table, and the list of calls received. Never call `die` here."""
    import uvicorn

    calls = []
    inner = _server(count, faults, calls).streamable_http_app(
        json_response=True, json_cancel_on_disconnect=True
    )

    async def app(scope, receive, send):
        if (
            token
            and scope["type"] == "http"
            and (b"authorization", f"Bearer {token}".encode()) not in scope["headers"]
        ):
            await send({"type": "http.response.start", "status": 401})
            await send({"type": "http.response.body"})
        else:
            await inner(scope, receive, send)

    with socket.create_server(("127.0.0.1", port)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield {"url": f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"}, calls
        finally:
            server.should_exit = True
            await serving


async def _main(count, faults=""):
    server = _server(int(count), bool(faults), [])
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


if __name__ == "__main__":
    asyncio.run(_main(*sys.argv[1:]))
