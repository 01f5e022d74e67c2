"""How `list` writes tools and their parameters."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from .._toolkit.inspection import ToolInfo
from .terminal import printable

_MAX_CHOICES = 8
_MAX_DEPTH = 4


@attrs.frozen
class _Parameter:
    declaration: str
    description: str


def one_line_each(tools: Sequence[ToolInfo]) -> Iterator[str]:
    """A line for each tool, which starts with its name, for ``grep`` and ``cut``."""
    width = max((len(printable(tool.name)) for tool in tools), default=0)
    for tool in tools:
        declarations = ", ".join(each.declaration for each in _parameters(tool.parameters))
        cells = [f"{printable(tool.name):{width}}", _summary(tool.description), f"({declarations})"]
        yield printable("  ".join(filter(None, cells)))


def in_full(tools: Sequence[ToolInfo]) -> Iterator[str]:
    """A line for each tool, and under it one for each parameter."""
    for tool in tools:
        yield printable(f"{tool.name}  {_summary(tool.description)}".rstrip())
        parameters = list(_parameters(tool.parameters))
        width = min(max((len(each.declaration) for each in parameters), default=0), 32)
        for each in parameters:
            yield printable(f"    {each.declaration:{width}}  {each.description}".rstrip())


def _summary(description: str) -> str:
    return " ".join(description.strip().partition("\n\n")[0].split())


def _parameters(root: dict[str, Any]) -> Iterator[_Parameter]:
    schema = _resolved(root, root)
    for name, field in schema.get("properties", {}).items():
        field = _resolved(field, root)
        mark = "" if name in schema.get("required", ()) else "?"
        default = "" if field.get("default") is None else f" = {_json(field['default'])}"
        declaration = f"{name}{mark}: {_type_of(field, root, _MAX_DEPTH)}{default}"
        yield _Parameter(declaration, _summary(str(field.get("description", ""))))
    is_open = not schema.get("properties") and schema.get("additionalProperties")
    if is_open or schema.keys() & {"anyOf", "oneOf", "allOf", "patternProperties", "$ref", "if"}:
        yield _Parameter("...", "`tool4py schema` shows the rest")


def _resolved(schema: object, root: dict[str, Any]) -> dict[str, Any]:
    """A schema with the definition that it refers to merged in."""
    if not isinstance(schema, dict):
        return {}
    section, _, name = str(schema.get("$ref")).removeprefix("#/").partition("/")
    if section in ("$defs", "definitions") and isinstance(
        definition := root.get(section, {}).get(name), dict
    ):
        return {**definition, **{key: schema[key] for key in schema if key != "$ref"}}
    return schema


def _type_of(schema: object, root: dict[str, Any], depth: int) -> str:
    """A type as TypeScript writes it, but with JSON Schema's names."""
    field = _resolved(schema, root)
    if not depth:
        return "..."
    if choices := [field["const"]] if "const" in field else field.get("enum"):
        more = ["..."] * (len(choices) > _MAX_CHOICES)
        return " | ".join([*map(_json, choices[:_MAX_CHOICES]), *more])
    if kinds := field.get("type"):
        names = [kinds] if isinstance(kinds, str) else kinds
        return " | ".join(_name_of(name, field, root, depth) for name in names)
    if branches := field.get("anyOf") or field.get("oneOf"):
        return " | ".join(dict.fromkeys(_type_of(each, root, depth - 1) for each in branches))
    if parts := field.get("allOf"):
        return " & ".join(dict.fromkeys(_type_of(each, root, depth - 1) for each in parts))
    return "object" if "properties" in field else "..." if "$ref" in field else "any"


def _name_of(kind: str, field: dict[str, Any], root: dict[str, Any], depth: int) -> str:
    if kind == "array" and isinstance(field.get("items"), dict) and "prefixItems" not in field:
        item = _type_of(field["items"], root, depth - 1)
        return f"({item})[]" if " " in item else f"{item}[]"
    return f"string<{field['format']}>" if kind == "string" and "format" in field else kind


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
