"""Validation by jsonschema, with the keywords replaced that are slow or follow Python's rules."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jsonschema
import referencing
from jsonschema import ValidationError

from .compiled import CompiledSchema
from .drafts import Draft
from .formats import FORMATS
from .nodes import property_nodes
from .patterns import compile_pattern
from .values import Node, Numeral, Schema, equality_key, first_repeat, has_type, is_multiple

_Errors = Iterator[ValidationError]


class Validator:
    """Validates one call's arguments, which must not change while it is in use.

    Results are cached, so that unions inside unions take linear time. The validator is given to
    jsonschema as its format checker, which is the only object that it passes on to keywords.

    Attributes:
        integers: The ``id`` of each numeral, such as ``3.0``, that was taken for an integer.
    """

    def __init__(self, schema: CompiledSchema) -> None:
        self.schema = schema
        self.integers: dict[int, Numeral] = {}
        self._tests = _tests_of(schema.draft)
        self._validators: dict[int, Any] = {}
        self._results: dict[tuple[int, int], tuple[bool, object]] = {}
        self._repeats: dict[int, tuple[int | None, object]] = {}

    @functools.cached_property
    def stock(self) -> Any:
        """jsonschema's validator for the whole schema."""
        root = self.schema.root
        return _extended(self.schema.draft)(root, registry=_NO_FETCHING, format_checker=self)

    def is_valid(self, node: Node, value: object) -> bool:
        """Whether the value is valid under a node of the schema."""
        if not isinstance(value, (dict, list)):
            return self._passes(node, value)
        key = id(node), id(value)
        if key not in self._results:
            # The value is kept, so that no other takes its id.
            self._results[key] = self._passes(node, value), value
        return self._results[key][0]

    def _passes(self, node: Node, value: object) -> bool:
        # Asking `errors` would build a validator for the node, and an exception for the answer.
        if isinstance(node, bool):
            return node
        if "$ref" in node and self.schema.draft.ignores_ref_siblings:
            return self.is_valid(self.schema.resolver.target(node), value)
        for keyword, setting in node.items():
            if keyword in self._tests and not self._tests[keyword](self, setting, value, node):
                return False
        return True

    def errors(self, node: Node, value: object) -> _Errors:
        """The errors under a node. One for a ``$ref`` or a union stands for all beneath it."""
        if id(node) not in self._validators:
            is_root = node is self.schema.root
            validator = self.stock if is_root else self.stock.evolve(schema=node)
            self._validators[id(node)] = validator
        errors: _Errors = self._validators[id(node)].iter_errors(value)
        return errors

    def first_repeat(self, items: list[Any]) -> int | None:
        """The position of the first item that equals an earlier one."""
        if id(items) not in self._repeats:
            self._repeats[id(items)] = first_repeat(items), items
        return self._repeats[id(items)][0]

    def check(self, value: object, format: str) -> None:
        """Check a ``format``. This is the method that jsonschema calls on a format checker."""
        if isinstance(value, str) and format in FORMATS and not FORMATS[format].accepts(value):
            raise jsonschema.exceptions.FormatError(format)


# An empty registry is what stops jsonschema from fetching.
_NO_FETCHING: referencing.Registry[Any] = referencing.Registry()


# Keywords that are about the value as a whole.

_Test = Callable[[Validator, Any, Any, Schema], bool]


def _type(validator: Validator, types: str | list[str], value: Any, node: Schema) -> bool:
    if not has_type(value, types):
        return False
    if isinstance(value, Numeral) and not has_type(0.5, types):
        validator.integers[id(value)] = value
    return True


def _enum(validator: Validator, choices: list[Any], value: Any, node: Schema) -> bool:
    if isinstance(value, str):
        return value in choices
    return equality_key(value) in map(equality_key, choices)


_TESTS: dict[str, _Test] = {
    "type": _type,
    "enum": _enum,
    "const": lambda validator, only, value, node: _enum(validator, [only], value, node),
    "$ref": lambda validator, _, value, node: validator.is_valid(
        validator.schema.resolver.target(node), value
    ),
    "anyOf": lambda validator, nodes, value, _: any(validator.is_valid(n, value) for n in nodes),
    "oneOf": lambda validator, nodes, value, _: (
        sum(validator.is_valid(n, value) for n in nodes) == 1
    ),
    "pattern": lambda _, pattern, value, __: (
        not isinstance(value, str) or compile_pattern(pattern)(value)
    ),
    "multipleOf": lambda _, step, value, __: (
        not has_type(value, "number") or is_multiple(value, step)
    ),
    "uniqueItems": lambda validator, unique, value, _: (
        not (unique and isinstance(value, list)) or validator.first_repeat(value) is None
    ),
}


# Keywords that are about its parts. Each gives a step, the node for it and the value there.
# The node is `None` where the fault is the key's own: it is missing, or unknown.

_Parts = Iterable[tuple[str | int, Node | None, object]]
_Split = Callable[[Any, Any, Schema], _Parts]


def _required(keys: list[str], value: Any, node: Schema) -> _Parts:
    if isinstance(value, dict):
        for key in keys:
            if key not in value:
                yield key, None, None


def _properties(children: Schema, value: Any, node: Schema) -> _Parts:
    if isinstance(value, dict):
        for key, child in children.items():
            if key in value:
                yield key, child, value[key]


def _pattern_properties(children: Schema, value: Any, node: Schema) -> _Parts:
    if isinstance(value, dict):
        for pattern, child in children.items():
            for key in filter(compile_pattern(pattern), value):
                yield key, child, value[key]


def _additional_properties(child: Node, value: Any, node: Schema) -> _Parts:
    if isinstance(value, dict) and child is not True:
        named = node.get("properties", ())
        for key in value:
            if key not in named and not property_nodes(node, key):
                yield key, None if child is False else child, value[key]


def _items(child: Node, value: Any, node: Schema) -> _Parts:
    if isinstance(value, list):
        for position, item in enumerate(value):
            yield position, child, item


_SPLITS: dict[str, _Split] = {
    "required": _required,
    "properties": _properties,
    "patternProperties": _pattern_properties,
    "additionalProperties": _additional_properties,
}


@functools.cache
def _tests_of(draft: Draft) -> dict[str, _Test]:
    """Each of a draft's keywords, as a predicate."""
    stock = draft.stock_validator().VALIDATORS
    tests = {name: _TESTS.get(name) or _stock_test(f) for name, f in stock.items()}
    tests |= {name: _split_test(split) for name, split in _SPLITS.items()}
    tests["items"] = _for_items(_split_test(_items), tests["items"])
    return tests


def _stock_test(keyword: Any) -> _Test:
    return lambda validator, setting, value, node: (
        not any(keyword(validator.stock, setting, value, node) or ())
    )


def _split_test(split: _Split) -> _Test:
    def test(validator: Validator, setting: Any, value: Any, node: Schema) -> bool:
        for _, child, part in split(setting, value, node):
            if child is None or not validator.is_valid(child, part):
                return False
        return True

    return test


@functools.cache
def _extended(draft: Draft) -> Any:
    """The draft's validator class with our keywords, for listing errors."""
    stock = draft.stock_validator()
    keywords = {name: _keyword(test) for name, test in _TESTS.items() if name in stock.VALIDATORS}
    keywords |= {name: _split_keyword(split) for name, split in _SPLITS.items()}
    keywords["items"] = _for_items(_split_keyword(_items), stock.VALIDATORS["items"])
    return jsonschema.validators.extend(stock, keywords)  # type: ignore[no-untyped-call]


def _keyword(test: _Test) -> Any:
    # The stock keywords quote the whole value in a message that nobody reads.
    return lambda stock, setting, value, node: (
        [] if test(stock.format_checker, setting, value, node) else [ValidationError("")]
    )


def _split_keyword(split: _Split) -> Any:
    def keyword(stock: Any, setting: Any, value: Any, node: Schema) -> _Errors:
        validator = stock.format_checker
        for step, child, part in split(setting, value, node):
            if child is None:
                yield ValidationError("", path=[step])
            elif not validator.is_valid(child, part):
                for error in validator.errors(child, part):
                    error.path.appendleft(step)
                    yield error

    return keyword


def _for_items(ours: Any, stock: Any) -> Any:
    """Use our keyword where all items share a schema. The stock one builds a validator for each."""

    def items(validator: Any, child: Any, value: Any, node: Schema) -> Any:
        uniform = isinstance(child, dict) and "prefixItems" not in node
        return (ours if uniform else stock)(validator, child, value, node)

    return items
