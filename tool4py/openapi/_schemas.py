"""A document's schemas, of any version, as JSON Schema 2020-12."""

import functools
import re
from collections.abc import Iterable
from typing import Any, Literal

import attrs

from ._document import CHARACTERS_OF_A_STEP, Document, Json, Unsupported, as_list, as_object
from ._keywords import (
    ASSERTIONS,
    COMBINATORS,
    CONDITIONS,
    FOR_MEMBERS,
    ON_OTHER_KEYS,
    is_pattern,
    names_null,
    plain_keywords,
    with_null,
    with_usable_enum,
    without_null,
)

Purpose = Literal["json", "text", "response"]
"""A request's value that is sent as JSON, or as text, which has no null; or a response's value."""

MAX_NODES = 50_000
_TOO_LARGE = f"its schema has more than {MAX_NODES:,} parts"
_DEFS = "#/$defs/"
_JOINS = ("allOf", "anyOf", "oneOf")


@attrs.define
class Facts:
    """What was learnt while a schema was converted, apart from its definitions.

    Attributes:
        references: The names of the definitions that it refers to.
        has_optional_null: Whether a field may be left out, and may also be null.
    """

    nodes: int = 0
    references: dict[str, None] = attrs.Factory(dict)
    warnings: dict[str, None] = attrs.Factory(dict)
    has_optional_null: bool = False


class Converter:
    """Converts the schemas of one document for one purpose. Each definition is converted once.

    In a request, an object that names its fields is closed, so that a misspelt one is refused. It
    stays open where it is only one part of a larger object.
    """

    def __init__(self, document: Document, purpose: Purpose, names: set[str] | None = None) -> None:
        """`names` are those of definitions, shared with any converter for the same schemas."""
        self._taken = set() if names is None else names
        self._document = document
        self._purpose = purpose
        self._names: dict[tuple[str, bool], str] = {}
        self._sources: dict[str, tuple[str, bool]] = {}
        self._definitions: dict[str, tuple[Json, Facts] | Unsupported] = {}
        self._without_loop: set[str] = set()

    def convert(self, source: object, facts: Facts, *, close: bool = True) -> Json:
        """Convert a schema. `definitions` gives what its references point to."""
        facts.nodes += 1
        if facts.nodes > MAX_NODES:
            raise Unsupported(_TOO_LARGE)
        if isinstance(source, bool):
            return {} if source else {"not": {}}
        node = with_usable_enum(as_object(source, "a schema"))
        close = close and self._purpose != "response"
        if "$ref" in node:
            converted = self._reference(node, facts, close)
        elif "allOf" in node and (merged := self._merged(node, facts)) is not node:
            return self.convert(merged, facts, close=close)
        else:
            converted = plain_keywords(node, facts.warnings) | self._subschemas(node, facts, close)
        # A long text that is shared is written out at each use.
        values = [
            converted.get(key) for key in ("description", "pattern", "default", "const", "enum")
        ]
        size = len(converted.get("enum", ())) + len(str(values)) // CHARACTERS_OF_A_STEP
        facts.nodes += size
        self._document.spend(1 + len(node) + size)
        if self._purpose == "text":
            return without_null(converted)
        is_nullable = node.get("nullable") is True or node.get("x-nullable") is True
        return with_null(converted) if is_nullable else converted

    def definitions(self, facts: Facts) -> Json:
        """Every definition that some schemas lead to. Their facts are added to `facts`."""
        found: Json = {}
        waiting = list(facts.references)
        for name in waiting:
            if name not in found:
                found[name], own = self._definition(name)
                waiting += own.references
                facts.nodes += own.nodes
                facts.warnings |= own.warnings
                facts.has_optional_null |= own.has_optional_null
                if facts.nodes > MAX_NODES:
                    raise Unsupported(_TOO_LARGE)
        return found

    def flattened(self, source: object, facts: Facts) -> Json:
        """A schema without a reference at its top, and with its ``allOf`` merged if it can be."""
        node = {} if source is True else self._document.resolved(source, "a schema")
        if "allOf" in node and (merged := self._merged(node, facts)) is not node:
            return self.flattened(merged, facts)
        return node

    def fields(self, node: Json, facts: Facts) -> tuple[Json, list[str]]:
        """An object's unconverted fields for this purpose, and the names of the required ones."""
        other = "writeOnly" if self._purpose == "response" else "readOnly"
        declared = as_object(node.get("properties") or {}, "'properties'")
        listed = node.get("required")
        required = (
            [name for name in listed if isinstance(name, str)] if type(listed) is list else []
        )
        self._document.spend(len(declared) + len(required))
        fields = {}
        for name, source in (dict.fromkeys([*declared, *required], True) | declared).items():
            if not any(part.get(other) is True for part in self._parts(source, facts, ("allOf",))):
                fields[name] = source
                # Draft 3 marked a field in this way, and many documents still do.
                required += [name] * (isinstance(source, dict) and source.get("required") is True)
        return fields, [name for name in dict.fromkeys(required) if name in fields]

    def note_optional(self, source: object, facts: Facts) -> None:
        """Note that a field may be left out."""
        if self._purpose == "json" and not facts.has_optional_null:
            parts = self._parts(source, facts, _JOINS)
            self._document.spend(sum(map(len, parts)) + len(parts))
            facts.has_optional_null = any(map(names_null, parts))

    def _parts(self, source: object, facts: Facts, keywords: Iterable[str]) -> list[Json]:
        """A schema, and the others that it applies to the same value."""
        parts, seen = [source] if isinstance(source, dict) else [], set()
        for part in parts:
            self._document.spend(1)
            if "$ref" in part and (reference := str(part["$ref"])) not in seen:
                seen.add(reference)
                parts += _objects([self._document.target(part["$ref"])])
            for keyword in keywords:
                parts += _objects(as_list(part.get(keyword), repr(keyword)))
        return parts

    def _definition(self, name: str) -> tuple[Json, Facts]:
        if name not in self._definitions:
            reference, close = self._sources[name]
            try:
                facts, source = Facts(), self._document.target(reference)
                self._definitions[name] = self.convert(source, facts, close=close), facts
            except Unsupported as cause:
                self._definitions[name] = cause
        if isinstance(definition := self._definitions[name], Unsupported):
            raise Unsupported(str(definition))
        return definition

    def _reference(self, node: Json, facts: Facts, close: bool) -> Json:
        reference = node["$ref"]
        self._refuse_loop(node, ())
        target = self._document.target(reference)
        beside = {key: value for key, value in node.items() if key != "$ref"}
        if beside.keys() & ASSERTIONS - {"type"}:
            parts = [{"$ref": reference}, *as_list(beside.get("allOf"), "'allOf'")]
            return self.convert({**beside, "allOf": parts}, facts, close=close)
        own = plain_keywords({key: beside[key] for key in beside if key != "type"}, facts.warnings)
        if not isinstance(target, dict) or _is_small(target):
            return self.convert(target, facts, close=close) | own
        if (reference, close) not in self._names:
            name = stem = re.sub(r"[^\w.-]", "_", reference.rpartition("/")[2], flags=re.A) or "_"
            while name in self._taken:
                name = f"{stem}_{len(self._taken)}" if name == stem else f"{name}_"
            self._taken.add(name)
            self._names[reference, close], self._sources[name] = name, (reference, close)
        facts.references[name := self._names[reference, close]] = None
        return {"$ref": _DEFS + name, **own}

    def _refuse_loop(self, node: object, trail: tuple[str, ...]) -> None:
        """Refuse a schema that comes back to itself for the same value, and so never ends."""
        self._document.spend(1)
        if not isinstance(node, dict):
            return
        if "$ref" in node:
            target, reference = self._document.target(node["$ref"]), node["$ref"]
            if reference in trail:
                raise Unsupported(f"the reference {reference!r} is in a loop")
            if reference not in self._without_loop:
                self._refuse_loop(target, (*trail, reference))
                self._without_loop.add(reference)
        for keyword in node.keys() & {*COMBINATORS, "not", "then", "else"}:
            value = node[keyword]
            is_named = keyword == "dependentSchemas" and isinstance(value, dict)
            for part in value.values() if is_named else value if type(value) is list else [value]:
                self._refuse_loop(part, trail)

    def _merged(self, node: Json, facts: Facts) -> Json:
        """One schema in place of an ``allOf``, or the same node if its parts are too different."""
        self._refuse_loop(node, ())
        own = {key: value for key, value in node.items() if key != "allOf"}
        sources = [each for each in as_list(node["allOf"], "'allOf'") if each is not True]
        facts.nodes += len(sources)
        if facts.nodes > MAX_NODES:
            raise Unsupported(_TOO_LARGE)
        if not all(isinstance(each, dict) for each in sources):
            return node
        asserting = [each for each in (*sources, own) if each.keys() & ASSERTIONS]
        if len(asserting) <= 1 and not any("allOf" in each for each in asserting):
            return functools.reduce(dict.__or__, [*sources, own])
        parts = [*(self.flattened(each, facts) for each in sources), own]
        merged: Json = {}
        for part in parts:
            for key, value in part.items():
                if key == "properties" and isinstance(value, dict):
                    merged[key] = _merged_fields(merged.get(key, {}), value)
                elif key == "required" and isinstance(value, list):
                    merged[key] = [*merged.get(key, []), *value]
                elif key in ASSERTIONS and merged.get(key, value) != value:
                    return node
                elif key not in ("discriminator", "nullable", "required") or part is own:
                    merged[key] = value
        if all(part.get("nullable") for part in parts if part.keys() & ASSERTIONS):
            merged["nullable"] = True
        return merged

    def _subschemas(self, node: Json, facts: Facts, close: bool) -> Json:
        def each(sources: object, key: str, close: bool) -> list[Json]:
            return [self.convert(s, facts, close=close) for s in as_list(sources, repr(key))]

        converted: Json = {}
        is_composed = False
        if "properties" in node or type(node.get("required")) is list:
            fields, required = self.fields(node, facts)
            for name, source in fields.items():
                # A field that is only named as required gets its schema from another part.
                if source is not True or close or name in node.get("properties", ()):
                    converted.setdefault("properties", {})[name] = self.convert(source, facts)
                if name not in required:
                    self.note_optional(source, facts)
            if required:
                converted["required"] = required
        for key, value in node.items():
            if value is None:
                continue
            if key == "prefixItems" or (key == "items" and isinstance(value, list)):
                converted |= {"prefixItems": each(value, key, True)} if value else {}
            elif key in FOR_MEMBERS:
                is_kept = isinstance(value, bool) and key != "items"
                converted[key] = value if is_kept else self.convert(value, facts)
            elif key in CONDITIONS:
                converted[key] = self.convert(value, facts, close=False)
            elif key in ("patternProperties", "dependentSchemas"):
                named, is_member = as_object(value, repr(key)), key == "patternProperties"
                if is_member and not all(map(is_pattern, named)):
                    raise Unsupported("a pattern in 'patternProperties' is invalid")
                converted[key] = {
                    n: self.convert(s, facts, close=is_member) for n, s in named.items()
                }
            elif key in _JOINS and value:
                is_alone = len(node.keys() & {*COMBINATORS, "properties"}) == 1
                is_alone = is_alone and self._names_its_tag(node, value, facts)
                # Real documents' branches overlap, and the server knows how it tells them apart.
                name = "anyOf" if key == "oneOf" and "anyOf" not in node else key
                converted[name] = each(value, key, close and is_alone and key != "allOf")
                is_composed |= not is_alone or key == "allOf"
        if close and node.get("properties") and is_plain_object(node):
            converted.setdefault("additionalProperties", False)
        elif close and is_composed and (names := self._all_names(node, facts)):
            converted["properties"] = {name: {} for name in names} | converted.get("properties", {})
            converted["additionalProperties"] = False
        return converted

    def _names_its_tag(self, node: Json, branches: object, facts: Facts) -> bool:
        """Whether each branch has the field that tells them apart, if there is such a field."""
        return not (tag := _tag_of(node)) or all(
            any(tag in self.fields(part, facts)[0] for part in self._parts(each, facts, _JOINS))
            for each in as_list(branches, "a union")
        )

    def _all_names(self, node: Json, facts: Facts) -> list[str]:
        """The fields of an object that is made of parts. It is empty if a part may have more."""
        names, parts = [], self._parts(node, facts, _JOINS)
        for part in parts:
            joins = part.keys() & {"$ref", *_JOINS}
            own = {key: part[key] for key in part.keys() - joins}
            if joins:
                own.pop("discriminator", None)
            is_named = joins or part.get("properties") or part.get("required")
            is_free = part.get("type", "object") == "object" and not is_named
            if is_free or not is_plain_object(own):
                return []
            names += [*self.fields(part, facts)[0], *filter(None, [_tag_of(part)])]
        return names if any(part.get("properties") for part in parts) else []


def is_plain_object(node: Json) -> bool:
    """Whether an object's own ``properties`` are all the fields that it says it has."""
    # A discriminator without branches means that subclasses add fields.
    others = {*COMBINATORS, *ON_OTHER_KEYS, "discriminator"} & node.keys()
    is_closed = others == {"additionalProperties"} and node["additionalProperties"] is False
    return is_closed or not others


def _tag_of(node: Json) -> str:
    discriminator = node.get("discriminator")
    return str(discriminator.get("propertyName") or "") if isinstance(discriminator, dict) else ""


def _objects(values: list[Any]) -> list[Json]:
    return [value for value in values if isinstance(value, dict)]


def _is_small(node: Json) -> bool:
    """Whether a schema is as cheap to repeat as to refer to."""
    holds_schemas = node.keys() & {*FOR_MEMBERS, *CONDITIONS, *COMBINATORS, *ON_OTHER_KEYS}
    is_long = isinstance(node.get("enum"), list) and len(node["enum"]) > 20
    return not (holds_schemas or is_long or node.keys() & {"properties", "prefixItems"})


def _merged_fields(first: Json, second: Json) -> Json:
    both = {k: {"allOf": [first[k], v]} for k, v in second.items() if first.get(k, v) != v}
    return first | second | both
