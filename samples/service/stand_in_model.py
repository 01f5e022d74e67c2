"""A stand-in for a language model, so that the service runs with no key."""

import json
import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from tool4py import Audio, Dialect, File, Image, Text, ToolCall
from tool4py.agent import Completion, Event, Usage
from tool4py.extend import write_user_message


class StandInModel:
    """Calls a tool for each line such as ``get_order {"order": "A-1"}``, and repeats the results.

    It understands nothing else, and answers any other message with the tools that it was given.
    """

    dialect: Dialect | str = "openai"

    def user_message(self, content: Sequence[Text | Image | File | Audio], /) -> Any:
        return write_user_message(content, self.dialect)

    async def complete(
        self,
        instructions: str,
        messages: Sequence[Any],
        tools: list[Any],
        emit: Callable[[Event], Awaitable[None]],
        /,
    ) -> Completion:
        last = messages[-1]
        if last["role"] == "tool":
            text = f"The tool said: {last['content']}"
        elif lines := re.findall(r"(?m)^(\w+) (\{.*\})$", last["content"]):
            return _call_tools(lines, len(messages))
        else:
            listing = "; ".join(_signature(tool["function"]) for tool in tools)
            text = f"I am a stand-in for a model. Send a tool's name and JSON arguments: {listing}"
        await emit(Event("text", text))
        message = {"role": "assistant", "content": text}
        return Completion(messages=[message], text=text, calls=[], usage=Usage())


def _call_tools(lines: list[tuple[str, str]], step: int) -> Completion:
    calls, written = [], []
    for position, (name, arguments) in enumerate(lines):
        call_id = f"call_{step}_{position}"
        calls.append(ToolCall(name, arguments, call_id))
        function = {"name": name, "arguments": _valid_json(arguments)}
        written.append({"id": call_id, "type": "function", "function": function})
    message = {"role": "assistant", "content": None, "tool_calls": written}
    return Completion(messages=[message], text="", calls=calls, usage=Usage())


def _valid_json(text: str) -> str:
    """The history must be safe to replay, whatever the toolkit makes of the arguments."""
    try:
        return json.dumps(json.loads(text))
    except ValueError:
        return "{}"


def _signature(function: dict[str, Any]) -> str:
    fields = [
        f"{name}: {'|'.join(schema['enum'])}" if "enum" in schema else name
        for name, schema in function["parameters"]["properties"].items()
    ]
    return f"{function['name']}({', '.join(fields)})"
