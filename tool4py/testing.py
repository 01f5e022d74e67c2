"""A model that follows a script, for testing an agent with no server."""

import base64
import copy
import json
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import attrs

from . import Audio, Dialect, File, Image, Text, ToolCall
from .agent import Completion, Event, Usage

__all__ = ["Request", "ScriptedModel"]


@attrs.frozen(kw_only=True)
class Request:
    """One request that a `ScriptedModel` received, in the ``openai`` dialect.

    Attributes:
        instructions: The system prompt.
        messages: A copy of the conversation at that time.
        tools: The tools' schemas.
    """

    instructions: str
    messages: list[Any]
    tools: list[Any]


class ScriptedModel:
    """A model that answers each request with the next turn of its script.

    Args:
        turns: Each is text, a `ToolCall`, a list of those, or an exception to raise. For a stop
            reason or usage, give a `Completion`; if its messages are empty, they are written from
            its text and calls. A typed answer is ``ToolCall("final_answer", {...})``.

    Attributes:
        requests: Every request so far.

    Example:
        >>> from tool4py import Toolkit
        >>> from tool4py.agent import Agent
        >>> from tool4py.testing import ScriptedModel
        >>> model = ScriptedModel("Hello.")
        >>> Agent(model, Toolkit()).session().sync.send("Hi").text
        'Hello.'
        >>> model.requests[0].messages
        [{'role': 'user', 'content': 'Hi'}]
    """

    dialect: Dialect | str = "openai"

    def __init__(
        self, *turns: str | ToolCall | Sequence[str | ToolCall] | Completion | Exception
    ) -> None:
        self.requests: list[Request] = []
        self._turns = turns

    def user_message(self, content: Sequence[Text | Image | File | Audio], /) -> Any:
        """Write a user message in the ``openai`` dialect.

        Args:
            content: The message's blocks, in order.

        Returns:
            The message, made of JSON values.
        """
        texts = [_encodable(block.text) for block in content if isinstance(block, Text)]
        parts = "\n".join(texts) if len(texts) == len(content) else list(map(_part, content))
        return {"role": "user", "content": parts}

    async def complete(
        self,
        instructions: str,
        messages: Sequence[Any],
        tools: list[Any],
        emit: Callable[[Event], Awaitable[None]],
        /,
    ) -> Completion:
        """Record the request, and return the script's next turn.

        Args:
            instructions: The system prompt, which may be empty.
            messages: The conversation so far, in the provider's format.
            tools: The tools' schemas, in the model's dialect.
            emit: An async function that is given each piece of text or thinking as an `Event`.

        Returns:
            The assistant's turn.

        Raises:
            AssertionError: The script has run out.
        """
        history = copy.deepcopy(list(messages))
        self.requests.append(Request(instructions=instructions, messages=history, tools=tools))
        if (number := len(self.requests)) > len(self._turns):
            raise AssertionError(f"the script has no turn for request {number}")
        turn = self._turns[number - 1]
        if isinstance(turn, Exception):
            raise turn
        parts: Sequence[str | ToolCall]
        if isinstance(turn, Completion):
            parts = [turn.text, *turn.calls] if turn.text else turn.calls
        else:
            parts = [turn] if isinstance(turn, str | ToolCall) else turn
        texts = [part for part in parts if isinstance(part, str)]
        calls = [
            attrs.evolve(part, id=part.id or f"call_{len(messages)}_{position}")
            for position, part in enumerate(parts)
            if isinstance(part, ToolCall)
        ]
        for text in texts:
            await emit(Event("text", text))
        message: dict[str, Any] = {"role": "assistant", "content": "".join(texts)}
        if calls:
            message["tool_calls"] = list(map(_tool_call, calls))
        if isinstance(turn, Completion):
            return turn if turn.messages else attrs.evolve(turn, messages=[message], calls=calls)
        return Completion(messages=[message], text=message["content"], calls=calls, usage=Usage())


def _part(block: Text | Image | File | Audio) -> dict[str, Any]:
    if isinstance(block, Text):
        return {"type": "text", "text": _encodable(block.text)}
    data = base64.b64encode(block.data).decode()
    if isinstance(block, Audio):
        kind = "mp3" if block.media_type == "audio/mpeg" else block.media_type.rpartition("/")[2]
        return {"type": "input_audio", "input_audio": {"data": data, "format": kind}}
    url = f"data:{block.media_type};base64,{data}"
    if isinstance(block, File):
        return {"type": "file", "file": {"filename": block.name, "file_data": url}}
    return {"type": "image_url", "image_url": {"url": url}}


def _encodable(text: str) -> str:
    """Replace lone surrogates, as the real models do."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _tool_call(call: ToolCall) -> dict[str, Any]:
    text = call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments or {})
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": text}}
