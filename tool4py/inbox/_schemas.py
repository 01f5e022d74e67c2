"""What a JSON Schema says about one value, as far as a page needs to know."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import attrs

from .. import DefinitionError, validate

_MAX_HOPS = 8


@attrs.frozen
class Schema:
    """A part of a tool's schema, with the whole, to which its references point."""

    keywords: dict[str, Any] = attrs.Factory(dict)
    root: dict[str, Any] = attrs.Factory(dict)

    @classmethod
    def of(cls, root: dict[str, Any]) -> "Schema":
        return cls(root, root).part(root)

    def part(self, node: object) -> "Schema":
        """Another part of the same schema, with its references followed."""
        keywords = dict(node) if isinstance(node, dict) else {}
        for _ in range(_MAX_HOPS):
            if "$ref" in keywords:
                inner = self._target(keywords.pop("$ref"))
            elif len(keywords.get("allOf", ())) == 1:
                [inner] = keywords.pop("allOf")
            else:
                break
            if isinstance(inner, dict):
                # A definition's title names its class, and not the field that refers to it.
                keywords = {k: v for k, v in inner.items() if k != "title"} | keywords
        return Schema(keywords, self.root)

    def _target(self, reference: str) -> object:
        node: Any = self.root if reference == "#" or reference.startswith("#/") else None
        for step in unquote(reference).split("/")[1:]:
            key = step.replace("~1", "/").replace("~0", "~")
            node = node.get(key) if isinstance(node, dict) else None
        return node

    @property
    def description(self) -> str:
        return str(self.keywords.get("description", ""))

    @property
    def properties(self) -> dict[str, Any]:
        return dict(self.keywords.get("properties", {}))

    @property
    def type(self) -> str | None:
        """The type of one of `branches`."""
        return self.keywords.get("type")

    @property
    def choices(self) -> list[Any] | None:
        """Every value that one of `branches` allows, if they can be listed."""
        if "const" in self.keywords:
            return [self.keywords["const"]]
        if "enum" in self.keywords:
            return list(self.keywords["enum"])
        if self.type == "boolean":
            return [True, False]
        return [None] if self.type == "null" else None

    def branches(self, depth: int = 3) -> Iterator["Schema"]:
        """The alternatives of a union, each with one type at most. Anything else is its own."""
        shared = {k: v for k, v in self.keywords.items() if k not in ("anyOf", "oneOf")}
        union = self.keywords.get("anyOf") or self.keywords.get("oneOf")
        if union and depth and "properties" not in shared:
            for each in union:
                branch = Schema(self.part(each).keywords | shared, self.root)
                yield from branch.branches(depth - 1)
        elif isinstance(types := self.keywords.get("type"), list):
            yield from (Schema(self.keywords | {"type": each}, self.root) for each in types)
        else:
            yield self

    def branch_for(self, value: object) -> "Schema":
        """The alternative that describes an object or a list."""
        wanted = "object" if isinstance(value, dict) else "array"
        candidates = [each for each in self.branches() if each.type in (wanted, None)]
        if len(candidates) == 1:
            return candidates[0]
        return next((each for each in candidates if each.accepts(value)), Schema())

    def accepts(self, value: object) -> bool:
        definitions = {k: self.root[k] for k in ("$defs", "definitions") if k in self.root}
        with contextlib.suppress(DefinitionError):
            return not validate(definitions | self.keywords, value)
        return False

    def member(self, key: str) -> "Schema":
        return self.part(self.properties.get(key, self.keywords.get("additionalProperties")))

    def item(self, index: int) -> "Schema":
        first = self.keywords.get("prefixItems", ())
        return self.part(first[index] if index < len(first) else self.keywords.get("items"))

    def allows_key(self, key: str) -> bool:
        is_closed = self.keywords.get("additionalProperties") is False
        return key in self.properties or not is_closed or "patternProperties" in self.keywords

    def label(self, key: str) -> str:
        """A member's name for a reader. A key that the model made up is left as it is."""
        if key not in self.properties:
            return key or '""'
        return str(self.member(key).keywords.get("title") or humanize(key))


def humanize(name: str) -> str:
    """Write ``send_email`` or ``sendEmail`` as ``Send email``."""
    spaced = re.sub(r"(?<=[a-z])[A-Z](?=[a-z])", lambda found: f" {found[0].lower()}", name)
    words = spaced.replace("_", " ").strip() or name
    return words[:1].upper() + words[1:]
