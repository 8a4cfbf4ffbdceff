"""A script as the events of each model API.

Each event comes with its kind: a "word" of the text, part of the "end" that a fault withholds, or "other".
"""

from collections.abc import Iterator

from tests.emulators.models_rules import signature
from tests.emulators.models_script import Call, Script

Events = Iterator[tuple[str, dict | str]]


def messages_events(call: Call, script: Script) -> Events:
    def start(block: dict) -> dict:
        return {"type": "content_block_start", "index": index, "content_block": block}

    def delta(kind: str, **change: str) -> dict:
        return {"type": "content_block_delta", "index": index, "delta": {"type": kind, **change}}

    usage = {
        "input_tokens": call.input_tokens - script.cached_tokens,
        "cache_read_input_tokens": script.cached_tokens,
        "cache_creation_input_tokens": 0,
        "output_tokens": 1,
    }
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": call.body["model"]}
    yield "other", {"type": "message_start", "message": message | {"content": [], "usage": usage}}
    yield "other", {"type": "ping"}
    index = 0
    if script.reasoning:
        yield "other", start({"type": "thinking", "thinking": "", "signature": ""})
        for half in _halves(script.reasoning):
            yield "other", delta("thinking_delta", thinking=half)
        yield "other", delta("signature_delta", signature=signature(call.body, call.body["messages"]))
        yield "other", {"type": "content_block_stop", "index": index}
        index += 1
    if script.words:
        yield "other", start({"type": "text", "text": ""})
        for word in script.words:
            yield "word", delta("text_delta", text=word)
        yield "other", {"type": "content_block_stop", "index": index}
        index += 1
    for made in script.tool_calls:
        yield "other", start({"type": "tool_use", "id": made.id, "name": made.name, "input": {}})
        for half in _halves(made.arguments):
            yield "other", delta("input_json_delta", partial_json=half)
        yield "other", {"type": "content_block_stop", "index": index}
        index += 1
    done = "tool_use" if script.tool_calls else "end_turn"
    stop = {"stop_reason": {"done": done, "length": "max_tokens", "refused": "refusal"}[script.ending]}
    yield "end", {"type": "message_delta", "delta": stop, "usage": {"output_tokens": len(script.words)}}
    yield "end", {"type": "message_stop"}


def responses_events(call: Call, script: Script) -> Events:
    def item_event(stage: str, item: dict) -> dict:
        return {"type": f"response.output_item.{stage}", "output_index": len(output), "item": item}

    def delta(kind: str, text: str, **place: int) -> dict:
        return {"type": f"response.{kind}.delta", "output_index": len(output), "delta": text, **place}

    output: list[dict] = []
    response = {"id": "resp_1", "object": "response", "model": call.body["model"]}
    yield (
        "other",
        {"type": "response.created", "response": response | {"status": "in_progress", "output": []}},
    )
    if script.reasoning:
        item = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "unfinished"}
        yield "other", item_event("added", item)
        for half in _halves(script.reasoning):
            yield "other", delta("reasoning_summary_text", half, summary_index=0)
        item |= {
            "summary": [{"type": "summary_text", "text": script.reasoning}],
            "encrypted_content": "sealed",
        }
        yield "other", item_event("done", item)
        output.append(item)
    if script.words:
        phase = "commentary" if script.tool_calls else "final_answer"
        item = {"type": "message", "id": "msg_1", "role": "assistant", "phase": phase, "content": []}
        yield "other", item_event("added", item | {"status": "in_progress"})
        for word in script.words:
            yield "word", delta("output_text", word, content_index=0)
        part = {"type": "output_text", "text": "".join(script.words), "annotations": []}
        item |= {"status": "completed", "content": [part]}
        yield "other", item_event("done", item)
        output.append(item)
    for made in script.tool_calls:
        item = {"type": "function_call", "id": f"fc_{made.id}", "call_id": made.id, "name": made.name}
        yield "other", item_event("added", item | {"arguments": ""})
        for half in _halves(made.arguments):
            yield "other", delta("function_call_arguments", half)
        item |= {"arguments": made.arguments}
        yield "other", item_event("done", item)
        output.append(item)
    reason = {"length": "max_output_tokens", "refused": "content_filter"}.get(script.ending)
    response |= {
        "status": "incomplete" if reason else "completed",
        "incomplete_details": {"reason": reason} if reason else None,
        "output": output,
        "usage": {
            "input_tokens": call.input_tokens,
            "input_tokens_details": {"cached_tokens": script.cached_tokens, "cache_write_tokens": 0},
            "output_tokens": len(script.words),
        },
    }
    yield "end", {"type": f"response.{response['status']}", "response": response}


def chat_events(call: Call, script: Script) -> Events:
    chunk = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": call.body["model"]}

    def delta(finish: str | None = None, **change: object) -> dict:
        return chunk | {"choices": [{"index": 0, "delta": change, "finish_reason": finish}]}

    yield "other", delta(role="assistant", content="")
    field = "reasoning_content" if call.provider == "deepseek" else "reasoning"
    for half in _halves(script.reasoning):
        yield "other", delta(content=None, **{field: half})
    for word in script.words:
        yield "word", delta(content=word)
    for index, made in enumerate(script.tool_calls):
        opening = {"index": index, "id": made.id, "type": "function", "function": {"name": made.name}}
        yield "other", delta(tool_calls=[opening])
        for half in _halves(made.arguments):
            yield "other", delta(tool_calls=[{"index": index, "function": {"arguments": half}}])
    done = "tool_calls" if script.tool_calls else "stop"
    yield "end", delta({"done": done, "length": "length", "refused": "content_filter"}[script.ending])
    if call.body.get("stream_options", {}).get("include_usage"):
        usage = {
            "prompt_tokens": call.input_tokens,
            "prompt_tokens_details": {"cached_tokens": script.cached_tokens},
            "completion_tokens": len(script.words),
        }
        yield "end", chunk | {"choices": [], "usage": usage}
    yield "end", "[DONE]"


STREAMS = {
    "anthropic": messages_events,
    "openai": responses_events,
    "deepseek": chat_events,
    "custom": chat_events,
}


def error_event(provider: str, message: str, code: str | None) -> dict:
    if provider == "anthropic":
        return {"type": "error", "error": {"type": code or "overloaded_error", "message": message}}
    if provider == "openai":
        return {"type": "error", "code": code or "server_error", "message": message, "param": None}
    return {"error": {"type": "server_error", "code": code, "message": message}}


def _halves(text: str) -> list[str]:
    middle = len(text) // 2
    return [half for half in (text[:middle], text[middle:]) if half]
