"""Tools that change the workspace, or send from it."""

import posixpath

from pydantic import Field

from bot.agent.leaf import Bench, Leaf, Result
from bot.agent.workspace import MB, ToolError, clean, line_count, plain_text, size_text

DOCUMENTS = (".docx", ".pdf")


class WriteFile(Leaf):
    """Create or replace a text file. Folders are made as needed."""

    tool = "write_file"
    path: str
    content: str
    append: bool = False

    def describe(self) -> str:
        return f"Writing {self.path}"

    async def run(self, bench: Bench) -> Result:
        path, text, workspace = clean(self.path), self.content, bench.workspace
        if path.lower().endswith(DOCUMENTS):
            raise ToolError("write_file writes plain text, so name the file .md or .txt.")
        if self.append and (entry := (await workspace.listing()).get(path)):
            text = await workspace.text(entry) + text
        await workspace.save(bench.reply_id, {path: (data := text.encode())})
        return Result(f"Wrote {path} ({size_text(len(data))}; last line {line_count(text)}).")


class EditFile(Leaf):
    """Replace exact text in a file. `old` must occur once, unless `replace_all`."""

    tool = "edit_file"
    path: str
    old: str = Field(min_length=1)
    new: str
    replace_all: bool = False

    def describe(self) -> str:
        return f"Editing {self.path}"

    async def run(self, bench: Bench) -> Result:
        workspace = bench.workspace
        entry = await workspace.find(self.path)
        path, text, remark = entry.path, await workspace.text(entry), ""
        if path.lower().endswith(DOCUMENTS) and plain_text(await workspace.data(entry)) is None:
            path = f"{posixpath.splitext(path)[0]}.md"
            remark = f" It is a text copy, since {entry.path} cannot be changed; edit the copy from now on."
            if path in await workspace.listing():
                raise ToolError(f"{entry.path} cannot be changed, and {path} exists already; edit that.")
        if not (times := text.count(self.old)):
            raise ToolError(
                f"`old` is not in {entry.path}; copy it exactly, with its spaces and quote marks."
            )
        if times > 1 and not self.replace_all:
            raise ToolError(f"`old` occurs {times} times; add the text around it, or set replace_all.")
        if times * (len(self.new) - len(self.old)) > (megabytes := workspace.settings.workspace_mb) * MB:
            raise ToolError(f"Nothing was saved, because the workspace holds at most {megabytes:g} MB.")
        await workspace.save(bench.reply_id, {path: text.replace(self.old, self.new).encode()})
        line = text.count("\n", 0, text.index(self.old)) + 1
        where = f"at line {line}" if times == 1 else f"in {times} places, from line {line}"
        return Result(f"Edited {path} {where}.{remark}")


class MoveFile(Leaf):
    """Move or rename a file or folder. `to` is its whole new path."""

    tool = "move_file"
    path: str
    to: str

    def describe(self) -> str:
        return f"Moving {self.path}"

    async def run(self, bench: Bench) -> Result:
        workspace, source, target = bench.workspace, clean(self.path), clean(self.to)
        if not source:
            raise ToolError("Name a file or folder to move.")
        if self.to.endswith("/") or not target:
            target = posixpath.join(target, posixpath.basename(source))
        moved = {target + entry.path.removeprefix(source): entry for entry in await workspace.under(source)}
        if taken := moved.keys() & (await workspace.listing()).keys():
            raise ToolError(f"{min(taken)} exists already; delete it first, or choose another name.")
        changes: dict[str, bytes | None] = dict.fromkeys(entry.path for entry in moved.values())
        changes |= {path: await workspace.data(entry) for path, entry in moved.items()}
        await workspace.save(bench.reply_id, changes)
        return Result(f"Moved {source} to {target}.")


class DeleteFile(Leaf):
    """Delete one file."""

    tool = "delete_file"
    path: str

    def describe(self) -> str:
        return f"Deleting {self.path}"

    async def run(self, bench: Bench) -> Result:
        entry = await bench.workspace.find(self.path)
        await bench.workspace.save(bench.reply_id, {entry.path: None})
        return Result(f"Deleted {entry.path}.")


class SendFile(Leaf):
    """Post a workspace file in the chat."""

    tool = "send_file"
    path: str

    def describe(self) -> str:
        return f"Sending {self.path}"

    async def run(self, bench: Bench) -> Result:
        file = await bench.workspace.file(self.path)
        if not file.data:
            raise ToolError(f"{file.name} is empty, so it cannot be sent.")
        if len(file.data) > bench.file_bytes:
            raise ToolError(f"{file.name} is over this chat's limit of {size_text(bench.file_bytes)}.")
        return Result(f"Sent {file.name} ({size_text(len(file.data))}).", file=file)
