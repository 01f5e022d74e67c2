"""How to reach a live tool again from a module's top level.

A recipe holds names, and never an instance's state, where a key could be. The state comes from
running the source again.
"""

import inspect
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any

from .._errors import SkillError
from .._tool.decorator import FunctionTool
from .._tool.skill import Skill
from .._tool.tool import SchemaTool, Settings, Tool
from .._toolkit.toolkit import Toolkit
from .sources import Namespace, Sources, is_local

Steps = list[tuple[str, object]]
Route = tuple[Namespace, Steps]
# A route, after what it ends at: the "tool", its "function", or the handler of a "schema" tool.
Way = tuple[str, Route]

_MAX_STEPS = 4
_MAX_ITEMS = 10_000

LABELS = frozenset({"name", "description", *Settings.__annotations__})
TOP_LEVEL = (
    "make the tool, or its skill, at the top level of a .py file (not in a function or under "
    "`if __name__ == '__main__'`), and read any key from the environment"
)


def recipe_for(tool: Tool[Any], sources: Sources) -> dict[str, Any]:
    """Find a way to the tool, and add the module that it starts from to `sources`."""
    if type(tool) is SchemaTool and tool.handler is None:
        return {"kind": "schema", "parameters": tool.parameters}
    way = next(_ways(tool), None)
    if way is None:
        raise _unreachable(tool)
    kind, (namespace, steps) = way
    module, bundled = sources.add(namespace)
    recipe = {"kind": kind, "module": module, "bundled": bundled, "steps": steps}
    if isinstance(tool, SchemaTool) and kind == "schema":
        recipe["parameters"] = tool.parameters
    return recipe


def _unreachable(tool: Tool[Any]) -> SkillError:
    maker = _maker(tool)
    if not _has_file(_home(maker)):
        reason = "it was defined in a notebook or at a prompt, so it has no source file"
    elif "<" in getattr(maker, "__qualname__", ""):
        reason = f"{maker.__qualname__} is a lambda or is local, and no top-level name leads to it"
    else:
        reason = "no top-level name leads to it, and the arguments that made it are never copied"
    return SkillError(f"the tool {tool.name!r} cannot be bundled: {reason}; {TOP_LEVEL}")


def _ways(tool: Tool[Any]) -> Iterator[Way]:
    """The ways to a tool, first those that need the least source."""
    home = _home(_maker(tool))
    if _has_file(home):
        yield from _by_name(tool, [home])
    stateless = _is_stateless(_instance(tool))
    if stateless:
        yield from _by_construction(tool)
    yield from _by_name(tool, _local_namespaces())
    if not stateless:
        yield from _by_construction(tool)


def _by_name(tool: Tool[Any], namespaces: list[Namespace]) -> Iterator[Way]:
    for route in _search(namespaces, lambda value: _is_same(value, tool)):
        yield "tool", route
    if _is_wrapper(tool):
        maker, owner = _maker(tool), _instance(tool)
        for route in _search(namespaces, lambda value: value is maker):
            yield _wrapper_kind(tool), route
        if owner is not None:
            yield from _to_method(tool, _search(namespaces, lambda value: value is owner))


def _by_construction(tool: Tool[Any]) -> Iterator[Way]:
    routes = _constructed(_instance(tool))
    return _to_method(tool, routes) if _is_wrapper(tool) else (("tool", r) for r in routes)


def _to_method(tool: Tool[Any], routes: Iterator[Route]) -> Iterator[Way]:
    """From the routes to an object, the ways to the tool that one of its methods makes."""
    owner = _instance(tool)
    for namespace, steps in routes:
        if (member := _member(owner, _maker(tool))) is not None:
            kind = "tool" if isinstance(getattr(owner, member), Tool) else _wrapper_kind(tool)
            yield kind, (namespace, [*steps, ("attribute", member)])


def _is_wrapper(tool: Tool[Any]) -> bool:
    """Whether the tool's class is ours, and only its function is the user's."""
    return type(tool) in (SchemaTool, FunctionTool)


def _wrapper_kind(tool: Tool[Any]) -> str:
    return "schema" if isinstance(tool, SchemaTool) else "function"


def _is_same(value: object, tool: Tool[Any]) -> bool:
    if type(value) is FunctionTool and type(tool) is FunctionTool:
        return value.function is tool.function
    return value is tool


def _instance(tool: Tool[Any]) -> object:
    """What holds the tool's state: itself, the object whose method it is, or nothing."""
    if not _is_wrapper(tool):
        return tool
    maker = _maker(tool)
    return maker.__self__ if inspect.ismethod(maker) else None


def _maker(tool: Tool[Any]) -> Any:
    """The function or class that has the tool's code."""
    if isinstance(tool, FunctionTool):
        return tool.function
    return tool.handler if type(tool) is SchemaTool else type(tool)


def _home(maker: Any) -> Namespace:
    # A file that was run by its path is not in sys.modules, but its functions know their globals.
    name = getattr(maker, "__module__", None)
    for each in vars(maker).values() if isinstance(maker, type) else [maker]:
        function = each.function if isinstance(each, FunctionTool) else each
        if inspect.isroutine(function):
            namespace: Namespace = getattr(inspect.unwrap(function), "__globals__", {})
            if namespace.get("__name__") == name and _has_file(namespace):
                return namespace
    return getattr(sys.modules.get(name or ""), "__dict__", {})


def _has_file(namespace: Namespace) -> bool:
    return str(namespace.get("__file__")).endswith(".py")


def _member(owner: object, method: Any) -> str | None:
    for base in (owner if isinstance(owner, type) else type(owner)).__mro__:
        for name, value in vars(base).items():
            value = getattr(value, "__func__", value)
            if getattr(value, "function", value) is method.__func__:
                return name
    return None


def _is_stateless(instance: object) -> bool:
    return set(getattr(instance, "__dict__", ())) <= LABELS and not getattr(
        instance, "__slots__", ()
    )


def _constructed(instance: object) -> Iterator[Route]:
    """Its class, called with nothing. Whether that gives the same state is checked later."""
    cls = type(instance)
    try:
        inspect.signature(cls).bind()
    except (TypeError, ValueError):
        return
    if instance is not None and _has_file(home := _home(cls)):
        for namespace, steps in _search([home], lambda value: value is cls):
            yield namespace, [*steps, ("call", None)]


def _local_namespaces() -> list[Namespace]:
    """The user's own modules. Those still running come last: the others are leaner."""
    running = [frame.f_globals for frame, _ in traceback.walk_stack(inspect.currentframe())]
    loaded = [vars(m) for _, m in sorted(sys.modules.copy().items()) if inspect.ismodule(m)]
    idle = [each for each in loaded if not any(each is other for other in running)]
    return [each for each in idle + running if _has_file(each) and is_local(each["__file__"])]


def _search(namespaces: list[Namespace], wanted: Callable[[object], bool]) -> Iterator[Route]:
    """Breadth first, so the shortest way is the first."""
    for namespace in namespaces:
        names = [(name, v) for name, v in list(namespace.items()) if not name.startswith("__")]
        level: list[tuple[Steps, object]] = [([("attribute", name)], v) for name, v in names]
        for _ in range(_MAX_STEPS):
            yield from ((namespace, steps) for steps, value in level if wanted(value))
            level = [
                ([*steps, step], part)
                for steps, value in level
                for step, part in _parts(value, namespace)
            ]


def _parts(value: Any, namespace: Namespace) -> list[tuple[tuple[str, object], object]]:
    cls = type(value)
    if issubclass(cls, Skill):
        return [(("attribute", "tools"), value.tools)]
    if issubclass(cls, Toolkit):
        entries = value._state.registry.entries
        return [(("tool", name), entry.definition.tool) for name, entry in entries.items()]
    if cls in (list, tuple, dict) and len(value) <= _MAX_ITEMS:
        items = value.items() if cls is dict else enumerate(value)
        return [(("item", key), part) for key, part in items if type(key) in (str, int)]
    if issubclass(cls, type) and value.__module__ == namespace.get("__name__"):
        members = [(name, getattr(v, "__func__", v)) for name, v in vars(value).items()]
        return [(("attribute", name), v) for name, v in members if not name.startswith("__")]
    return []
