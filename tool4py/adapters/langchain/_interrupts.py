"""Interrupts that belong to one call each, however many calls a node runs.

`interrupt()` matches answers to the calls of a node by position, replays the old ones, and shows
one question at a time. So our pauses are `Interrupt` objects whose ids come from the calls' keys,
which leaves the positions to the tools' own interrupts. LangGraph has no public way to read the
answer to such an id. All the private names that the adapter needs are in this module.
"""

import asyncio
import hashlib
import threading
import uuid
import weakref
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

import attrs
from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Interrupt

from ... import DefinitionError

_CHECKPOINTER = "__pregel_checkpointer"
_IS_RESUMING = "__pregel_resuming"
_ANSWERS_BY_ID = "__pregel_resume_map"
_SCRATCHPAD = "__pregel_scratchpad"
_INTERRUPT_CHANNEL = "__interrupt__"
_RESUME_CHANNEL = "__resume__"
_INPUT_TASK = str(uuid.UUID(int=0))
_SENT_TASK = "__pregel_push"

_SECONDS_FOR_THREADS_TO_START = 1

NO_ANSWER = object()


def interrupt_id(key: str) -> str:
    """The id of a call's interrupts. LangGraph takes only 32 hexadecimal digits for one."""
    return hashlib.sha256(key.encode()).hexdigest()[:32]


@attrs.frozen
class Checkpoint:
    """What the graph has saved of the task that runs a call, and what the host has answered."""

    _runtime: ToolRuntime[Any, Any]
    _is_async: bool

    @property
    def can_pause(self) -> bool:
        """Whether a pause could be resumed."""
        return bool(self._settings.get(_CHECKPOINTER))

    @property
    def is_resuming(self) -> bool:
        """Whether the task may have run before."""
        return self.can_pause and bool(self._settings.get(_IS_RESUMING, True))

    @property
    def answered(self) -> frozenset[str]:
        """The ids of the interrupts that this resume answers, in any task."""
        return frozenset(self._settings.get(_ANSWERS_BY_ID) or ())

    async def shown(self) -> list[Interrupt]:
        """The interrupts with which this task last paused."""
        info = self._runtime.execution_info
        if info is None or not self.is_resuming:
            return []
        graph = info.checkpoint_ns.rpartition("|")[0]
        saved = await self._ask("get_tuple", self._address(graph, info.checkpoint_id))
        return [
            each
            for task, channel, value in (saved and saved.pending_writes) or ()
            if (task, channel) == (info.task_id, _INTERRUPT_CHANNEL)
            for each in value
        ]

    def answer(self, id: str, shown: Sequence[Interrupt]) -> object:
        """This resume's answer to an interrupt. One that has no id is for the only one shown."""
        if (by_id := self._settings.get(_ANSWERS_BY_ID)) is not None:
            return by_id.get(id, NO_ANSWER)
        if [each.id for each in shown] != [id]:
            return NO_ANSWER
        value = self._settings[_SCRATCHPAD].get_null_resume(True)
        return NO_ANSWER if value is None else value

    async def forget_answer(self) -> None:
        """Erase a saved answer that had no id, which LangGraph would give to the next pause too."""
        root = self._settings.get("checkpoint_map", {}).get("")
        if root and self.is_resuming and self._settings.get(_ANSWERS_BY_ID) is None:
            erased = [(_RESUME_CHANNEL, None)]
            await self._ask("put_writes", self._address("", root), erased, _INPUT_TASK)

    @property
    def _settings(self) -> dict[str, Any]:
        return self._runtime.config.get("configurable", {})

    def _address(self, graph: str, checkpoint: str) -> RunnableConfig:
        where = {"checkpoint_ns": graph, "checkpoint_id": checkpoint}
        return {"configurable": {**self._settings, **where}}

    async def _ask(self, method: str, *arguments: object) -> Any:
        checkpointer = self._settings[_CHECKPOINTER]
        if self._is_async:
            return await getattr(checkpointer, f"a{method}")(*arguments)
        return getattr(checkpointer, method)(*arguments)


class Pause(GraphInterrupt):
    """A call waits for its ticket."""


class NodeRun:
    """The calls that one run of a node makes. They pause together, once all have ended.

    A node raises only its first call's exception, and an async one abandons the other calls.
    """

    _runs: "weakref.WeakValueDictionary[int, NodeRun]" = weakref.WeakValueDictionary()
    _lock = threading.Lock()

    def __init__(self, identity: object, expected_calls: int) -> None:
        self._identity = identity  # While it is kept, no other object can have its id.
        self._expected_calls = expected_calls
        self._all_started = threading.Event()
        self._calls: list[Future[None]] = []
        self._pauses: dict[str, Interrupt] = {}
        self._own: dict[str, Interrupt] = {}
        self._askers: dict[str, dict[str | None, bool]] = {}
        self._shown: list[Interrupt] = []

    @classmethod
    def of(cls, runtime: ToolRuntime[Any, Any], calls_in_response: int) -> "NodeRun":
        """The run that a call is part of."""
        is_sent = _SENT_TASK in runtime.config.get("metadata", {}).get("langgraph_path", ())
        identity = runtime.config.get("configurable", {}).get(_SCRATCHPAD, runtime)
        with cls._lock:
            return cls._runs.setdefault(
                id(identity), cls(identity, 1 if is_sent else calls_in_response)
            )

    def start_call(self) -> Future[None]:
        """Count a call as running, until it gives the future a result."""
        ended: Future[None] = Future()
        ended.set_running_or_notify_cancel()  # A waiter that is cancelled must not cancel it.
        self._calls.append(ended)
        if len(self._calls) >= self._expected_calls:
            self._all_started.set()
        return ended

    def add(self, error: GraphInterrupt, call_id: str | None, is_ours: bool) -> None:
        """Take in what a call has raised."""
        with self._lock:
            for each in error.args[0]:
                if isinstance(error, Pause):
                    self._pauses[each.id] = each
                else:
                    self._own.setdefault(each.id, each)
                    self._askers.setdefault(each.id, {})[call_id] = is_ours
            # Tools' own questions come last, so that all of them are known before one is answered.
            # The list changes in place, for a call whose thread starts after another has raised.
            self._shown[:] = (self._pauses or self._own).values()

    async def pause(self, is_async: bool) -> Exception:
        """Wait for the other calls, and give the exception that the node must raise."""
        # A blocking node cancels the calls that have not started. Some may be waiting for this
        # very thread, so the wait has an end, and they then run after the next resume.
        if not is_async:
            self._all_started.wait(_SECONDS_FOR_THREADS_TO_START)
        for ended in self._calls:
            await asyncio.wrap_future(ended) if is_async else ended.result()
        if any(len(calls) > 1 and any(calls.values()) for calls in self._askers.values()):
            return DefinitionError(
                "several tools called interrupt() in one run of a ToolNode, where LangGraph could "
                "give one's answer to another; raise Suspend in their place, or give each call a "
                'run of its own with Send("tools", [call])'
            )
        return GraphInterrupt(self._shown)
