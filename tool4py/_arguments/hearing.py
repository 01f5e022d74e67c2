"""jsonschema's verdict on a value, with the keywords replaced that are slow or un-JSON."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import jsonschema
import referencing
from jsonschema import ValidationError

from .._schema.values import Numeral, Schema, first_repeat, has_type, identity, is_multiple
from .formats import FORMATS
from .patterns import compile_pattern

if TYPE_CHECKING:
    from .judge import Judge

Node = Schema | bool
_Errors = Iterator[ValidationError]


class Hearing:
    """The judging of one call's arguments, which must not change while it lasts.

    Verdicts are remembered, so that unions inside unions take linear time. It travels down
    the schema as jsonschema's format checker, the one thing of ours that is handed on.

    Attributes:
        integers: The ``id`` of each numeral, such as ``3.0``, that was taken for an integer.
    """

    def __init__(self, judge: "Judge", draft: Any) -> None:
        self.judge = judge
        self.integers: dict[int, Numeral] = {}
        self._draft = draft
        self._tests = _tests_of(draft)
        self._validators: dict[int, Any] = {}
        self._verdicts: dict[tuple[int, int], tuple[bool, object]] = {}
        self._repeats: dict[int, tuple[int | None, object]] = {}

    @functools.cached_property
    def validator(self) -> Any:
        """jsonschema's validator for the whole schema."""
        root = self.judge.root
        return _extended(self._draft)(root, registry=_NO_FETCHING, format_checker=self)

    def accepts(self, node: Node, value: object) -> bool:
        """Whether the value is valid under a node of the judge's schema."""
        if not isinstance(value, (dict, list)):
            return self._passes(node, value)
        key = id(node), id(value)
        if key not in self._verdicts:
            # The value is kept, so that no other takes its id.
            self._verdicts[key] = self._passes(node, value), value
        return self._verdicts[key][0]

    def _passes(self, node: Node, value: object) -> bool:
        # Asking `errors` would build a validator for the node, and an exception for the answer.
        if isinstance(node, bool):
            return node
        if self.judge.ref_stands_alone and "$ref" in node:
            return self.accepts(self.judge.target(node), value)
        for keyword, setting in node.items():
            if keyword in self._tests and not self._tests[keyword](self, setting, value, node):
                return False
        return True

    def errors(self, node: Node, value: object) -> _Errors:
        """The errors under a node. One for a ``$ref`` or a union stands for all beneath it."""
        if id(node) not in self._validators:
            is_root = node is self.judge.root
            validator = self.validator if is_root else self.validator.evolve(schema=node)
            self._validators[id(node)] = validator
        errors: _Errors = self._validators[id(node)].iter_errors(value)
        return errors

    def first_repeat(self, items: list[Any]) -> int | None:
        """The position of the first item that equals an earlier one."""
        if id(items) not in self._repeats:
            self._repeats[id(items)] = first_repeat(items), items
        return self._repeats[id(items)][0]

    def check(self, value: object, format: str) -> None:
        if isinstance(value, str) and format in FORMATS and not FORMATS[format].accepts(value):
            raise jsonschema.exceptions.FormatError(format)


# An empty registry is what stops jsonschema from fetching.
_NO_FETCHING: referencing.Registry[Any] = referencing.Registry()


def member_nodes(node: Schema, key: str) -> list[Node]:
    """The nodes that ``properties`` and ``patternProperties`` apply to a key."""
    named = [node["properties"][key]] if key in node.get("properties", ()) else []
    patterns = node.get("patternProperties", {})
    return named + [child for pattern, child in patterns.items() if compile_pattern(pattern)(key)]


# Keywords that are about the value as a whole.

_Test = Callable[[Hearing, Any, Any, Schema], bool]


def _type(hearing: Hearing, types: str | list[str], value: Any, node: Schema) -> bool:
    if not has_type(value, types):
        return False
    if isinstance(value, Numeral) and not has_type(0.5, types):
        hearing.integers[id(value)] = value
    return True


def _enum(hearing: Hearing, choices: list[Any], value: Any, node: Schema) -> bool:
    if isinstance(value, str):
        return value in choices
    return identity(value) in map(identity, choices)


_TESTS: dict[str, _Test] = {
    "type": _type,
    "enum": _enum,
    "const": lambda hearing, only, value, node: _enum(hearing, [only], value, node),
    "$ref": lambda hearing, _, value, node: hearing.accepts(hearing.judge.target(node), value),
    "anyOf": lambda hearing, nodes, value, _: any(hearing.accepts(n, value) for n in nodes),
    "oneOf": lambda hearing, nodes, value, _: sum(hearing.accepts(n, value) for n in nodes) == 1,
    "pattern": lambda _, pattern, value, __: (
        not isinstance(value, str) or compile_pattern(pattern)(value)
    ),
    "multipleOf": lambda _, step, value, __: (
        not has_type(value, "number") or is_multiple(value, step)
    ),
    "uniqueItems": lambda hearing, unique, value, _: (
        not (unique and isinstance(value, list)) or hearing.first_repeat(value) is None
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
            if key not in named and not member_nodes(node, key):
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
def _tests_of(draft: Any) -> dict[str, _Test]:
    """Each of a draft's keywords, as a yes or no."""
    tests = {name: _TESTS.get(name) or _stock_test(f) for name, f in draft.VALIDATORS.items()}
    tests |= {name: _split_test(split) for name, split in _SPLITS.items()}
    tests["items"] = _for_items(_split_test(_items), tests["items"])
    return tests


def _stock_test(keyword: Any) -> _Test:
    return lambda hearing, setting, value, node: (
        not any(keyword(hearing.validator, setting, value, node) or ())
    )


def _split_test(split: _Split) -> _Test:
    def test(hearing: Hearing, setting: Any, value: Any, node: Schema) -> bool:
        for _, child, part in split(setting, value, node):
            if child is None or not hearing.accepts(child, part):
                return False
        return True

    return test


@functools.cache
def _extended(draft: Any) -> Any:
    """The draft's validator class with our keywords, which says what the errors are."""
    keywords = {name: _keyword(test) for name, test in _TESTS.items() if name in draft.VALIDATORS}
    keywords |= {name: _split_keyword(split) for name, split in _SPLITS.items()}
    keywords["items"] = _for_items(_split_keyword(_items), draft.VALIDATORS["items"])
    return jsonschema.validators.extend(draft, keywords)  # type: ignore[no-untyped-call]


def _keyword(test: _Test) -> Any:
    # The stock keywords quote the whole value in a message that nobody reads.
    return lambda validator, setting, value, node: (
        [] if test(validator.format_checker, setting, value, node) else [ValidationError("")]
    )


def _split_keyword(split: _Split) -> Any:
    def keyword(validator: Any, setting: Any, value: Any, node: Schema) -> _Errors:
        hearing = validator.format_checker
        for step, child, part in split(setting, value, node):
            if child is None:
                yield ValidationError("", path=[step])
            elif not hearing.accepts(child, part):
                for error in hearing.errors(child, part):
                    error.path.appendleft(step)
                    yield error

    return keyword


def _for_items(ours: Any, stock: Any) -> Any:
    """Ours where all items have one schema: the stock keyword builds a validator for each."""

    def items(asker: Any, child: Any, value: Any, node: Schema) -> Any:
        uniform = isinstance(child, dict) and "prefixItems" not in node
        return (ours if uniform else stock)(asker, child, value, node)

    return items
