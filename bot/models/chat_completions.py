"""Chat Completions: DeepSeek, and every server that is compatible with OpenAI."""

from typing import Final

import openai

from bot.models.failures import Cause, Failure
from bot.models.interface import Ending, Prompt, Reply, Tool, ToolCall, Turn, Usage
from bot.models.streaming import Decoder, Json, StreamingModel, size_in
from bot.models.text import ReplyWriter

ENDINGS: Final = {"length": Ending.LENGTH, "content_filter": Ending.REFUSED}
# How OpenRouter and DeepSeek report a failure in mid-reply.
FAILED: Final = frozenset({"error", "insufficient_system_resource"})


class ChatDecoder(Decoder):
    def __init__(self, reply: Reply, writer: ReplyWriter) -> None:
        super().__init__(reply, writer)
        self._calls: list[dict[str, str]] = []
        self._by_index: dict[int | None, dict[str, str]] = {}
        self._native: Json = {}
        self._refused = False

    def feed(self, event: Json) -> bool:
        if event.get("error") or event.get("object") == "error":
            raise Failure.reported(event)
        if choices := event.get("choices"):
            choice = choices[0]
            if delta := choice.get("delta"):
                content = delta.get("content")
                if not content or len(delta) > 1:
                    self._read_other_fields(delta)
                if content:
                    self.writer.write(content)
            if reason := choice.get("finish_reason"):
                if reason in FAILED:
                    raise Failure(Cause.SERVER)
                self.ending = Ending.REFUSED if self._refused else ENDINGS.get(reason, Ending.DONE)
        if usage := event.get("usage"):
            self.reply.usage = _usage(usage)
            return self.ending is not None
        return False

    def _read_other_fields(self, delta: Json) -> None:
        if thought := delta.get("reasoning_content"):
            self._native["reasoning_content"] = self._native.get("reasoning_content", "") + thought
        if thought := thought or delta.get("reasoning"):
            self.writer.write_reasoning(thought)
        if details := delta.get("reasoning_details"):
            self._native.setdefault("reasoning_details", []).extend(details)
        if refusal := delta.get("refusal"):
            self._refused = True
            self.writer.write(refusal)
        for piece in delta.get("tool_calls") or ():
            function, index = piece.get("function") or {}, piece.get("index")
            call = self._by_index.get(index)
            # Some servers give all calls the same index, or none, so that only the id tells them apart.
            if call is None or (function.get("name") and (piece.get("id") or call["id"]) != call["id"]):
                call = self._by_index[index] = {"id": f"call_{index}", "name": "", "arguments": ""}
                self._calls.append(call)
            call["id"] = piece.get("id") or call["id"]
            call["name"] = function.get("name") or call["name"]
            call["arguments"] += function.get("arguments") or ""

    def tool_calls(self) -> list[ToolCall]:
        return [ToolCall(call["id"], call["name"], call["arguments"] or "{}") for call in self._calls]

    def native_items(self) -> list[Json]:
        return [self._native]


class ChatCompletions(StreamingModel):
    sdk = openai
    path = "/chat/completions"
    decoder = ChatDecoder

    def body(self, prompt: Prompt) -> Json:
        settings = self.settings
        messages = [{"role": "system", "content": prompt.system}] if prompt.system.strip() else []
        messages += [self._message(turn, bool(prompt.tools)) for turn in prompt.turns]
        if prompt.tail.strip():
            _append_tail(messages, prompt.tail)
        return {
            "model": settings.model,
            "messages": messages,
            "tools": [_tool(tool) for tool in prompt.tools] or None,
            "stream": True,
            "stream_options": {"include_usage": True},
            "max_tokens": self._max_tokens(prompt),
            "temperature": settings.temperature,
            "top_p": settings.top_p,
            "reasoning_effort": settings.effort,
        }

    async def window(self) -> int | None:
        """As llama.cpp, vLLM and OpenRouter list it. Ollama says nothing, and is caught when it truncates."""
        listing = await self._connection.look_up("/models") if self.settings.provider == "custom" else None
        models = listing.get("data") if isinstance(listing, dict) else None
        for model in models if isinstance(models, list) else ():
            if isinstance(model, dict) and self.settings.model in (model.get("id"), ""):
                return size_in(model.get("meta"), "n_ctx") or size_in(
                    model, "max_model_len", "context_length"
                )
        return None

    def _max_tokens(self, prompt: Prompt) -> int | None:
        settings = self.settings
        if "max_completion_tokens" in settings.extra_body:
            return None
        # Many servers count the cap against the window, so a guess could overflow a small one by itself.
        if settings.provider == "custom" and not (settings.max_output_tokens or settings.context_window):
            return prompt.max_output_tokens
        return self.output_tokens(prompt)

    def _message(self, turn: Turn, with_tools: bool) -> Json:
        message: Json = {"role": turn.role, "content": turn.marked_text}
        if turn.role == "user" and turn.images:
            parts: list[Json] = [{"type": "image_url", "image_url": {"url": i.url}} for i in turn.images]
            message["content"] = [*parts, {"type": "text", "text": turn.text}]
        elif turn.role == "tool":
            message["tool_call_id"] = turn.answers
        elif turn.role == "assistant" and (with_tools or turn.tool_calls):
            if turn.tool_calls:
                message["tool_calls"] = [_call(call) for call in turn.tool_calls]
            if self.settings.provider == "deepseek":
                message["reasoning_content"] = ""  # Required of every reply once there are tools.
            for fields in self.native_items(turn) or ():
                message |= fields
        return message


def _append_tail(messages: list[Json], tail: str) -> None:
    # Many chat templates refuse two user messages in a row.
    last = messages[-1]
    if last["role"] != "user":
        messages.append({"role": "user", "content": tail})
    elif isinstance(last["content"], str):
        last["content"] += f"\n\n{tail}"
    else:
        last["content"][-1]["text"] += f"\n\n{tail}"


def _tool(tool: Tool) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def _call(call: ToolCall) -> Json:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}


def _usage(usage: Json) -> Usage:
    details = usage.get("prompt_tokens_details") or {}
    return Usage(
        input_tokens=usage.get("prompt_tokens") or 0,
        output_tokens=usage.get("completion_tokens") or 0,
        cache_read_tokens=details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0,
        cache_write_tokens=details.get("cache_write_tokens") or 0,
    )
