"""The context objects that a caller shares with a worker.

The two sides share no code, so a context class is known by its name.
"""

import dataclasses
import functools
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, is_typeddict

import attrs

from .. import DefinitionError, Emitter, dump_params, json_schema, parse_params, validate
from ..extend import Dependency
from ._protocol import ToolDescription


def by_name(classes: Collection[type]) -> dict[str, type]:
    """The classes that a caller shares. Each must arrive whole, or a default would stand in."""
    for cls in classes:
        if (names := _field_names(cls)) is None:
            raise DefinitionError(f"share= takes attrs classes and dataclasses, not {cls!r}")
        if len(_sent_keys(cls)) < len(names):
            unsent = " or ".join(name for name in names if name not in _sent_keys(cls))
            raise DefinitionError(
                f"{cls.__qualname__}.{unsent} cannot be sent, as it is hidden or is not an "
                "argument of the constructor; share a class without it"
            )
    return {cls.__name__: cls for cls in classes}


def dependencies_for(tool: ToolDescription, shared: Mapping[str, type]) -> Iterator[Dependency]:
    """What the caller's toolkit is to find in its context for a described tool."""
    if tool.progress:
        yield Dependency("", (Emitter,), required=False)
    owner = f"the remote tool {tool.name!r}"
    for wanted in tool.context:
        if classes := tuple(shared[name] for name in wanted.classes if name in shared):
            yield Dependency(wanted.field, classes, wanted.required, owner)
        else:
            yield _Unshared(wanted.field, (object,), wanted.required, owner, names=wanted.classes)


@attrs.frozen(kw_only=True)
class _Unshared(Dependency):
    """A dependency whose class the caller does not share, so that nothing is sent for it."""

    names: Sequence[str]

    def find(self, layers: tuple[tuple[object, ...], ...]) -> None:
        name = self.names[0]
        advice = f"to send one, pass share=[{name}] to connect()"
        if self.required:
            raise DefinitionError(f"{self.owner} needs a {name}; {advice}")
        if any(type(each).__name__ in self.names for layer in layers for each in layer):
            warnings.warn(f"{self.owner} does not get this {name}; {advice}", stacklevel=2)


def write_context(found: Mapping[str, object], shared: Mapping[str, type]) -> dict[str, Any]:
    """Each object under the name of its shared class, less any fields that a subclass adds."""
    return {
        name: _only_fields_of(cls, dump_params(each))
        for name, cls in shared.items()
        for each in found.values()
        if isinstance(each, cls)
    }


def read_context(dependencies: Sequence[Dependency], sent: Mapping[str, Any]) -> list[object]:
    """Build the worker's own classes from what was sent, but only those that the tool names."""
    classes = {cls.__name__: cls for dependency in dependencies for cls in dependency.classes}
    built: list[object] = []
    for name in sent.keys() & classes.keys():
        cls = classes[name]
        if _field_names(cls) is None:
            raise DefinitionError(f"{name} must be an attrs class or a dataclass on the worker")
        fields = _only_fields_of(cls, sent[name])
        # Validated first, since parsing would repair a difference between the two classes.
        if problems := validate(cls, fields):
            paths = ", ".join(problem.path for problem in problems)
            raise DefinitionError(f"the caller's {name} differs from the worker's in: {paths}")
        built.append(parse_params(cls, fields))
    return built


def _field_names(cls: Any) -> list[str] | None:
    if not isinstance(cls, type):
        return None
    if attrs.has(cls):
        return list(attrs.fields_dict(cls))
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls)]
    return list(cls.__annotations__) if is_typeddict(cls) else None


@functools.lru_cache(maxsize=256)
def _sent_keys(cls: type) -> frozenset[str]:
    return frozenset(json_schema(cls).get("properties", ()))


def _only_fields_of(cls: type, fields: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key in _sent_keys(cls)}
