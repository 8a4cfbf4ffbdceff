"""What each model API refuses, in its own words."""

import hashlib
import json
import re
from collections.abc import Set

from tests.emulators.models_script import Call

COMMON_FIELDS = {"model", "stream", "tools", "tool_choice"}
CHAT_FIELDS = {"messages", "stream_options", "max_tokens", "temperature", "top_p", "reasoning_effort", "stop"}
FIELDS = {
    "anthropic": {
        "messages",
        "system",
        "max_tokens",
        "thinking",
        "output_config",
        "cache_control",
        "metadata",
    },
    "openai": {"input", "instructions", "max_output_tokens", "store", "include", "reasoning", "temperature"}
    | {"top_p", "prompt_cache_key", "prompt_cache_options", "metadata"},
    "deepseek": CHAT_FIELDS | {"thinking"},
    "custom": CHAT_FIELDS | {"top_k", "min_p", "max_completion_tokens"},
}
ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class Rejection(Exception):
    def __init__(
        self, status: int, message: str, code: str | None = None, *, in_stream: bool = False
    ) -> None:
        super().__init__(message)
        self.status, self.message, self.code, self.in_stream = status, message, code, in_stream


def failure(provider: str, rejection: Rejection) -> dict:
    error = {"type": ERROR_TYPES.get(rejection.status, "api_error"), "message": rejection.message}
    if provider == "anthropic":
        details = {"details": {"error_code": rejection.code}} if rejection.code else {}
        return {"type": "error", "error": error | details}
    return {"error": error | {"code": rejection.code, "param": None}}


def read_call(provider: str, body: dict) -> Call:
    system, turns = _text(body.get("system") or body.get("instructions")), []
    for item in body.get("messages") or body.get("input") or []:
        if item.get("type") == "function_call_output":
            turns.append(("tool", _text(item["output"])))
        elif item.get("role") in ("system", "developer"):
            system += _text(item["content"])
        elif "role" in item:
            results = [part for part in _parts(item.get("content")) if part["type"] == "tool_result"]
            turns += [("tool", _text(part.get("content"))) for part in results]
            if (text := _text(item.get("content"))) or not results:
                turns.append((item["role"], text))
    return Call(provider, body, system, turns)


def check(call: Call, *, api_key: str, models: Set[str], window: int) -> None:
    body, offered = call.body, call.headers.get("authorization", "").removeprefix("Bearer ")
    if offered != api_key:
        # Real providers echo the key and add a link, and neither may reach a chat.
        message = f"Incorrect API key provided: {offered}. See https://models.example/keys."
        raise Rejection(401, message, "invalid_api_key")
    if body.get("model") not in models:
        raise Rejection(404, f"The model `{body.get('model')}` does not exist.", "model_not_found")
    for name in sorted(body.keys() - COMMON_FIELDS - FIELDS[call.provider]):
        raise Rejection(400, f"{name}: Extra inputs are not permitted", "unknown_parameter")
    _require(body.get("stream") is True, "This emulator only streams.")
    _require(call.turns, "At least one message is required.")
    _require(not re.search("[\ud800-\udfff]", call.text), "The body is not valid JSON: lone surrogate.")
    {"anthropic": _check_messages, "openai": _check_responses}.get(call.provider, _check_chat)(call)
    _check_size(call, window)


def signature(body: dict, messages: list[dict]) -> str:
    """Bind an Anthropic thinking block to everything before it, cache markers aside."""
    blocks = [
        (message["role"], {key: value for key, value in part.items() if key != "cache_control"})
        for message in messages
        for part in _parts(message["content"])
    ]
    prefix = [_text(body.get("system")), body.get("tools"), blocks]
    return hashlib.sha256(json.dumps(prefix, sort_keys=True).encode()).hexdigest()


def _check_messages(call: Call) -> None:
    body, messages = call.body, call.body["messages"]
    _require("anthropic-version" in call.headers, "anthropic-version: header is required")
    _require("max_tokens" in body, "max_tokens: Field required")
    _require(body.get("thinking", {"type": "adaptive"})["type"] == "adaptive", "thinking: must be adaptive")
    _require(messages[0]["role"] == "user", "messages: the first message must use the user role")
    _require(messages[-1]["role"] == "user", "This model does not support assistant message prefill.")
    blocks = _parts(body.get("system")) + [
        part for message in messages for part in _parts(message["content"])
    ]
    marks = sum("cache_control" in holder for holder in [body, *body.get("tools", []), *blocks])
    _require(marks <= 4, f"A maximum of 4 blocks with cache_control may be provided. Found {marks}.")
    blank = any(block["type"] == "text" and not block["text"].strip() for block in blocks)
    _require(not blank, "messages: text content blocks must contain non-whitespace text")
    ids = [block["id"] for block in blocks if block["type"] == "tool_use"]
    _require(len(ids) == len(set(ids)), "`tool_use` ids must be unique")
    _require(all(re.fullmatch("[a-zA-Z0-9_-]+", i) for i in ids), "tool_use.id: String should match pattern")
    for tool in body.get("tools", ()):
        _check_schema(tool["input_schema"])
    waiting: set[str] = set()
    for index, message in enumerate(messages):
        parts = _parts(message["content"])
        _require(parts, f"messages.{index}: all messages must have non-empty content")
        answered = {part["tool_use_id"] for part in parts if part["type"] == "tool_result"}
        _require(answered == waiting, f"messages.{index}: each `tool_use` needs a `tool_result` right after")
        waiting = {part["id"] for part in parts if part["type"] == "tool_use"}
        for part in parts:
            if part["type"] == "tool_use":
                _require(isinstance(part["input"], dict), "tool_use.input: Input should be an object")
            elif part["type"] == "thinking":
                _require(
                    "cache_control" not in part, "thinking.cache_control: Extra inputs are not permitted"
                )
                _require(
                    part["signature"] == signature(body, messages[:index]),
                    "Invalid `signature`. The block is bound to a different conversation.",
                )


def _check_responses(call: Call) -> None:
    items = call.body["input"]
    made = [item["call_id"] for item in items if item.get("type") == "function_call"]
    answered = [item["call_id"] for item in items if item.get("type") == "function_call_output"]
    _require(sorted(made) == sorted(answered), "No tool output found for a function call, or the reverse.")
    _require(all(len(each) <= 64 for each in made), "call_id: string too long")
    for tool in call.body.get("tools", ()):
        _check_schema(tool["parameters"])
    _require(len(call.body.get("prompt_cache_key", "")) <= 64, "prompt_cache_key: string too long")
    for item in items:
        if item.get("type") == "reasoning":
            _require(
                item.get("encrypted_content") == "sealed", "The encrypted content could not be verified."
            )


def _check_schema(schema: dict) -> None:
    combined = schema.keys() & {"oneOf", "allOf", "anyOf"}
    _require(not combined, "input_schema does not support oneOf, allOf, or anyOf at the top level")


def _check_chat(call: Call) -> None:
    waiting: set[str] = set()
    for message in call.body["messages"]:
        if message["role"] == "tool":
            _require(message["tool_call_id"] in waiting, "A 'tool' message must answer a 'tool_calls' entry.")
            waiting.remove(message["tool_call_id"])
            continue
        _require(not waiting, "'tool_calls' must be followed by a 'tool' message for each id.")
        waiting = {made["id"] for made in message.get("tool_calls", ())}
        if call.provider == "deepseek" and call.body.get("tools") and message["role"] == "assistant":
            _require(
                "reasoning_content" in message, "The `reasoning_content` must be passed back to the API."
            )
    _require(not waiting, "'tool_calls' must be followed by a 'tool' message for each id.")


def _check_size(call: Call, window: int) -> None:
    used = call.input_tokens
    if call.provider == "anthropic":
        _require(used <= window, f"prompt is too long: {used} tokens > {window} maximum")
    elif call.provider == "openai":
        if used > window:
            message = "Your input exceeds the context window of this model. Please adjust your input."
            raise Rejection(400, message, "context_length_exceeded", in_stream=True)
    else:
        # These servers count the room for the answer too.
        asked = used + call.body.get("max_tokens", 0)
        message = (
            f"This model's maximum context length is {window} tokens. However, you requested {asked} tokens."
        )
        _require(asked <= window, message)


def _require(condition: object, message: str) -> None:
    if not condition:
        raise Rejection(400, message)


def _parts(content: str | list[dict] | None) -> list[dict]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _text(content: str | list[dict] | None) -> str:
    return "".join(part.get("text", "") for part in _parts(content))
