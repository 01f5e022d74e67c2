"""The schema of an argument that pydantic decodes, written as the compiler writes its own."""

from collections.abc import Callable, Collection
from datetime import time, timedelta
from decimal import Decimal
from typing import Any

import pydantic
from pydantic.json_schema import GenerateJsonSchema

from ..._errors import DefinitionError
from ..._schema import formats
from ..._schema.nodes import children, rebuilt, without
from ..._schema.references import resolve_local
from ..._schema.values import Schema, type_name
from ..composites import any_of
from ..constraints import DeclarationError
from ..dumping import dump
from ..fields import spec_of
from ..leaves import LEAVES
from ..text_bounds import bounds_keyword
from . import declared_parts, holds_secret_type, is_base_model, is_pydantic_dataclass
from .metadata import has_flags, is_unknown_to_pydantic, read_metadata
from .pydantic_fields import accepted_keys, field_infos, key_of

_INVALID = "x-cannot-be-described"
_BOUNDS = {
    "ge": "at least",
    "gt": "more than",
    "le": "at most",
    "lt": "less than",
    "multiple_of": "a multiple of",
}


class SchemaWriter(GenerateJsonSchema):
    """Writes one type's schema, and notes what decoding it will need.

    Attributes:
        classes: The models and dataclasses in the type.
        unsendable: The place of each required field that the schema leaves out, by its key.
        has_untagged_union: Whether pydantic must choose between classes by trying them.
    """

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default", "skipped-discriminator"}

    def __init__(self, warn: Callable[[str, str], None]) -> None:
        super().__init__()
        self._warn = warn
        self.classes: set[Any] = set()
        self.unsendable: dict[str, str] = {}
        self.has_untagged_union = False

    def write(self, core_schema: Any, hidden: Collection[str] = ()) -> Schema:
        """The schema, with its ``$defs``.

        Args:
            hidden: The keys to leave out of the outermost object.
        """
        generated = self.generate(core_schema, mode="validation")
        _require_tags(generated, generated)
        for key, where in self.unsendable.items():
            if key not in hidden:
                self._warn("it is required, but not in the schema; give it a preset", where)
        if hidden:
            root = resolve_local(generated, generated.get("$ref", "#"))
            properties = without(root.get("properties", {}), *hidden)
            required = [key for key in root.get("required", ()) if key not in hidden]
            definitions = {"$defs": generated.get("$defs", {})}
            generated = {**root, "properties": properties, "required": required, **definitions}
        tidied: Schema = _tidy(generated)
        return tidied

    def sort(self, value: Any, parent_key: str | None = None) -> Any:
        return value

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Schema:
        # The field may have a preset, and then needs no schema.
        return {_INVALID: getattr(schema.get("cls"), "__qualname__", error_info)}

    def union_schema(self, schema: Any) -> Schema:
        choices = [each[0] if isinstance(each, tuple) else each for each in schema["choices"]]
        scalars = ("str", "int", "float", "bool", "none", "literal", "enum")
        self.has_untagged_union |= sum(choice["type"] not in scalars for choice in choices) > 1
        written = super().union_schema(schema)
        # As pydantic does, leave out a member that JSON cannot hold.
        possible = [each for each in written.get("anyOf", ()) if _INVALID not in each]
        if not possible:
            return written
        return {"anyOf": possible} if possible[1:] else possible[0]

    def model_schema(self, schema: Any) -> Schema:
        return self._class(schema["cls"], super().model_schema(schema))

    def dataclass_schema(self, schema: Any) -> Schema:
        return self._class(schema["cls"], super().dataclass_schema(schema))

    def typed_dict_schema(self, schema: Any) -> Schema:
        return self._closed(super().typed_dict_schema(schema))

    def _closed(self, written: Schema) -> Schema:
        written.setdefault("additionalProperties", False)
        return written

    def _class(self, cls: Any, written: Schema) -> Schema:
        self.classes.add(cls)
        is_pydantics = is_base_model(cls) or is_pydantic_dataclass(cls)
        for name, info in field_infos(cls).items() if is_pydantics else ():
            self._field(cls, name, info, written)
        return written if issubclass(cls, pydantic.RootModel) else self._closed(written)

    def _field(self, cls: type, name: str, info: Any, written: Schema) -> None:
        """Look at what pydantic would pass over in a field's declaration."""
        where = f"{cls.__qualname__}.{name}"
        parts = [*declared_parts(info.annotation), *info.metadata]
        if any(map(spec_of, [info.default, *parts])):
            raise DefinitionError(
                f"{where}: pydantic ignores param() and injected(); use pydantic.Field, or move "
                "the field to a ToolParam that has the model as another field"
            )
        if not accepted_keys(cls, name, info):
            raise DefinitionError(
                f"{where}: a schema cannot describe an AliasPath; add a plain alias with "
                "AliasChoices, or set validate_by_name=True"
            )
        ignored = read_metadata(filter(is_unknown_to_pydantic, parts))
        for rule in dict.fromkeys(rule for rule, _ in ignored.rules if rule != "unit"):
            self._warn(f"pydantic does not enforce {rule}= in this spelling; use its own", where)
        own = read_metadata(filter(is_unknown_to_pydantic, info.metadata))
        node = written.get("properties", {}).get(key_of(cls, name, info))
        if node is None and info.is_required() and "properties" in written:
            self.unsendable[key_of(cls, name, info)] = where
        if node is not None:
            if holds_secret_type(info.annotation):
                node.pop("default", None)
            if own.description:
                node.setdefault("description", own.description)
            node.update(
                _with_notes(node, [f"The unit is {u}." for r, u in own.rules if r == "unit"])
            )

    def dict_schema(self, schema: Any) -> Schema:
        written = super().dict_schema(schema)
        if "patternProperties" in written:
            [(pattern, values)] = written.pop("patternProperties").items()
            names = {**written.get("propertyNames", {}), "pattern": pattern}
            return {**written, "additionalProperties": values, "propertyNames": names}
        if schema.get("keys_schema", {}).get("type") == "int":
            return {**written, "propertyNames": {"pattern": formats.INTEGER}}
        return written

    def str_schema(self, schema: Any) -> Schema:
        written = super().str_schema(schema)
        return without(written, "pattern") if has_flags(schema.get("pattern")) else written

    def uuid_schema(self, schema: Any) -> Schema:
        notes = [f"Must be a version {schema['version']} UUID."] if "version" in schema else []
        return _with_notes({"type": "string", "format": "uuid"}, notes)

    def decimal_schema(self, schema: Any) -> Schema:
        notes = [
            f"Must have at most {schema[setting]} {what}."
            for setting, what in [("max_digits", "digits"), ("decimal_places", "decimal places")]
            if schema.get(setting) is not None
        ]
        return _with_notes(_with_bounds(LEAVES[Decimal].schema, schema), notes)

    def date_schema(self, schema: Any) -> Schema:
        return _with_bounds({"type": "string", "format": "date"}, schema)

    def datetime_schema(self, schema: Any) -> Schema:
        is_naive = schema.get("tz_constraint") == "naive"
        form = {"pattern": formats.LOCAL_DATE_TIME} if is_naive else {"format": "date-time"}
        return _with_bounds({"type": "string", **form}, schema)

    def time_schema(self, schema: Any) -> Schema:
        return _with_bounds(LEAVES[time].schema, schema)

    def timedelta_schema(self, schema: Any) -> Schema:
        return _with_bounds(LEAVES[timedelta].schema, schema)

    def default_schema(self, schema: Any) -> Schema:
        if spec_of(schema.get("default")):
            return {}  # `_field` refuses it, with the field's name.
        written = super().default_schema(schema)
        if isinstance(schema.get("default"), Decimal | timedelta):
            written["default"] = dump(schema["default"])
        return written


def _with_bounds(node: Schema, schema: Any) -> Schema:
    """Note the bounds on a value that is text in JSON, which JSON Schema cannot state."""
    bounds = [
        (wording, str(dump(schema[rule])))
        for rule, wording in _BOUNDS.items()
        if schema.get(rule) is not None
    ]
    notes = [f"Must be {wording} {limit}." for wording, limit in bounds]
    if "now_op" in schema:
        notes.append(f"Must be in the {schema['now_op']}.")
    return _with_notes({**node, **bounds_keyword(node, bounds)}, notes)


def _with_notes(node: Schema, notes: Any) -> Schema:
    """Keep sentences for the description, which a field's own would otherwise replace."""
    notes = [*node.get("x-notes", ()), *notes]
    return {**node, "x-notes": notes} if notes else dict(node)


def _require_tags(node: Any, root: Schema) -> None:
    """pydantic needs the tag of a discriminated union even where the field has a default."""
    if not isinstance(node, dict):
        return
    tag = node.get("discriminator", {}).get("propertyName") if "oneOf" in node else None
    pending = list(node["oneOf"]) if tag else []
    while pending:
        member = pending.pop()
        member = resolve_local(root, member["$ref"]) if "$ref" in member else member
        pending += member.get("oneOf", ())
        if tag in member.get("properties", ()) and tag not in member.get("required", ()):
            member["required"] = [tag, *member.get("required", ())]
            member["properties"][tag].pop("default", None)
    for child in children(node):
        _require_tags(child, root)


def _tidy(node: Any) -> Any:
    """Take out what costs tokens and says nothing, and use the keywords that every provider has."""
    if not isinstance(node, dict):
        return node
    notes = [note for each in (node, *node.get("anyOf", ())) for note in each.get("x-notes", ())]
    if "anyOf" in node:
        node = {**node, "anyOf": [without(each, "x-notes") for each in node["anyOf"]]}
    node = without(rebuilt(node, _tidy), "title", "discriminator", "x-notes", *_BOUNDS)
    for keyword in ("default", "required"):
        if node.get(keyword, ...) in (None, [], {}):
            del node[keyword]
    if "const" in node:
        only = node.pop("const")
        node = {"type": type_name(only), **node, "enum": [only]}
    if "oneOf" in node and "anyOf" not in node:
        node["anyOf"] = node.pop("oneOf")
    if notes:
        if description := node.get("description"):
            notes.insert(0, f"{description.rstrip('.')}.")
        node["description"] = " ".join(notes)
    return node


def simplify(node: Any) -> Any:
    """Shorten the unions of a schema whose definitions have been written out.

    Raises:
        DeclarationError: A part of it has a type that JSON cannot hold.
    """
    if not isinstance(node, dict):
        return node
    if _INVALID in node:
        raise DeclarationError(
            f"pydantic has no JSON Schema for {node[_INVALID]}; give that field a preset, or "
            "describe its type with pydantic.WithJsonSchema"
        )
    node = rebuilt(node, simplify)
    if "anyOf" not in node:
        return node
    members, rest = node["anyOf"], without(node, "anyOf")
    if all(member.keys() == {"type"} and isinstance(member["type"], str) for member in members):
        return {"type": [member["type"] for member in members], **rest}
    merged = any_of(members)
    return node if (merged.keys() & rest.keys()) - {"description"} else {**merged, **rest}
