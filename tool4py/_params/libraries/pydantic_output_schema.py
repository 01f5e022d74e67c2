"""The schema of what pydantic writes in its JSON mode.

pydantic's own serialization schema promises more than a model keeps. Bounds are checked only on
input, formats are stricter than its types, and it does not follow ``serialize_by_alias``.
"""

import dataclasses
import enum
import functools
from datetime import datetime, time, timedelta
from typing import Any, get_args

import attrs
import pydantic
from pydantic.json_schema import GenerateJsonSchema

from ..._schema.nodes import NUMBER_RULES, rebuilt, types_of, without
from ..._schema.values import Schema
from ..constraints import DeclarationError
from ..fields import spec_of
from ..hints import is_alias
from ..leaves import REGISTERED
from ..result_formats import NOT_FINITE, SCALAR_SCHEMAS
from ..structs import fields_of, is_typed_dict
from . import holds_secret_type

_INPUT_ONLY = (
    *NUMBER_RULES,
    *("minLength", "maxLength", "pattern", "minProperties", "maxProperties", "uniqueItems"),
    "propertyNames",  # It may describe the keys as numbers.
    # The mapping of a discriminator would point to definitions that are written out in place.
    *("writeOnly", "discriminator"),
)
_STRICTER_FORMATS = ("date-time", "time", "duration", "uri", "email", "ipv6", "regex")
_TIME_FORMATS = {"date-time": datetime, "time": time, "duration": timedelta}


@attrs.frozen
class WrittenField:
    """A field of a class that pydantic writes."""

    name: str
    hint: Any
    hidden: bool


@functools.lru_cache(maxsize=1024)
def written_fields(cls: Any) -> dict[str, WrittenField]:
    """The fields of a model, a dataclass or a TypedDict, by their keys in JSON."""
    infos = getattr(cls, "__pydantic_fields__", None) or getattr(cls, "model_fields", None)
    if infos is None:
        is_plain = dataclasses.is_dataclass(cls) or is_typed_dict(cls)
        fields = fields_of(cls) if is_plain else []
        return {f.name: WrittenField(f.name, f.hint, f.spec.hidden) for f in fields}
    config = getattr(cls, "model_config", None) or getattr(cls, "__pydantic_config__", {})
    found = {}
    for name, info in infos.items():
        key = (config.get("serialize_by_alias") and info.serialization_alias) or name
        specs = filter(None, map(spec_of, [info.default, *info.metadata]))
        found[key] = WrittenField(name, info.annotation, any(spec.hidden for spec in specs))
    return found


def serialization_schema(hint: Any) -> Schema:
    """The schema of a pydantic type's JSON, with its own ``$defs``.

    Raises:
        DeclarationError: pydantic cannot describe the type.
    """
    try:
        schema = pydantic.TypeAdapter(hint).json_schema(
            mode="serialization", schema_generator=_Generator
        )
    except Exception as error:
        raise DeclarationError(f"pydantic cannot describe this type: {error}") from error
    # A model's own `model_dump` may rename any field, or leave it out.
    standard = pydantic.BaseModel.model_dump
    loosened: Schema = _loosened(getattr(hint, "model_dump", standard) is standard, schema)
    return loosened


class _Generator(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}

    def model_schema(self, schema: Any) -> Schema:
        return self._class_schema(super().model_schema, schema)

    def dataclass_schema(self, schema: Any) -> Schema:
        return self._class_schema(super().dataclass_schema, schema)

    def typed_dict_schema(self, schema: Any) -> Schema:
        described = self._class_schema(super().typed_dict_schema, schema)
        # It has one definition, though each model that holds it decides on its aliases.
        has_aliases = any("serialization_alias" in field for field in schema["fields"].values())
        return without(described, "required") if has_aliases else described

    def _class_schema(self, generate: Any, schema: Any) -> Schema:
        outer = self.by_alias
        self.by_alias = bool(schema.get("config", {}).get("serialize_by_alias"))
        try:
            described: Schema = generate(schema)
        finally:
            self.by_alias = outer
        properties = described.get("properties", {})
        for key, field in written_fields(schema.get("cls")).items():
            if _mentions_registered(field.hint) and schema.get("root_model"):
                return {}
            if key in properties and field.hidden:
                del properties[key]
                described["required"] = [k for k in described.get("required", ()) if k != key]
            elif key in properties and _mentions_registered(field.hint):
                properties[key] = {}
            elif key in properties and holds_secret_type(field.hint):
                properties[key].pop("default", None)
        return described

    def ser_schema(self, schema: Any) -> Schema | None:
        function = schema.get("function")
        if getattr(function, "__name__", None) == "_serialize_secret":
            return {"type": "string"}  # pydantic would describe the value, and not its mask.
        is_users = function and not (getattr(function, "__module__", "") or "").startswith(
            ("pydantic.", "pydantic_extra_types.")
        )
        # pydantic takes a serializer that has no return annotation to keep the field's type.
        return {} if is_users and "return_schema" not in schema else super().ser_schema(schema)

    def default_schema(self, schema: Any) -> Schema:
        described = super().default_schema(schema)
        # A default is not validated, so `name: str = None` is written as null.
        inner = without(described, "default")
        allows_null = not inner or {"type": "null"} in inner.get("anyOf", [inner])
        if schema.get("default", ...) is None and not allows_null:
            return {"anyOf": [inner, {"type": "null"}], "default": None}
        return described

    def enum_schema(self, schema: Any) -> Schema:
        is_flag = issubclass(schema["cls"], enum.Flag)
        return {"type": "integer"} if is_flag else super().enum_schema(schema)

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Schema:
        return {}


def _mentions_registered(hint: Any, seen: tuple[Any, ...] = ()) -> bool:
    if not REGISTERED or hint in seen:
        return False
    if isinstance(hint, type) and not REGISTERED.keys().isdisjoint(hint.__mro__):
        return True
    parts = (hint.__value__,) if is_alias(hint) else get_args(hint)
    parts += (getattr(hint, "__origin__", None) or getattr(hint, "__supertype__", None),)
    return any(_mentions_registered(part, (*seen, hint)) for part in parts if part is not None)


def _loosened(keep_required: bool, node: Any) -> Any:
    """A node without what a valid model may fail to keep."""
    if not isinstance(node, dict):
        return node
    node = without(rebuilt(node, functools.partial(_loosened, keep_required)), *_INPUT_ONLY)
    if "prefixItems" not in node:
        node = without(node, "minItems", "maxItems")
    if not keep_required:
        node = without(node, "required")
    if node.get("additionalProperties") is False:
        del node["additionalProperties"]  # A subclass may have more fields.
    if "oneOf" in node and "anyOf" not in node:
        node["anyOf"] = node.pop("oneOf")
    if node.get("format") in _STRICTER_FORMATS and (cls := _TIME_FORMATS.get(node.pop("format"))):
        node["pattern"] = SCALAR_SCHEMAS[cls]["pattern"]
    types = types_of(node)
    if "number" in types and "string" not in types and node.keys().isdisjoint({"enum", "const"}):
        node |= {"type": [*types, "string"], "pattern": NOT_FINITE}
    return node
