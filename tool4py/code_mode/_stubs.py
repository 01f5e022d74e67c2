"""Typed stubs of tools, made from their JSON Schemas."""

import json
import keyword
import re
from collections import deque
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from tool4py import ToolInfo
from tool4py.extend import OutputHint

from ._functions import TAKEN, Json, function_of

# A response's schema can lead to a whole API's. Past this, an object is a plain dict.
_FIELDS_OF_A_SCHEMA = 100
_MAX_CHOICES = 30
_MAX_DEPTH = 12
_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_OPEN_KEYWORDS = ("additionalProperties", "patternProperties", "anyOf", "oneOf", "allOf", "$ref")
_REFERENCE = re.compile(r'"\$ref": ("(?:[^"\\]|\\.)*")')


class Stubs:
    """The stubs of some tools, by their functions' names. ``str`` gives the source.

    The model has each tool's description and schema already, so a stub has only types. No text of
    a schema gets into one except as an identifier or a quoted string.
    """

    def __init__(self, tools: Mapping[str, ToolInfo]) -> None:
        self._taken = {*TAKEN, *tools}
        self._names: dict[str, str] = {}
        self._classes: dict[str, str] = {}
        self._functions = [self._function(name, info) for name, info in tools.items()]

    def __str__(self) -> str:
        return "\n".join([*self._classes.values(), *self._functions])

    @property
    def classes(self) -> list[str]:
        return list(self._classes)

    def _function(self, name: str, info: ToolInfo) -> str:
        schema, types = info.parameters, _Types(self, info.parameters)
        parts = []
        for key, field in function_of(info).keywords.items():
            default = "" if field in schema.get("required", ()) else " = ..."
            parts.append(f"{key}: {types.of(schema['properties'][field], field)}{default}")
        parts = ["*", *parts] if parts else []
        is_unstated = not schema.get("properties") and "additionalProperties" not in schema
        if is_unstated or any(schema.get(key, False) is not False for key in _OPEN_KEYWORDS):
            parts.append("**more_fields: Any")
        types.finish()
        hint = info.tool.output_hint() if isinstance(info.tool, OutputHint) else None
        output = info.output_schema or hint or {}
        types = _Types(self, output)
        returned = types.of(output, f"{name}_result")
        types.finish()
        return f"async def {name}({', '.join(parts)}) -> {returned}: ..."

    def name_class(self, hint: str, identity: str) -> tuple[str, bool]:
        """The name of the class for some schema, and whether it is yet to be defined."""
        if identity in self._names:
            return self._names[identity], False
        words = re.findall(r"[A-Za-z0-9]+", hint)
        stem = "".join(word[0].upper() + word[1:] for word in words).lstrip("0123456789")
        name = stem = stem[:60] or "Fields"
        number = 1
        while name in self._taken or keyword.iskeyword(name):
            name = f"{stem}{(number := number + 1)}"
        self._taken.add(name)
        self._names[identity] = name
        return name, True

    def define_class(self, name: str, fields: Mapping[str, str], total: bool) -> None:
        option = "" if total else ", total=False"
        if all(
            key.isascii() and key.isidentifier() and not keyword.iskeyword(key) for key in fields
        ):
            body = "; ".join(f"{key}: {kind}" for key, kind in fields.items())
            self._classes[name] = f"class {name}(TypedDict{option}): {body}"
        else:
            self._classes[name] = f"{name} = TypedDict({name!r}, {dict(fields)!r}{option})"


class _Types:
    """The types in one schema. The objects that are nearest to its root get classes first."""

    def __init__(self, stubs: Stubs, root: Json) -> None:
        self._stubs = stubs
        self._root = root
        self._fields_left = _FIELDS_OF_A_SCHEMA
        self._undefined: deque[tuple[str, Json]] = deque()

    def finish(self) -> None:
        """Define the classes that have been named."""
        while self._undefined:
            name, schema = self._undefined.popleft()
            required = schema.get("required", ())
            fields = {key: self.of(each, key) for key, each in schema["properties"].items()}
            for key in fields.keys() - required if required else ():
                fields[key] = f"NotRequired[{fields[key]}]"
            self._stubs.define_class(name, fields, bool(required))

    def of(self, schema: object, hint: str, trail: tuple[int, ...] = ()) -> str:
        """A schema's type. `hint` is a name for it, should it need a class."""
        return " | ".join(self._members(schema, hint, trail))

    def _members(self, schema: object, hint: str, trail: tuple[int, ...]) -> list[str]:
        if not isinstance(schema, dict) or id(schema) in trail or len(trail) > _MAX_DEPTH:
            return ["Any"]
        trail = (*trail, id(schema))
        choices = [schema["const"]] if "const" in schema else schema.get("enum", ())
        if 0 < len(choices) <= _MAX_CHOICES and all(
            isinstance(c, str | int | None) for c in choices
        ):
            named = ", ".join(repr(each) for each in choices if each is not None)
            return [f"Literal[{named}]"] * bool(named) + ["None"] * (None in choices)
        if "$ref" in schema:
            name = schema["$ref"].rpartition("/")[2]
            return self._members(self._target(schema["$ref"]), name, trail)
        only = schema.get("allOf") if len(schema.get("allOf", ())) == 1 else None
        branches = schema.get("anyOf") or schema.get("oneOf") or only
        if branches and "properties" not in schema:
            self._fields_left -= len(branches)
            if self._fields_left < -10 * _FIELDS_OF_A_SCHEMA:  # Unions of unions can multiply.
                return ["Any"]
            found = [member for each in branches for member in self._members(each, hint, trail)]
        else:
            types = schema.get("type", "object" if "properties" in schema else [])
            types = [types] if isinstance(types, str) else types
            found = [
                _SCALARS.get(each) or self._container(each, schema, hint, trail) for each in types
            ]
        return ["Any"] if "Any" in found or not found else list(dict.fromkeys(found))

    def _container(self, kind: str, schema: Json, hint: str, trail: tuple[int, ...]) -> str:
        if kind == "array":
            items = None if "prefixItems" in schema else schema.get("items")
            return f"list[{self.of(items, hint, trail)}]"
        if not schema.get("properties"):
            return f"dict[str, {self.of(schema.get('additionalProperties'), hint, trail)}]"
        if self._fields_left <= 0:
            return "dict[str, Any]"
        name, is_new = self._stubs.name_class(hint, self._identity(schema))
        if is_new:
            self._fields_left -= len(schema["properties"])
            self._undefined.append((name, schema))
        return name

    def _identity(self, schema: Json) -> str:
        """An object's schema with those that it refers to, whose names two tools may share."""
        texts, seen = [json.dumps([schema["properties"], schema.get("required")])], set[str]()
        for text in texts:
            for reference in sorted({*_REFERENCE.findall(text)} - seen):
                seen.add(reference)
                texts.append(json.dumps(self._target(json.loads(reference))))
        return "\n".join(texts)

    def _target(self, reference: str) -> Any:
        node: Any = self._root if reference.partition("/")[0] == "#" else None
        for step in unquote(reference).split("/")[1:]:
            key = step.replace("~1", "/").replace("~0", "~")
            node = node.get(key) if isinstance(node, dict) else None
        return node
