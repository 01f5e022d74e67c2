"""A JSON Schema that is checked against its metaschema, with its references resolved.

This module imports jsonschema, which is slow to load. A typed tool needs it only for a bad call.
"""

import functools
import json
from typing import Any

import jsonschema

from .._errors import DefinitionError
from .display import clip, format_path
from .drafts import Draft
from .patterns import compile_pattern
from .references import Resolver
from .values import Node, Schema


class CompiledSchema:
    """A schema that is ready for a `Validator`.

    Args:
        schema: The schema, which is copied.
        trusted: Skip the check against the metaschema, for a schema that tool4py generated.

    Attributes:
        root: The copy. Whatever takes a node of this schema takes a part of the copy.
        draft: The draft that the schema is written in.
        resolver: Finds the target of each ``$ref`` in `root`.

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
        try:
            self._check(trusted)
        except RecursionError:
            raise DefinitionError("the schema is nested too deeply") from None

    def _check(self, trusted: bool) -> None:
        if not trusted:
            _check_metaschema(self.root, self.draft)
        for node, only_referred in self.resolver.walk():
            if only_referred and not trusted:
                _check_metaschema(node, self.draft)  # The check of the root did not reach it.
            if isinstance(node, dict):
                # With its own `$schema`, a node would go to a stock validator.
                node.pop("$schema", None)
                _check_patterns(node)
        self.resolver.check_loops()


def _check_metaschema(node: object, draft: Draft) -> None:
    error = jsonschema.exceptions.best_match(_metavalidator(draft).iter_errors(node))
    if error is not None:
        where = format_path(error.absolute_path) or "its root"
        raise DefinitionError(f"the schema is invalid at {where}: {clip(error.message, 200)}")


def _check_patterns(node: Schema) -> None:
    try:
        for pattern in [node.get("pattern"), *node.get("patternProperties", ())]:
            if pattern is not None:
                compile_pattern(pattern)
    except ValueError as error:
        raise DefinitionError(f"the schema's pattern {error}") from None


@functools.cache
def _metavalidator(draft: Draft) -> Any:
    stock = draft.stock_validator()
    return stock(stock.META_SCHEMA)
