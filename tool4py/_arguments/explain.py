"""From the validator's errors to problems that a model can act on."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from .._errors import MAX_PROBLEMS, PROBLEMS_SHOWN, InvalidArguments, Problem
from .._schema.formats import FORMATS, PATTERN_WORDING
from .._schema.rules import Error
from .._schema.validator import Validator
from .._schema.values import Node, Schema, equality_key, has_type
from .wording import (
    Path,
    clip,
    did_you_mean,
    format_path,
    listing,
    not_as_expected,
    show,
    with_advice,
)

_SEARCHES = 50
_FEW = 30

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


def explain(
    validator: "Validator",
    value: object,
    errors: Sequence[Error] | None = None,
    aliases: Mapping[str, str] = {},
) -> InvalidArguments:
    """Everything that is wrong with a value, each thing once.

    Args:
        errors: All of its errors, if those have been listed already.
        aliases: The names by which to call its keys.
    """
    explainer = _Explainer(validator, aliases)
    if errors is None:
        errors = validator.errors(validator.schema.root, value, MAX_PROBLEMS)
    problems = dict.fromkeys(islice(explainer.problems(errors, ()), MAX_PROBLEMS))
    return with_advice(InvalidArguments(problems), explainer.advice)


def unknown_key(node: Schema, aliases: Mapping[str, str] = {}) -> str:
    """The message for a key that an object does not take."""
    known = [aliases.get(key, key) for key in node.get("properties", ())]
    patterns = [f"keys that match {clip(p)}" for p in node.get("patternProperties", ())]
    allowed = " and ".join([listing(known)] * bool(known) + patterns)
    return f"unknown key; allowed are {allowed}" if allowed else "unknown key; none are allowed"


class _Explainer:
    """Words the errors of one call.

    Attributes:
        advice: For each message that ends with the wrong value, the model's form of it.
    """

    def __init__(self, validator: "Validator", aliases: Mapping[str, str]) -> None:
        self.advice: dict[str, str] = {}
        self._aliases = aliases
        self._validator = validator
        self._searches = 0
        self._unknown_key: dict[int, str] = {}

    def problems(self, errors: Iterable[Error], path: Path) -> Iterator[Problem]:
        mistyped = None
        for error in errors:
            where, keyword = (*path, *error.path), error.keyword
            if where == mistyped and keyword in ("enum", "const"):
                continue
            if keyword in ("anyOf", "oneOf"):
                yield from self._union(error.node[keyword], error.value, where)
            else:
                mistyped = where if keyword == "type" else mistyped
                yield Problem(self._format_path(where), *self._message(error, where))

    def _format_path(self, path: Path) -> str:
        if not self._aliases:
            return format_path(path)
        return format_path(self._aliases.get(s, s) if isinstance(s, str) else s for s in path)

    def _message(self, error: Error, path: Path) -> tuple[str, str | None]:
        keyword, node, value = error.keyword, error.node, error.value
        if node is False:
            message = f"no value is allowed here, got {show(value)}"
            self.advice[message] = f"{show(value)} is not allowed. Leave it out"
            return message, None
        if keyword == "required":
            expected, _ = self._allowed([node.get("properties", {}).get(path[-1], True)])
            return f"missing; this is required, and takes {expected}", None
        if keyword == "additionalProperties":
            if id(node) not in self._unknown_key:
                self._unknown_key[id(node)] = unknown_key(node, self._aliases)
            known = node.get("properties", ())
            return self._unknown_key[id(node)], self._suggest(path[-1], known, self._aliases)
        if keyword in ("type", "enum", "const"):
            return self._mismatch([node], value)
        if keyword in _SIZES:
            size = _SIZES[keyword].format(node[keyword])
            message, advice = not_as_expected(size, str(len(value)))
            self.advice[message] = f"a length of {advice}"
            return message, None
        if keyword == "uniqueItems":
            repeated = value[self._validator.first_repeat(value)]
            return f"items must differ, but {show(repeated)} is repeated", None
        if keyword in _RULES:
            return self._not_as_expected(_RULES[keyword](node, keyword), value), None
        if error.keys:
            return clip(
                _about_keys(error, [self._aliases.get(k, k) for k in error.keys]), 200
            ), None
        return f"{show(value)} breaks the rule {keyword}: {show(node[keyword])}", None

    def _not_as_expected(self, expected: str, value: object) -> str:
        message, advice = not_as_expected(expected, show(value))
        self.advice[message] = advice
        return message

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
                expected, _ = self._allowed(nodes)
                message = f"missing; this is required, and takes {expected}"
                yield Problem(self._format_path((*path, key)), message)
                return
            pairs = zip(fitting, nodes, strict=True)
            fitting = [branch for branch, tag in pairs if self._validator.is_valid(tag, value[key])]
            if not fitting:
                yield Problem(self._format_path((*path, key)), *self._mismatch(nodes, value[key]))
                return
        nearest = fitting[0]
        if len(fitting) > 1:
            nearest = min(fitting, key=lambda branch: self._distance(branch, value))
        yield from self.problems(self._validator.errors(nearest, value, MAX_PROBLEMS), path)

    def _distance(self, branch: Node, value: object) -> int:
        errors = self._validator.errors(self._resolve(branch), value, 20)
        return sum(2 if error.keyword == "additionalProperties" else 1 for error in errors)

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
        expected, choices = self._allowed(nodes)
        suggestion = self._suggest(value, choices) if choices else None
        return self._not_as_expected(expected, value), suggestion

    def _allowed(self, nodes: list[Node]) -> tuple[str, list[Any]]:
        """What any of the nodes takes, in words, and the choices that they list."""
        known, key = self._validator.schema.derived, (_Explainer, *map(id, nodes))
        if key not in known:
            choices = [choice for node in nodes for choice in self._choices(node)]
            known[key] = self._describe({"anyOf": nodes}), choices
        allowed: tuple[str, list[Any]] = known[key]
        return allowed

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

    def _suggest(
        self, sent: object, candidates: Collection[Any], aliases: Mapping[str, str] = {}
    ) -> str | None:
        # Looking for a near match is slow, and the model reads only the first problems.
        self._searches += 1
        if self._searches > (_SEARCHES if len(candidates) <= _FEW else PROBLEMS_SHOWN):
            return None
        return did_you_mean(
            sent, [aliases.get(c, c) for c in candidates] if aliases else candidates
        )


_ANYTHING: Schema = {}


def _about_keys(error: Error, keys: list[str]) -> str:
    if error.keyword != "unevaluatedProperties":
        return f"{keys[0]!r} is a dependency of {keys[1]!r}"
    named = f"{', '.join(map(repr, sorted(keys)[:100]))} {'was' if len(keys) == 1 else 'were'}"
    if error.node[error.keyword] is False:
        return f"Unevaluated properties are not allowed ({named} unexpected)"
    return (
        f"Unevaluated properties are not valid under the given schema ({named} unevaluated and "
        "invalid)"
    )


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
