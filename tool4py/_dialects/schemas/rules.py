"""What each provider accepts in a schema, as data."""

from collections.abc import Mapping

import attrs


@attrs.frozen(kw_only=True)
class PlainRules:
    """A provider's rules for a schema that it does not enforce.

    Attributes:
        inline: Some of its models never see ``$defs``.
        needs_items: An array must have ``items``.
        declares_required: A required key must be among the ``properties``.
        respells: ``const`` becomes ``enum``, and ``oneOf`` becomes ``anyOf``.
        removed: Keywords that say nothing that the model needs.
        described: Keywords that move into the description.
    """

    inline: bool = False
    needs_items: bool = False
    declares_required: bool = False
    respells: bool = False
    removed: frozenset[str] = frozenset()
    described: frozenset[str] = frozenset()


@attrs.frozen(kw_only=True)
class StrictRules:
    """A provider's rules for a schema that it enforces.

    Attributes:
        all_required: An optional field must be written as required and nullable.
        splits_enums: An ``enum`` of several types is written as a union, one branch a type.
        kept: The constraints that it takes, with any setting that the next three allow.
        formats: ``None`` for all.
        bad_patterns: A regular expression that finds what a ``pattern`` may not hold.
        max_min_items: ``None`` for no limit.
        per_schema: The most of each thing that `strict_limits` counts, in one schema.
        per_request: The same, over all strict schemas of a request.
    """

    all_required: bool = False
    recursion: bool = False
    splits_enums: bool = False
    kept: frozenset[str]
    formats: frozenset[str] | None
    bad_patterns: str
    max_min_items: int | None = None
    per_schema: Mapping[str, int] = attrs.field(factory=dict)
    per_request: Mapping[str, int] = attrs.field(factory=dict)


@attrs.frozen
class ProviderRules:
    """All of a provider's rules.

    Attributes:
        aliases: It forbids some names of parameters, which go by their aliases.
    """

    plain: PlainRules
    strict: StrictRules | None = None
    aliases: bool = False


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_LOOKAROUND_OR_BACKREFERENCE = r"\(\?<?[=!]|\\[1-9k]"
_FORMATS = _words("date-time time date duration email hostname ipv4 ipv6 uuid")
_LENGTHS = _words("minLength maxLength")

_OPENAI = StrictRules(
    all_required=True,
    recursion=True,
    kept=_words(
        "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf"
        " pattern format minItems maxItems"
    ),
    formats=_FORMATS,
    bad_patterns=_LOOKAROUND_OR_BACKREFERENCE,
    per_schema={
        "properties": 5000,
        "levels of objects": 10,
        "enum values": 1000,
        "characters of names and values": 120_000,
        "characters in one enum of over 250 values": 15_000,
    },
)
_ANTHROPIC = StrictRules(
    splits_enums=True,
    kept=_words("default pattern format minItems"),
    formats=_FORMATS | {"uri"},
    # Anthropic does not say which repeat counts are too large; three digits is a cautious guess.
    bad_patterns=_LOOKAROUND_OR_BACKREFERENCE + r"|\\[bB]|\{(?:\d*,)?\d{3,},?\d*\}",
    max_min_items=1,
    per_request={"strict tools": 20, "optional parameters": 24, "unions": 16},
)

RULES = {
    # Other hosts speak Chat Completions too: they refuse lengths, and Qwen and gpt-oss miss $defs.
    "openai": ProviderRules(PlainRules(inline=True, needs_items=True), _OPENAI),
    "openai-responses": ProviderRules(
        PlainRules(needs_items=True), attrs.evolve(_OPENAI, kept=_OPENAI.kept | _LENGTHS)
    ),
    "anthropic": ProviderRules(PlainRules(), _ANTHROPIC, aliases=True),
    # Nova and Llama miss $defs. The model is not known here, so Claude's rules apply to all.
    "bedrock": ProviderRules(
        PlainRules(inline=True),
        attrs.evolve(
            _ANTHROPIC,
            kept=_ANTHROPIC.kept | _LENGTHS,
            formats=None,
            bad_patterns=_LOOKAROUND_OR_BACKREFERENCE,
        ),
        aliases=True,
    ),
    "gemini": ProviderRules(
        PlainRules(
            needs_items=True,
            declares_required=True,
            respells=True,
            removed=_words("title discriminator"),
            # Loosening a node under `not`, `if` or `maxContains` would tighten the whole, so
            # those go too, and with them the keywords that depend on what they matched.
            described=_words(
                "format examples exclusiveMinimum exclusiveMaximum"
                " not if then else maxContains unevaluatedProperties unevaluatedItems"
            ),
        )
    ),
}
