"""The contract of a tool that has a JSON Schema and takes a dict."""

import copy
import math
from collections.abc import Collection, Container
from typing import Any

from .._errors import InvalidArguments, Problem
from .._schema.values import Schema, without_numerals
from .contracts import Hidden
from .parsing import mismatch
from .wording import did_you_mean, format_path, show


class RawContract:
    runs_user_code = False

    def __init__(
        self, schema: Schema, presets: Collection[str] = (), *, any_value: bool = False
    ) -> None:
        from .._schema.compiled import CompiledSchema

        self.schema = _without(schema, presets) if presets else schema
        self.compiled = CompiledSchema(self.schema)
        self._presets = presets
        self._any_value = any_value

    def shortcut(self, value: Any, hidden: Hidden) -> Any:
        if type(value) is not dict or not _has_only_fractions(value):
            raise _NeedsSlowPath
        if not self.compiled.accepts(value):
            raise _NeedsSlowPath
        if self._presets:
            self._refuse_presets(value)
        return value | dict(hidden) if hidden else value

    def decode(self, value: Any, hidden: Hidden, integers: Container[int]) -> Any:
        if self._any_value:
            return without_numerals(value, integers)
        if not isinstance(value, dict):
            raise mismatch("an object", show(value))
        if self._presets:
            self._refuse_presets(value)
        return {**without_numerals(value, integers), **hidden}

    def visible_values(self, params: Any, hidden: Hidden) -> dict[str, object]:
        return {key: value for key, value in params.items() if key not in hidden}

    def hidden_values(self, params: Any, hidden: Hidden) -> Hidden:
        return {key: params.get(key, value) for key, value in hidden.items()}

    def replace_hidden(self, params: Any, changes: Hidden) -> Any:
        return {**params, **changes}

    def copy(self, params: Any, hidden: Hidden) -> Any:
        return {k: v if k in hidden else copy.deepcopy(v) for k, v in params.items()}

    def _refuse_presets(self, keys: Collection[str]) -> None:
        """An open schema would let a preset's key through."""
        known = self.schema.get("properties", ())
        if not (unknown := [key for key in keys if key not in known]):
            return
        from .alternatives import Spellings
        from .explain import unknown_key

        if sent := list(filter(Spellings(self._presets).of, unknown)):
            message = unknown_key(self.schema)
            raise InvalidArguments(
                Problem(format_path([key]), message, did_you_mean(key, known)) for key in sent
            )


def _without(schema: Schema, keys: Collection[str]) -> Schema:
    rest = {
        **schema,
        "properties": {k: v for k, v in schema["properties"].items() if k not in keys},
    }
    if isinstance(required := rest.pop("required", None), list):
        required = [key for key in required if key not in keys]
    return {**rest, "required": required} if required else rest


class _NeedsSlowPath(Exception):
    """The value is not valid, or its validity depends on digits that were rounded."""


def _has_only_fractions(container: Any) -> bool:
    """Whether each float in it is finite and not whole, so that its digits cannot matter."""
    for item in container.values() if type(container) is dict else container:
        cls = type(item)
        if cls is str or cls is int:
            continue
        if cls is float and (item.is_integer() or math.isinf(item)):
            return False
        if (cls is dict or cls is list) and not _has_only_fractions(item):
            return False
    return True
