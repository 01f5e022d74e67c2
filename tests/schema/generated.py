"""Random schemas of every draft, and values that come near them."""

from tool4py._schema.drafts import DRAFTS

KEYS = ["a", "b", "ab", "c"]
SCALARS = [None, True, False, 0, 1, 2, 7, -1, 1.5, "", "a", "ab", "1", "true", "null"]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]


def value(random, depth=3):
    kind = random.random() if depth else 1
    if kind < 0.3:
        return {key: value(random, depth - 1) for key in random.sample(KEYS, random.randint(0, 3))}
    if kind < 0.5:
        return [value(random, depth - 1) for _ in range(random.randint(0, 3))]
    return random.choice(SCALARS)


def schema(random, draft):
    """A valid schema. Its two definitions may refer to each other and to the root."""
    definitions = {name: _node(random, draft, 2, in_place=True) for name in "xy"}
    root = _node(random, draft, 3, in_place=True)
    root = root if isinstance(root, dict) else {}
    return {"$schema": DRAFTS[draft].uri, "definitions": definitions, **root}


def _node(random, draft, depth, in_place=False):
    """`in_place` is for a node whose reference could lead back to it without a step inwards."""
    if draft != "draft-04" and random.random() < 0.08:
        return random.random() < 0.6

    def part():
        return _node(random, draft, depth - 1)

    def same():
        return _node(random, draft, depth - 1, in_place)

    def some(make):
        return [make() for _ in range(random.randint(1, 3))]

    def by_key(make, keys=KEYS):
        return {key: make() for key in random.sample(keys, random.randint(1, 2))}

    def names():
        return random.sample(KEYS, random.randint(1, 2))

    def rest():
        return False if random.random() < 0.5 else part()

    makers = {
        "type": lambda: random.choice([random.choice(TYPES), random.sample(TYPES, 3)]),
        "enum": lambda: random.choice([SCALARS[::2], SCALARS[1::2], [[], {"a": 1}, 1.5]]),
        "const": lambda: value(random, 1),
        "required": names,
        "pattern": lambda: random.choice(["^a", "b$", "[0-9]"]),
        "multipleOf": lambda: random.choice([2, 0.5]),
        "uniqueItems": lambda: True,
        "dependentRequired": lambda: by_key(names),
    }
    for name in ("Length", "Items", "Properties", "Contains", "imum"):
        makers[f"min{name}"] = makers[f"max{name}"] = lambda: random.randint(0, 2)
    if draft != "draft-04":
        makers["exclusiveMinimum"] = makers["exclusiveMaximum"] = lambda: random.randint(0, 2)
    if not in_place:
        makers["$ref"] = lambda: random.choice(["#", "#/definitions/x", "#/definitions/y"])
    weighted = [*makers, "type", "type", *["$ref"] * 2 * (not in_place)]
    if depth:
        nested = {
            "properties": lambda: by_key(part),
            "patternProperties": lambda: by_key(part, ["^a", "b$"]),
            "items": lambda: some(part) if draft != "2020-12" and random.random() < 0.3 else part(),
            "prefixItems": lambda: some(part),
            "dependentSchemas": lambda: by_key(same),
            "dependencies": lambda: by_key(lambda: random.choice([names, same])()),
            **dict.fromkeys(["contains", "propertyNames"], part),
            **dict.fromkeys(["additionalProperties", "additionalItems"], rest),
            **dict.fromkeys(["unevaluatedProperties", "unevaluatedItems"], rest),
            **dict.fromkeys(["allOf", "anyOf", "oneOf"], lambda: some(same)),
            **dict.fromkeys(["not", "if", "then", "else"], same),
        }
        makers |= nested
        weighted += [*nested, *nested, *["properties", "items"] * 5]
    node = {name: makers[name]() for name in random.choices(weighted, k=random.randint(1, 3))}
    if draft == "draft-04" and "minimum" in node:
        node["exclusiveMinimum"] = random.random() < 0.5
    return node
