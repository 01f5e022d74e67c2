"""The keywords that apply subschemas, to a value itself or to its parts."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from .assertions import ASSERTIONS
from .display import Path
from .nodes import property_nodes, subschemas
from .patterns import compile_pattern
from .references import Resolver
from .rules import (
    ANYTHING,
    CLASSES,
    NOTHING,
    REFUSED,
    Error,
    Keyword,
    Rule,
    Test,
    all_of,
    as_test,
    current,
    only_for,
)
from .values import Node, Schema

_Parts = Iterable[tuple[str | int, Rule, Any]]


class Compiler:
    """Compiles the nodes of one schema, each once and when it is first needed."""

    def __init__(self, resolver: Resolver) -> None:
        self.resolver = resolver
        self.draft = resolver.draft
        self._rules: dict[int, Rule] = {id(True): ANYTHING, id(False): NOTHING}

    def rule(self, node: Node) -> Rule:
        rule = self._rules.get(id(node))
        if rule is None:
            rule = self._rules[id(node)] = Rule(node, self._keywords(node))
        return rule

    def _keywords(self, node: Any) -> dict[str, Keyword]:
        keywords = {}
        for name in self.names_in(node):
            if name in ASSERTIONS:
                keyword = ASSERTIONS[name](node[name], node)
            else:
                keyword = (
                    _APPLICATORS[name](node[name], node, self) if name in _APPLICATORS else None
                )
            if keyword is not None:
                keywords[name] = keyword
        return _with_one_test_for_members(keywords, node, self)

    def names_in(self, node: Schema) -> list[str]:
        """The keywords of a node that mean something in the schema's draft."""
        if "$ref" in node and self.draft.ignores_ref_siblings:
            return ["$ref"]
        return [name for name in node if name not in self.draft.unknown_keywords]


# Subschemas for the value itself.


def _ref(_: str, node: Schema, compiler: Compiler) -> Keyword:
    target = compiler.resolver.target(node)

    def find_errors(value: object, path: Path) -> Iterable[Error]:
        listed, key = current.notes.listed, (id(target), id(value), path)
        if is_valid(value) or key in listed:
            return ()
        listed.add(key)
        return compiler.rule(target).errors(value, path)

    def is_valid(value: object) -> bool:
        # Unions inside unions reach the same part in many ways, which would take exponential time.
        verdicts, key = current.notes.verdicts, (id(target), id(value))
        if key not in verdicts:
            verdicts[key] = compiler.rule(target).accepts(value), value
        verdict: bool = verdicts[key][0]
        return verdict

    if _has_reference(target):
        return only_for(CLASSES, is_valid, find_errors)
    rule = compiler.rule(target)
    return Keyword(rule.tests, rule.errors)


def _has_reference(node: Node) -> bool:
    return isinstance(node, dict) and ("$ref" in node or any(map(_has_reference, subschemas(node))))


def _all_of(nodes: list[Node], node: Schema, compiler: Compiler) -> Keyword:
    rules = list(map(compiler.rule, nodes))
    return Keyword(
        all_of(rule.tests for rule in rules),
        lambda value, path: (error for rule in rules for error in rule.errors(value, path)),
    )


def _union(combine: Callable[[list[Test]], Test]) -> Callable[..., Keyword]:
    def make(nodes: list[Node], node: Schema, compiler: Compiler) -> Keyword:
        rules = list(map(compiler.rule, nodes))

        def tests_for(cls: type) -> Sequence[Test]:
            possible = [rule.tests[cls] for rule in rules if rule.tests[cls] is not REFUSED]
            if len(possible) > 1:
                return (combine(list(map(as_test, possible))),)
            return possible[0] if possible else REFUSED

        return Keyword({cls: tests_for(cls) for cls in CLASSES})

    return make


def _any(tests: list[Test]) -> Test:
    return lambda value: any(test(value) for test in tests)


def _exactly_one(tests: list[Test]) -> Test:
    return lambda value: sum(1 for test in tests if test(value)) == 1


def _not(child: Node, node: Schema, compiler: Compiler) -> Keyword:
    accepts = compiler.rule(child).accepts
    return only_for(CLASSES, lambda value: not accepts(value))


def _if(child: Node, node: Schema, compiler: Compiler) -> Keyword:
    condition = compiler.rule(child)
    then, otherwise = (compiler.rule(node.get(name, True)) for name in ("then", "else"))

    def chosen(value: object) -> Rule:
        return then if condition.accepts(value) else otherwise

    return only_for(
        CLASSES,
        lambda value: chosen(value).accepts(value),
        lambda value, path: chosen(value).errors(value, path),
    )


def _dependencies(name: str) -> Callable[..., Keyword]:
    def make(needs: Mapping[str, Any], node: Schema, compiler: Compiler) -> Keyword:
        def find_errors(value: dict[str, Any], path: Path) -> Iterator[Error]:
            for key in filter(value.__contains__, needs):
                if not isinstance(needs[key], list):
                    yield from compiler.rule(needs[key]).errors(value, path)
                    continue
                missing = (other for other in needs[key] if other not in value)
                yield from (Error(name, node, value, path, (other, key)) for other in missing)

        def is_met(need: Any, value: dict[str, Any]) -> bool:
            if isinstance(need, list):
                return all(other in value for other in need)
            return compiler.rule(need).accepts(value)

        def test(value: dict[str, Any]) -> bool:
            return all(is_met(need, value) for key, need in needs.items() if key in value)

        return only_for([dict], test, find_errors)

    return make


def _unless_errors(cls: type, find_errors: Callable[[Any, Path], Iterator[Error]]) -> Keyword:
    """A rare keyword, whose verdict need not be quicker than its errors."""
    return only_for([cls], lambda value: not any(find_errors(value, ())), find_errors)


# Subschemas for its members and items.


def _for_parts(cls: type, split: Callable[[Any], _Parts]) -> Keyword:
    def test(value: object) -> bool:
        return all(rule.accepts(part) for _, rule, part in split(value))

    def find_errors(value: object, path: Path) -> Iterator[Error]:
        for step, rule, part in split(value):
            # A list would be gone through twice if it were tested first.
            if type(part) is list or not rule.accepts(part):
                yield from rule.errors(part, (*path, step))

    return only_for([cls], test, find_errors)


def _properties(children: Schema, node: Schema, compiler: Compiler) -> Keyword:
    rules = [(key, compiler.rule(child)) for key, child in children.items()]
    return _for_parts(dict, lambda value: [(k, rule, value[k]) for k, rule in rules if k in value])


def _pattern_properties(children: Schema, node: Schema, compiler: Compiler) -> Keyword:
    rules = [(compile_pattern(each), compiler.rule(child)) for each, child in children.items()]
    return _for_parts(
        dict,
        lambda value: (
            (k, rule, value[k]) for matches, rule in rules for k in filter(matches, value)
        ),
    )


def _additional_properties(child: Node, node: Schema, compiler: Compiler) -> Keyword | None:
    rule, named = compiler.rule(child), node.get("properties", {})

    def others(value: dict[str, Any]) -> Iterable[str]:
        if value.keys() <= named.keys():
            return ()
        return (key for key in value if key not in named and not property_nodes(node, key))

    def find_errors(value: dict[str, Any], path: Path) -> Iterator[Error]:
        return (Error("additionalProperties", node, value, (*path, key)) for key in others(value))

    if child is False:
        return _unless_errors(dict, find_errors)
    return _for_parts(dict, lambda value: ((key, rule, value[key]) for key in others(value)))


def _with_one_test_for_members(
    keywords: dict[str, Keyword], node: Schema, compiler: Compiler
) -> dict[str, Keyword]:
    """Give the three keywords that most objects have one test, which goes through the keys once."""
    names = [
        name for name in ("properties", "additionalProperties", "required") if name in keywords
    ]
    if not names or "patternProperties" in keywords:
        return keywords
    members = {key: compiler.rule(child).tests for key, child in node.get("properties", {}).items()}
    others = compiler.rule(node.get("additionalProperties", True)).tests
    required = frozenset(node.get("required", ()))

    def test_members(value: dict[str, Any]) -> bool:
        for key, item in value.items():
            for test in members.get(key, others)[type(item)]:
                if not test(item):
                    return False
        return value.keys() >= required

    for name in names:
        tests = (test_members,) if name == names[0] else ()
        keywords[name] = Keyword({dict: tests}, keywords[name].find_errors)
    return keywords


def _property_names(child: Node, node: Schema, compiler: Compiler) -> Keyword:
    rule = compiler.rule(child)
    return only_for(
        [dict],
        lambda value: all(map(rule.accepts, value)),
        lambda value, path: (error for key in value for error in rule.errors(key, path)),
    )


def _prefix_items(children: list[Node], node: Schema, compiler: Compiler) -> Keyword:
    rules = list(map(compiler.rule, children))
    return _for_parts(list, lambda items: zip(itertools.count(), rules, items, strict=False))


def _items(child: Any, node: Schema, compiler: Compiler) -> Keyword | None:
    if isinstance(child, list):  # A tuple, as the drafts before 2020-12 write it.
        return _prefix_items(child, node, compiler)
    if "prefixItems" in compiler.draft.unknown_keywords:
        return _each_item(compiler.rule(child), 0)
    return _other_items(child, len(node.get("prefixItems", ())), compiler)


def _additional_items(child: Node, node: Schema, compiler: Compiler) -> Keyword | None:
    leading = node.get("items")
    return _other_items(child, len(leading), compiler) if isinstance(leading, list) else None


def _other_items(child: Node, start: int, compiler: Compiler) -> Keyword:
    if child is False:
        return only_for([list], lambda items: len(items) <= start)
    return _each_item(compiler.rule(child), start)


def _each_item(rule: Rule, start: int) -> Keyword:
    tests = rule.tests

    def test_items(items: list[Any]) -> bool:
        for item in items[start:] if start else items:
            for test in tests[type(item)]:
                if not test(item):
                    return False
        return True

    def find_errors(items: list[Any], path: Path) -> Iterator[Error]:
        for position, item in enumerate(items[start:] if start else items, start):
            for test in tests[type(item)]:
                if not test(item):
                    yield from rule.errors(item, (*path, position))
                    break

    return only_for([list], test_items, find_errors)


def _contains(child: Node, node: Schema, compiler: Compiler) -> Keyword:
    accepts, names = compiler.rule(child).accepts, compiler.names_in(node)
    least = node["minContains"] if "minContains" in names else 1

    def find_errors(items: list[Any], path: Path) -> Iterator[Error]:
        count = sum(map(accepts, items))
        if "maxContains" in names and count > node["maxContains"]:
            yield Error("maxContains", node, items, path)
        elif count < least:
            yield Error("minContains" if count else "contains", node, items, path)

    return _unless_errors(list, find_errors)


# Subschemas for the parts that no other keyword has looked at.


def _unevaluated(name: str, cls: type) -> Callable[..., Keyword]:
    def make(child: Node, node: Schema, compiler: Compiler) -> Keyword:
        accepts = compiler.rule(child).accepts

        def find_errors(value: Any, path: Path) -> Iterator[Error]:
            steps = dict.fromkeys(value if cls is dict else range(len(value)))
            for each in _applied_nodes(node, value, compiler):
                if each is not node and name in each:
                    return
                for step in _evaluated(each, value, compiler):
                    steps.pop(step, None)
            if invalid := [step for step in steps if not accepts(value[step])]:
                yield Error(name, node, value, path, invalid if cls is dict else ())

        return _unless_errors(cls, find_errors)

    return make


def _applied_nodes(node: Schema, value: Any, compiler: Compiler) -> Iterator[Schema]:
    """A node and all that apply to the same value, but for the branches that the value fails."""
    pending: list[Any] = [node]
    seen = set()
    while pending:
        if not isinstance(node := pending.pop(), dict) or id(node) in seen:
            continue
        seen.add(id(node))
        yield node
        pending += [compiler.resolver.target(node)] if "$ref" in node else []
        pending += node.get("allOf", ())
        branches = [*node.get("anyOf", ()), *node.get("oneOf", ())]
        pending += (branch for branch in branches if compiler.rule(branch).accepts(value))
        if "if" in node:
            holds = compiler.rule(node["if"]).accepts(value)
            pending += [node["if"], node.get("then")] if holds else [node.get("else")]
        if isinstance(value, dict):
            pending += (
                child for k, child in node.get("dependentSchemas", {}).items() if k in value
            )


def _evaluated(node: Schema, value: Any, compiler: Compiler) -> Iterable[Any]:
    """The keys or the positions that a node's own keywords look at."""
    if isinstance(value, dict):
        return [k for k in value if "additionalProperties" in node or property_nodes(node, k)]
    is_2020 = "prefixItems" not in compiler.draft.unknown_keywords
    leading = node.get("prefixItems" if is_2020 else "items")
    if not isinstance(leading, list):
        count = len(value) if "items" in node else 0
    else:
        count = len(value) if ("items" if is_2020 else "additionalItems") in node else len(leading)
    contains = compiler.rule(node.get("contains", False)).accepts
    return [n for n, item in enumerate(value) if n < count or contains(item)]


_APPLICATORS: dict[str, Callable[[Any, Schema, Compiler], Keyword | None]] = {
    "$ref": _ref,
    "allOf": _all_of,
    "anyOf": _union(_any),
    "oneOf": _union(_exactly_one),
    "not": _not,
    "if": _if,
    **{
        name: _dependencies(name)
        for name in ("dependencies", "dependentRequired", "dependentSchemas")
    },
    "properties": _properties,
    "patternProperties": _pattern_properties,
    "additionalProperties": _additional_properties,
    "propertyNames": _property_names,
    "prefixItems": _prefix_items,
    "items": _items,
    "additionalItems": _additional_items,
    "contains": _contains,
    "unevaluatedProperties": _unevaluated("unevaluatedProperties", dict),
    "unevaluatedItems": _unevaluated("unevaluatedItems", list),
}
