"""Making a toolkit of a bare skill or tool, with its secrets from the environment."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import attrs

from .._errors import ToolError
from .._params.fields import ABSENT
from .._tool.results import ToolCall
from .._tool.skill import Skill, as_tools
from .._tool.tool import Tool
from .._toolkit.hooks import Hook
from .._toolkit.integration import find_tool
from .._toolkit.toolkit import Toolkit
from .errors import UsageError

if TYPE_CHECKING:
    from .._skills.manifest import EnvironmentVariable

ToRun = bool | str
"""Which tools will run, and so need their secrets: all, none, or the one of this name."""


class ToolsOfFile(Skill):
    """The tools of a module that has no toolkit or skill. Only a bundle treats them as a skill."""


@attrs.frozen
class ToolVariables:
    """The environment variables of one tool, and the skill's name that they start with."""

    tool: Tool[Any]
    skill: str
    variables: "list[EnvironmentVariable]"


def as_toolkit(found: object, *, to_run: ToRun) -> Toolkit:
    """A toolkit itself, or a new one for a skill, a tool or a file's tools."""
    if isinstance(found, Toolkit):
        return found
    from .._bundle.environment import variables_of
    from .._skills.spec import valid_name

    def variables(item: object) -> list[ToolVariables]:
        skill = as_skill(item)
        name = valid_name(skill.name)
        return [ToolVariables(tool, name, variables_of(tool, name)) for tool in skill.tools]

    # A file's tools are added one by one, so that a new one renames no variable of another.
    items = found.tools if isinstance(found, ToolsOfFile) else [found]
    return with_secrets(Toolkit(), [(item, variables(item)) for item in items], to_run)


def as_skill(found: object) -> Skill:
    """A skill itself, or one that is named after a tool or an object with ``@tool`` methods."""
    if isinstance(found, Skill):
        return found
    tools = as_tools(found)
    name = found.name if isinstance(found, Tool) else type(found).__name__
    description = tools[0].description if len(tools) == 1 else ""
    return Skill(name, description or f"Use {', '.join(tool.name for tool in tools)}.", tools)


def with_secrets(
    toolkit: Toolkit, items: Iterable[tuple[object, list[ToolVariables]]], to_run: ToRun
) -> Toolkit:
    """Add items to a toolkit with their variables as presets, and return the toolkit to use.

    Raises:
        UsageError: A tool that will run needs a variable that is not set.
    """
    from .._bundle.environment import read_presets

    refusals: dict[str, str] = {}
    for item, tools in items:
        presets: dict[str, object] = {}
        for each in tools:
            name, variables = each.tool.name, [v for v in each.variables if to_run or v.required]
            values, missing = read_presets(each.tool, each.skill, variables)
            presets.update((f"{name}.{f}", v if to_run else ABSENT) for f, v in values.items())
            if missing and to_run:
                refusals[name] = f"{name} needs {', '.join(missing)} in the environment"
        toolkit.add(item, presets=presets)
    if not refusals:
        return toolkit
    if not isinstance(to_run, str):
        raise UsageError(next(iter(refusals.values())))
    if (called := find_tool(toolkit, to_run)) and called.name in refusals:
        raise UsageError(refusals[called.name])
    return toolkit.fork(hooks=[_RefuseWithoutSecrets(toolkit, refusals)])


@attrs.frozen
class _RefuseWithoutSecrets(Hook):
    """The called tool may call another, which must not run with a placeholder for its secret."""

    toolkit: Toolkit
    refusals: dict[str, str]

    def around_call(self, call: ToolCall, /) -> None:
        if (tool := find_tool(self.toolkit, call.name)) and tool.name in self.refusals:
            raise ToolError(f"{self.refusals[tool.name]}, so it did not run.")
