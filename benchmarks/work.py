"""Input sent and billed for one scripted job with 100 MCP tools, with each economy on and off.

A token is four bytes of the tools, system prompt and messages. A cache read costs 0.1, and a write 1.25.
On demand, each outside tool is first found, and loaded unless that gave its parameters. The job is played
twice: with the same calls in every run, and then following a paged file to its end.
Runs differ in nothing else. They all get a large context, as 100 tools would not fit the default one.
"""

import asyncio
import hashlib
import itertools
import json
import re
import tempfile

from tests.emulators import mcp_server
from tests.emulators.models import ModelEmulator, Script
from tests.storyteller import prose
from tests.working import calling, results, workplace

WINDOW = 200_000
SHORTEST_CACHED = 1024
LINES = [f"The ferry leaves on day {n}." if n % 90 == 7 else prose(20, n) for n in range(600)]
DRAFT = "\n".join(LINES).encode()[:50_000]
OUTSIDE = {
    "list_character": [{"limit": 100}],
    "get_character": [{"id": f"character-{n}"} for n in (3, 14, 15)],
    "search_event": [{"query": "ferry", "limit": 50}],
    "create_issue": [{"title": f"The ferry's day, {n}", "body": prose(40, n)} for n in (1, 2)],
}
RUNS = {
    "all off": (),
    "caching": ("cache",),
    "on demand": ("on_demand",),
    "shortening": ("shorten",),
    "all on": ("cache", "on_demand", "shorten"),
}


def job(on_demand, to_the_end):
    """Yields each step, and is sent its result."""
    yield calling("list_dir")
    offset = 1
    while offset:
        page = yield calling("read_file", path="draft.md", offset=offset)
        offset = to_the_end and (more := re.search(r"Go on with offset=(\d+)", page)) and int(more[1])
    yield calling("grep_search", pattern="ferry leaves")
    for name, uses in OUTSIDE.items():
        if on_demand:
            found = yield calling("find_tools", query=name.replace("_", " "))
            if not re.search(rf"^studio__{name}: .*\nParameters: ", found, re.MULTILINE):
                yield calling("load_tool", name=f"studio__{name}")
        for arguments in uses:
            yield (
                calling("call_tool", name=f"studio__{name}", arguments=arguments)
                if on_demand
                else calling(f"studio__{name}", **arguments)
            )
    yield calling("edit_file", path="draft.md", old="on day 97.", new="on day 7.")
    yield calling("read_file", path="draft.md", offset=1, limit=150)
    yield calling("write_file", path="report.md", content=prose(200, 1))
    yield calling("send_file", path="report.md")
    yield Script("The ferry's day is put right.")


class Billing(ModelEmulator):
    def __init__(self, steps):
        super().__init__(context_window=WINDOW)
        self.steps, self.sent, self.billed, self._cached = steps, 0, 0.0, set()

    def next_script(self, call):
        digest, size, prefixes, marked = hashlib.sha256(), 0, [], []
        for block in _blocks(call.body):
            text = json.dumps(block)
            if '"cache_control"' in text or '"prompt_cache_breakpoint"' in text:
                marked.append(len(prefixes))
            text = json.dumps(json.loads(text, object_hook=_unmarked), ensure_ascii=False).encode()
            digest.update(text)
            size += len(text) // 4
            prefixes.append((size, digest.digest()))
        if call.provider == "openai" and call.body.get("prompt_cache_options", {}).get("mode") != "explicit":
            marked.append(len(prefixes) - 1)
        # Anthropic looks 20 blocks back from each breakpoint; OpenAI has no such limit.
        reach = 20 if call.provider == "anthropic" else len(prefixes)
        seen = [prefix for index in marked for prefix in prefixes[max(0, index + 1 - reach) : index + 1]]
        read = max((size for size, key in seen if key in self._cached), default=0)
        written = [prefixes[index] for index in marked if prefixes[index][0] >= SHORTEST_CACHED]
        self._cached |= {key for _, key in written}
        wrote = max([read, *(size for size, _ in written)]) - read
        self.sent += size
        self.billed += 0.1 * read + 1.25 * wrote + size - read - wrote
        last = results(call)[-1] if results(call) else None
        assert not (last or "").startswith("Error"), last
        return self.steps.send(last)


def _blocks(body):
    if "input" in body:
        return [*body["tools"], body["instructions"], *body["input"]]
    return [*body["tools"], *body["system"], *(part for each in body["messages"] for part in each["content"])]


def _unmarked(fields):
    """A breakpoint is no part of the text, though it makes a result a list of parts."""
    if isinstance(fields.get("output"), list):
        fields["output"] = fields["output"][0]["text"]
    return {key: value for key, value in fields.items() if "cache" not in key}


async def measure(provider, server, on, to_the_end):
    """Requests, tokens sent and tokens billed."""
    work = {name: name in on for name in ("on_demand", "shorten")}
    work["mcp"] = {"studio": server | {"safe": list(OUTSIDE)}}
    defaults = {"context_tokens": WINDOW}
    async with Billing(job("on_demand" in on, to_the_end)) as model:
        main = model.config(provider) | {"context_window": WINDOW, "cache": "cache" in on}
        with tempfile.TemporaryDirectory() as folder:
            async with workplace(folder, model, main=main, work=work, defaults=defaults) as stage:
                await stage.say("Mira", "Check the ferry's dates, and file them.", files={"draft.md": DRAFT})
                assert stage.showing("put right") and not model.rejected
    return len(model.requests), model.sent, model.billed


async def main():
    async with mcp_server.over_http(100) as (server, _):
        for to_the_end, provider in itertools.product((False, True), ("anthropic", "openai")):
            print(f"\n{provider}, {'reading every page of the draft' if to_the_end else 'the same calls'}")
            print("economies         requests      sent    billed  less sent  less billed")
            figures = {name: await measure(provider, server, on, to_the_end) for name, on in RUNS.items()}
            _, all_sent, all_billed = figures["all off"]
            for name, (requests, sent, billed) in figures.items():
                print(
                    f"{name:<18}{requests:>8}{sent:>10,}{billed:>10,.0f}"
                    f"{1 - sent / all_sent:>11.1%}{1 - billed / all_billed:>13.1%}"
                )


if __name__ == "__main__":
    asyncio.run(main())
