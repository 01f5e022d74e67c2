"""The branches of a schema: its ``$ref``s, ``allOf``s and unions, multiplied out.

``{"allOf": [a], "anyOf": [b, c]}`` has two branches. One holds that node, ``a`` and ``b``, and
the other holds that node, ``a`` and ``c``. A valid value satisfies all nodes of some branch.
"""

from collections.abc import Sequence
from itertools import islice, product

from .references import Resolver
from .values import Node, Schema

Branch = tuple[Schema, ...]
"""Nodes that all apply to the same value."""

_MAX_BRANCHES = 256


class TooManyBranches(Exception):
    """The unions of a schema multiply out to more branches than can be tried."""


def expand(resolver: Resolver, nodes: Sequence[Node], *, widen: bool = False) -> list[Branch]:
    """The branches of a value that must satisfy all of the nodes.

    Args:
        resolver: The resolver of the schema that the nodes belong to.
        nodes: The nodes that apply to the value.
        widen: Where there would be too many branches, leave a union out and do not raise. The
            branches then cover every valid value, and some invalid ones too.

    Raises:
        TooManyBranches: There are too many, and `widen` is not set.
    """
    multiply = _multiply_within_limit if widen else _multiply

    def branches_of(node: Node) -> list[Branch]:
        if isinstance(node, bool):
            return [()] if node else []
        if "$ref" in node and resolver.draft.ignores_ref_siblings:
            return branches_of(resolver.target(node))
        parts = [*node.get("allOf", ()), *([resolver.target(node)] if "$ref" in node else ())]
        factors: list[list[Branch]] = [[(node,)]]
        if parts:
            factors.append(multiply([branches_of(part) for part in parts]))
        for keyword in ("anyOf", "oneOf"):
            if keyword in node:
                factors.append([branch for each in node[keyword] for branch in branches_of(each)])
        return multiply(factors)

    return multiply([branches_of(node) for node in nodes])


def _multiply(factors: list[list[Branch]]) -> list[Branch]:
    combinations = list(islice(product(*factors), _MAX_BRANCHES + 1))
    if len(combinations) > _MAX_BRANCHES:
        raise TooManyBranches
    return list(map(_joined, combinations))


def _multiply_within_limit(factors: list[list[Branch]]) -> list[Branch]:
    branches: list[Branch] = [()]
    for factor in factors:
        if min(len(branches), len(factor)) <= 1 or len(branches) * len(factor) <= _MAX_BRANCHES:
            branches = list(map(_joined, product(branches, factor)))
    return branches


def _joined(parts: Sequence[Branch]) -> Branch:
    """Each node once. One that is reached in two ways would double at every level of a value."""
    return tuple({id(node): node for part in parts for node in part}.values())
