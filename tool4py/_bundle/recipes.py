"""How to reach a live tool again from a module's top level.

A recipe holds names, and never an instance's state, where a key could be. The state comes from
running the source again.
"""

import importlib
import inspect
import operator
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from itertools import chain
from types import ModuleType
from typing import Any

import attrs

from .._errors import DefinitionError, SkillError
from .._skills.bundled_tools import public_name
from .._skills.manifest import Recipe, RecipeKind, Step
from .._tool.callables import Callee
from .._tool.kinds import kind_of
from .._tool.skill import Skill
from .._tool.tool import Settings, Tool
from .._toolkit.internals import entries_of
from .._toolkit.toolkit import Toolkit
from .sources import Namespace, Sources, is_local

_MAX_STEPS = 4
_MAX_ITEMS = 10_000

STORED_ATTRIBUTES = frozenset({"name", "description", *Settings.__annotations__})
"""The attributes of a tool that the manifest holds, and that are therefore not its state."""

TOP_LEVEL_ADVICE = (
    "make the tool, or its skill, at the top level of a .py file (not in a function or under "
    "`if __name__ == '__main__'`), and read any key from the environment"
)


@attrs.frozen
class _AccessPath:
    """The steps that lead from a module's globals to an object."""

    namespace: Namespace
    steps: list[Step]

    def then(self, step: Step) -> "_AccessPath":
        return _AccessPath(self.namespace, [*self.steps, step])


_Candidate = tuple[RecipeKind, _AccessPath]


@attrs.frozen
class Target:
    """The ``module:attr`` that the user named. The attribute may be dotted, or empty."""

    module: ModuleType
    attribute: str

    @classmethod
    def named(cls, name: str) -> "Target":
        """Import ``module:attr``. An error inside the module is left as it is."""
        if not re.fullmatch(r"\w[\w.]*:\w[\w.]*", name):
            raise DefinitionError(f"bundle_skill takes a Skill or 'module:attr', and not {name!r}")
        module, _, attribute = name.partition(":")
        try:
            target = cls(importlib.import_module(module), attribute)
        except ModuleNotFoundError as error:
            if not f"{module}.".startswith(f"{error.name}."):
                raise
            raise DefinitionError(f"there is no module {module!r} on sys.path") from None
        try:
            target.value()
        except AttributeError:
            raise DefinitionError(f"{module} has no {attribute!r}") from None
        return target

    def value(self) -> object:
        return operator.attrgetter(self.attribute)(self.module) if self.attribute else None


def recipe_for(tool: Tool[Any], sources: Sources, target: Target | None) -> Recipe:
    """Find a path to the tool, and add the module that it starts from to `sources`."""
    tool_kind = kind_of(tool)
    if tool_kind.source is None:
        return Recipe("schema", parameters=tool_kind.raw_schema)
    candidate = next(chain(_from_target(tool, target), _candidates(tool, sources)), None)
    if candidate is None:
        raise _unreachable(tool)
    kind, path = candidate
    module, bundled = sources.add(path.namespace)
    if not bundled and module.startswith("tool4py."):
        module = public_name(module)
        sources.runtime.add([*module.split("."), path.steps[0][1]])
    parameters = tool_kind.raw_schema if kind == "schema" else None
    return Recipe(kind, module, bundled, path.steps, parameters)


def _from_target(tool: Tool[Any], target: Target | None) -> Iterator[_Candidate]:
    """The paths from the module that was named, whose top level may also set things up."""
    if target is None or not _has_file(namespace := vars(target.module)):
        return
    yield from _by_name(tool, [namespace])
    if isinstance(skill := target.value(), Skill):
        steps: list[Step] = [("attribute", n) for n in (*target.attribute.split("."), "tools")]
        for at, each in enumerate(skill.tools):
            if each is tool:
                yield "tool", _AccessPath(namespace, [*steps, ("item", at)])


def decorated_function(value: object) -> Callable[..., Any] | None:
    """The function or partial that ``@tool`` was given, if the value is a tool that it made."""
    kind = kind_of(value) if isinstance(value, Tool) else None
    return kind.source if kind and kind.name == "function" else None


def _unreachable(tool: Tool[Any]) -> SkillError:
    source = kind_of(tool).source
    if Callee.of(source).is_partial:
        reason = "no top-level name leads to its partial, and a bundle never stores bound arguments"
    elif not _has_file(_globals_of(source)):
        reason = "it was defined in a notebook or at a prompt, so it has no source file"
    elif "<" in getattr(source, "__qualname__", ""):
        reason = f"{source.__qualname__} is a lambda or is local, and no top-level name leads to it"
    else:
        reason = "no top-level name leads to it, and a bundle never stores constructor arguments"
    return SkillError(f"the tool {tool.name!r} cannot be bundled: {reason}; {TOP_LEVEL_ADVICE}")


def _candidates(tool: Tool[Any], sources: Sources) -> Iterator[_Candidate]:
    """The paths to a tool, first those that need the least source."""
    namespace = _globals_of(kind_of(tool).source)
    if _has_file(namespace):
        yield from _by_name(tool, [namespace])
    stateless = _is_stateless(_state_holder(tool))
    if stateless:
        yield from _by_construction(tool)
    yield from _by_name(tool, _own_namespaces(sources))
    if not stateless:
        yield from _by_construction(tool)


def _by_name(tool: Tool[Any], namespaces: list[Namespace]) -> Iterator[_Candidate]:
    for path in _search(namespaces, lambda value: _is_same(value, tool)):
        yield "tool", path
    if kind_of(tool).wraps_function:
        function, owner = kind_of(tool).source, _state_holder(tool)
        for path in _search(namespaces, lambda value: value is function):
            yield _wrapper_kind(tool), path
        if owner is not None:
            yield from _to_method(tool, _search(namespaces, lambda value: value is owner))


def _by_construction(tool: Tool[Any]) -> Iterator[_Candidate]:
    paths = _constructor_calls(_state_holder(tool))
    if kind_of(tool).wraps_function:
        return _to_method(tool, paths)
    return (("tool", path) for path in paths)


def _to_method(tool: Tool[Any], paths: Iterator[_AccessPath]) -> Iterator[_Candidate]:
    """Extend the paths to an object, so that they end at the method which the tool wraps."""
    owner = _state_holder(tool)
    for path in paths:
        if (name := _method_name(owner, kind_of(tool).source)) is not None:
            is_tool = isinstance(getattr(owner, name), Tool)
            yield "tool" if is_tool else _wrapper_kind(tool), path.then(("attribute", name))


def _wrapper_kind(tool: Tool[Any]) -> RecipeKind:
    """The kind of a recipe that leads to the tool's function, and not to the tool."""
    return "schema" if kind_of(tool).name == "schema" else "function"


def _is_same(value: object, tool: Tool[Any]) -> bool:
    if type(value) is type(tool) and kind_of(tool).wraps_function:
        function = decorated_function(tool)
        if function is not None:
            return decorated_function(value) is function
    return value is tool


def _state_holder(tool: Tool[Any]) -> object:
    """What holds the tool's state: itself, the object whose method it is, or `None`."""
    kind = kind_of(tool)
    if not kind.wraps_function:
        return tool
    return kind.source.__self__ if inspect.ismethod(kind.source) else None


def _globals_of(source: Any) -> Namespace:
    """The globals of the module that defines a function or a class."""
    # A file that was run by its path is not in sys.modules, but its functions know their globals.
    if (callee := Callee.of(source)).is_partial:
        source = callee.innermost
    name = getattr(source, "__module__", None)
    for member in vars(source).values() if isinstance(source, type) else [source]:
        function = decorated_function(member) or member
        if inspect.isroutine(function):
            namespace: Namespace = getattr(inspect.unwrap(function), "__globals__", {})
            if namespace.get("__name__") == name and _has_file(namespace):
                return namespace
    return getattr(sys.modules.get(name or ""), "__dict__", {})


def _has_file(namespace: Namespace) -> bool:
    return str(namespace.get("__file__")).endswith(".py")


def _method_name(owner: object, method: Any) -> str | None:
    for base in (owner if isinstance(owner, type) else type(owner)).__mro__:
        for name, value in vars(base).items():
            value = getattr(value, "__func__", value)
            if getattr(value, "function", value) is method.__func__:
                return name
    return None


def _is_stateless(instance: object) -> bool:
    attributes = set(getattr(instance, "__dict__", ()))
    return attributes <= STORED_ATTRIBUTES and not getattr(instance, "__slots__", ())


def _constructor_calls(instance: object) -> Iterator[_AccessPath]:
    """Paths that call its class with no arguments. `verify` checks that the state is the same."""
    cls = type(instance)
    try:
        inspect.signature(cls).bind()
    except (TypeError, ValueError):
        return
    if instance is not None and _has_file(namespace := _globals_of(cls)):
        for path in _search([namespace], lambda value: value is cls):
            yield path.then(("call", None))


def _own_namespaces(sources: Sources) -> list[Namespace]:
    """The user's own modules. Those still running come last, as they tend to import more."""
    running = [frame.f_globals for frame, _ in traceback.walk_stack(inspect.currentframe())]
    loaded = [vars(m) for _, m in sorted(sys.modules.copy().items()) if inspect.ismodule(m)]
    idle = [each for each in loaded if not any(each is other for other in running)]
    return [each for each in idle + running if _has_file(each) and _is_own(each, sources)]


def _is_own(namespace: Namespace, sources: Sources) -> bool:
    if is_local(namespace["__file__"]):
        return True
    has_tools = any(issubclass(type(v), Tool | Skill | Toolkit) for v in list(namespace.values()))
    return has_tools and sources.is_copied(namespace["__name__"], namespace["__file__"])


def _search(namespaces: list[Namespace], wanted: Callable[[object], bool]) -> Iterator[_AccessPath]:
    """Search breadth first, so that the shortest path comes first."""
    for namespace in namespaces:
        names = [(name, v) for name, v in list(namespace.items()) if not name.startswith("__")]
        level: list[tuple[list[Step], object]] = [([("attribute", name)], v) for name, v in names]
        for _ in range(_MAX_STEPS):
            yield from (_AccessPath(namespace, steps) for steps, value in level if wanted(value))
            level = [
                ([*steps, step], child)
                for steps, value in level
                for step, child in _children(value, namespace)
            ]


def _children(value: Any, namespace: Namespace) -> list[tuple[Step, object]]:
    """The objects that are one step away from a value."""
    cls = type(value)
    if issubclass(cls, Skill):
        return [(("attribute", "tools"), value.tools)]
    if issubclass(cls, Toolkit):
        entries = entries_of(value)
        return [(("tool", name), entry.definition.tool) for name, entry in entries.items()]
    if cls in (list, tuple, dict) and len(value) <= _MAX_ITEMS:
        items = value.items() if cls is dict else enumerate(value)
        return [(("item", key), child) for key, child in items if type(key) in (str, int)]
    if issubclass(cls, type) and value.__module__ == namespace.get("__name__"):
        members = [(name, getattr(v, "__func__", v)) for name, v in vars(value).items()]
        return [(("attribute", name), v) for name, v in members if not name.startswith("__")]
    return []
