"""msgspec's structs in a result.

Their fields are written here, and not by msgspec, which would write the hidden fields of an attrs
class and pass over `register_type`.
"""

import functools
import importlib
import json
from collections.abc import Callable
from datetime import datetime, time, timedelta
from decimal import Decimal
from typing import Any, Union, get_args, get_origin

from ..._schema.values import Schema
from ..dumping import Dump
from ..hints import is_union
from ..leaves import REGISTERED
from ..result_containers import write_dict, write_items

msgspec: Any = importlib.import_module("msgspec")

_OWN_SPELLING = (datetime, time, timedelta, Decimal)


def writes(cls: type) -> bool:
    """Whether a class is a struct, or the JSON text that a struct may hold."""
    return issubclass(cls, (msgspec.Struct, msgspec.Raw))


def dumper(cls: Any, dump: Dump) -> Dump:
    """The writer of such a class."""
    if issubclass(cls, msgspec.Raw):
        return lambda raw: dump(json.loads(bytes(raw)))
    return functools.partial(_write_struct, dump)


def schema(hint: Any, schema_of: Callable[[Any], Schema]) -> Schema:
    """The schema of such a class."""
    cls = get_origin(hint) or hint
    if issubclass(cls, msgspec.Raw):
        return {}
    config = cls.__struct_config__
    if config.array_like:
        return {"type": "array"}
    properties: dict[str, Schema] = {}
    if config.tag is not None:
        # A subclass has a tag of its own, so the tag is not a constant.
        properties[config.tag_field] = {**schema_of(type(config.tag)), "examples": [config.tag]}
    required = list(properties)
    for field in msgspec.structs.fields(hint):
        members = get_args(field.type) if is_union(field.type) else (field.type,)
        written = tuple(member for member in members if member is not msgspec.UnsetType)
        if field.required and written == members:
            required.append(field.encode_name)
        written += (None,) * (field.default is None)
        properties[field.encode_name] = schema_of(Union[written]) if written else {}  # noqa: UP007
    described: Schema = {"type": "object", "properties": properties}
    return {**described, "required": required} if required else described


def _write_struct(dump: Dump, struct: Any) -> Any:
    config = struct.__struct_config__
    names, defaults = struct.__struct_fields__, struct.__struct_defaults__
    omitted = dict(zip(names[::-1], defaults[::-1], strict=False)) if config.omit_defaults else {}
    fields = {} if config.tag is None else {config.tag_field: config.tag}
    for name, key in zip(names, struct.__struct_encode_fields__, strict=True):
        value = getattr(struct, name)
        is_left_out = value is msgspec.UNSET or (
            name in omitted and _is_default(value, omitted[name])
        )
        if config.array_like or not is_left_out:
            fields[key] = _respelled(value)
    return write_items(dump, fields.values()) if config.array_like else write_dict(dump, fields)


def _is_default(value: object, default: object) -> bool:
    factory = getattr(default, "factory", None)
    return value is default or (
        factory in (list, set, dict) and type(value) is factory and not value
    )


def _respelled(value: Any) -> Any:
    """A field's value, with times and decimals as msgspec spells them."""
    cls = type(value)
    if cls in REGISTERED:
        return value
    if cls in _OWN_SPELLING:
        return msgspec.to_builtins(value)
    if cls is dict:
        return {key: _respelled(item) for key, item in value.items()}
    return [_respelled(item) for item in value] if cls in (list, tuple) else value
