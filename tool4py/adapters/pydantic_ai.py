"""Run a toolkit in pydantic-ai. It needs the ``pydantic-ai`` extra."""

import copy
import dataclasses
import hashlib
import json
import sys
from typing import Any, Self

import attrs

from .. import Audio, File, Image, Text, ToolCall, ToolError, Toolkit, ToolResult
from ..extend import apply_stop_reason, find_tool, require, ticket_for_key
from ._bridge import Bridge, ProgressHook, Step, ToolkitSource, merge_switches
from ._decisions import KINDS_WITH_INNER_TICKETS, Answer, Approve, Decision, Deny

require("pydantic_ai", "pydantic-ai")

from pydantic_ai import (
    AbstractToolset,
    ApprovalRequired,
    BinaryContent,
    CallDeferred,
    CustomEvent,
    ModelResponse,
    RunContext,
    ToolCallPart,
    ToolDefinition,
    ToolFailed,
    ToolReturn,
    ToolReturnPart,
    ToolsetTool,
)

__all__ = ["Toolset"]

# In a response's metadata: the digest of each paused call's arguments, and the approved calls whose
# results this toolset has given, each with the run that it gave them to.
_PAUSED = "tool4py_paused"
_RETURNED = "tool4py_returned"
_SWITCHES = "tool4py_switches"
_NOT_ASKED = Deny(reason="The run failed before anybody was asked.")


@dataclasses.dataclass(kw_only=True)
class _ProgressEvent(CustomEvent, name="tool4py_progress"):
    message: str
    done: float | None
    total: float | None


class _NoValidation:
    """Refuses nothing, so that the toolkit can repair the arguments or explain what is wrong."""

    def validate_json(self, input: Any, **_: Any) -> dict[str, Any]:
        return ToolCallPart("", input).args_as_dict()

    validate_python = validate_json


class Toolset(AbstractToolset[Any]):
    """A toolkit's tools and guides, for a pydantic-ai agent.

    A call that needs approval, or that raises `Suspend`, ends the run with
    ``DeferredToolRequests``, so that must be among the agent's output types. Tools can have the
    ``RunContext`` and its ``deps`` injected.

    Args:
        toolkit: A toolkit, or a function of the ``RunContext`` that returns the user's fork. The
            function may be async, and is called for each request and each call.
        id: The toolset's id in pydantic-ai.

    Raises:
        DefinitionError: `toolkit` is neither a toolkit nor a function.

    Example:
        >>> from pydantic_ai import Agent
        >>> from tool4py import Toolkit, tool
        >>> from tool4py.adapters.pydantic_ai import Toolset
        >>> @tool
        ... def greet() -> str:
        ...     return "Hello"
        >>> Agent("test", toolsets=[Toolset(Toolkit([greet]))]).run_sync("Greet me.").output
        '{"greet":"Hello"}'
    """

    def __init__(self, toolkit: ToolkitSource[RunContext[Any]], *, id: str | None = None) -> None:
        self._bridge = Bridge(toolkit, "pydantic-ai")
        self._id = id
        self._run: RunContext[Any] | None = None
        self._handled_at_start: BaseException | None = None

    @property
    def id(self) -> str | None:
        """The toolset's id in pydantic-ai."""
        return self._id

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        """Make the toolset of one run.

        Args:
            ctx: The run's context.
        """
        return copy.copy(self)

    async def __aenter__(self) -> Self:
        self._handled_at_start = sys.exception()
        return self

    async def __aexit__(self, *_: Any) -> None:
        if (ctx := self._run) is None:
            return
        # A run can answer a waiting call and then end, without another request to the model.
        await self._settle_answered_calls(ctx)
        response = _last_response(ctx)
        # pydantic-ai does not pass the run's exception to a toolset.
        raised = sys.exception()
        has_failed = isinstance(raised, Exception) and raised is not self._handled_at_start
        if has_failed and response and response.run_id == ctx.run_id:
            step = _step(ctx)
            toolkit = await self._bridge.toolkit(step)
            # A call that was cancelled as it paused has a ticket, but is not marked as paused.
            for part in response.tool_calls:
                call = ToolCall(part.tool_name, None, part.tool_call_id)
                if key := await self._key_of_ticket(toolkit, step, call):
                    await self._bridge.call(step, attrs.evolve(call, key=key), decision=_NOT_ASKED)

    async def get_instructions(self, ctx: RunContext[Any]) -> str | None:
        """Give the guides of the active skills.

        Args:
            ctx: The run's context.
        """
        return (await self._bridge.toolkit(_step(ctx))).instructions() or None

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        """List the tools that the model sees at this step.

        Args:
            ctx: The run's context.
        """
        self._run = ctx
        await self._settle_answered_calls(ctx)
        toolkit = await self._bridge.toolkit(_step(ctx))
        return {
            schema["name"]: ToolsetTool(
                toolset=self,
                tool_def=ToolDefinition(
                    name=schema["name"],
                    description=schema["description"],
                    parameters_json_schema=schema["parameters"],
                    strict=schema["strict"],
                    sequential=not tool.parallel,
                ),
                max_retries=ctx.max_retries,
                args_validator=_NoValidation(),
            )
            for tool, schema in zip(
                toolkit.tools(), toolkit.schemas("openai-responses"), strict=True
            )
        }

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> ToolReturn[Any]:
        """Run a call, or carry out its approval.

        Args:
            name: The tool's name.
            tool_args: The arguments as pydantic-ai parsed them, or an approver's edit.
            ctx: The call's context.
            tool: What `get_tools` gave for the tool.

        Raises:
            TicketError: The call is approved, and the toolkit's store has no ticket for it.
        """
        step, response = _step(ctx), _last_response(ctx)
        call, decision = _as_sent(response, ctx.tool_call_id, tool_args), None
        call_id = ctx.tool_call_id or ""
        digest = _digest_of_arguments(response, call_id)
        # A host may edit the call in the history, in place of giving `override_args`.
        is_unchanged = call and _paused_calls(response).get(call_id, digest) == digest
        edit = None if is_unchanged else tool_args
        call = attrs.evolve(call or ToolCall(name, tool_args, call_id), name=name)
        toolkit = await self._bridge.toolkit(step)
        if find_tool(toolkit, name):
            call = attrs.evolve(call, key=self._bridge.key(*_identity(step, call)))
        if ctx.tool_call_approved:
            key = await self._key_of_ticket(toolkit, step, call)
            # With neither, the approval was asked for by a toolset that wraps this one.
            if key or not step.response or call.id in _paused_calls(response):
                given = ctx.tool_call_metadata if isinstance(ctx.tool_call_metadata, dict) else {}
                decision = Approve(by=given.get("by", ""), arguments=edit)
                call = attrs.evolve(call, key=key or call.key)

        def emit(progress: dict[str, Any]) -> Any:
            fields = {field: progress[field] for field in ("message", "done", "total")}
            return ctx.emit(_ProgressEvent(**fields))

        reply = await self._bridge.call(step, call, decision=decision, hooks=[ProgressHook(emit)])
        if pause := reply.pause:
            _mark(response, _PAUSED, {call_id: digest} | _paused_calls(response))
            raise (ApprovalRequired if pause["kind"] == "approval" else CallDeferred)(pause)
        if ctx.tool_call_approved:
            _mark(response, _RETURNED, [*_returned_calls(response), f"{ctx.run_id} {call_id}"])
        if not reply.result.ok:
            raise ToolFailed(reply.result.text)
        return ToolReturn(_content(reply.result), metadata=_metadata(reply.result, reply.switches))

    async def _settle_answered_calls(self, ctx: RunContext[Any]) -> None:
        """Settle the tickets of the calls that pydantic-ai has answered without this toolset.

        A denial and a deferred call's result are such answers. The model then reads the ticket's
        result, which differs if somebody settled it first.
        """
        step, response = _step(ctx), _last_response(ctx)
        if response is None or (step.response and not _paused_calls(response)):
            return
        toolkit = await self._bridge.toolkit(step)
        for part in _answers_from_others(response, ctx):
            call = ToolCall(part.tool_name, None, part.tool_call_id)
            key = await self._key_of_ticket(toolkit, step, call)
            if key is None or (ticket := await ticket_for_key(toolkit, key)) is None:
                continue
            decision = _decision(part, ticket.kind)
            reply = await self._bridge.call(step, attrs.evolve(call, key=key), decision=decision)
            result = reply.result
            if result.ok:
                part.content, part.outcome = _content(result), "success"
                part.metadata = part.metadata or _metadata(result, {})
            elif part.outcome == "success" or (result.error and result.error.code != "denied"):
                part.content, part.outcome = result.text, "failed"
            elif ticket.kind in KINDS_WITH_INNER_TICKETS:
                part.content = result.text  # It says which of the inner calls had acted.

    async def _key_of_ticket(self, toolkit: Toolkit, step: Step, call: ToolCall) -> str | None:
        """The key of a call, if the call has a ticket."""
        if step.response:
            key = self._bridge.key(*_identity(step, call))
            return key if await ticket_for_key(toolkit, key) else None
        # A history that a browser has sent back does not say which run made the call.
        prefix = self._bridge.key_prefix(*_identity(step, call))
        keys = [waiting.call.key or "" for waiting in await toolkit.pending()]
        return next((key for key in reversed(keys) if key.startswith(prefix)), None)


def _step(ctx: RunContext[Any]) -> Step:
    response, name = _last_response(ctx), ""
    if response is not None and response.run_id:
        # A position would change when the history is trimmed, so it only breaks a tie in time.
        responses = (each for each in ctx.messages if isinstance(each, ModelResponse))
        ties = sum(each.timestamp == response.timestamp for each in responses)
        name = f"{response.run_id} {response.timestamp.timestamp()} {ties}"
    parts = (part for message in ctx.messages for part in message.parts)
    saved = (part.metadata for part in parts if isinstance(part, ToolReturnPart))
    return Step(
        source=ctx,
        conversation=ctx.conversation_id or ctx.run_id or "",
        response=name,
        context=[ctx, ctx.deps],
        switches=merge_switches(each.get(_SWITCHES) for each in saved if isinstance(each, dict)),
    )


def _last_response(ctx: RunContext[Any]) -> ModelResponse | None:
    """The latest response that has calls."""
    responses = (each for each in reversed(ctx.messages) if isinstance(each, ModelResponse))
    return next((response for response in responses if response.tool_calls), None)


def _identity(step: Step, call: ToolCall) -> tuple[Step, ToolCall]:
    """What a call's key is made from.

    The arguments are part of it, since a browser's history has nothing else to tell two calls with
    one id apart. The conversation is the one that made the call, since a resume may start another.
    """
    response, call_id = _last_response(step.source), call.id or ""
    digest = _paused_calls(response).get(call_id) or _digest_of_arguments(response, call_id)
    conversation = (response and response.conversation_id) or step.conversation
    return attrs.evolve(step, conversation=conversation), ToolCall("", None, f"{call_id} {digest}")


def _digest_of_arguments(response: ModelResponse | None, call_id: str) -> str:
    """It survives a browser, which may reorder the keys, and reads every number as a float."""
    parts = response.tool_calls if response else []
    arguments = [part.args_as_dict() for part in parts if part.tool_call_id == call_id]
    as_floats = json.loads(json.dumps(arguments, default=str), parse_int=float)
    return hashlib.sha256(json.dumps(as_floats, sort_keys=True).encode()).hexdigest()[:24]


def _mark(response: ModelResponse | None, name: str, value: object) -> None:
    if response is not None:
        response.metadata = {**(response.metadata or {}), name: value}


def _paused_calls(response: ModelResponse | None) -> dict[str, str]:
    return dict(((response and response.metadata) or {}).get(_PAUSED, {}))


def _returned_calls(response: ModelResponse | None) -> list[str]:
    return list(((response and response.metadata) or {}).get(_RETURNED, []))


def _answers_from_others(response: ModelResponse, ctx: RunContext[Any]) -> list[ToolReturnPart]:
    """The answers to a response's calls that the model has yet to read.

    This toolset's own are left out, since a capability may have redacted or refused them.
    """
    position = max(n for n, message in enumerate(ctx.messages) if message is response)
    later, ours = ctx.messages[position + 1 :], _returned_calls(response)
    if any(isinstance(message, ModelResponse) for message in later):
        return []
    return [
        part
        for message in later
        for part in message.parts
        if isinstance(part, ToolReturnPart)
        and f"{message.run_id or ctx.run_id} {part.tool_call_id}" not in ours
    ]


def _as_sent(
    response: ModelResponse | None, call_id: str | None, parsed: dict[str, Any]
) -> ToolCall | None:
    """A call with the model's own text, unless its arguments have been changed since."""
    if response is None:
        return None
    parts = response.tool_calls
    calls = [ToolCall(part.tool_name, part.args, part.tool_call_id) for part in parts]
    for part, call in zip(parts, apply_stop_reason(calls, response.finish_reason), strict=True):
        if call.id == call_id and (call.truncated or _is_same(part.args_as_dict(), parsed)):
            return call
    return None


def _is_same(first: object, second: object) -> bool:
    """Unlike ``==``, this tells 1 from `True`."""
    return json.dumps(first, default=repr) == json.dumps(second, default=repr)


def _decision(part: ToolReturnPart, kind: str) -> Decision:
    """What it means for a waiting call that pydantic-ai has given it this answer."""
    by, text = part.answered_by or "", part.content if isinstance(part.content, str) else ""
    if kind == "approval" or part.outcome not in ("success", "failed", "retried"):
        return Deny(by=by, reason=text)
    if part.outcome != "success":
        return Answer(value=ToolError(text or part.model_response_str()), by=by)
    if not part.files:
        return Answer(value=part.content, by=by)
    return Answer(value=[_as_block(item) for item in part.content_items()], by=by)


def _as_block(item: object) -> object:
    if not isinstance(item, BinaryContent):
        return item
    return (Image if item.is_image else Audio if item.is_audio else File)(
        item.data, item.media_type
    )


def _content(result: ToolResult) -> str | list[str | BinaryContent]:
    if len(blocks := result.content) == 1 and isinstance(blocks[0], Text):
        return result.text
    return [
        block.text
        if isinstance(block, Text)
        else BinaryContent(
            block.data, media_type=block.media_type, identifier=getattr(block, "name", None)
        )
        for block in blocks
    ]


def _metadata(result: ToolResult, switches: dict[str, bool]) -> dict[str, Any] | None:
    metadata = {"artifact": result.artifact, _SWITCHES: switches or None}
    return {key: value for key, value in metadata.items() if value is not None} or None
