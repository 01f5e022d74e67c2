"""The drafts of JSON Schema that are supported, and how they differ."""

import attrs

from .._errors import DefinitionError

# The first and last draft of each keyword that some draft lacks.
_KEYWORD_RANGES = {
    **dict.fromkeys(["const", "contains", "propertyNames"], (6, 2020)),
    **dict.fromkeys(["if", "then", "else"], (7, 2020)),
    **dict.fromkeys(["dependentRequired", "dependentSchemas"], (2019, 2020)),
    **dict.fromkeys(["minContains", "maxContains"], (2019, 2020)),
    **dict.fromkeys(["unevaluatedProperties", "unevaluatedItems"], (2019, 2020)),
    **dict.fromkeys(["prefixItems", "$dynamicRef"], (2020, 2020)),
    "$recursiveRef": (2019, 2019),
    "additionalItems": (4, 2019),
    "dependencies": (4, 7),
}


@attrs.frozen(eq=False)
class Draft:
    """One version of JSON Schema.

    Attributes:
        uri: The identifier of its metaschema.
        unknown_keywords: The keywords of other drafts, which mean nothing in this one.
        ignores_ref_siblings: Whether the keywords beside a ``$ref`` are ignored.
    """

    uri: str
    unknown_keywords: frozenset[str]
    ignores_ref_siblings: bool


def _draft(number: int, uri: str) -> Draft:
    unknown = (key for key, (first, last) in _KEYWORD_RANGES.items() if not first <= number <= last)
    return Draft(uri, frozenset(unknown), ignores_ref_siblings=number <= 7)


DRAFTS = {
    "draft-04": _draft(4, "http://json-schema.org/draft-04/schema#"),
    "draft-06": _draft(6, "http://json-schema.org/draft-06/schema#"),
    "draft-07": _draft(7, "http://json-schema.org/draft-07/schema#"),
    "2019-09": _draft(2019, "https://json-schema.org/draft/2019-09/schema"),
    "2020-12": _draft(2020, "https://json-schema.org/draft/2020-12/schema"),
}


def draft_of(schema: object) -> Draft:
    """The draft that a schema's ``$schema`` names, or 2020-12 if it names none.

    Raises:
        DefinitionError: It names a draft that is not supported.
    """
    uri = schema.get("$schema") if isinstance(schema, dict) else None
    if uri is None or str(uri).rstrip("#").endswith("json-schema.org/schema"):
        return DRAFTS["2020-12"]
    for name, draft in DRAFTS.items():
        if name in str(uri):
            return draft
    raise DefinitionError(
        f"the schema names the draft {uri!r}, which is not supported; "
        f"use one of {', '.join(DRAFTS)}"
    )
