"""What a provider would refuse in a toolkit, and what a model would find confusing."""

import json
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence

from .._dialects import provider_of
from .._dialects.schemas import adapt
from .._dialects.schemas.rules import RULES
from .._params.contract import TypedContract
from .._params.dumping import dump
from .._schema.aliases import parameter_aliases
from .._schema.canonical import canonical
from .._schema.nodes import children, types_of
from .._schema.references import resolve_local
from .._schema.values import Schema
from .._tool.definition import Definition
from .._tool.hidden import class_of
from .context_types import fields_of_type
from .heuristics import (
    distinguishes,
    estimate_tokens,
    is_vague,
    looks_like_secret,
    near_duplicates,
    words,
)
from .rules import Finding

_MAX_TOOLS = {"openai": 128, "gemini": 512}
_ITEMS = ("prefixItems", "items")
_VALUES = ("patternProperties", "additionalProperties")


def token_cost(tool: Definition) -> int:
    """Roughly what a tool adds to each request."""
    sent = [tool.name, tool.description, dump(tool.contract.schema)]
    return estimate_tokens(json.dumps(sent, ensure_ascii=False, separators=(",", ":")))


def review(tools: Sequence[Definition]) -> Iterator[Finding]:
    """The findings that hold for every provider."""
    for tool in tools:
        if not tool.description.strip():
            message = "no description; say what it does and when to use it"
            yield Finding("no-tool-description", tool.name, message)
        elif is_vague("", tool.description) or (
            len(words(tool.description)) < 3 and is_vague(tool.name, tool.description)
        ):
            message = "vague description; say what it does and when to use it"
            yield Finding("vague-tool-description", tool.name, message)
        yield from _review_fields(tool)
        if isinstance(tool.contract, TypedContract):
            for warning in dict.fromkeys(tool.contract.warnings):
                yield Finding("ignored-declaration", tool.name, warning)
    texts = {tool.name: tool.description for tool in tools}
    for name, other, _ in near_duplicates(texts):
        if not distinguishes((name, other), (texts[name], texts[other])):
            message = f"near-duplicate of {other}; merge them, or say how they differ"
            yield Finding("duplicate-tool", name, message)


def review_context(
    tools: Sequence[Definition], context: Collection[object], injected: Collection[type]
) -> Iterator[Finding]:
    """The fields that may lack an `injected`, so that the model would choose, say, the user.

    Args:
        context: The objects in the toolkit's context.
        injected: The classes that its tools have injected, which a fork's context may supply.
    """
    held = {base for each in context for base in class_of(each).__mro__}
    for tool in tools:
        if not isinstance(tool.contract, TypedContract):
            continue
        for path, cls in dict.fromkeys(fields_of_type(tool.contract, held.union(injected))):
            why = "the toolkit's context holds one" if cls in held else "other fields inject one"
            message = (
                f"the model chooses this {cls.__qualname__}, though {why}; "
                "use injected() on a top-level field, or give this field another type"
            )
            rule = "visible-context" if cls in held else "maybe-context"
            yield Finding(rule, tool.name, message, path)


def review_for(
    dialect: str,
    listed: Sequence[Definition],
    unlisted: Sequence[Definition],
    aliases: Mapping[str, str],
    strict: bool,
) -> Iterator[Finding]:
    """The findings for one provider. `listed` are the tools that share the first request."""
    if len(listed) > (most := _MAX_TOOLS.get(dialect, len(listed))):
        message = f"refused: {len(listed)} tools in a request, over {most}; add some as deferred"
        yield Finding("too-many-tools", "", message, dialect=dialect)
    allowed_name = provider_of(dialect).NAME
    for tool in (*listed, *unlisted):
        if not allowed_name.fullmatch(tool.name):
            message = f"renamed to {aliases[tool.name]}, as its own name is not allowed"
            yield Finding("renamed", tool.name, message, dialect=dialect)
        if dialect in RULES and RULES[dialect].aliases:
            for key, alias in parameter_aliases(canonical(tool.contract.schema)).items():
                message = f"renamed to {alias}, as its own name is not allowed"
                yield Finding("renamed", tool.name, message, path=key, dialect=dialect)
    if not strict:
        return
    # Which unlisted tools will share a request's strict budget is not known.
    for request in (listed, *([tool] for tool in unlisted)):
        adapted = adapt([tool.contract.schema for tool in request], dialect, strict)
        for tool, each in zip(request, adapted, strict=True):
            if each.reasons:
                message = f"sent non-strict: {'; '.join(each.reasons)}"
                yield Finding("non-strict", tool.name, message, dialect=dialect)


def _review_fields(tool: Definition) -> Iterator[Finding]:
    root = canonical(tool.contract.schema)
    for path, key, field in _fields(root):
        parts = list(_same_value_nodes(root, field, set()))
        description = next((part["description"] for part in parts if part.get("description")), "")
        if _is_secret(key, description, parts):
            message = "looks like a secret, but the model sees it; use secret=True and a preset"
            yield Finding("visible-secret", tool.name, message, path=path)
        if not description.strip():
            # A tag has one value, so there is nothing to explain.
            if "const" not in field and len(field.get("enum", ())) != 1:
                rule = "no-field-description" if path == key else "no-nested-description"
                yield Finding(rule, tool.name, "no description", path)
        elif is_vague(key, description):
            message = "vague description; it adds nothing to the name"
            yield Finding("vague-field-description", tool.name, message, path)


def _is_secret(key: str, description: str, parts: list[Schema]) -> bool:
    types = {name for part in parts for name in types_of(part)}
    if (types and "string" not in types) or any("enum" in part for part in parts):
        return False
    marked = any(part.get("writeOnly") or part.get("format") == "password" for part in parts)
    return marked or looks_like_secret(key, description)


def _same_value_nodes(root: Schema, node: Schema, seen: set[str]) -> Iterator[Schema]:
    """A node, and those that describe the same value."""
    yield node
    if (ref := node.get("$ref")) and ref not in seen:
        seen.add(ref)
        yield from _same_value_nodes(root, resolve_local(root, ref), seen)
    for keyword in ("allOf", "anyOf", "oneOf"):
        for part in node.get(keyword, ()):
            yield from _same_value_nodes(root, part, seen)


def _fields(root: Schema) -> Iterator[tuple[str, str, Schema]]:
    """The path, key and node of each field. A shared definition is visited once."""
    waiting, seen, paths = deque([("", root)]), {"#"}, set()
    while waiting:
        path, node = waiting.popleft()
        for part in _same_value_nodes(root, node, seen):
            for key, field in part.get("properties", {}).items():
                inner = f"{path}.{key}" if path else key
                if inner not in paths and "not" not in field:
                    paths.add(inner)
                    yield inner, key, field
                waiting.append((inner, field))
            for step, keywords in (("[]", _ITEMS), (".*", _VALUES)):
                nested = children({key: part[key] for key in keywords if key in part})
                waiting.extend((path + step, child) for child in nested)
