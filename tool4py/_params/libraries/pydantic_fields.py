"""The fields of pydantic's models and dataclasses, and their values as a model would send them.

pydantic's own dump would not do. It applies masks and leaves out excluded fields, whereas an
approver must see what the tool will really get.
"""

import functools
from collections.abc import Callable, Container
from typing import Any

import pydantic
from pydantic.fields import FieldInfo

from ..hints import parts_of
from . import is_base_model, is_secret_type

Dump = Callable[[Any], Any]
_ENCODINGS = (pydantic.Json, pydantic.EncodedStr, pydantic.EncodedBytes)


def config_of(cls: Any) -> Any:
    return cls.model_config if is_base_model(cls) else cls.__pydantic_config__


def field_infos(cls: Any) -> dict[str, FieldInfo]:
    """The fields by name, after resolving the annotations that named a class defined later."""
    if not issubclass(cls, pydantic.BaseModel):
        pydantic.dataclasses.rebuild_dataclass(cls, raise_errors=False)
        return dict(cls.__pydantic_fields__)
    cls.model_rebuild(raise_errors=False)
    return dict(cls.model_fields)


def accepted_keys(cls: Any, name: str, info: FieldInfo) -> list[str]:
    """The keys under which pydantic reads a field, with the one in its schema first."""
    config = config_of(cls)
    alias = info.validation_alias if config.get("validate_by_alias", True) else None
    if alias is None:
        return [name]
    choices = alias.choices if isinstance(alias, pydantic.AliasChoices) else [alias]
    paths = [each.path if isinstance(each, pydantic.AliasPath) else [each] for each in choices]
    by_name = config.get("validate_by_name") or config.get("populate_by_name")
    keys = [str(path[0]) for path in paths if len(path) == 1]
    return [*keys, name] if by_name else keys


def has_alias_path(info: FieldInfo) -> bool:
    """Whether pydantic may read a field from inside another value."""
    choices = getattr(info.validation_alias, "choices", [info.validation_alias])
    return any(isinstance(each, pydantic.AliasPath) and each.path[1:] for each in choices)


def key_of(cls: Any, name: str, info: FieldInfo) -> str:
    """The field's key in JSON."""
    return next(iter(accepted_keys(cls, name, info)), name)


def sent_values(model: Any, dump: Dump, leave_out: Container[str] = ()) -> dict[str, Any]:
    """A model's values by their keys. One that `dump` would not write rightly is already JSON."""
    # Reading a deprecated field by its name would warn.
    stored = getattr(model, "__dict__", {})
    values = {}
    for name, key, is_encoded in _plan(model.__class__):
        if name not in leave_out and (name in stored or hasattr(model, name)):
            value = stored[name] if name in stored else getattr(model, name)
            is_plain = not is_encoded and (is_secret_type(type(value)) or _can_dump(value, dump))
            values[key] = value if is_plain else _as_pydantic_writes(model, name, value)
    return (getattr(model, "__pydantic_extra__", None) or {}) | values


def dump_model(dump: Dump, model: Any) -> Any:
    """A model as the JSON that it would be read from."""
    values = sent_values(model, dump)
    return dump(values["root"] if isinstance(model, pydantic.RootModel) else values)


def dump_value(dump: Dump, value: Any) -> Any:
    """A value of one of pydantic's own types as the JSON that it would be read from."""
    if hasattr(value, "get_secret_value"):
        return dump(value.get_secret_value())
    try:
        return dump(_adapter(value.__class__).dump_python(value, mode="json", round_trip=True))
    except ValueError as error:
        raise TypeError(f"{type(value).__qualname__} cannot be written as JSON") from error


@functools.lru_cache(maxsize=1024)
def _adapter(cls: Any) -> "pydantic.TypeAdapter[Any]":
    return pydantic.TypeAdapter(cls)


@functools.lru_cache(maxsize=1024)
def _plan(cls: Any) -> list[tuple[str, str, bool]]:
    """Each field's name and key, and whether its value is decoded from text in pydantic's way."""
    return [
        (name, key_of(cls, name, info), any(map(_is_encoding, _written_parts(info))))
        for name, info in field_infos(cls).items()
    ]


def _written_parts(info: FieldInfo) -> list[Any]:
    """Every type and piece of metadata in a field's annotation."""
    return [*parts_of(info.annotation), *info.metadata]


def _is_encoding(part: object) -> bool:
    return part is bytes or part is pydantic.Json or isinstance(part, _ENCODINGS)


def _can_dump(value: object, dump: Dump) -> bool:
    if isinstance(value, pydantic.BaseModel):
        return True
    if isinstance(value, list | tuple | dict):
        items = value.values() if isinstance(value, dict) else value
        return all(_can_dump(item, dump) for item in items)
    try:
        dump(value)
    except TypeError:
        return False
    return True


def _as_pydantic_writes(model: Any, name: str, value: object) -> Any:
    include = None if isinstance(model, pydantic.RootModel) else {name}
    try:
        written = type(model).__pydantic_serializer__.to_python(
            model, mode="json", include=include, by_alias=False, round_trip=True, warnings=False
        )
    except ValueError:
        return value  # `dump` will say what is wrong, if anyone asks for it.
    if include is None:
        return written
    return written.get(name, value) if isinstance(written, dict) else value
