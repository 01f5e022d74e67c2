"""Fields that the model fills, although their types say that the host should."""

import sys
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from typing import Annotated, Any, Literal, get_args, get_origin

from .._params.contract import TypedContract
from .._params.hints import Scope, is_alias, is_union, scope_of
from .._params.leaves import REGISTERED
from .._params.structs import fields_of, is_record


def fields_of_type(
    contract: TypedContract, classes: Collection[type]
) -> Iterator[tuple[str, type]]:
    """The path and class of each visible field, at any depth, that has one of these classes.

    A class of the standard library, such as ``str`` or ``Path``, says too little to count. A
    class that several fields share is looked into once.
    """
    wanted = {cls for cls in classes if is_record(cls) or not _is_standard(cls)}
    if not wanted:
        return
    hidden = {field.name for field in contract.hidden}
    waiting = deque((f.key, f.hint, f.scope) for f in contract.fields if f.name not in hidden)
    seen: list[object] = [contract.cls]
    while waiting:
        path, hint, scope = waiting.popleft()
        cls = get_origin(hint) or hint
        if isinstance(cls, type) and cls in wanted:
            yield path, cls
        elif hint not in seen:
            if is_alias(cls) or is_record(hint):
                seen.append(hint)
            for step, part, inner in _parts(hint, scope):
                waiting.append((path + step, part, inner))


def _is_standard(cls: type) -> bool:
    return cls.__module__.partition(".")[0] in sys.stdlib_module_names


def _parts(hint: Any, scope: Scope) -> list[tuple[str, Any, Scope]]:
    """The types directly inside a type, each with the step that a path takes to it."""
    cls, arguments = get_origin(hint) or hint, get_args(hint)
    if cls is Literal or (isinstance(cls, type) and cls in REGISTERED):
        return []
    if cls is Annotated:
        return [("", arguments[0], scope)]
    if is_union(hint):
        return [("", member, scope) for member in arguments]
    if is_alias(cls):
        scope = scope_of(cls, scope)
        value, _ = scope.evaluate_partially(cls.__value__, cls)
        return [("", part, scope) for part in (value, *arguments)]
    if hasattr(hint, "__supertype__"):
        return [("", hint.__supertype__, scope)]
    if getattr(cls, "__pydantic_root_model__", False):
        return [("", field.hint, field.scope) for field in fields_of(hint, scope)]
    if is_record(hint):
        return [(f".{f.key}", f.hint, f.scope) for f in fields_of(hint, scope) if f.argument]
    step = ".*" if isinstance(cls, type) and issubclass(cls, Mapping) else "[]"
    return [(step, argument, scope) for argument in arguments]
