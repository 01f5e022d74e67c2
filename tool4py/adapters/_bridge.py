"""What every adapter does in the same way: forks, keys, switched groups and the order of calls."""

import functools
import hashlib
import inspect
import json
import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import attrs

from .. import DefinitionError, Hook, Progress, ToolCall, Toolkit
from ..extend import ConversationState, blocking, find_tool
from ._call_order import CallOrder
from ._decisions import Decision, Reply, settle

_Context = TypeVar("_Context")

ToolkitSource = Toolkit | Callable[[_Context], Toolkit | Awaitable[Toolkit]]
"""A toolkit, or a function of the framework's context that gives the user's fork."""

_KEPT_CONVERSATIONS = 1000


@attrs.frozen(kw_only=True)
class Step:
    """Where a framework's run is.

    Attributes:
        source: The framework's own context, which a function that gives a fork is passed.
        conversation: Identifies the conversation. Its calls share switched groups and kept output.
        response: Identifies the model's response whose calls are being run. It must differ between
            any two responses of any conversations, and be the same after a resume in any process.
        context: Objects for injected fields. A `None` among them is left out.
        switches: Every `Reply.switches` that the framework has saved, merged in order.
    """

    source: Any
    conversation: str
    response: str = ""
    context: Sequence[object] = ()
    switches: Mapping[str, bool] = attrs.Factory(dict)


@attrs.define
class _Conversation:
    state: ConversationState = attrs.Factory(ConversationState)
    restored: dict[str, bool] = attrs.Factory(dict)


class ProgressHook(Hook):
    """Passes a call's progress, as JSON values, to a plain or async function."""

    def __init__(self, send: Callable[[dict[str, Any]], Awaitable[Any] | None]) -> None:
        self._send = send

    def on_progress(self, call: ToolCall, progress: Progress, /) -> Awaitable[None] | None:
        return self._send({"tool": call.name, "call_id": call.id, **attrs.asdict(progress)})


class Bridge:
    """Runs a framework's calls on a toolkit. One serves any number of runs at once.

    Args:
        toolkit: What the user gave the adapter.
        framework: The framework's name, which starts each key.
    """

    def __init__(self, toolkit: ToolkitSource[Any], framework: str) -> None:
        if not (isinstance(toolkit, Toolkit) or callable(toolkit)) or hasattr(toolkit, "execute"):
            raise DefinitionError(
                "an adapter takes a Toolkit, or a function that returns the user's fork, and not "
                f"{toolkit!r}; put tools in a toolkit: Toolkit([tool])"
            )
        self._source = toolkit
        self._framework = framework
        self._order = CallOrder()
        self._conversations: dict[tuple[str, str], _Conversation] = {}
        self._lock = threading.Lock()

    async def toolkit(self, step: Step) -> Toolkit:
        """A fork with the groups that are active at this step, to list its tools and guides."""
        return self._as_switched(await self._fork(step), step)

    def toolkit_blocking(self, step: Step) -> Toolkit:
        """`toolkit`, for a framework that does not await."""
        return self._as_switched(self._fork_blocking(step), step)

    def key(self, step: Step, call: ToolCall) -> str:
        """The idempotency key of a call. It is a hash, since a tool may send it on in a header."""
        return self.key_prefix(step, call) + _digest(step.response)

    def key_prefix(self, step: Step, call: ToolCall) -> str:
        """The start of a call's key, which does not depend on the response."""
        return f"{self._framework}-{_digest(step.conversation, call.id)}-"

    async def call(
        self,
        step: Step,
        call: ToolCall,
        *,
        resumed: bool = False,
        decision: Decision | None = None,
        hooks: Iterable[Hook] = (),
    ) -> Reply:
        """Make a call, at most once however often the framework repeats it.

        Args:
            step: Where the run is.
            call: The call, with the framework's id for it. It is given a key unless it has one.
            resumed: Whether the framework has paused for this call before, so that it must have a
                ticket. A decision implies this.
            decision: What the host said when it resumed the run.
            hooks: Hooks for this call alone.

        Raises:
            TicketError: The call is resumed, and the store has no ticket for it.
            DefinitionError: The context lacks something that the tool needs.
        """
        with self._order.place((step.conversation, step.response)) as place:
            fork = await self._fork(step)
            await place.wait(_is_parallel(fork, call))
            return await self._call(fork, step, call, resumed, decision, list(hooks))

    def call_blocking(
        self,
        step: Step,
        call: ToolCall,
        *,
        resumed: bool = False,
        decision: Decision | None = None,
        hooks: Iterable[Hook] = (),
    ) -> Reply:
        """`call`, for a framework that does not await. The tool runs on the toolkit's backend."""
        with self._order.place((step.conversation, step.response)) as place:
            fork = self._fork_blocking(step)
            place.wait_blocking(_is_parallel(fork, call))
            return blocking(fork, self._call)(fork, step, call, resumed, decision, list(hooks))

    async def _call(
        self,
        fork: Toolkit,
        step: Step,
        call: ToolCall,
        resumed: bool,
        decision: Decision | None,
        hooks: Sequence[Hook],
    ) -> Reply:
        # A meta tool changes only the fork, so a repeat must run again and not get a stored result.
        if find_tool(fork, call.name) or resumed or decision:
            call = attrs.evolve(call, key=call.key or self.key(step, call))
        state = self._state(fork, step)
        with state.applied_to(fork):
            before = set(fork.active)
            if resumed or decision:
                reply = await settle(fork, call, decision, hooks)
            else:
                [result] = await fork.call_many([call], hooks=hooks)
                reply = Reply(result)
        changed = before ^ set(fork.active)
        switches = {name: is_on for name, is_on in state.switches.items() if name in changed}
        return attrs.evolve(reply, switches=switches)

    async def _fork(self, step: Step) -> Toolkit:
        given = self._given(step)
        return _with_context(await given if inspect.isawaitable(given) else given, step)

    def _fork_blocking(self, step: Step) -> Toolkit:
        given = self._given(step)
        if inspect.iscoroutine(given):
            given.close()
            raise DefinitionError(
                "the function that gives the toolkit is async, but this run blocks; make it a "
                "plain function, or await the run"
            )
        return _with_context(given, step)

    def _given(self, step: Step) -> Toolkit | Awaitable[Toolkit]:
        return self._source if isinstance(self._source, Toolkit) else self._source(step.source)

    def _as_switched(self, fork: Toolkit, step: Step) -> Toolkit:
        with self._state(fork, step).applied_to(fork):
            return fork

    def _state(self, fork: Toolkit, step: Step) -> ConversationState:
        """The state of a step's conversation, with what another process has switched in it."""
        name = (fork.scope, step.conversation)
        with self._lock:
            conversation = self._conversations.pop(name, None) or _Conversation()
            self._conversations[name] = conversation
            if len(self._conversations) > _KEPT_CONVERSATIONS:
                del self._conversations[next(iter(self._conversations))]
            # What was saved is older than the switches of this response, until it changes.
            if step.switches != conversation.restored:
                conversation.restored = dict(step.switches)
                conversation.state.restore(step.switches)
        return conversation.state


def merge_switches(saved: Iterable[object]) -> dict[str, bool]:
    """Merge each `Reply.switches` that a framework has saved, the oldest first."""
    return functools.reduce(dict.__or__, (each for each in saved if isinstance(each, dict)), {})


def _digest(*parts: str | None) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]


def _with_context(toolkit: object, step: Step) -> Toolkit:
    if not isinstance(toolkit, Toolkit):
        raise DefinitionError(f"the adapter's function must return a Toolkit, not {toolkit!r}")
    return toolkit.fork(context=[each for each in step.context if each is not None])


def _is_parallel(toolkit: Toolkit, call: ToolCall) -> bool:
    """A meta tool runs alone, since the calls after it may need the group that it switches on."""
    info = find_tool(toolkit, call.name)
    return info is not None and info.tool.parallel
