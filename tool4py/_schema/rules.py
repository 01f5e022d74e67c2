"""A schema's nodes, compiled into tests. They are closures, so no text of a schema is ever run."""

import functools
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .display import Path
from .values import Node, Numeral, first_repeat

Test = Callable[[Any], object]
Tests = Mapping[type, Sequence[Test]]
"""For each class of JSON value, the tests that such a value must pass."""

NUMBERS = (int, float, Numeral)
CLASSES = (type(None), bool, *NUMBERS, str, list, dict)


def _fail(value: object) -> bool:
    return False


REFUSED = (_fail,)
"""The tests for a class of which no value is valid."""


class Error(NamedTuple):
    """A keyword that a value breaks.

    Attributes:
        keyword: Its name. It is empty if the node is ``false``.
        path: Where the value is. For a key that is missing or unknown, this ends with the key.
        keys: The keys at fault, for ``unevaluatedProperties`` and for a dependency.
    """

    keyword: str
    node: Any
    value: Any
    path: Path
    keys: Sequence[Any] = ()


FindErrors = Callable[[Any, Path], Iterable[Error]]


class Keyword(NamedTuple):
    """One keyword of a node, compiled.

    Attributes:
        tests: Its tests, for the classes that it applies to.
        find_errors: Lists its errors in a value of such a class. Without it, a value that fails a
            test has one error.
    """

    tests: Tests
    find_errors: FindErrors | None = None


class Rule:
    """A node, compiled.

    Attributes:
        tests: The tests of all of its keywords, for every class. Whatever holds many values runs
            these in a loop of its own, which saves a call for each value.
    """

    def __init__(self, node: Node, keywords: Mapping[str, Keyword]) -> None:
        self.node = node
        self._keywords = keywords
        self.tests = all_of(keyword.tests for keyword in keywords.values())

    def accepts(self, value: object) -> bool:
        return passes(self.tests[type(value)], value)

    def errors(self, value: object, path: Path) -> Iterator[Error]:
        """What is wrong with a value. One error for a union stands for all beneath it."""
        cls = type(value)
        for name, (tests, find_errors) in self._keywords.items():
            if cls not in tests:
                continue
            if find_errors is not None:
                yield from find_errors(value, path)
            elif not passes(tests[cls], value):
                yield Error(name, self.node, value, path)


def passes(tests: Sequence[Test], value: object) -> bool:
    for test in tests:  # noqa: SIM110 - A generator would take three times as long.
        if not test(value):
            return False
    return True


def all_of(parts: Iterable[Tests]) -> dict[type, Sequence[Test]]:
    """The tests of a value that must pass all of these."""
    merged: dict[type, Sequence[Test]] = dict.fromkeys(CLASSES, ())
    for part in parts:
        for cls, tests in part.items():
            is_refused = tests is REFUSED or merged[cls] is REFUSED
            merged[cls] = REFUSED if is_refused else (*merged[cls], *tests)
    return merged


def as_test(tests: Sequence[Test]) -> Test:
    return tests[0] if len(tests) == 1 else functools.partial(passes, tests)


def only_for(classes: Iterable[type], test: Test, find_errors: FindErrors | None = None) -> Keyword:
    """A keyword that has one test, and lets values of other classes through."""
    return Keyword(dict.fromkeys(classes, (test,)), find_errors)


ANYTHING = Rule(True, {})
NOTHING = Rule(False, {"": Keyword(dict.fromkeys(CLASSES, REFUSED))})


class Notes:
    """What one validation has found out. Its value must not change while these are in use.

    Attributes:
        verdicts: By the ids of a node and of a value, the verdict and that value, which is kept so
            that no other takes its id.
        integers: The ``id`` of each numeral, such as ``3.0``, that was taken for an integer.
        repeats: By the id of a list, the position of its first repeated item, and that list.
        listed: The ids of a reference's target and of a value, with the path, whose errors the
            current listing has. Another way to the same place would only repeat them.
    """

    def __init__(self) -> None:
        self.verdicts: dict[tuple[int, int], tuple[bool, object]] = {}
        self.integers: dict[int, Numeral] = {}
        self.repeats: dict[int, tuple[int | None, object]] = {}
        self.listed: set[tuple[int, int, Path]] = set()
        self._outer: list[Notes | None] = []

    def first_repeat(self, items: list[Any]) -> int | None:
        if id(items) not in self.repeats:
            self.repeats[id(items)] = first_repeat(items), items
        return self.repeats[id(items)][0]

    def __enter__(self) -> None:
        self._outer.append(current.notes)
        current.notes = self

    def __exit__(self, *_: object) -> None:
        current.notes = self._outer.pop()


class _Current(threading.local):
    """Tests take only a value, so that most can be built-in functions. The few others look here."""

    notes: Any = None


current = _Current()
