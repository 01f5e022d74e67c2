"""Streams as each provider sends them, and a toolkit that records what it runs."""

import json

from tool4py import Toolkit, assemble, tool

STREAMED = ["openai", "openai-responses", "anthropic", "gemini", "bedrock"]
IN_PIECES = [dialect for dialect in STREAMED if dialect != "gemini"]
THIRTY = '{"keep_days": 30}'


def run(chunks, dialect, **options):
    """What runs when a stream is assembled and answered."""
    ran = []

    @tool(parallel=False)
    def purge(keep_days: int = 0) -> None:
        ran.append(("purge", keep_days))

    @tool(parallel=False)
    def purge_logs(keep_days: int = 0) -> None:
        ran.append(("purge_logs", keep_days))

    before = json.dumps(chunks, default=repr)
    Toolkit([purge, purge_logs]).sync.respond(assemble(chunks, dialect), dialect, **options)
    assert json.dumps(chunks, default=repr) == before
    return ran


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def delta(index, id=None, name=None, arguments=None):
    call = {"index": index, "id": id, "function": {"name": name, "arguments": arguments}}
    return chunk(tool_calls=[call])


def item(arguments, id="a", name="purge", **more):
    call = {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name}
    return {**call, "arguments": arguments, **more}


def event(kind, index=0, **fields):
    return {"type": f"response.{kind}", "output_index": index, **fields}


def candidate(*parts, **fields):
    return {"candidates": [{"content": {"role": "model", "parts": list(parts)}, **fields}]}


def start(dialect, index, id, name):
    match dialect:
        case "openai":
            return delta(index, id, name, "")
        case "openai-responses":
            return event("output_item.added", index, item=item("", id, name, status="in_progress"))
        case "anthropic":
            block = {"type": "tool_use", "id": id, "name": name, "input": {}}
            return {"type": "content_block_start", "index": index, "content_block": block}
    use = {"toolUse": {"toolUseId": id, "name": name}}
    return {"contentBlockStart": {"contentBlockIndex": index, "start": use}}


def piece(dialect, index, text):
    match dialect:
        case "openai":
            return delta(index, arguments=text)
        case "openai-responses":
            return event("function_call_arguments.delta", index, delta=text)
        case "anthropic":
            added = {"type": "input_json_delta", "partial_json": text}
            return {"type": "content_block_delta", "index": index, "delta": added}
    return {
        "contentBlockDelta": {"contentBlockIndex": index, "delta": {"toolUse": {"input": text}}}
    }


def call(dialect, index, id, name, *pieces):
    """The chunks of one call."""
    if dialect == "gemini":
        sent = {"id": id, "name": name, "args": json.loads("".join(pieces) or "{}")}
        return [candidate({"functionCall": sent})]
    closing = {
        "openai-responses": [event("output_item.done", index, item=item("", id, name))],
        "anthropic": [{"type": "content_block_stop", "index": index}],
        "bedrock": [{"contentBlockStop": {"contentBlockIndex": index}}],
    }
    sent = [start(dialect, index, id, name), *(piece(dialect, index, text) for text in pieces)]
    return sent + closing.get(dialect, [])


def end(dialect, reason=None):
    match dialect:
        case "openai":
            return [chunk(reason or "tool_calls")]
        case "openai-responses":
            details = {"incomplete_details": {"reason": reason}} if reason else {}
            return [event("incomplete" if reason else "completed", response=details)]
        case "anthropic":
            return [{"type": "message_delta", "delta": {"stop_reason": reason or "tool_use"}}]
        case "gemini":
            return [candidate({"text": ""}, finishReason=reason or "STOP")]
    return [{"messageStop": {"stopReason": reason or "tool_use"}}]
