"""`RunCode`: the tool that takes a script."""

import math
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

from tool4py import (
    DefinitionError,
    Emitter,
    StoreError,
    Tool,
    ToolError,
    ToolInfo,
    Toolkit,
    ToolParam,
    ToolResult,
    injected,
    param,
)
from tool4py.extend import (
    CannotContinue,
    Continuable,
    DescribesTools,
    dependencies_of,
    find_tool,
    inner_fork,
    locked_groups,
    require,
)

from ._checking import check, names_in, parse
from ._functions import function_of, python_names
from ._sandbox import Limits, Sandbox
from ._script import Calls, Script
from ._source import tracked, unwrapped
from ._state import ScriptState, read_state, unpack
from ._stubs import Stubs


class RunCodeParam(ToolParam):
    code: str = param("The script, in Python", min_length=1, max_length=100_000)
    caller: Toolkit = injected()
    progress: Emitter = injected()


class RunCode(Tool[RunCodeParam], Continuable, DescribesTools):
    """The tool ``run_code``, which runs a script in which the fork's other tools are functions.

    The script runs in a sandbox. Each of its calls goes through the toolkit, under a key of its
    own. If one must wait, the script is saved, and goes on when that call's ticket is settled.

    Args:
        time_limit: The seconds that a script may compute. Time spent in tools does not count; the
            ``timeout`` of this tool or of the toolkit limits that.
        max_memory: The bytes that a script may hold.
        max_calls: The most calls that a script may make.
        max_output: The most characters that a script may print, and the most that it may return.

    Raises:
        DefinitionError: A limit is not a number above zero.
        ModuleNotFoundError: The ``code-mode`` extra is not installed.

    Example:
        >>> from tool4py import Toolkit, tool
        >>> from tool4py.code_mode import RunCode
        >>> @tool
        ... def double(n: int) -> int:
        ...     return 2 * n
        >>> toolkit = Toolkit([double, RunCode()])
        >>> toolkit.sync.call("run_code", {"code": "await double(n=await double(n=5))"}).text
        '20'
    """

    name = "run_code"
    description = (
        "Run a Python script that calls the other tools, to loop, filter or combine results in one "
        "step. Each tool is an async function that takes keywords and returns its data. Use await "
        "at the top level, and asyncio.gather for calls at once. A call that fails or is denied "
        "raises ToolError. You see only what the script prints, and its last expression. It has no "
        "files, network or packages, and only a part of the standard library, such as json, re, "
        "math and datetime. No variable is kept for the next script."
    )
    # It may call a tool that must run alone.
    parallel = False

    def __init__(
        self,
        *,
        time_limit: float = 10,
        max_memory: int = 128 * 1024 * 1024,
        max_calls: int = 200,
        max_output: int = 1_000_000,
    ) -> None:
        require("pydantic_monty", "code-mode")
        counts = {"max_memory": max_memory, "max_calls": max_calls, "max_output": max_output}
        for name, count in counts.items():
            if type(count) is not int or count < 1:
                raise DefinitionError(f"RunCode: {name} must be a whole number above zero")
        if type(time_limit) not in (int, float) or not 0 < time_limit < math.inf:
            raise DefinitionError("RunCode: time_limit must be a number of seconds above zero")
        self._limits = Limits(time_limit, **counts)

    def describe_tools(self, tools: Sequence[ToolInfo], names: Sequence[str], /) -> str:
        """Give the stubs of some tools.

        Args:
            tools: As in `DescribesTools`.
            names: As in `DescribesTools`.
        """
        source = str(Stubs(_by_function(tools, names)))
        return source and f"In a script:\n```python\n{source}\n```"

    async def execute(self, params: RunCodeParam, /) -> ToolResult:
        """Check a script, and run it.

        Args:
            params: The script.
        """
        code, toolkit = unwrapped(params.code), inner_fork(params.caller)
        tree, infos = parse(code), toolkit.describe(all=True)
        available = _by_function([i for i in infos if i.active], [i.name for i in infos])
        # A meta tool is not found, and neither is it a function.
        named = {n: available[n] for n in sorted(names_in(tree) & available.keys())}
        tools = {name: info for name, info in named.items() if find_tool(toolkit, info.name)}
        if missing := _missing_context(toolkit, (info.name for info in tools.values())):
            raise DefinitionError(f"a script was not run: {missing}")
        functions = {name: function_of(info) for name, info in tools.items()}
        may_switch = any(info.name == "reset_equipped_tools" for info in infos)
        groups = {info.group for info in tools.values() if info.group and may_switch}
        state, stubs = ScriptState(functions, sorted(groups)), Stubs(tools)
        with Sandbox(self._limits) as sandbox:
            await check(
                code,
                tree,
                sandbox=sandbox,
                stubs=stubs,
                functions=functions,
                available=available.keys() - (named.keys() - tools.keys()),
                toolkit=toolkit,
            )
            script = self._script(params, state, toolkit, sandbox)
            return await script.run(sandbox.start(tracked(code, tree), functions, stubs.classes))

    async def continue_call(self, params: RunCodeParam, data: Any, /) -> ToolResult:
        """Load a saved script, and run it on.

        Args:
            params: The script.
            data: Its state.
        """
        toolkit = inner_fork(params.caller)
        try:
            state = read_state(data)
        except ValueError as error:
            raise _not_loaded(error) from error
        if missing := _missing_context(toolkit, (each.tool for each in state.functions.values())):
            raise CannotContinue(f"The script cannot go on here: {missing}.")
        # The approver's fork has not seen the conversation in which the model switched these on.
        switchable = {skill.name for skill in toolkit.skills()} - locked_groups(toolkit)
        toolkit.activate(*switchable.intersection(state.groups))
        with Sandbox(self._limits, state.printed, state.slept) as sandbox:
            try:
                await sandbox.load(unpack(state.dump))
                results = await Calls(toolkit, state).note_stored(state.waiting.values())
            except (ToolError, ValueError, RuntimeError, zlib.error, StoreError) as error:
                raise _not_loaded(error) from error
            script = self._script(params, state, toolkit, sandbox)
            return await script.run(script.resume(results))

    async def account(self, inner: Toolkit, state: Any, /) -> str:
        """List what a script had done, from the store.

        Args:
            inner: As in `Continuable`.
            state: As in `Continuable`.
        """
        saved = ScriptState({}) if state is None else read_state(state)
        later = range(saved.calls, self._limits.max_calls)
        await Calls(inner, saved).note_stored([*saved.waiting.values(), *later])
        return saved.journal.report()

    def _script(
        self, params: RunCodeParam, state: ScriptState, toolkit: Toolkit, sandbox: Sandbox
    ) -> Script:
        return Script(
            params.code,
            state,
            toolkit=toolkit,
            sandbox=sandbox,
            limits=self._limits,
            progress=params.progress,
        )


def _by_function(tools: Iterable[ToolInfo], names: Sequence[str]) -> dict[str, ToolInfo]:
    functions = python_names(names)
    return {functions[info.name]: info for info in tools if not isinstance(info.tool, RunCode)}


def _missing_context(toolkit: Toolkit, names: Iterable[str]) -> str | None:
    for name in filter(lambda name: find_tool(toolkit, name), names):
        for dependency in dependencies_of(toolkit, name):
            if dependency.required:
                return f"the context has nothing for the field {dependency.name!r} of {name!r}"
    return None


def _not_loaded(error: Exception) -> CannotContinue:
    return CannotContinue(
        f"The saved script cannot be loaded here, so it still waits ({error}). Read its result in "
        "a process whose tool4py and pydantic-monty are at least as new as those that saved it, or "
        "deny its ticket."
    )
