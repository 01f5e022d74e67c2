"""pydantic's models, dataclasses and types in a result, which are written in its JSON mode."""

import base64
import contextlib
import copy
import dataclasses
import enum
import functools
import inspect
import json
import numbers
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

import pydantic
import pydantic_core

from ..._schema.values import Schema
from ..dumping import Dump
from ..leaves import LEAVES, REGISTERED
from ..structs import is_record
from ..unwritable import UnwritableResult, located, no_rule
from .pydantic_output_schema import serialization_schema, written_fields

_HAS_FALLBACK = "fallback" in inspect.signature(pydantic.BaseModel.model_dump).parameters
# What pydantic says of binary bytes, and of pandas' NaT.
_NOT_TEXT = "utf-8"
_NOT_A_TIME = "'float' object cannot be interpreted as an integer"
_SCALARS = frozenset({str, int, bool, type(None)})


def writes(cls: Any) -> bool:
    """Whether pydantic knows better than the other rules how a class is written."""
    if _is_model(cls) or _is_version_1(cls) or _writes_itself(cls):
        return True
    if is_record(cls) or issubclass(cls, enum.Enum):
        return False
    try:
        core_schema = _adapter(cls).core_schema
    except Exception:
        return False
    has_rule = issubclass(cls, (Collection, numbers.Real, *LEAVES))
    return "serialization" in core_schema or not (has_rule or _is_opaque(cls, core_schema))


def dumper(cls: type, dump: Dump) -> Dump:
    """The writer of such a class."""
    if _is_version_1(cls):
        return lambda model: dump(json.loads(model.json()))
    return functools.partial(_write, dump)


def schema(hint: Any, schema_of: Callable[[Any], Schema]) -> Schema:
    """The schema of such a class."""
    return {} if _is_version_1(hint) else serialization_schema(hint)


def _is_model(cls: type) -> bool:
    return issubclass(cls, pydantic.BaseModel) or (
        dataclasses.is_dataclass(cls) and hasattr(cls, "__pydantic_serializer__")
    )


def _is_version_1(cls: Any) -> bool:
    version_1 = sys.modules.get("pydantic.v1")
    return version_1 is not None and isinstance(cls, type) and issubclass(cls, version_1.BaseModel)


def _writes_itself(cls: type) -> bool:
    """Whether pydantic writes a class's values with no annotation, as it does URLs and secrets."""
    urls = (pydantic_core.Url, pydantic_core.MultiHostUrl)
    return hasattr(cls, "__pydantic_serializer__") or issubclass(cls, urls)


def _is_opaque(cls: type, core_schema: Mapping[str, Any]) -> bool:
    """Whether a class tells pydantic only how it is validated."""
    is_pydantics = cls.__module__.startswith("pydantic")
    return not is_pydantics and core_schema["type"].startswith(("is-instance", "function-"))


@functools.lru_cache(maxsize=1024)
def _adapter(cls: Any) -> "pydantic.TypeAdapter[Any]":
    return pydantic.TypeAdapter(cls)


def _write(dump: Dump, value: Any) -> Any:
    try:
        try:
            written = _json_mode(dump, value)
        except Exception as error:
            is_repairable = any(sign in str(error) for sign in (_NOT_TEXT, _NOT_A_TIME))
            if not is_repairable or _holds_iterator(
                value
            ):  # The first try has used an iterator up.
                raise
            value = _made_writable(dump, value, error)
            written = _json_mode(dump, value)
    except Exception as error:
        raise _locate(dump, value, error)  # noqa: B904
    return _finish(dump, value, written)


def _json_mode(dump: Dump, value: Any, **options: Any) -> Any:
    """What pydantic writes for a value. A part that it does not know is written by `dump`."""

    def fallback(part: object) -> Any:
        if part is value and writes(type(part)):
            raise no_rule(type(part))
        return dump(part)

    cls: Any = type(value)
    options = {"mode": "json", **options, **({"fallback": fallback} if _HAS_FALLBACK else {})}
    if not isinstance(value, pydantic.BaseModel):
        is_typed = _is_model(cls) or (
            hasattr(cls, "__get_pydantic_core_schema__") and not _writes_itself(cls)
        )
        return _adapter(cls if is_typed else Any).dump_python(value, **options)
    if cls.model_dump is pydantic.BaseModel.model_dump:
        return value.model_dump(**options)
    # A model's own `model_dump` may not pass the mode on, so each part that it leaves as pydantic
    # made it is replaced with its JSON form.
    written = value.model_dump()
    for by_alias in (False, True):
        standard = functools.partial(pydantic.BaseModel.model_dump, value, by_alias=by_alias)
        written = _in_json_mode(written, standard(), standard(**options))
    return written


def _in_json_mode(own: Any, as_python: Any, as_json: Any) -> Any:
    """A model's own dump, with the JSON form of each part that equals the standard dump's."""
    if all(type(each) is dict for each in (own, as_python, as_json)) and len(as_python) == len(
        as_json
    ):
        forms = dict(zip(as_python, as_json.values(), strict=True))
        return {
            key: _in_json_mode(part, as_python[key], forms[key]) if key in forms else part
            for key, part in own.items()
        }
    if all(type(each) is list for each in (own, as_python, as_json)) and len(as_python) == len(
        as_json
    ):
        if len(own) == len(as_python):
            return list(map(_in_json_mode, own, as_python, as_json))
        return [as_json[as_python.index(item)] if item in as_python else item for item in own]
    return as_json if own is as_python or (own == as_python) is True else own


def _holds_iterator(value: Any) -> bool:
    if _is_model(type(value)) or dataclasses.is_dataclass(value):
        value = getattr(value, "__dict__", {})
    if isinstance(value, dict | list | tuple):
        return any(map(_holds_iterator, value.values() if isinstance(value, dict) else value))
    return isinstance(value, Iterator)


def _finish(dump: Dump, value: Any, written: Any) -> Any:
    """Take hidden fields out of what pydantic wrote, and apply `register_type` to its parts."""
    cls: Any = type(value)
    if cls in _SCALARS:
        return dump(written)
    if REGISTERED and not REGISTERED.keys().isdisjoint(cls.__mro__):
        # A field's own serializer, which may be a mask, is not overruled.
        with contextlib.suppress(ValueError, TypeError):
            if written == _json_mode(dump, value):
                return dump(value)
    if isinstance(value, pydantic.RootModel):
        return _finish(dump, value.root, written)
    if type(written) is dict and (_is_model(cls) or dataclasses.is_dataclass(cls)):
        fields = written_fields(cls)
        stored = getattr(value, "__pydantic_extra__", None) or {}
        stored = {**stored, **{key: getattr(value, f.name, None) for key, f in fields.items()}}
        return {
            key: _finish(dump, stored.get(key), item)
            for key, item in written.items()
            if not (key in fields and fields[key].hidden)
        }
    if type(written) is dict and isinstance(value, Mapping) and len(value) == len(written):
        pairs = zip(value.values(), written.items(), strict=True)
        return {key: _finish(dump, part, item) for part, (key, item) in pairs}
    is_list = isinstance(value, list | tuple | set | frozenset | deque)
    if type(written) is list and is_list and len(value) == len(written):
        return [_finish(dump, *pair) for pair in zip(value, written, strict=True)]
    return dump(written)


def _failing_parts(dump: Dump, value: Any) -> Iterable[tuple[Any, Any, Exception]]:
    """Each part of a value that pydantic cannot write, with its key and the error."""
    cls: Any = type(value)
    is_model = _is_model(cls)
    parts: Iterable[tuple[Any, Any]] = ()
    if isinstance(value, pydantic.RootModel):
        parts, is_model = [("root", value.root)], False
    elif is_model or dataclasses.is_dataclass(cls):
        parts = [(f.name, getattr(value, f.name, None)) for f in written_fields(cls).values()]
        parts += (getattr(value, "__pydantic_extra__", None) or {}).items()
        parts += [(name, None) for name in getattr(cls, "model_computed_fields", ())]
    elif isinstance(value, dict | list | tuple):
        parts = value.items() if isinstance(value, dict) else enumerate(value)
    for key, part in parts:
        try:
            _json_mode(dump, value, include={key}) if is_model else _json_mode(dump, part)
        except Exception as error:
            yield key, part, error


def _made_writable(dump: Dump, value: Any, error: Exception) -> Any:
    """A copy whose refused fields have base64 for bytes that are not text, and `None` for NaT."""
    if isinstance(value, bytes) and _NOT_TEXT in str(error):
        return base64.b64encode(value)
    if type(value).__name__ == "NaTType":
        return None
    if isinstance(value, dict):
        return {key: _made_writable(dump, item, error) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_made_writable(dump, item, error) for item in value)
    if not (_is_model(type(value)) or dataclasses.is_dataclass(value)):
        return value
    copied = copy.copy(value)
    extras = getattr(copied, "__pydantic_extra__", None) or {}
    for name, part, refusal in _failing_parts(dump, value):
        if name in extras:
            extras[name] = _made_writable(dump, part, refusal)
        elif part is not None:
            object.__setattr__(copied, name, _made_writable(dump, part, refusal))
    return copied


def _locate(dump: Dump, value: Any, error: Exception) -> Exception:
    """Add the path of the part that failed, which pydantic does not report."""
    path, seen = [], set()
    while id(value) not in seen and (found := next(iter(_failing_parts(dump, value)), None)):
        seen.add(id(value))
        is_root = isinstance(value, pydantic.RootModel)
        key, value, error = found
        path += [] if is_root else [key]
    if isinstance(error.__cause__, UnwritableResult):
        error = error.__cause__
    return located(error, *path)
