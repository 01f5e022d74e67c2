"""What a worker says of its tools, and the context that a caller sends for them.

The two sides share no code, so a context class is known by its name.
"""

import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import attrs

from .._arguments.decoding import read_arguments
from .._errors import DefinitionError, InvalidArguments
from .._params.contract import contract_of
from .._params.dumping import dump
from .._params.structs import is_record
from .._tool.hidden import Dependency, Layers
from .._tool.results import ToolCall
from .._toolkit.hooks import Emitter
from .._toolkit.registry import Entry
from .._toolkit.state import State


def describe(state: State) -> dict[str, Any]:
    skills = [group.skill for name, group in state.registry.groups.items() if name in state.active]
    entries = filter(state.is_active, state.registry.entries.values())
    manifest = {
        "description": " ".join(skill.description for skill in skills),
        "guide": "\n\n".join(skill.guide for skill in skills if skill.guide),
        "tools": [_describe_tool(state, entry) for entry in entries],
    }
    redacted: dict[str, Any] = state.registry.redactor.data(manifest)
    return redacted


def _describe_tool(state: State, entry: Entry) -> dict[str, Any]:
    definition, tool = entry.definition, entry.definition.tool
    return {
        "name": definition.name,
        "description": definition.description,
        "parameters": dump(definition.contract.schema),
        "read_only": bool(tool.read_only),
        "idempotent": bool(tool.idempotent),
        "parallel": bool(tool.parallel),
        "progress": any(Emitter in need.classes for need in entry.hidden.dependencies),
        "context": list(_wanted(state, entry)),
    }


def _wanted(state: State, entry: Entry) -> Iterator[dict[str, Any]]:
    """The injected fields that a caller may fill. One that the worker can fill is not required."""
    own = (state.toolkit, Emitter(), ToolCall(""))
    for need in entry.hidden.dependencies:
        if need.classes[0] is object or not any(isinstance(each, need.classes) for each in own):
            here = any(isinstance(each, need.classes) for layer in state.context for each in layer)
            names = [cls.__name__ for cls in need.classes]
            yield {"field": need.name, "classes": names, "required": need.required and not here}


def by_name(classes: Collection[type]) -> dict[str, type]:
    """The classes that a caller shares. Each must arrive whole, or a default would stand in."""
    for cls in classes:
        if not is_record(cls):
            raise DefinitionError(f"share= takes attrs classes and dataclasses, not {cls!r}")
        for field in contract_of(cls).fields:
            if field.spec.hidden or not field.argument:
                raise DefinitionError(
                    f"{cls.__qualname__}.{field.name} cannot be sent, as it is hidden or no "
                    "argument of the constructor; share a class without it"
                )
    return {cls.__name__: cls for cls in classes}


def needs_of(tool: Mapping[str, Any], shared: Mapping[str, type]) -> Iterator[Dependency]:
    """What the caller's toolkit is to find in its context for a described tool."""
    if tool["progress"]:
        yield Dependency("", (Emitter,), False, "")
    where = f"the remote tool {tool['name']!r}"
    for wanted in tool["context"]:
        field, names, required = wanted["field"], wanted["classes"], wanted["required"]
        if classes := tuple(shared[name] for name in names if name in shared):
            yield Dependency(field, classes, required, where)
        else:
            yield _Unshared(field, (object,), required, where, names=names)


@attrs.frozen(kw_only=True)
class _Unshared(Dependency):
    """One that nothing may be sent for."""

    names: Sequence[str]

    def find(self, layers: Layers) -> None:
        name = self.names[0]
        advice = f"to send one, pass share=[{name}] to connect()"
        if self.required:
            raise DefinitionError(f"{self.owner} needs a {name}; {advice}")
        if any(type(each).__name__ in self.names for layer in layers for each in layer):
            warnings.warn(f"{self.owner} does not get this {name}; {advice}", stacklevel=2)


def write_context(found: Mapping[str, object], shared: Mapping[str, type]) -> dict[str, Any]:
    """Each object under the name of its shared class, less any fields that a subclass adds."""
    written = {}
    for name, cls in shared.items():
        for each in found.values():
            if isinstance(each, cls):
                written[name] = _only_fields_of(cls, dump(each))
    return written


def read_context(entry: Entry, sent: Mapping[str, Any]) -> Layers:
    """Build the worker's own classes from what was sent. Only those that the tool names."""
    classes = {cls.__name__: cls for need in entry.hidden.dependencies for cls in need.classes}
    built = []
    for name in sent.keys() & classes.keys():
        cls = classes[name]
        if not is_record(cls):
            raise DefinitionError(f"{name} must be an attrs class or a dataclass on the worker")
        try:
            fields = _only_fields_of(cls, sent[name])
            built.append(read_arguments(contract_of(cls), fields, {}, None)[0])
        except InvalidArguments as error:
            paths = ", ".join(problem.path for problem in error.problems)
            raise DefinitionError(
                f"the caller's {name} differs from the worker's in: {paths}"
            ) from None
    return (tuple(built),)


def _only_fields_of(cls: type, fields: Mapping[str, Any]) -> dict[str, Any]:
    known = contract_of(cls).schema.get("properties", {})
    return {key: value for key, value in fields.items() if key in known}
