"""Putting a schema that has its own ``$defs`` inside another."""

from collections.abc import Callable
from typing import Any

from .nodes import children, rebuilt, without
from .references import DEFS, resolve_local
from .values import Schema

_ANNOTATIONS = {"title", "description", "default", "examples", "deprecated"}


def has_references(node: Any) -> bool:
    """Whether a schema has a ``$ref``, or definitions for one."""
    return isinstance(node, dict) and (
        not node.keys().isdisjoint(("$ref", "$defs", "definitions"))
        or any(map(has_references, children(node)))
    )


def embed(schema: Schema, new_name: Callable[[str], str]) -> tuple[Any, dict[str, Schema]]:
    """Write each definition out where it is used, unless it contains itself.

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

    def follow(ref: str) -> Any:
        if ref in open_references and ref not in names:
            names[ref] = new_name(ref.rpartition("/")[2].strip("#") or "Root")
        elif ref not in open_references and ref not in written:
            open_references.add(ref)
            written[ref] = write(resolve_local(schema, ref))
            open_references.remove(ref)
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
