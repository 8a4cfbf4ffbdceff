"""The shell tool: the workspace goes into the sandbox, and what changed comes back."""

import re
from contextlib import suppress
from itertools import groupby

from pydantic import Field

from bot.agent.file_writing import DOCUMENTS
from bot.agent.leaf import Bench, Leaf, Result
from bot.agent.workspace import ToolError, clean

_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_NAMED = 10


class RunShell(Leaf):
    """Run a command in the workspace, in a sandbox with no network. A person must approve each one, so
    prefer the other tools. The text of x.docx or x.pdf is there as x.docx.txt or x.pdf.txt."""

    tool = "run_shell"
    command: str = Field(min_length=1, pattern=r"^[^\x00]*$")

    def describe(self) -> str:
        return f"Running {self.command}"

    async def approval(self, bench: Bench) -> str:
        return self.command

    async def run(self, bench: Bench) -> Result:
        workspace = bench.workspace
        listing = await workspace.listing()
        given = {path: await workspace.data(entry) for path, entry in listing.items()}
        for path, entry in listing.items():
            if path.lower().endswith(DOCUMENTS) and f"{path}.txt" not in given:
                with suppress(ToolError):
                    given[f"{path}.txt"] = (await workspace.text(entry)).encode()
        outcome = await bench.sandbox.run(self.command, given)
        output = _tidy(outcome.output.decode(errors="replace"))
        if outcome.stopped:
            return Result(
                "\n".join([f"Error: stopped, because {outcome.stopped}. No file changed.", *output]), True
            )

        changes: dict[str, bytes | None] = dict.fromkeys(sorted(listing.keys() - outcome.files.keys()))
        notes = _naming("Deleted", list(changes))
        written = {path: data for path, data in outcome.files.items() if given.get(path) != data}
        skipped = outcome.skipped + [path for path in written if not _fits(path)]
        written = {path: data for path, data in written.items() if _fits(path)}
        notes += _naming("Wrote", list(written)) + _naming("Not kept, as links or for their names", skipped)
        failed = outcome.code != 0
        try:
            if changes or written:
                await workspace.save(bench.reply_id, changes | written)
        except ToolError as error:
            notes, failed = [f"Error: {error}"], True
        return Result("\n".join([" ".join([f"Exit code {outcome.code}.", *notes]), *output]), failed)


def _fits(path: str) -> bool:
    try:
        return clean(path) == path
    except ToolError:
        return False


def _naming(what: str, paths: list[str]) -> list[str]:
    more = f" and {len(paths) - _NAMED} more" * (len(paths) > _NAMED)
    return [f"{what}: {', '.join(sorted(paths)[:_NAMED])}{more}."] if paths else []


def _tidy(output: str) -> list[str]:
    """Without colours, redrawn progress bars and repeats."""
    drawn = (line.rstrip("\r").rpartition("\r")[2] for line in _ESCAPES.sub("", output).rstrip().split("\n"))
    lines = []
    for line, run in groupby(drawn):
        times = sum(1 for _ in run)
        lines += [line] * times if times < 4 else [line, f"[and {times - 1:,} more like that]"]
    return lines if any(lines) else []
