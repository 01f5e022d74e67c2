"""Run a toolkit in Google's Agent Development Kit. It needs the ``google-adk`` extra."""

from ..extend import require as _require

_require("google.adk", "google-adk")

import base64
import functools
import json
import uuid
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

import attrs
from google.adk.agents.readonly_context import ReadonlyContext
from google.adk.events import Event
from google.adk.events.ui_widget import UiWidget
from google.adk.models.llm_request import LlmRequest
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.base_toolset import BaseToolset, ToolPredicate
from google.adk.tools.tool_confirmation import ToolConfirmation
from google.adk.tools.tool_context import ToolContext
from google.genai import types

from .. import Audio, Failure, File, Image, Text, ToolCall, Toolkit, ToolResult, write_results
from ..extend import apply_stop_reason, failure, find_tool, success
from ._bridge import Bridge, ProgressHook, Step, ToolkitSource, merge_switches
from ._decisions import KINDS_WITH_INNER_TICKETS, Answer, Approve, Decision, Deny, Reply

__all__ = ["Toolset"]

_CONFIRMATION = "adk_request_confirmation"
_WAITING = "This call is waiting for a person's decision, and has no result yet. Do not repeat it."


class Toolset(BaseToolset):
    """A toolkit's tools and guides, for an `LlmAgent`.

    A call that must wait pauses the run with one of ADK's tool confirmations. The ``payload`` of
    the reply may have ``by``, and a ``reason`` for a refusal, the ``arguments`` of an edit, or the
    ``answer`` to a `Suspend`. A tool can have ADK's `ToolContext` injected.

    Args:
        toolkit: A toolkit, or a plain or async function that takes ADK's `ReadonlyContext` and
            returns the user's fork.
        tool_filter: The names of the tools to offer, or ADK's predicate. By default all are.
        tool_name_prefix: What ADK puts, with an underscore, before each tool's name.

    Raises:
        DefinitionError: `toolkit` is neither a toolkit nor a function.

    Example:
        >>> from google.adk.agents import LlmAgent
        >>> from tool4py import Toolkit, tool
        >>> from tool4py.adapters.google_adk import Toolset
        >>> @tool(requires_approval=True)
        ... def refund(cents: int) -> str:
        ...     return "Refunded."
        >>> agent = LlmAgent(name="support", tools=[Toolset(Toolkit([refund]))])
    """

    def __init__(
        self,
        toolkit: ToolkitSource[ReadonlyContext],
        *,
        tool_filter: ToolPredicate | list[str] | None = None,
        tool_name_prefix: str | None = None,
    ) -> None:
        super().__init__(
            tool_filter=tool_filter,
            tool_name_prefix=tool_name_prefix,
            disable_invocation_cache=True,  # A call may switch a group.
        )
        self._bridge = Bridge(toolkit, "google-adk")
        self._without_context = toolkit if isinstance(toolkit, Toolkit) else Toolkit()

    async def get_tools(self, readonly_context: ReadonlyContext | None = None) -> list[BaseTool]:
        """List the tools. ADK calls this before each request to the model, and at a resume.

        Args:
            readonly_context: The run's context. Without one, a function cannot be asked for a
                toolkit, so it gives no tools.

        Returns:
            The tools that are active in this conversation, and any that have a call to resume.
        """
        context, prefix = readonly_context, self.tool_name_prefix
        toolkit = self._without_context
        if context is not None:
            toolkit = await self._bridge.toolkit(_step(context, prefix))
        listed = (
            _Tool(self._bridge, prefix, each["name"], each)
            for group in toolkit.schemas("gemini")
            for each in group["functionDeclarations"]
        )
        tools = {each.name: each for each in listed if self._is_tool_selected(each, context)}
        # ADK ends the run if a confirmation names a tool that has since been switched off.
        for request in _requests(context) if context else ():
            name = request.name.removeprefix(f"{prefix}_" if prefix else "")
            if request.is_ours and request.is_in_last_message and find_tool(toolkit, name):
                tools.setdefault(name, _Tool(self._bridge, prefix, name, None))
        return list(tools.values())

    async def process_llm_request(
        self, *, tool_context: ToolContext, llm_request: LlmRequest
    ) -> None:
        """Add the skills' guides to the system instruction. ADK calls this for each request.

        Args:
            tool_context: The run's context.
            llm_request: The request, which is changed in place.

        Raises:
            DefinitionError: The function that gives the toolkit returned something else.
        """
        toolkit = await self._bridge.toolkit(_step(tool_context, self.tool_name_prefix))
        if instructions := toolkit.instructions():
            llm_request.append_instructions([instructions])


@attrs.frozen(kw_only=True)
class _Request:
    """A confirmation that ADK has asked for.

    Attributes:
        response: The model's event that has the call.
        answered_at: The position of the last event that answered it, or -1.
    """

    name: str
    call_id: str
    payload: Any
    response: Event
    answered_at: int
    is_in_last_message: bool

    @property
    def is_ours(self) -> bool:
        """Whether it stands for a ticket. A callback or a tool may ask for one of its own."""
        return isinstance(self.payload, dict) and self.payload.get("source") == "tool4py"


class _Tool(BaseTool):
    """One tool. Without a declaration it is hidden from the model, and can only be resumed."""

    def __init__(
        self, bridge: Bridge, prefix: str | None, name: str, declaration: dict[str, Any] | None
    ) -> None:
        super().__init__(name=name, description=declaration["description"] if declaration else "")
        self._bridge = bridge
        self._prefix = prefix
        self._unprefixed_name = name
        self._declaration = declaration

    def _get_declaration(self) -> types.FunctionDeclaration | None:
        return types.FunctionDeclaration(**self._declaration) if self._declaration else None

    async def check_require_confirmation(
        self, args: dict[str, Any], tool_context: ToolContext
    ) -> bool:
        # ADK asks this, without the confirmation, to check a resume. It has no other proof of the
        # request if the host stopped reading events there. Any other "yes" would bypass the ticket.
        if tool_context.tool_confirmation or not (request := _answered_request(tool_context)):
            return False
        return request.is_ours and request.response is _latest_response(tool_context)

    async def run_async(self, *, args: dict[str, Any], tool_context: ToolContext) -> Any:
        context, confirmation = tool_context, tool_context.tool_confirmation
        request = _answered_request(context) if confirmation else None
        response = request.response if request else _latest_response(context)
        step = _step(context, self._prefix, response.id if response else context.invocation_id)
        call, is_unique = _read_call(self._unprefixed_name, args, context, response)
        decision = None
        if request and confirmation and request.is_ours:
            decision = _read_decision(confirmation, request.payload)
        elif confirmation and not confirmation.confirmed:
            return _write(failure(call, Failure("denied", "This call was rejected.")))
        elif confirmation:
            # A tool that asked for this itself expects to run again, and not to repeat its result.
            call = attrs.evolve(call, id=f"{call.id}:confirmed")

        reply = await self._bridge.call(
            step,
            call,
            resumed=bool(request and request.is_ours),
            decision=decision,
            hooks=[ProgressHook(functools.partial(_send_progress, context))],
        )
        if reply.switches:
            key = _switches_key(context, self._prefix)
            context.state[key] = merge_switches([context.state.get(key), reply.switches])
        if reply.pause:
            if (obstacle := _why_it_cannot_pause(context, is_unique)) is None:
                return _pause(context, reply.pause)
            reply = await self._bridge.call(step, call, decision=_refusal(reply, obstacle))
        if reply.result.artifact is not None:
            _show_host(context, {"artifact": reply.result.artifact})
        # Only a resumable app would wait by itself for the response's other confirmations.
        if request and any(
            r.response is response and r.answered_at < 0 for r in _requests(context)
        ):
            context.actions.skip_summarization = True
        return _write(reply.result)


def _step(context: ReadonlyContext, prefix: str | None, response: str = "") -> Step:
    session = context.session
    return Step(
        source=context,
        conversation=json.dumps(
            [session.app_name, session.user_id, session.id, context.agent_name]
        ),
        response=response,
        context=[context],
        switches=merge_switches([context.state.get(_switches_key(context, prefix))]),
    )


def _switches_key(context: ReadonlyContext, prefix: str | None) -> str:
    return f"tool4py:switches:{context.agent_name}:{prefix or ''}"


def _requests(context: ReadonlyContext) -> Iterator[_Request]:
    """The confirmations that this agent has asked for, the oldest first."""
    events = context.session.events
    from_user = [(at, event) for at, event in enumerate(events) if event.author == "user"]
    answers = {each.id: at for at, event in from_user for each in event.get_function_responses()}
    responses: dict[tuple[str | None, str | None], Event] = {}
    for event in events:
        for call in event.get_function_calls() if event.author == context.agent_name else ():
            responses[event.branch, call.id] = event
            asked = (call.args or {}) if call.name == _CONFIRMATION else {}
            original = asked.get("originalFunctionCall", {})
            if original and (response := responses.get((event.branch, original.get("id")))):
                yield _Request(
                    name=original["name"],
                    call_id=original["id"],
                    payload=asked.get("toolConfirmation", {}).get("payload"),
                    response=response,
                    answered_at=answers.get(call.id, -1),
                    is_in_last_message=call.id in answers and answers[call.id] == from_user[-1][0],
                )


def _answered_request(context: ToolContext) -> _Request | None:
    """The confirmation of this call that was answered last. A model may have reused the id."""
    answered = [
        each
        for each in _requests(context)
        if (each.call_id, each.response.branch) == (context.function_call_id, context.branch)
        and each.answered_at >= 0
    ]
    return max(reversed(answered), key=lambda each: each.answered_at, default=None)


def _latest_response(context: ToolContext) -> Event | None:
    for event in reversed(context.session.events):
        if (event.author, event.branch) == (context.agent_name, context.branch) and any(
            each.id == context.function_call_id for each in event.get_function_calls()
        ):
            return event
    return None


def _read_call(
    name: str, arguments: dict[str, Any], context: ToolContext, response: Event | None
) -> tuple[ToolCall, bool]:
    """The call, and whether its id tells it from all the others of its response."""
    sent = response.get_function_calls() if response else []
    reason = response.finish_reason.value if response and response.finish_reason else None
    marked = apply_stop_reason([ToolCall(c.name or "", c.args, c.id) for c in sent], reason)
    same_id = [each for each in marked if each.id == context.function_call_id]
    call = next((each for each in same_id if each.truncated), ToolCall(name))
    is_unique = len(same_id) == 1
    # Calls that shared a key would share one result, and only one of them would run.
    call_id = context.function_call_id if is_unique else uuid.uuid4().hex
    return attrs.evolve(call, name=name, arguments=arguments, id=call_id), is_unique


def _read_decision(confirmation: ToolConfirmation, asked: dict[str, Any]) -> Decision | None:
    """The host's decision. It is `None` if the host only says that a `Suspend` may go on."""
    payload = {} if confirmation.payload is None else confirmation.payload
    if not isinstance(payload, dict):
        return _not_understood(confirmation, "it must be an object")
    # A UI may send the request's payload back, which adds nothing unless it was changed.
    said = {key: value for key, value in payload.items() if key not in asked or asked[key] != value}
    by, reason = (said.pop(key, None) or "" for key in ("by", "reason"))
    if not (isinstance(by, str) and isinstance(reason, str)):
        return _not_understood(confirmation, "'by' and 'reason' must be text")
    if not confirmation.confirmed:
        return Deny(by=by, reason=reason)
    field = "arguments" if asked["kind"] == "approval" else "answer"
    if unknown := [key for key in said if key != field]:
        problem = f"it may set 'by', 'reason' and {field!r}, but it set {unknown[0]!r}"
        return _not_understood(confirmation, problem, by)
    if field == "arguments":
        return Approve(by=by, arguments=said.get(field))
    return Answer(by=by, value=said[field]) if said else None


def _not_understood(confirmation: ToolConfirmation, problem: str, by: str = "") -> Deny:
    reason = f"The payload of the confirmation was not understood: {problem}."
    return Deny(by=by, reason=reason if confirmation.confirmed else "")


def _why_it_cannot_pause(context: ToolContext, is_unique: bool) -> str | None:
    invocation = context.get_invocation_context()
    if context.tool_confirmation:
        return "ADK cannot pause twice for one call."
    if invocation.live_request_queue is not None:
        return "ADK cannot pause a live run."
    # An AgentTool discards its agent's session, and this service is the only public sign of one.
    if type(invocation.artifact_service).__name__ == "ForwardingArtifactService":
        return "ADK cannot pause inside an AgentTool."
    return None if is_unique else "ADK cannot pause for a call that has no id of its own."


def _refusal(reply: Reply, obstacle: str) -> Deny:
    """End a ticket that nobody can be asked about. The model reads the reason."""
    pause = reply.pause or {}
    problem = reply.problem or f"The call had to wait for the host ({pause['kind']})."
    return Deny(by="tool4py", reason=f"{problem}\n{obstacle}".replace(pause["ticket"], "[ticket]"))


def _pause(context: ToolContext, pause: dict[str, Any]) -> dict[str, str]:
    # ADK's compaction shows a confirmation's payload to a model, so it must hold no ticket.
    payload = {"source": "tool4py", "kind": pause["kind"], "tool": pause["tool"]}
    if pause["kind"] not in KINDS_WITH_INNER_TICKETS:
        payload["data"] = pause["data"]
    verb = "Approve" if pause["kind"] == "approval" else "Answer"
    context.request_confirmation(hint=f"{verb} or reject {pause['tool']}.", payload=payload)
    context.actions.skip_summarization = True
    _show_host(context, pause)
    return {"error": _WAITING}


def _show_host(context: ToolContext, payload: dict[str, Any]) -> None:
    """Put data on the call's event. A model could be given ADK's artifacts or its state."""
    widget = UiWidget(id=context.function_call_id or "", provider="tool4py", payload=payload)
    context.render_ui_widget(widget)


async def _send_progress(context: ToolContext, progress: dict[str, Any]) -> None:
    """A tool cannot yield events, but a node that it runs can. A partial one is not saved."""

    async def tool4py_progress() -> AsyncIterator[Event]:
        yield Event(partial=True, custom_metadata={"tool4py_progress": progress})

    # A run whose root is a SequentialAgent, or another plain BaseAgent, has no stream for nodes.
    if context.get_invocation_context().node_path:
        await context.run_node(tool4py_progress)


def _write(result: ToolResult) -> dict[str, Any]:
    """A function response. ADK moves the media out of it, into the response's own parts."""
    message, *attachments = write_results([result], "gemini")
    if attachments:
        # ADK sends no second message, which is where Gemini takes audio and video.
        blocks = success(result.call, [_sendable(result.call, each) for each in result.content])
        message = write_results([attrs.evolve(blocks, status=result.status)], "gemini")[0]
    written = message["parts"][0]["functionResponse"]
    response: dict[str, Any] = written["response"]
    media: Sequence[dict[str, str]] = [part["inlineData"] for part in written.get("parts", ())]
    if media:
        response["media"] = [
            types.Part.from_bytes(data=base64.b64decode(each["data"]), mime_type=each["mimeType"])
            for each in media
        ]
    return response


def _sendable(call: ToolCall, block: Text | Image | Audio | File) -> Text | Image | Audio | File:
    if isinstance(block, Text) or len(write_results([success(call, block)], "gemini")) == 1:
        return block
    return Text(f"[An attachment of the type {block.media_type} cannot be shown here.]")
