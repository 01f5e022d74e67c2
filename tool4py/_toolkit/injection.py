"""Presets and context, as the host passes them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .._arguments.wording import did_you_mean
from .._errors import DefinitionError
from .._tool.hidden import Layers
from .._tool.kinds import kind_of
from .._tool.tool import Tool


class NeverInjected:
    """A class whose objects are refused as context."""


def share_presets(
    tools: Sequence[Tool[Any]], names: Sequence[str], presets: Mapping[str, object]
) -> list[dict[str, object]]:
    """Each tool's presets, by field. ``tool.field`` wins over ``field``."""
    shares: list[dict[str, object]] = [{} for _ in tools]
    known: set[str] = set()
    for tool, name, share in zip(tools, names, shares, strict=True) if presets else ():
        for prefix in ("", f"{tool.name}.", f"{name}."):
            for key, field in kind_of(tool).preset_names().items():
                known.add(prefix + key)
                if prefix + key in presets:
                    share[field] = presets[prefix + key]
    for key in presets:
        if key not in known:
            advice = did_you_mean(key, known) or "Remove it."
            raise DefinitionError(f"the preset {key!r} matches no field. {advice}")
    return shares


def as_layer(context: Iterable[object]) -> Layers:
    if not isinstance(context, list | tuple | set | frozenset) or hasattr(context, "_fields"):
        raise DefinitionError("context= takes a list of objects, which are found by their types")
    for each in context:
        if isinstance(each, NeverInjected):
            raise DefinitionError(
                f"a {type(each).__name__} sees every user's calls, so no tool may be given one; "
                "take it out of context="
            )
    return (tuple(context),) if context else ()
