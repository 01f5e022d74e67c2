"""A LangChain tool as one of ours."""

import asyncio
import base64
import contextlib
import functools
import traceback
import typing
import uuid
from typing import Any

import pydantic
import pydantic.v1
from langchain_core import tools
from langchain_core.messages import ToolMessage
from langchain_core.utils.pydantic import get_fields
from langgraph.prebuilt import ToolRuntime

from ... import Audio, DefinitionError, File, Image, SchemaTool, Text, ToolError, WithArtifact
from ...extend import run_in_thread, run_on_asyncio

_MEDIA: dict[str, type[Image | Audio | File]] = {"image": Image, "audio": Audio, "file": File}


def from_langchain(tool: tools.BaseTool, **settings: Any) -> SchemaTool:
    """Make one of our tools from a LangChain tool, so that it gets repair, approvals and a budget.

    A ``ToolException`` is an error whose message the model reads. An async tool runs on asyncio,
    also when the toolkit is used from trio.

    Args:
        tool: The LangChain tool. Its own validators and callbacks still run.
        settings: Any of `Tool`'s settings, such as ``requires_approval=True``.

    Returns:
        A tool with the same name, description and arguments.

    Raises:
        DefinitionError: It is not a ``BaseTool``, it sets ``return_direct``, or it has an injected
            argument other than an ``InjectedToolCallId``.

    Example:
        >>> from langchain_core.tools import tool
        >>> from tool4py import Toolkit
        >>> from tool4py.adapters.langchain import from_langchain
        >>> @tool
        ... def double(number: int) -> int:
        ...     "Double a number."
        ...     return 2 * number
        >>> Toolkit([from_langchain(double)]).sync.call("double", "{'number': '21',}").text
        '42'
    """
    if not isinstance(tool, tools.BaseTool):
        raise DefinitionError(f"from_langchain takes one LangChain BaseTool, and not {tool!r}")
    if tool.return_direct:
        raise DefinitionError(
            f"tool {tool.name!r} sets return_direct, but a toolkit cannot end a run; pass "
            'tool.model_copy(update={"return_direct": False})'
        )
    if names := _injected_arguments(tool):
        raise DefinitionError(
            f"tool {tool.name!r} has injected arguments that a toolkit cannot fill: "
            f"{', '.join(names)}; call it from a tool of your own that takes them as injected()"
        )
    handler = functools.partial(_run_async if _is_async(tool) else _run, tool)
    return SchemaTool(tool.name, tool.description, _schema(tool), handler, **settings)


def _injected_arguments(tool: tools.BaseTool) -> list[str]:
    function = getattr(tool, "func", None) or getattr(tool, "coroutine", None)
    hints: dict[str, Any] = {}
    for each in (function or tool._run, tool.get_input_schema()):  # noqa: SLF001
        with contextlib.suppress(NameError, TypeError):
            hints |= typing.get_type_hints(each, include_extras=True)
    return [name for name, hint in hints.items() if _is_injected(hint)]


def _is_injected(hint: object) -> bool:
    if (typing.get_origin(hint) or hint) is ToolRuntime:
        return True
    parts = typing.get_args(hint)
    marks = [each if isinstance(each, type) else type(each) for each in parts]
    return any(map(_is_injected, parts)) or any(
        issubclass(each, tools.InjectedToolArg) and not issubclass(each, tools.InjectedToolCallId)
        for each in marks
    )


def _schema(tool: tools.BaseTool) -> dict[str, Any]:
    if isinstance(tool.args_schema, dict):
        return tool.args_schema
    if isinstance(tool, tools.Tool) and tool.args_schema is None:
        text = {"properties": tool.args, "required": list(tool.args)}
        return {"type": "object", **text, "additionalProperties": False}
    # The whole model has the aliases and the config that LangChain's `tool_call_schema` drops.
    model: Any = tool.get_input_schema()
    is_current = issubclass(model, pydantic.BaseModel)
    schema = dict(model.model_json_schema() if is_current else model.schema())
    hidden = get_fields(model).keys() - get_fields(tool.tool_call_schema).keys()  # type: ignore[arg-type]
    fields = schema.get("properties", {})
    schema["properties"] = {name: each for name, each in fields.items() if name not in hidden}
    schema["required"] = [name for name in schema.get("required", ()) if name not in hidden]
    schema.setdefault("additionalProperties", False)  # Pydantic would drop a misspelt argument.
    return {key: value for key, value in schema.items() if key not in ("title", "description")}


def _is_async(tool: tools.BaseTool) -> bool:
    if isinstance(tool, tools.StructuredTool | tools.Tool):
        return tool.coroutine is not None
    return type(tool)._arun is not tools.BaseTool._arun  # noqa: SLF001


def _run(tool: tools.BaseTool, arguments: dict[str, Any]) -> object:
    with _reported_errors(tool):
        return _read_result(tool.invoke(_as_call(tool, arguments)))


async def _run_async(tool: tools.BaseTool, arguments: dict[str, Any]) -> object:
    start = functools.partial(tool.ainvoke, _as_call(tool, arguments))
    try:
        with _reported_errors(tool):
            on_asyncio = _is_on_asyncio()
            return _read_result(
                await (start() if on_asyncio else run_on_asyncio("langchain", start))
            )
    except NotImplementedError as error:
        # Many older tools define `_arun` only to say that they have none.
        if traceback.extract_tb(error.__traceback__)[-1].name != "_arun":
            raise
    return await run_in_thread(lambda: _run(tool, arguments))


def _is_on_asyncio() -> bool:
    try:
        return asyncio.current_task() is not None
    except RuntimeError:
        return False


def _as_call(tool: tools.BaseTool, arguments: dict[str, Any]) -> dict[str, Any]:
    # Without an id, LangChain drops the artifact, and gives a handled error as a plain result.
    id = f"call_{uuid.uuid4().hex[:24]}"
    return {"type": "tool_call", "name": tool.name, "args": dict(arguments), "id": id}


@contextlib.contextmanager
def _reported_errors(tool: tools.BaseTool) -> typing.Iterator[None]:
    try:
        yield
    except tools.ToolException as error:
        raise ToolError(str(error) or "The tool failed.") from error
    except (pydantic.ValidationError, pydantic.v1.ValidationError) as error:
        model = error.title if isinstance(error, pydantic.ValidationError) else error.model.__name__
        if model != tool.get_input_schema().__name__:
            raise  # The tool's own code raised it, about data that the model must not see.
        problems = [": ".join([*map(str, each["loc"]), each["msg"]]) for each in error.errors()]
        raise ToolError("\n".join(problems), code="invalid_arguments") from error


def _read_result(message: object) -> object:
    if not isinstance(message, ToolMessage):
        raise ToolError(
            f"The tool ran, but returned a {type(message).__name__}, which only a graph can apply.",
            code="unsupported_result",
        )
    if message.status == "error":
        raise ToolError(message.text or "The tool failed.")
    content = message.content
    value = content if isinstance(content, str) else [_read_block(each) for each in content]
    return value if message.artifact is None else WithArtifact(value, message.artifact)


def _read_block(block: object) -> object:
    match block:
        case {"type": "text", "text": str(text)}:
            return Text(text)
        case {"type": "image_url", "image_url": {"url": str(url)} | str(url)} if ";base64," in url:
            media_type, _, data = url.removeprefix("data:").partition(";base64,")
            return Image(base64.b64decode(data), media_type)
        case (
            {"type": str(kind), "base64": str(data), "mime_type": str(media_type)}
            | {"type": str(kind), "data": str(data), "mime_type": str(media_type)}
            | {"type": str(kind), "source": {"data": str(data), "media_type": str(media_type)}}
        ) if kind in _MEDIA:
            return _MEDIA[kind](base64.b64decode(data), media_type)
    return block  # The model reads any other block as JSON.
