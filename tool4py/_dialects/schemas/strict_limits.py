"""What a strict schema costs, against a provider's limits. The names are those in `rules`."""

from collections import Counter
from collections.abc import Iterator

from ..._schema.nodes import children, types_of, without
from ..._schema.references import resolve_local
from ..._schema.values import Schema
from .rules import StrictRules
from .unsupported import Inexpressible


def check_limits(schema: Schema, rules: StrictRules, used: Counter[str]) -> Counter[str]:
    """How much of each limit the request uses, once this schema is in it.

    Raises:
        Inexpressible: The schema is over a limit, or the request would be.
    """
    size = _size(schema) if rules.per_schema else {}
    cost = _cost(schema, without(schema, "$defs"), {}) if rules.per_request else Counter()
    cost["strict tools"] = 1
    reasons = [
        f"the root has {size[name]} {name}, and the limit is {most}"
        for name, most in rules.per_schema.items()
        if size[name] > most
    ] + [
        f"the request may have {most} {name}: earlier tools take {used[name]}, "
        f"and this one needs {cost[name]}"
        for name, most in rules.per_request.items()
        if used[name] + cost[name] > most
    ]
    if reasons:
        raise Inexpressible(*reasons)
    return used + cost


def _cost(root: Schema, node: Schema, known: dict[str, Counter[str]]) -> Counter[str]:
    """A definition is charged at each use: that it goes free is observed, but not promised."""
    if ref := node.get("$ref"):
        if ref not in known:
            known[ref] = _cost(root, resolve_local(root, ref), known)
        return known[ref]
    cost: Counter[str] = Counter()
    cost["optional parameters"] = len(node.get("properties", ())) - len(node.get("required", ()))
    cost["unions"] = int("anyOf" in node or len(types_of(node)) > 1)
    for child in children(node):
        cost.update(_cost(root, child, known))
    return cost


def _size(schema: Schema) -> dict[str, int]:
    nodes = list(_descendants(schema))
    names = [name for node in nodes for name in node.get("properties", ())]
    enums = [node["enum"] for node in nodes if "enum" in node]
    values = [value for enum in enums for value in enum]
    constants = [node["const"] for node in nodes if "const" in node]
    definitions = schema.get("$defs", {})
    return {
        "properties": len(names),
        "levels of objects": max(map(_levels, [without(schema, "$defs"), *definitions.values()])),
        "enum values": len(values),
        "characters of names and values": _characters([*names, *definitions, *values, *constants]),
        "characters in one enum of over 250 values": max(
            (_characters(enum) for enum in enums if len(enum) > 250), default=0
        ),
    }


def _descendants(node: Schema) -> Iterator[Schema]:
    yield node
    for child in children(node):
        yield from _descendants(child)


def _levels(node: Schema) -> int:
    return ("properties" in node) + max(map(_levels, children(node)), default=0)


def _characters(values: list[object]) -> int:
    return sum(len(str(value)) for value in values)
