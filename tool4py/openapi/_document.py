"""An OpenAPI document: reading it within limits, and following its references."""

import json
import os
import re
from collections.abc import Mapping
from datetime import date
from typing import Any
from urllib.parse import unquote

import attrs

from tool4py import DefinitionError

from ._yaml import MAX_DEPTH, load_yaml

Json = dict[str, Any]

MAX_BYTES = 32 * 1024 * 1024
CHARACTERS_OF_A_STEP = 100
_MAX_STEPS = 5_000_000
_BYTES_OF_A_VALUE = 8
_TOO_LARGE = f"it is over the limit of {MAX_BYTES // 1024 // 1024} MiB"


class Unsupported(Exception):
    """An operation cannot be made into a tool. The message says why."""


@attrs.define
class Document:
    """A document of any supported version.

    Attributes:
        steps_left: How much more may be read. References let a small document ask for any amount.
    """

    root: Json
    steps_left: float = _MAX_STEPS

    def spend(self, steps: int) -> None:
        """Count some work, in steps that are each about as much as reading one keyword."""
        self.steps_left -= steps
        if self.steps_left < 0:
            raise DefinitionError(
                f"the document takes more than {_MAX_STEPS:,} steps to read, with its references "
                "followed; choose some of its operations with tags= or operations="
            )

    @property
    def is_swagger(self) -> bool:
        """Whether it is of version 2.0."""
        return "openapi" not in self.root

    @property
    def title(self) -> str:
        info = self.root.get("info")
        return str((isinstance(info, dict) and info.get("title")) or "").strip() or "API"

    def target(self, reference: object) -> Any:
        """What one ``$ref`` points to, which may be another reference."""
        node = self._at(reference)
        if isinstance(node, dict) and isinstance(node.get("allOf"), list):
            return {**node, "allOf": [self._as_base(part, reference) for part in node["allOf"]]}
        return node

    def _as_base(self, part: object, subclass: object) -> object:
        """A base class may list its subclasses. They inherit its fields, and not that list."""
        base = self._at(part["$ref"]) if isinstance(part, dict) and "$ref" in part else None
        if isinstance(base, dict):
            for key in ("oneOf", "anyOf"):
                branches = as_list(base.get(key), repr(key))
                self.spend(len(branches) // 10)
                if any(isinstance(e, dict) and e.get("$ref") == subclass for e in branches):
                    return {k: v for k, v in base.items() if k not in (key, "discriminator")}
        return part

    def _at(self, reference: object) -> Any:
        if not isinstance(reference, str) or not reference.startswith("#/"):
            raise Unsupported(f"the reference {reference!r} does not point into this document")
        self.spend(1 + reference.count("/"))
        node: Any = self.root
        for step in unquote(reference).split("/")[1:]:
            key = step.replace("~1", "/").replace("~0", "~")
            try:
                node = node[int(key) if isinstance(node, list) else key]
            except (LookupError, TypeError, ValueError):
                raise Unsupported(f"the reference {reference!r} leads to nothing") from None
        return node

    def resolved(self, node: object, what: str) -> Json:
        """An object, after any references. What stands beside a reference takes precedence."""
        seen: set[str] = set()
        while isinstance(node, dict) and "$ref" in node:
            target, reference = self.target(node["$ref"]), node["$ref"]
            if reference in seen:
                raise Unsupported(f"the reference {reference!r} is in a loop")
            seen.add(reference)
            beside = {key: value for key, value in node.items() if key != "$ref"}
            node = {**target, **beside} if isinstance(target, dict) else target
        found = as_object(node, what)
        self.spend(1 + len(found) + len(str(found.get("description"))) // CHARACTERS_OF_A_STEP)
        return found


def as_object(value: object, what: str) -> Json:
    """A part of a document that must be an object."""
    if not isinstance(value, dict):
        raise Unsupported(f"{what} is not an object")
    return value


def as_list(value: object, what: str) -> list[Any]:
    """A part of a document that must be a list, if it is there."""
    if not isinstance(value, list | None):
        raise Unsupported(f"{what} is not a list")
    return value or []


def read_document(source: Mapping[str, Any] | str | os.PathLike[str]) -> Document:
    """Read a document that is parsed already, or is in a file.

    Raises:
        DefinitionError: It cannot be read, passes a limit, or is of no supported version.
    """
    if isinstance(source, str) and re.match(r"https?://|\s*\{|.*\n", source):
        raise DefinitionError(
            "load_api takes a file's path or a dict, and not a URL or the document's text; "
            "save the document, or parse it first"
        )
    if not isinstance(source, Mapping | str | os.PathLike):
        raise DefinitionError(
            f"load_api takes a file's path or a dict, not {type(source).__name__}"
        )
    name = "the document" if isinstance(source, Mapping) else os.fspath(source)
    try:
        root = _copied(source) if isinstance(source, Mapping) else _read_file(source)
    except OSError as error:
        raise DefinitionError(f"{name} cannot be read: {error.strerror}") from None
    except UnicodeError:
        raise DefinitionError(f"{name} is not UTF-8 or UTF-16 text; save it as UTF-8") from None
    except RecursionError:
        raise DefinitionError(f"{name} is nested too deeply") from None
    except (ValueError, TypeError) as error:
        raise DefinitionError(f"{name} cannot be read: {error}") from None
    version = root.get("openapi", root.get("swagger")) if isinstance(root, dict) else None
    if version is None:
        raise DefinitionError(
            f"{name} is not an OpenAPI document: it has no 'openapi' or 'swagger'"
        )
    if not re.fullmatch(r"3\.[01](\..*)?" if "openapi" in root else r"2(\.0)?", str(version)):
        raise DefinitionError(f"{name} is of version {version}; 2.0, 3.0 and 3.1 are supported")
    return Document(root)


def _read_file(path: str | os.PathLike[str]) -> Any:
    with open(path, "rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ValueError(_TOO_LARGE)
    text = data.decode(json.detect_encoding(data))
    if text.lstrip().startswith("{") and not os.fspath(path).lower().endswith((".yaml", ".yml")):
        return json.loads(text)
    root = load_yaml(text)
    _size(root, {}, 0)
    return root


def _copied(source: Mapping[str, Any]) -> Any:
    """A copy with JSON's types, since a YAML loader gives dates, and numbers as keys."""
    root = dict(source)
    _size(root, {}, 0)
    return json.loads(json.dumps(root, default=_as_json))


def _as_json(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"it holds a {type(value).__name__}, which JSON does not have")


def _size(value: object, known: dict[int, int], depth: int) -> int:
    """Roughly the bytes that a value takes once every shared part is written out."""
    if not isinstance(value, Mapping | list | tuple):
        return _BYTES_OF_A_VALUE + (len(value) if isinstance(value, str) else 0)
    if id(value) not in known:
        if depth > MAX_DEPTH:
            raise ValueError(f"it contains itself, or is nested more than {MAX_DEPTH} levels deep")
        items = [*value, *value.values()] if isinstance(value, Mapping) else value
        known[id(value)] = _BYTES_OF_A_VALUE + sum(_size(item, known, depth + 1) for item in items)
        if known[id(value)] > MAX_BYTES:
            raise ValueError(f"{_TOO_LARGE} once its aliases are expanded")
    return known[id(value)]
