"""Checking that a schema is a valid one.

jsonschema has the last word, but takes milliseconds for a schema, and longer to import. So a schema
that is plainly valid, as nearly all are, is recognised first by this package's own validator.
"""

import functools
from typing import Any

from .._errors import DefinitionError
from .applicators import Compiler
from .display import clip, format_path
from .drafts import DRAFTS, Draft
from .references import Resolver
from .rules import Notes, Rule
from .values import Schema

_SCHEMA = {"$ref": "#"}
_TEXT = {"type": "string"}
_NAMES = {"type": "array", "items": _TEXT, "uniqueItems": True}
_TYPE = {"enum": ["array", "boolean", "integer", "null", "number", "object", "string"]}


def _each(keywords: str, node: object) -> Schema:
    return dict.fromkeys(keywords.split(), node)


# Whatever this accepts is valid in draft 6 and in each later one, and has one base URI.
_PLAIN: Schema = {
    "type": ["object", "boolean"],
    "properties": {
        "type": {"anyOf": [_TYPE, {**_NAMES, "items": _TYPE, "minItems": 1}]},
        "enum": {"type": "array"},
        "required": _NAMES,
        "multipleOf": {"type": "number", "exclusiveMinimum": 0},
        "examples": {"type": "array"},
        "dependentRequired": {"type": "object", "additionalProperties": _NAMES},
        **_each("$schema $ref $comment title description pattern format", _TEXT),
        **_each("contentEncoding contentMediaType", _TEXT),
        **_each("minimum maximum exclusiveMinimum exclusiveMaximum", {"type": "number"}),
        **_each("uniqueItems deprecated readOnly writeOnly", {"type": "boolean"}),
        **_each(
            "minLength maxLength minItems maxItems minProperties maxProperties minContains "
            "maxContains",
            {"type": "integer", "minimum": 0},
        ),
        **_each(
            "items additionalItems contains additionalProperties propertyNames not if then else "
            "unevaluatedItems unevaluatedProperties contentSchema",
            _SCHEMA,
        ),
        **_each(
            "allOf anyOf oneOf prefixItems", {"type": "array", "minItems": 1, "items": _SCHEMA}
        ),
        **_each(
            "properties patternProperties dependentSchemas $defs definitions",
            {"type": "object", "additionalProperties": _SCHEMA},
        ),
        **_each("$id $anchor $vocabulary dependencies", False),
        **_each("$dynamicRef $dynamicAnchor $recursiveRef $recursiveAnchor", False),
    },
}


def is_plainly_valid(schema: object, draft: Draft) -> bool:
    """Whether a schema is certainly valid, and has no identifier, anchor or dynamic reference."""
    with Notes():
        return draft is not DRAFTS["draft-04"] and _plain_rule().accepts(schema)


@functools.cache
def _plain_rule() -> Rule:
    return Compiler(Resolver(_PLAIN)).rule(_PLAIN)


def check_against_metaschema(node: object, draft: Draft) -> None:
    """Raise `DefinitionError` if a schema is not valid in its draft."""
    import jsonschema

    error = jsonschema.exceptions.best_match(_metavalidator(draft).iter_errors(node))
    if error is not None:
        where = format_path(error.absolute_path) or "its root"
        raise DefinitionError(f"the schema is invalid at {where}: {clip(error.message, 200)}")


@functools.cache
def _metavalidator(draft: Draft) -> Any:
    import jsonschema

    stock = jsonschema.validators.validator_for({"$schema": draft.uri})
    return stock(stock.META_SCHEMA)
