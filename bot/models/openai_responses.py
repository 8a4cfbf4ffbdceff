"""OpenAI's Responses API, used without state: nothing is stored, and each request holds the whole story."""

import hashlib
import itertools
import re
from typing import Final

import openai

from bot.models.call_ids import with_accepted_ids
from bot.models.failures import Failure
from bot.models.interface import Ending, Prompt, Reply, Tool, ToolCall, Turn, Usage
from bot.models.streaming import Decoder, Json, StreamingModel
from bot.models.text import ReplyWriter

REASONING_DELTAS: Final = frozenset(
    {"response.reasoning_summary_text.delta", "response.reasoning_text.delta"}
)

# Models before gpt-5.6 cache any prefix, free of charge, and know no breakpoints or cache options.
OLDER_MODELS: Final = re.compile(r"gpt-4|gpt-5(\.[0-5])?(-|$)|o\d")


class ResponsesDecoder(Decoder):
    def __init__(self, reply: Reply, writer: ReplyWriter) -> None:
        super().__init__(reply, writer)
        self._items: list[Json] = []
        self._refused = False

    def feed(self, event: Json) -> bool:
        kind = event.get("type")
        if kind == "response.output_text.delta":
            self.writer.write(event["delta"])
        elif kind in REASONING_DELTAS:
            self.writer.write_reasoning(event["delta"])
        elif kind == "response.reasoning_summary_part.added":
            self.writer.write_reasoning("\n\n")
        elif kind == "response.refusal.delta":
            self._refused = True
            self.writer.write(event["delta"])
        elif kind == "response.output_item.added":
            if event["item"]["type"] == "message" and self.reply.text:
                self.writer.write("\n\n")
        elif kind == "response.output_item.done":
            # Only here, not when the item is added, is its encrypted reasoning complete.
            self._items.append(event["item"])
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            self._end(kind, event["response"])
            return True
        elif kind == "error" or event.get("error"):
            raise Failure.reported(event)
        return False

    def _end(self, kind: str, response: Json) -> None:
        if usage := response.get("usage"):
            details = usage.get("input_tokens_details") or {}
            self.reply.usage = Usage(
                input_tokens=usage.get("input_tokens") or 0,
                output_tokens=usage.get("output_tokens") or 0,
                cache_read_tokens=details.get("cached_tokens") or 0,
                cache_write_tokens=details.get("cache_write_tokens") or 0,
            )
        if kind == "response.failed":
            raise Failure.reported(response.get("error"))
        if self._refused or (response.get("incomplete_details") or {}).get("reason") == "content_filter":
            self.ending = Ending.REFUSED
        else:
            self.ending = Ending.DONE if kind == "response.completed" else Ending.LENGTH

    def tool_calls(self) -> list[ToolCall]:
        calls = (item for item in self._items if item["type"] == "function_call")
        return [ToolCall(call["call_id"], call["name"], call["arguments"] or "{}") for call in calls]

    def native_items(self) -> list[Json]:
        return self._items


class OpenAIResponses(StreamingModel):
    sdk = openai
    path = "/responses"
    decoder = ResponsesDecoder

    def body(self, prompt: Prompt) -> Json:
        settings = self.settings
        reasoning = {"effort": settings.effort, "summary": "auto" if settings.reasoning_summary else None}
        return {
            "model": settings.model,
            "instructions": prompt.system if prompt.system.strip() else None,
            "input": self._input(prompt),
            "tools": [_tool(tool) for tool in prompt.tools] or None,
            "include": ["reasoning.encrypted_content"] if prompt.tools else None,
            "stream": True,
            "store": False,
            "max_output_tokens": self.output_tokens(prompt),
            "temperature": settings.temperature,
            "top_p": settings.top_p,
            "reasoning": {key: value for key, value in reasoning.items() if value} or None,
            **self._cache_fields(prompt),
        }

    def _input(self, prompt: Prompt) -> list[Json]:
        turns = with_accepted_ids(prompt.turns)
        items = [item for turn in turns for item in self.native_items(turn) or _items(turn)]
        if self.settings.cache and not OLDER_MODELS.match(self.settings.model):
            # The implicit breakpoint falls after the tail, where the next request will differ. So mark
            # where this request's history ends, and where the previous one's did.
            from_users = (item for item in reversed(items) if item.get("role") == "user")
            for message in itertools.islice(from_users, 2):
                message["content"][-1]["prompt_cache_breakpoint"] = {"mode": "explicit"}
            # In a run of tool calls, those two places are the last results of its last two rounds.
            backwards = itertools.groupby(
                reversed(items), lambda item: item["type"] == "function_call_output"
            )
            round_ends = (next(results) for are_results, results in backwards if are_results)
            for result in itertools.islice(round_ends, 2):
                result["output"][-1]["prompt_cache_breakpoint"] = {"mode": "explicit"}
        if prompt.tail.strip():
            if items[-1].get("role") != "user":
                items.append({"type": "message", "role": "user", "content": []})
            items[-1]["content"].append({"type": "input_text", "text": f"\n\n{prompt.tail}"})
        return items

    def _cache_fields(self, prompt: Prompt) -> Json:
        settings, key, fields = self.settings, prompt.cache_key, dict[str, object]()
        if settings.cache and key:
            # Hashed, so that it fits the length limit and tells the provider nothing.
            fields["prompt_cache_key"] = hashlib.sha256(key.encode(errors="replace")).hexdigest()[:32]
        if OLDER_MODELS.match(settings.model):
            return fields
        if not settings.cache:
            # Caching is on unless breakpoints are explicit and there are none.
            fields["prompt_cache_options"] = {"mode": "explicit"}
        elif settings.long_cache or prompt.pauses_between(1800, 43_200):
            fields["prompt_cache_options"] = {"ttl": "12h"}
        return fields


def _items(turn: Turn) -> list[Json]:
    if turn.role == "tool":
        output = [{"type": "input_text", "text": turn.marked_text}]
        return [{"type": "function_call_output", "call_id": turn.answers, "output": output}]
    if turn.role == "user":
        parts = [{"type": "input_image", "image_url": image.url, "detail": "auto"} for image in turn.images]
        parts.append({"type": "input_text", "text": turn.text})
        return [{"type": "message", "role": "user", "content": parts}]
    items = [{"type": "message", "role": turn.role, "content": turn.text}] if turn.text else []
    for call in turn.tool_calls:
        items.append(
            {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
        )
    return items


def _tool(tool: Tool) -> Json:
    # Strict mode is this API's default, and it refuses schemas that have optional parameters.
    described = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "strict": False, **described}
