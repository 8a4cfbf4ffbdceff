"""Anthropic's Messages API."""

from dataclasses import replace
from typing import Final
from urllib.parse import quote

import anthropic
import orjson

from bot.models.call_ids import with_accepted_ids
from bot.models.failures import Cause, Failure
from bot.models.interface import Ending, Image, Prompt, Reply, Tool, ToolCall, Turn, Usage
from bot.models.providers import Endpoint
from bot.models.settings import ModelSettings
from bot.models.streaming import Decoder, Json, StreamingModel, size_in
from bot.models.text import ReplyWriter

ENDINGS: Final = {
    "max_tokens": Ending.LENGTH,
    "model_context_window_exceeded": Ending.LENGTH,
    "pause_turn": Ending.LENGTH,
    "refusal": Ending.REFUSED,
}
STALE_KEPT: Final = 10_000


class MessagesDecoder(Decoder):
    def __init__(self, reply: Reply, writer: ReplyWriter) -> None:
        super().__init__(reply, writer)
        self._blocks: dict[int, Json] = {}
        self._pieces: dict[int, list[str]] = {}  # Of each block's text, thinking or tool input.
        self._counts: Json = {}

    def feed(self, event: Json) -> bool:
        kind = event.get("type")
        if kind == "content_block_delta":
            delta, index = event["delta"], event["index"]
            if piece := delta.get("text"):
                self.writer.write(piece)
            elif piece := delta.get("thinking"):
                self.writer.write_reasoning(piece)
            elif signature := delta.get("signature"):
                self._blocks[index]["signature"] = signature
            self._pieces[index].append(piece or delta.get("partial_json") or "")
        elif kind == "content_block_start":
            self._start_block(event["index"], event["content_block"])
        elif kind == "message_start":
            self._count(event["message"].get("usage"))
        elif kind == "message_delta":
            self._count(event.get("usage"))
            if reason := event["delta"].get("stop_reason"):
                if reason == "schema_enforcement_failed":
                    raise Failure(Cause.SERVER, "its reply did not fit the required schema")
                self.ending = ENDINGS.get(reason, Ending.DONE)
        elif kind == "message_stop":
            self.ending = self.ending or Ending.DONE
            return True
        elif kind == "error" or event.get("error"):
            raise Failure.reported(event)
        return False

    def _start_block(self, index: int, block: Json) -> None:
        opening = block.get("text") or block.get("thinking") or ""
        self._blocks[index], self._pieces[index] = block, [opening]
        if block["type"] == "text":
            self.writer.write(opening)
        elif block["type"] == "thinking":
            self.writer.write_reasoning("\n\n" + opening)

    def _count(self, usage: Json | None) -> None:
        if not usage:
            return
        counts = self._counts
        counts.update((key, value) for key, value in usage.items() if value is not None)
        read, written = counts.get("cache_read_input_tokens", 0), counts.get("cache_creation_input_tokens", 0)
        # Anthropic's input count leaves out whatever touched the cache.
        total = counts.get("input_tokens", 0) + read + written
        self.reply.usage = Usage(total, counts.get("output_tokens", 0), read, written)

    def tool_calls(self) -> list[ToolCall]:
        return [
            ToolCall(block["id"], block["name"], "".join(self._pieces[index]) or "{}")
            for index, block in self._blocks.items()
            if block["type"] == "tool_use"
        ]

    def native_items(self) -> list[Json]:
        items = []
        for index, block in self._blocks.items():
            kind, written = block["type"], "".join(self._pieces[index])
            if kind == "tool_use":
                block["input"] = _arguments(written)
            elif kind in ("text", "thinking"):
                block[kind] = written
            if kind != "text" or written.strip():
                items.append(block)
        return items


class AnthropicMessages(StreamingModel):
    sdk = anthropic
    path = "/v1/messages"
    decoder = MessagesDecoder

    def __init__(self, name: str, settings: ModelSettings, endpoint: Endpoint) -> None:
        super().__init__(name, settings, endpoint)
        self._stale: dict[int, None] = {}

    def body(self, prompt: Prompt) -> Json:
        settings = self.settings
        system: list[Json] = [{"type": "text", "text": prompt.system}] if prompt.system.strip() else []
        messages = self._messages(prompt)
        if settings.cache:
            lasting = settings.long_cache or prompt.pauses_between(300, 3600)
            marker = {"type": "ephemeral", "ttl": "1h"} if lasting else {"type": "ephemeral"}
            # Roles alternate, so the previous request ended two messages before this one. It needs its own
            # breakpoint because each looks back only 20 blocks, and a round of tool calls can add more.
            for blocks in filter(None, [system, *(message["content"] for message in messages[:-4:-2])]):
                blocks[-1] = blocks[-1] | {"cache_control": marker}
        if prompt.tail.strip():
            messages[-1]["content"].append({"type": "text", "text": f"\n\n{prompt.tail}"})
        return {
            "model": settings.model,
            "system": system or None,
            "messages": messages,
            "tools": [_tool(tool) for tool in prompt.tools] or None,
            "stream": True,
            "max_tokens": self.output_tokens(prompt),
            "output_config": {"effort": settings.effort} if settings.effort else None,
            "thinking": {"type": "adaptive", "display": "summarized"} if settings.reasoning_summary else None,
        }

    async def window(self) -> int | None:
        described = await self._connection.look_up(f"/v1/models/{quote(self.settings.model, safe='')}")
        return size_in(described, "max_input_tokens")

    def amend(self, prompt: Prompt, failure: Failure) -> Prompt | None:
        stale = "bound to a different conversation" in failure.detail
        if stale and any(turn.native for turn in prompt.turns):
            # Remembered, or each later round of the run would be refused once too.
            signatures = (_signature(self.native_items(turn) or []) for turn in prompt.turns)
            self._stale = dict.fromkeys([*self._stale, *filter(None, signatures)][-STALE_KEPT:])
            return replace(prompt, turns=[replace(turn, native=None) for turn in prompt.turns])
        return None

    def _messages(self, prompt: Prompt) -> list[Json]:
        # A thinking block is valid only while all that came before it is unchanged, which an edit or a
        # summary breaks. Only the tool calls since the last user turn need theirs, so no others are sent.
        turns = with_accepted_ids(prompt.turns)
        # A user turn right after a result is steering, which is part of the same run.
        openings = (i for i in reversed(range(len(turns))) if turns[i].role == "user")
        last_user = next((i for i in openings if turns[i - 1].role != "tool" or not i), -1)
        messages: list[Json] = []
        for index, turn in enumerate(turns):
            native = self.native_items(turn) if index > last_user else None
            blocks = list(native) if native and _signature(native) not in self._stale else _blocks(turn)
            role = "assistant" if turn.role == "assistant" else "user"
            if messages and messages[-1]["role"] == role:
                messages[-1]["content"] += blocks
            elif blocks:
                messages.append({"role": role, "content": blocks})
        return messages


def _signature(blocks: list[Json]) -> int | None:
    sealed = (block.get("signature") or block.get("data") for block in blocks)
    return next((hash(seal) for seal in sealed if seal), None)


def _blocks(turn: Turn) -> list[Json]:
    if turn.role == "tool":
        result: Json = {"type": "tool_result", "tool_use_id": turn.answers}
        if turn.is_error:
            # The API refuses an error that has no content.
            return [result | {"content": turn.text if turn.text.strip() else "Error", "is_error": True}]
        return [result | {"content": turn.text} if turn.text.strip() else result]
    blocks = [_image(image) for image in turn.images] if turn.role == "user" else []
    if turn.text.strip():
        blocks.append({"type": "text", "text": turn.text})
    for call in turn.tool_calls:
        blocks.append(
            {"type": "tool_use", "id": call.id, "name": call.name, "input": _arguments(call.arguments)}
        )
    return blocks


def _image(image: Image) -> Json:
    return {
        "type": "image",
        "source": {"type": "base64", "media_type": image.media_type, "data": image.encoded},
    }


def _arguments(written: str) -> Json:
    """The API takes only an object, even to replay a call whose arguments were malformed."""
    try:
        arguments = orjson.loads(written)
    except orjson.JSONDecodeError:
        return {}
    return arguments if isinstance(arguments, dict) else {}


def _tool(tool: Tool) -> Json:
    return {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
