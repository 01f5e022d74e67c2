"""Run a toolkit in the OpenAI Agents SDK. It needs the ``openai-agents`` extra."""

import asyncio
import contextvars
import inspect
import json
import uuid
import weakref
from collections.abc import Awaitable, Callable
from typing import Any

import attrs

from .. import DefinitionError, ToolCall, Toolkit, ToolResult, write_results
from ..extend import require
from ._bridge import Bridge, Step, ToolkitSource
from ._decisions import Approve, Decision, Deny, Reply

require("agents", "openai-agents")

import agents
from agents import Agent, FunctionTool, RunContextWrapper
from agents.tool_context import ToolContext

__all__ = ["as_tools", "pauses", "with_guides"]

_Context = RunContextWrapper[Any]
_Instructions = Callable[[_Context, Agent[Any]], str | Awaitable[str]]

_NOTES = ToolCall("tool4py.notes", "{}", id="tool4py.notes")
_NOT_JSON = "The arguments were not a JSON object, so nobody could be asked. Send them again."
_NO_PAUSE = "The call had to wait for the host, and this run cannot pause for it now."

# The SDK runs a call's body in a child of the task that asked whether it needs approval.
_finished: contextvars.ContextVar[tuple[Step, ToolResult]] = contextvars.ContextVar("finished")


def as_tools(
    toolkit: ToolkitSource[RunContextWrapper[Any]], *, declared: Toolkit | None = None
) -> list[agents.Tool]:
    """Make the SDK's tools from a toolkit.

    A call that waits, for an approval or after `Suspend`, is an interruption of the run.

    Args:
        toolkit: A toolkit, or a plain or async function of the `RunContextWrapper` that gives the
            user's fork. Tools can have the wrapper and its ``context`` injected.
        declared: The toolkit that the function forks, since the SDK must know every tool before a
            run starts. A fork may have fewer tools or other active groups, but no other schemas.

    Returns:
        A `FunctionTool` for each tool. The model sees it only while the run's toolkit lists it.

    Raises:
        DefinitionError: `toolkit` is neither of those, or is a function and `declared` is missing.

    Example:
        >>> from agents import Agent
        >>> from tool4py import Toolkit, tool
        >>> from tool4py.adapters.openai_agents import as_tools
        >>> @tool
        ... def double(n: int) -> int: ...
        >>> agent = Agent(name="Clerk", tools=as_tools(Toolkit([double])))
        >>> agent.tools[0].name
        'double'
    """
    bridge = Bridge(toolkit, "openai-agents")
    source = toolkit if declared is None else declared
    if not isinstance(source, Toolkit):
        raise DefinitionError(
            "the OpenAI Agents SDK must know every tool before a run starts; pass the toolkit "
            "that your function forks: as_tools(toolkit_for, declared=toolkit)"
        )
    everything = source.fork()
    for info in everything.describe(all=True):
        if info.group:
            everything.activate(info.group)
        if info.deferred:
            everything.activate(info.name)
    adapter = _Adapter(bridge, _schemas(everything))
    return [adapter.function_tool(name) for name in adapter.schemas]


def with_guides(instructions: str | _Instructions = "") -> _Instructions:
    """Add the guides of an agent's toolkits to its instructions, as they stand at each step.

    Args:
        instructions: Your own: text, or a function such as `Agent` takes.

    Returns:
        The value for the ``instructions`` of an agent that has tools from `as_tools`.

    Example:
        >>> from agents import Agent
        >>> from tool4py import Toolkit
        >>> from tool4py.adapters.openai_agents import as_tools, with_guides
        >>> tools = as_tools(Toolkit())
        >>> agent = Agent(name="Clerk", instructions=with_guides("Be brief."), tools=tools)
    """

    async def write(context: _Context, agent: Agent[Any]) -> str:
        own = instructions if isinstance(instructions, str) else instructions(context, agent)
        parts = [await own if inspect.isawaitable(own) else own]
        for adapter in filter(None, dict.fromkeys(map(_adapter_of, agent.tools))):
            parts.append((await adapter.bridge.toolkit(_step(context, agent))).instructions())
        return "\n\n".join(filter(None, parts))

    return write


def pauses(result: agents.RunResult | agents.RunResultStreaming) -> dict[str, dict[str, Any]]:
    """Say what the calls of an interrupted run wait for, which the SDK's interruptions do not.

    Args:
        result: What the `Runner` returned. A streamed run must have ended.

    Returns:
        By call id, the ``ticket``, ``kind``, ``tool``, ``call_id`` and ``data``, as JSON values.
        The calls of an agent that runs as a tool are left out; `Toolkit.pending` lists those.

    Example:
        >>> from tool4py.adapters.openai_agents import pauses
        >>> def questions(result):
        ...     return [p["data"] for p in pauses(result).values() if p["kind"] == "question"]
    """
    notes = _Notes.read(result.context_wrapper, result.last_agent)
    return {call_id: each["pause"] for call_id, each in notes.waiting.items()}


@attrs.frozen
class _Notes:
    """What is kept of one agent's part in a run, for any process that resumes it.

    The SDK gives a run no id, and `RunState` has no field for an extension. It does save the
    message of each rejection, so the notes are the message of a call that no model can make.

    Attributes:
        run: A random id. The SDK lets no two calls of a run share a call id.
        switches: The groups and tools that have been switched.
        waiting: By call id, the ``name`` and ``arguments`` that the model gave, and the ``pause``.
    """

    run: str
    switches: dict[str, bool] = attrs.Factory(dict)
    waiting: dict[str, dict[str, Any]] = attrs.Factory(dict)

    @classmethod
    def read(cls, context: _Context, agent: Agent[Any]) -> "_Notes":
        item = _approval_item(agent, _NOTES)
        if saved := context.get_rejection_message(_NOTES.name, _NOTES.name, existing_pending=item):
            return cls(**json.loads(saved))
        notes = cls(uuid.uuid4().hex)
        notes.write(context, agent)
        return notes

    def write(self, context: _Context, agent: Agent[Any]) -> None:
        item = _approval_item(agent, _NOTES)
        context.reject_tool(item, rejection_message=json.dumps(attrs.asdict(self)))


class _Adapter:
    """The callbacks of one toolkit's tools. It serves any number of runs at once."""

    def __init__(self, bridge: Bridge, schemas: dict[str, dict[str, Any]]) -> None:
        self.bridge = bridge
        self.schemas = schemas
        self._listings: dict[_Context, asyncio.Task[set[str]]] = {}
        self._agents = weakref.WeakKeyDictionary[_Context, weakref.ref[Agent[Any]]]()
        self._artifacts = weakref.WeakKeyDictionary[_Context, Any]()

    def function_tool(self, name: str) -> FunctionTool:
        async def is_enabled(context: _Context, agent: Any) -> bool:
            # The SDK asks about all of the tools at once, and one listing answers for them all.
            if context not in self._listings:
                task = self._listings[context] = asyncio.create_task(self._list(context, agent))
                task.add_done_callback(lambda _: self._listings.pop(context))
            return name in await self._listings[context]

        async def needs_approval(context: _Context, arguments: Any, call_id: str) -> bool:
            return await self._start(context, ToolCall(name, _raw_text(arguments), id=call_id))

        schema = self.schemas[name]
        tool = FunctionTool(
            name=name,
            description=schema.get("description", ""),
            params_json_schema=schema["parameters"],
            on_invoke_tool=self._invoke,
            strict_json_schema=False,
            is_enabled=is_enabled,
            needs_approval=needs_approval,
            custom_data_extractor=self._custom_data,
        )
        # The constructor would rewrite a schema that is strict already.
        tool.strict_json_schema = schema.get("strict", False)
        return tool

    async def _list(self, context: _Context, agent: Agent[Any]) -> set[str]:
        """Name the enabled tools. The SDK asks before each request, batch of calls and resume."""
        self._agents[context] = weakref.ref(agent)
        self._check_settings(agent)
        await self._deny_rejected(context, agent)
        listed = _schemas(await self.bridge.toolkit(_step(context, agent)))
        for name, schema in listed.items():
            if schema != self.schemas.get(name):
                raise DefinitionError(
                    f"this run's toolkit has a tool {name!r} that as_tools() did not declare, or "
                    "declared with another schema; the SDK shows every run of an agent the same "
                    "schemas, so make this run its own: agent.clone(tools=as_tools(fork))"
                )
        # A call that waits must reach its ticket, even if its group has been switched off since.
        return {*listed, *(each["name"] for each in _Notes.read(context, agent).waiting.values())}

    def _check_settings(self, agent: Agent[Any]) -> None:
        for tool in agent.tools:
            if not isinstance(tool, FunctionTool) or _adapter_of(tool) is not self:
                continue
            if tool.tool_input_guardrails or tool.timeout_seconds:
                raise DefinitionError(
                    f"the SDK would apply the input guardrails or the timeout of {tool.name!r} "
                    "only after the tool has run; use a Hook's before_call, or the tool's timeout"
                )
            if tool.defer_loading or tool.qualified_name not in self.schemas:
                raise DefinitionError(
                    f"the tool {tool.name!r} from as_tools() cannot be renamed, deferred or put in "
                    "a namespace by the SDK; use Toolkit.add(tool, name=..., deferred=True)"
                )

    async def _deny_rejected(self, context: _Context, agent: Agent[Any]) -> None:
        """Deny the ticket of each rejected call, since the SDK never passes one to its tool."""
        for call_id, each in _Notes.read(context, agent).waiting.items():
            call = ToolCall(each["name"], each["arguments"], id=call_id)
            if call.name not in self.schemas or _sdk_decision(context, agent, call) is not False:
                continue
            item = _approval_item(agent, call)
            reason = context.get_rejection_message(call.name, call_id, existing_pending=item)
            reply = await self._call(context, agent, call, Deny(reason=reason or ""))
            # If the ticket was approved elsewhere first, the model must be told that the call ran.
            context.reject_tool(item, rejection_message=reply.result.text)

    async def _start(self, context: _Context, call: ToolCall) -> bool:
        """Make a call, and say whether it waits. The SDK can pause only before a tool's body."""
        if context not in self._agents or (agent := self._agents[context]()) is None:
            raise DefinitionError(
                f"the is_enabled of {call.name!r} was replaced, but as_tools() needs the SDK to "
                "call its own; to hide a tool from a run, leave it out of that run's fork: "
                "as_tools(toolkit_for, declared=toolkit)"
            )
        reply = await self._call(context, agent, call)
        if reply.pause is None:
            _finished.set((_step(context, agent), reply.result))
        return reply.pause is not None

    async def _invoke(self, context: ToolContext[Any], arguments: str) -> Any:
        agent: Any = context.agent
        call = ToolCall(context.tool_name, arguments, id=context.tool_call_id)
        step, result = _finished.get((None, None))
        run = _step(context, agent).conversation
        if not (step and result and (step.conversation, result.call.id) == (run, call.id)):
            result = await self._finish(context, agent, call)
        self._artifacts[context] = result.artifact
        return _output(result)

    async def _finish(self, context: _Context, agent: Agent[Any], call: ToolCall) -> ToolResult:
        """End a call that the host has approved, or that the SDK did not ask about."""
        waiting = _Notes.read(context, agent).waiting.get(call.id or "")
        if waiting:
            decision = Approve() if _is_approval(waiting["pause"]) else None
            reply = await self._call(context, agent, call, decision, resumed=True)
        else:
            reply = await self._call(context, agent, call)
            if reply.pause and not _is_json_object(call.arguments):
                # The SDK paused without a ticket, so the host has not seen what would run.
                reply = await self._call(context, agent, call, Deny(reason=_NOT_JSON))
            elif _is_approval(reply.pause) and _sdk_decision(context, agent, call):
                # The host has said `always_approve`.
                reply = await self._call(context, agent, call, Approve())
        if reply.pause:
            reply = await self._call(context, agent, call, Deny(reason=reply.problem or _NO_PAUSE))
        return reply.result

    async def _call(
        self,
        context: _Context,
        agent: Agent[Any],
        call: ToolCall,
        decision: Decision | None = None,
        resumed: bool = False,
    ) -> Reply:
        step = _step(context, agent)
        reply = await self.bridge.call(step, call, decision=decision, resumed=resumed)
        notes = _Notes.read(context, agent)  # Other calls may have written meanwhile.
        notes.switches.update(reply.switches)
        notes.waiting.pop(call_id := call.id or "", None)
        if reply.pause:
            request = {"name": call.name, "arguments": call.arguments}
            notes.waiting[call_id] = {**request, "pause": reply.pause}
        notes.write(context, agent)
        return reply

    def _custom_data(self, call: agents.FunctionToolCustomDataContext) -> dict[str, Any] | None:
        artifact = self._artifacts.pop(call.tool_context, None)
        return None if artifact is None else {"artifact": artifact}


def _step(context: _Context, agent: Agent[Any]) -> Step:
    notes = _Notes.read(context, agent)
    injected = [context, context.context]
    return Step(source=context, conversation=notes.run, context=injected, switches=notes.switches)


def _adapter_of(tool: agents.Tool) -> _Adapter | None:
    owner = getattr(getattr(tool, "on_invoke_tool", None), "__self__", None)
    return owner if isinstance(owner, _Adapter) else None


def _schemas(toolkit: Toolkit) -> dict[str, dict[str, Any]]:
    return {each["name"]: each for each in toolkit.schemas("openai-responses", strict=True)}


def _approval_item(agent: Agent[Any], call: ToolCall) -> agents.ToolApprovalItem:
    raw = {"name": call.name, "call_id": call.id, "arguments": call.arguments}
    return agents.ToolApprovalItem(agent, {"type": "function_call", **raw})


def _is_approval(pause: dict[str, Any] | None) -> bool:
    return pause is not None and pause["kind"] == "approval"


def _sdk_decision(context: _Context, agent: Agent[Any], call: ToolCall) -> bool | None:
    item = _approval_item(agent, call)
    return context.get_approval_status(call.name, call.id or "", existing_pending=item)


def _raw_text(parsed: object) -> str:
    """The arguments as the model wrote them, since parsing rounds numbers and drops repeated keys.

    Before a tool's body, only the call's span has them. It exists even when tracing is off.
    """
    span = agents.get_current_span()
    text = getattr(span and span.span_data, "input", None)
    if isinstance(text, str) and _is_json_object(text) and json.loads(text) == parsed:
        return text
    return json.dumps(parsed)


def _is_json_object(text: Any) -> bool:
    """Whether the SDK can parse arguments. If not, it pauses without asking the tool."""
    try:
        return isinstance(json.loads(text, parse_constant=int), dict)  # `int` refuses NaN.
    except ValueError:
        return False


def _output(result: ToolResult) -> Any:
    [item] = write_results([result], "openai-responses")
    output = item["output"]
    return output if isinstance(output, str) else [_output_part(part) for part in output]


def _output_part(part: dict[str, Any]) -> object:
    match part["type"]:
        case "input_text":
            return agents.ToolOutputText(text=part["text"])
        case "input_image":
            return agents.ToolOutputImage(image_url=part["image_url"])
        case "input_file":
            return agents.ToolOutputFileContent(
                file_data=part["file_data"], filename=part["filename"]
            )
    return agents.ToolOutputText(text="[The tool also returned audio, which cannot be sent here.]")
