"""One turn of an outside agent: its updates become a reply, and its permission requests become questions."""

import asyncio
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from time import monotonic
from typing import Any, Final

from acp import schema

from bot.models.interface import Reply, Step, Usage
from bot.models.text import ReplyWriter, storable

LONGEST_TITLE: Final = 200

ToolNews = schema.ToolCall | schema.ToolCallUpdate


class AgentTurn:
    def __init__(self, reply: Reply, hide: Callable[[str], str], *, may_ask: bool) -> None:
        self.heard = False
        """Whether the agent has shown or asked anything, after which a second try would repeat it."""
        self.final_usage: schema.Usage | None = None
        self._reply, self._hide, self._may_ask = reply, hide, may_ask
        self._writer = ReplyWriter(reply)
        self._last_heard = monotonic()
        self._calls: dict[str, dict[str, Any]] = {}
        self._message: str | None = None
        self._interrupted = False  # A tool call came since the last text.
        self._counted = False
        self._questions: set[asyncio.Task[bool]] = set()
        self._one_question = asyncio.Lock()

    @property
    def silence(self) -> float:
        """Seconds for which the agent has kept us waiting. While a question is open, it waits for us."""
        return 0 if self._questions else monotonic() - self._last_heard

    def begin(self) -> None:
        self._last_heard = monotonic()

    def take(self, update: object) -> None:
        """Never awaits, because the SDK runs handlers side by side and would reorder them."""
        self._last_heard = monotonic()
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)) if text:
                self._write(text, update.message_id)
            case schema.AgentThoughtChunk(content=schema.TextContentBlock(text=text)):
                self._writer.write_reasoning(text)
            case schema.ToolCallStart() | schema.ToolCallProgress():
                self._note(update)
            case schema.TokenUsage(usage=usage):
                self._count(usage)
            case schema.UsageUpdateBase(used=used) if used and not self._counted:
                # Only the size of its context, which is what the turn's last request read.
                self._reply.usage = Usage(used)

    async def permit(
        self, call: schema.ToolCallUpdate, options: Sequence[schema.PermissionOption]
    ) -> schema.RequestPermissionResponse:
        known = self._note(call)
        # "Always" would let one person's answer stand for actions that nobody saw.
        if not self._may_ask or not any(option.kind == "allow_once" for option in options):
            return answer(options, "reject_once")
        question = asyncio.create_task(self._ask(_visible(self._hide(_describe(known)))))
        self._questions.add(question)
        try:
            await asyncio.wait([question])
        finally:
            question.cancel()
            self._questions.discard(question)
            self._last_heard = monotonic()
        if question.cancelled():
            return answer(options, None)
        return answer(options, "allow_once" if question.result() else "reject_once")

    def finish(self) -> None:
        self._writer.finish()
        if self.final_usage and not self._counted:
            self._count(self.final_usage)

    def close(self) -> None:
        """However the turn ended, leave no question open and no step running."""
        for question in self._questions:
            question.cancel()
        for step in self._reply.steps:
            if step.status in ("pending", "in_progress"):
                self._show(replace(step, status="failed"))

    async def _ask(self, question: str) -> bool:
        async with self._one_question:
            return await self._reply.approve(question)

    def _write(self, text: str, message: str | None) -> None:
        new_message = self._interrupted or (self._message and message and message != self._message)
        if new_message and not self._reply.text.endswith("\n\n"):
            self._writer.write("\n\n")
        self.heard, self._message, self._interrupted = True, message, False
        self._writer.write(text)

    def _note(self, call: ToolNews) -> dict[str, Any]:
        self.heard = True
        self._interrupted |= call.tool_call_id not in self._calls
        known = self._calls.setdefault(call.tool_call_id, {})
        known |= {key: value for key, value in call if value and key != "raw_output"}
        title = " ".join(self._hide(_title(known)).split())[:LONGEST_TITLE]
        self._show(Step(storable(call.tool_call_id), storable(title), known.get("status", "pending")))
        return known

    def _show(self, step: Step) -> None:
        steps = self._reply.steps
        place = next((index for index, old in enumerate(steps) if old.id == step.id), len(steps))
        if steps[place : place + 1] != [step]:
            steps[place : place + 1] = [step]
            self._reply.on_text()

    def _count(self, usage: schema.Usage) -> None:
        before = (self._counted and self._reply.usage) or Usage()
        output = usage.output_tokens or 0
        self._counted = True
        self._reply.usage = Usage(
            before.input_tokens + max(0, usage.total_tokens - output),
            before.output_tokens + output,
            before.cache_read_tokens + (usage.cached_read_tokens or 0),
            before.cache_write_tokens + (usage.cached_write_tokens or 0),
        )


def answer(options: Sequence[schema.PermissionOption], kind: str | None) -> schema.RequestPermissionResponse:
    """Pick by kind, since ids differ from agent to agent. With no such option, the request is cancelled."""
    for option in options:
        if option.kind == kind:
            picked = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
            return schema.RequestPermissionResponse(outcome=picked)
    return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))


def _title(call: dict[str, Any]) -> str:
    return str(call.get("title") or call.get("name") or call.get("kind") or "tool")


def _describe(call: dict[str, Any]) -> str:
    """Agents put the command in different fields, so all of them are shown, and none is shortened."""
    lines, given = [_title(call)], call.get("raw_input", {})
    for key, value in given.items() if isinstance(given, dict) else [("input", given)]:
        lines.append(f"{key}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}")
    lines += [f"file: {location.path}" for location in call.get("locations", ())]
    for part in call.get("content", ()):
        match part:
            case schema.ContentToolCallContent(content=schema.TextContentBlock(text=text)):
                lines.append(text)
            case schema.FileEditToolCallContent(path=path, old_text=old, new_text=new):
                lines.append(f"in {path}, replace:\n{old}\nwith:\n{new}" if old else f"write {path}:\n{new}")
    return "\n".join(dict.fromkeys(lines))


def _visible(text: str) -> str:
    """Spell out characters that could hide or reorder part of a command on screen."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)
