"""A schema whose parameters go by their aliases, for a provider that forbids their names."""

import contextlib
from typing import Any

from ..._schema.aliases import declared_names, keeps_meaning, parameter_aliases
from ..._schema.nodes import rebuilt
from ..._schema.references import Resolver
from ..._schema.renaming import NameGivenTwice, Renamer
from ..._schema.values import Schema
from .unsupported import with_keywords_described


def aliased_schema(root: Schema) -> Schema:
    """A canonical schema, with the alias in every place that names a parameter."""
    aliases = parameter_aliases(root)
    if not aliases:
        return root
    renamer = Renamer(Resolver(root), aliases, outward=True)

    def alias(name: str) -> str:
        return aliases.get(name, name)

    def instance(source: Schema, value: Any) -> Any:
        with contextlib.suppress(NameGivenTwice):
            return renamer.rename([source], value)
        return value

    def adapt(source: Schema) -> Schema:
        node = rebuilt(source, adapt)
        for name in aliases.keys() & node.get("properties", ()):
            if not keeps_meaning(name) or len(name) > len(aliases[name]) + 8:
                described = with_keywords_described(node["properties"][name], {"name": name})
                node["properties"][name] = described
        for keyword in node.keys() & {"properties", "dependentSchemas"}:
            node[keyword] = {alias(name): child for name, child in node[keyword].items()}
        if "required" in node:
            node["required"] = list(map(alias, node["required"]))
        if needs := node.get("dependentRequired"):
            node["dependentRequired"] = {alias(k): list(map(alias, v)) for k, v in needs.items()}
        if "propertyNames" in node and (own := aliases.keys() & declared_names(source)):
            node["propertyNames"] = {
                "anyOf": [node["propertyNames"], {"enum": sorted(map(alias, own))}]
            }
        if isinstance(tag := node.get("discriminator"), dict) and "propertyName" in tag:
            node["discriminator"] = {**tag, "propertyName": alias(str(tag["propertyName"]))}
        for keyword in node.keys() & {"default", "const"}:
            node[keyword] = instance(source, node[keyword])
        for keyword in node.keys() & {"examples", "enum"}:
            if isinstance(node[keyword], list):
                node[keyword] = [instance(source, each) for each in node[keyword]]
        return node

    return adapt(root)
