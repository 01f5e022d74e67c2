"""From the validator's errors to problems that a model can act on."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any

from .._errors import MAX_PROBLEMS, Problem
from .._schema.formats import FORMATS, PATTERN_WORDING
from .._schema.values import Node, Schema, equality_key, has_type
from .wording import Path, clip, did_you_mean, format_path, listing, show

if TYPE_CHECKING:
    from .._schema.validator import Validator

_SUGGESTIONS = 50

_TYPES = {
    "string": "a string",
    "integer": "an integer",
    "number": "a number",
    "boolean": "true or false",
    "null": "null",
    "array": "an array",
    "object": "an object",
}
_BOUNDS = {
    "minimum": "at least",
    "maximum": "at most",
    "exclusiveMinimum": "more than",
    "exclusiveMaximum": "less than",
    "multipleOf": "a multiple of",
}
_SIZES = {
    "minLength": "at least {} character(s)",
    "maxLength": "at most {} character(s)",
    "minItems": "at least {} item(s)",
    "maxItems": "at most {} item(s)",
    "minProperties": "at least {} key(s)",
    "maxProperties": "at most {} key(s)",
}


def find_problems(
    validator: "Validator", value: object, aliases: Mapping[str, str] = {}
) -> list[Problem]:
    """Everything that is wrong with a value, each thing once, with these aliases for its keys."""
    found = _Explainer(validator, aliases).problems(validator.schema.root, value, ())
    return list(dict.fromkeys(islice(found, MAX_PROBLEMS)))


def unknown_key(node: Schema, aliases: Mapping[str, str] = {}) -> str:
    """The message for a key that an object does not take."""
    known = [aliases.get(key, key) for key in node.get("properties", ())]
    patterns = [f"keys that match {clip(p)}" for p in node.get("patternProperties", ())]
    allowed = " and ".join([listing(known)] * bool(known) + patterns)
    return f"unknown key; allowed are {allowed}" if allowed else "unknown key; none are allowed"


class _Explainer:
    def __init__(self, validator: "Validator", aliases: Mapping[str, str]) -> None:
        self._aliases = aliases
        self._validator = validator
        self._suggestions_left = _SUGGESTIONS
        self._unknown_key: dict[int, str] = {}

    def problems(self, node: Node, value: object, path: Path) -> Iterator[Problem]:
        mistyped = None
        for error in self._validator.errors(node, value):
            where = (*path, *error.path)
            at: Any = error.schema
            keyword = str(error.validator)
            if where == mistyped and keyword in ("enum", "const"):
                continue
            if keyword == "$ref":
                yield from self.problems(
                    self._validator.schema.resolver.target(at), error.instance, where
                )
            elif keyword in ("anyOf", "oneOf"):
                yield from self._union(at[keyword], error.instance, where)
            else:
                mistyped = where if keyword == "type" else mistyped
                yield Problem(self._format_path(where), *self._message(keyword, at, error, where))

    def _format_path(self, path: Path) -> str:
        return format_path(self._aliases.get(s, s) if isinstance(s, str) else s for s in path)

    def _message(self, keyword: str, node: Any, error: Any, path: Path) -> tuple[str, str | None]:
        value = error.instance
        if node is False:
            return f"no value is allowed here, got {show(value)}", None
        if keyword == "required":
            expected = self._describe(node.get("properties", {}).get(path[-1], True))
            return f"missing; this is required, and takes {expected}", None
        if keyword == "additionalProperties":
            if id(node) not in self._unknown_key:
                self._unknown_key[id(node)] = unknown_key(node, self._aliases)
            known = (self._aliases.get(key, key) for key in node.get("properties", ()))
            return self._unknown_key[id(node)], self._suggest(path[-1], known)
        if keyword in ("type", "enum", "const"):
            return self._mismatch([node], value)
        if keyword in _SIZES:
            return f"expected {_SIZES[keyword].format(node[keyword])}, got {len(value)}", None
        if keyword == "uniqueItems":
            repeated = value[self._validator.first_repeat(value)]
            return f"items must differ, but {show(repeated)} is repeated", None
        if keyword in _RULES:
            return f"expected {_RULES[keyword](node, keyword)}, got {show(value)}", None
        if keyword in ("dependentRequired", "dependencies", "unevaluatedProperties"):
            message = error.message
            for name, alias in self._aliases.items():
                message = message.replace(repr(name), repr(alias))
            return clip(message, 200), None
        return f"{show(value)} breaks the rule {keyword}: {show(node[keyword])}", None

    def _union(self, branches: list[Node], value: Any, path: Path) -> Iterator[Problem]:
        """Explain by the branch that the model most likely had in mind."""
        if any(self._validator.is_valid(branch, value) for branch in branches):
            message = f"{show(value)} fits more than one of the allowed forms; it must fit one"
            yield Problem(self._format_path(path), message)
            return
        fitting = [b for b in branches if has_type(value, self._resolve(b).get("type", _TYPES))]
        if not fitting or (len(fitting) > 1 and not isinstance(value, dict | list)):
            yield Problem(self._format_path(path), *self._mismatch(branches, value))
            return
        if isinstance(value, dict) and (tags := self._tags(fitting)):
            key, nodes = tags
            if key not in value:
                expected = self._describe({"anyOf": nodes})
                message = f"missing; this is required, and takes {expected}"
                yield Problem(self._format_path((*path, key)), message)
                return
            pairs = zip(fitting, nodes, strict=True)
            fitting = [branch for branch, tag in pairs if self._validator.is_valid(tag, value[key])]
            if not fitting:
                yield Problem(self._format_path((*path, key)), *self._mismatch(nodes, value[key]))
                return
        nearest = min(fitting, key=lambda branch: self._distance(branch, value))
        yield from self.problems(nearest, value, path)

    def _distance(self, branch: Node, value: object) -> int:
        errors = islice(self._validator.errors(self._resolve(branch), value), 20)
        return sum(2 if error.validator == "additionalProperties" else 1 for error in errors)

    def _tags(self, branches: list[Node]) -> tuple[str, list[Node]] | None:
        """The key whose value tells the branches apart, and each branch's node for it."""
        members = [self._resolve(branch).get("properties", {}) for branch in branches]
        for key in members[0] if len(members) > 1 else ():
            nodes = [member.get(key, True) for member in members]
            choices = [self._choices(node) for node in nodes]
            if all(choices) and len(set(map(equality_key, choices))) > 1:
                return key, nodes
        return None

    def _mismatch(self, nodes: list[Node], value: object) -> tuple[str, str | None]:
        choices = [choice for node in nodes for choice in self._choices(node)]
        suggestion = self._suggest(value, choices) if choices else None
        return f"expected {self._describe({'anyOf': nodes})}, got {show(value)}", suggestion

    def _describe(self, node: Node) -> str:
        node = self._resolve(node)
        if branches := node.get("anyOf") or node.get("oneOf"):
            if all(map(self._choices, branches)):
                return self._describe({"enum": [c for b in branches for c in self._choices(b)]})
            return clip(" or ".join(dict.fromkeys(map(self._describe, branches))), 500)
        if choices := self._choices(node):
            return f"one of {listing(choices)}" if len(choices) > 1 else show(choices[0])
        types = node.get("type", [])
        words = [
            _describe_type(name, node) for name in ([types] if isinstance(types, str) else types)
        ]
        return " or ".join(words) or "a value"

    def _choices(self, node: Node) -> list[Any]:
        node = self._resolve(node)
        return [node["const"]] if "const" in node else node.get("enum", [])

    def _resolve(self, node: Node) -> Schema:
        while isinstance(node, dict) and "$ref" in node:
            node = self._validator.schema.resolver.target(node)
        return node if isinstance(node, dict) else _ANYTHING

    def _suggest(self, sent: object, candidates: Iterable[object]) -> str | None:
        # Looking for a near match is slow, and only the first problems are read.
        self._suggestions_left -= 1
        return did_you_mean(sent, candidates) if self._suggestions_left >= 0 else None


_ANYTHING: Schema = {}


def _describe_type(name: str, node: Schema) -> str:
    if name == "string" and "pattern" in node:
        return _pattern(node, "pattern")
    if name == "string" and node.get("format") in FORMATS:
        return FORMATS[node["format"]].wording
    if name in ("integer", "number"):
        bounds = [_bound(node, k) for k in _BOUNDS if not isinstance(node.get(k, False), bool)]
        return f"{_TYPES[name]} ({', '.join(bounds)})" if bounds else _TYPES[name]
    return _TYPES[name]


def _bound(node: Schema, keyword: str) -> str:
    # In draft 4, `exclusiveMinimum` is a flag on `minimum`.
    exclusive = f"exclusive{keyword.title()}"
    return f"{_BOUNDS[exclusive if node.get(exclusive) is True else keyword]} {show(node[keyword])}"


def _pattern(node: Schema, keyword: str) -> str:
    pattern = node[keyword]
    return PATTERN_WORDING.get(pattern) or f"a string that matches {clip(pattern, 120)}"


_RULES: dict[str, Callable[[Schema, str], str]] = {
    **dict.fromkeys(_BOUNDS, _bound),
    "pattern": _pattern,
    "format": lambda node, keyword: FORMATS[node[keyword]].wording,
}
