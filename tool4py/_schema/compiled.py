"""A JSON Schema that is checked against its metaschema, with its references resolved."""

import contextlib
import functools
import json
from typing import Any

from .._errors import DefinitionError
from .applicators import Compiler
from .metaschema import check_against_metaschema, is_plainly_valid
from .patterns import compile_pattern
from .references import NonLocalReference, Resolver
from .rules import Notes, Rule
from .values import Node, Schema


class CompiledSchema:
    """A schema that is ready for a `Validator`.

    Args:
        schema: The schema, which is copied.
        trusted: Skip the check against the metaschema, for a schema that tool4py generated.

    Attributes:
        root: The copy. Whatever takes a node of this schema takes a part of the copy.
            A dynamic reference is a plain ``$ref`` in it.
        draft: The draft that the schema is written in.
        resolver: Finds the target of each ``$ref`` in `root`.
        rule: Gives a node's tests, which are compiled when they are first asked for.
        derived: A cache for whatever else is worked out from the schema.

    Raises:
        DefinitionError: The schema is not valid, or has a ``$ref`` that cannot be resolved.
    """

    def __init__(self, schema: Node, *, trusted: bool = False) -> None:
        try:
            self.root: Node = json.loads(json.dumps(schema, allow_nan=False))
        except (TypeError, ValueError, RecursionError) as error:
            raise DefinitionError(f"the schema is not JSON: {error}") from None
        self.resolver = Resolver(self.root)
        self.draft = self.resolver.draft
        self.rule = Compiler(self.resolver).rule
        self.derived: dict[object, Any] = {}
        try:
            self._check(trusted)
        except RecursionError:
            raise DefinitionError("the schema is nested too deeply") from None

    def accepts(self, value: object) -> bool:
        """Whether a value that holds no `Numeral` is valid."""
        if not self.resolver.has_references:
            return self._root_rule.accepts(value)
        with Notes():
            return self._root_rule.accepts(value)

    @functools.cached_property
    def _root_rule(self) -> Rule:
        return self.rule(self.root)

    def _check(self, trusted: bool) -> None:
        if is_plainly_valid(self.root, self.draft):
            with contextlib.suppress(NonLocalReference):
                for node in self.resolver.walk_locally():
                    _check_patterns(node)
        elif not trusted:
            check_against_metaschema(self.root, self.draft)
        for node, only_referred in () if self.resolver.is_complete else self.resolver.walk():
            if only_referred and not trusted:
                check_against_metaschema(node, self.draft)  # The root's check did not reach it.
            if isinstance(node, dict):
                _check_patterns(node)
        self.resolver.check_loops()


def _check_patterns(node: Schema) -> None:
    try:
        for pattern in [node.get("pattern"), *node.get("patternProperties", ())]:
            if pattern is not None:
                compile_pattern(pattern)
    except ValueError as error:
        raise DefinitionError(f"the schema's pattern {error}") from None
