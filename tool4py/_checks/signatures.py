"""Tools as `diff` compares them, from saved schemas or from their definitions."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from .._dialects import write_tools
from .._dialects.schemas.aliased import aliased_schema
from .._dialects.schemas.rules import RULES
from .._errors import DefinitionError
from .._params.contract import TypedContract
from .._params.dumping import dump
from .._schema.canonical import canonical
from .._schema.nodes import rebuilt
from .._schema.values import Schema
from .._tool.definition import Definition
from .changes import Signature
from .prose_constraints import Enforced, bounds_by_description, restore_rules

# The key that a dialect wraps a tool in, and the key of its schema.
_ENVELOPES = {
    "openai": ("function", "parameters"),
    "bedrock": ("toolSpec", "inputSchema"),
    "openai-responses": (None, "parameters"),
    "anthropic": (None, "input_schema"),
    "gemini": (None, "parametersJsonSchema"),
    "mcp": (None, "inputSchema"),
}


@attrs.frozen
class Saved:
    """The output of ``tool4py schema``."""

    tools: dict[str, Signature]
    dialect: str
    strict: bool


def read_saved(document: object) -> Saved:
    """Read a request's ``tools`` field, in any dialect.

    Raises:
        DefinitionError: It is not one, or a schema in it is invalid.
    """
    from .._schema.compiled import CompiledSchema  # Slow to import.

    if not isinstance(document, list):
        raise DefinitionError("it is not a list of tools")
    tools, dialect, strict = {}, "mcp", False
    for number, entry in enumerate(_entries(document), 1):
        if (unwrapped := _unwrap_entry(entry)) is None:
            raise DefinitionError(f"entry {number} is not a tool with a name and a schema")
        dialect, tool, schema = unwrapped
        if (name := tool["name"]) in tools:
            raise DefinitionError(f"it has two tools named {name!r}")
        try:
            CompiledSchema(schema)
        except DefinitionError as error:
            raise DefinitionError(f"tool {name!r}: {error}") from None
        tools[name] = Signature(str(tool.get("description") or ""), schema)
        strict = strict or tool.get("strict") is True
    return Saved(tools, dialect, strict)


def signatures(tools: Sequence[Definition]) -> dict[str, Signature]:
    """Live tools, with the rules that they enforce. Their descriptions are only text."""
    return {tool.name: Signature(tool.description, _enforced_schema(tool)) for tool in tools}


def saved_signatures(
    saved: Saved, live: Sequence[Definition], aliases: Mapping[str, str]
) -> dict[str, Signature]:
    """Saved tools, with the rules that their descriptions state.

    Args:
        live: The tools that they are compared with, which know what their own descriptions mean.
        aliases: The names that the live tools have in a dialect that forbids their own.
    """
    by_name = {tool.name: tool for tool in live}
    by_name |= {alias: by_name[name] for name, alias in aliases.items() if name in by_name}
    found = {}
    for name, each in saved.tools.items():
        known = canonical(_enforced_schema(by_name[name])) if name in by_name else {}
        schema = _with_rules(each.schema, bounds_by_description(known), saved.dialect)
        found[name] = attrs.evolve(each, schema=schema)
    return found


def written_like(
    saved: Saved, tools: Sequence[Definition], aliases: Mapping[str, str]
) -> dict[str, Signature]:
    """Tools in the dialect of a saved file, so that the dialect's own changes do not count."""
    written = read_saved(dump(write_tools(tools, aliases, saved.dialect, saved.strict)))
    found = saved_signatures(written, tools, aliases)
    if not saved.strict:
        return found
    schemas = [canonical(_enforced_schema(tool)) for tool in tools]
    if RULES[saved.dialect].aliases:
        schemas = list(map(aliased_schema, schemas))
    return {
        name: attrs.evolve(each, fallback=_null_for_absent(schema))
        for schema, (name, each) in zip(schemas, found.items(), strict=True)
    }


def _enforced_schema(tool: Definition) -> Schema:
    contract = tool.contract
    schema: Schema = dump(
        contract.schema_with_bounds() if isinstance(contract, TypedContract) else contract.schema
    )
    return schema


def _with_rules(schema: Schema, enforced: Enforced, dialect: str) -> Schema:
    from .._schema.compiled import CompiledSchema  # Slow to import.

    source = canonical(schema)
    restored = restore_rules(source, enforced, has_keywords=dialect != "mcp")
    if restored == source:
        return schema
    try:
        CompiledSchema(restored)
    except DefinitionError:  # The words only looked like keywords.
        return restore_rules(source, enforced, has_keywords=False)
    return restored


def _null_for_absent(source: Schema) -> Schema:
    """A strict call sends ``null`` for an optional field, which a toolkit reads as left out."""
    node = rebuilt(source, _null_for_absent)
    for key, child in node.get("properties", {}).items():
        if key not in node.get("required", ()):
            node["properties"][key] = {"anyOf": [child, {"type": "null"}]}
    return node


def _entries(document: list[Any]) -> Iterator[object]:
    for entry in document:
        inner = entry.get("functionDeclarations") if isinstance(entry, dict) else None
        yield from inner if isinstance(inner, list) else [entry]


def _unwrap_entry(entry: object) -> tuple[str, dict[str, Any], Schema] | None:
    for dialect, (wrapper, key) in _ENVELOPES.items():
        tool = entry.get(wrapper) if wrapper and isinstance(entry, dict) else entry
        if isinstance(tool, dict) and isinstance(tool.get("name"), str):
            schema = tool.get(key)
            if dialect == "bedrock" and isinstance(schema, dict):
                schema = schema.get("json")
            if isinstance(schema, dict):
                return dialect, tool, schema
    return None
