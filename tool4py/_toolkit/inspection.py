"""Looking into a toolkit without running anything: `Toolkit.describe` and `Toolkit.preview`."""

import copy
from typing import Any

import attrs

from .._params.dumping import dump
from .._tool.results import Failure
from .._tool.tool import Tool
from .registry import Entry
from .state import State


@attrs.frozen(kw_only=True)
class ToolInfo:
    """One tool of a toolkit, as `Toolkit.describe` gives it.

    Attributes:
        name: The name that it was added under.
        description: What the model reads to choose it.
        parameters: The JSON Schema of its arguments, without its hidden fields.
        output_schema: The JSON Schema of its result's `data`. It is `None` if the tool returns
            text or content blocks, or does not say what it returns.
        group: The name of its group or skill, if it has one.
        active: Whether it can be called: it has no group, or its group is active.
        deferred: Whether it was added to be listed only once a search has found it.
        tool: The tool itself, for its settings, such as ``read_only``.
    """

    name: str
    description: str
    parameters: dict[str, Any]
    output_schema: dict[str, Any] | None
    group: str | None
    active: bool
    deferred: bool
    tool: Tool[Any]


@attrs.frozen(kw_only=True)
class Preview:
    """What a call would be, as `Toolkit.preview` gives it.

    Attributes:
        arguments: The arguments as JSON values, repaired, with their defaults and without hidden
            fields. They are `None` if there is an error.
        repairs: Each change that would be made to the call.
        error: Why the call would be refused, if it would.
        needs_approval: Whether the call would wait for approval.
    """

    arguments: dict[str, Any] | None
    repairs: list[str]
    error: Failure | None
    needs_approval: bool


def describe(state: State, entry: Entry) -> ToolInfo:
    definition = entry.definition
    return ToolInfo(
        name=definition.name,
        description=definition.description,
        parameters=dump(definition.contract.schema),
        output_schema=dump(definition.output_schema),
        group=entry.group,
        active=state.is_active(entry),
        deferred=entry.deferred,
        tool=renamed(definition.tool, definition.name),
    )


def renamed(tool: Tool[Any], name: str) -> Tool[Any]:
    """The tool itself if it has this name, and otherwise a copy that does."""
    if tool.name == name:
        return tool
    duplicate = copy.copy(tool)
    vars(duplicate).update(vars(tool))  # A slotted attrs class copies its fields alone.
    if isinstance(getattr(type(tool), "name", None), property):
        # A property wins over the instance, and its setter could rename the original too.
        namespace = {"name": name, "__slots__": (), "__module__": type(tool).__module__}
        object.__setattr__(
            duplicate, "__class__", type(type(tool).__name__, (type(tool),), namespace)
        )
    else:
        object.__setattr__(duplicate, "name", name)
    return duplicate
