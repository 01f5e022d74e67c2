"""Putting a schema that has its own ``$defs`` inside another."""

import collections
import json
from collections.abc import Callable, Iterator
from typing import Any

from .nodes import children, rebuilt, without
from .references import DEFS, resolve_local
from .values import Schema

_ANNOTATIONS = {"title", "description", "default", "examples", "deprecated"}
# A definition that is longer than this, and used twice, costs more written out than referred to.
_MAX_REPEATED = 500


def has_references(node: Any) -> bool:
    """Whether a schema has a ``$ref``, or definitions for one."""
    return isinstance(node, dict) and (
        not node.keys().isdisjoint(("$ref", "$defs", "definitions"))
        or any(map(has_references, children(node)))
    )


def _references(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        yield from [node["$ref"]] if "$ref" in node else []
        for child in (*children(node), *node.get("definitions", {}).values()):
            yield from _references(child)


def embed(schema: Schema, new_name: Callable[[str], str]) -> tuple[Any, dict[str, Schema]]:
    """Write each definition out where it is used, unless it contains itself or is long and shared.

    Args:
        schema: A schema whose references are all local.
        new_name: Given a definition's name, it returns one that the outer schema does not use.

    Returns:
        The schema without ``$defs``, and the definitions that the outer schema must hold for it.

    Raises:
        NonLocalReference: A reference is not ``#`` or the name of a definition.
    """
    names: dict[str, str] = {}
    written: dict[str, Any] = {}
    open_references: set[str] = set()
    definitions: dict[str, Schema] = {}
    uses = collections.Counter(_references(schema))

    def keep(ref: str) -> None:
        if ref not in names:
            names[ref] = new_name(ref.rpartition("/")[2].strip("#") or "Root")

    def follow(ref: str) -> Any:
        if ref in open_references:
            keep(ref)
        elif ref not in written:
            open_references.add(ref)
            written[ref] = write(resolve_local(schema, ref))
            open_references.remove(ref)
            if uses[ref] > 1 and len(json.dumps(written[ref])) > _MAX_REPEATED:
                keep(ref)
            if ref in names:
                definitions[names[ref]] = written[ref]
        return {"$ref": DEFS + names[ref]} if ref in names else written[ref]

    def write(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        own = rebuilt(without(node, "$ref", "$defs", "definitions", "$id", "$schema"), write)
        if "$ref" not in node:
            return own
        target = follow(node["$ref"])
        if isinstance(target, dict) and own.keys() <= _ANNOTATIONS:
            return {**target, **own}
        return {**own, "allOf": [target, *own.get("allOf", ())]}

    return follow("#"), definitions
