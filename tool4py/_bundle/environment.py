"""Presets from environment variables, for where no program is there to give them."""

import json
import os
import re
from collections.abc import Collection
from typing import Any

import attrs

from .._params.fields import ABSENT
from .._tool.kinds import kind_of
from .._tool.tool import Tool


@attrs.frozen
class Variable:
    """The environment variable that fills one field of one tool."""

    field: str
    name: str
    required: bool


def variable_name(*parts: str) -> str:
    name = re.sub(r"[^A-Z0-9]+", "_", "_".join(parts).upper()).strip("_")
    return f"_{name}" if name[:1].isdigit() else name


def variables_of(tool: Tool[Any], skill: str, presets: Collection[str] = ()) -> list[Variable]:
    """One for each secret field, and for each field in `presets`."""
    fields = kind_of(tool).secret_fields()
    fields.update(dict.fromkeys(presets, True))
    return [Variable(name, variable_name(skill, name), need) for name, need in fields.items()]


def read_presets(
    tool: Tool[Any], skill: str, variables: list[Variable]
) -> tuple[dict[str, object], list[str]]:
    """A tool's presets, and the required variables that are not set.

    Those get a stand-in, with which the tool can be listed but must not be run.
    """
    presets: dict[str, object] = {}
    missing = []
    for each in variables:
        own = variable_name(skill, tool.name, each.field)
        if text := os.environ.get(own) or os.environ.get(each.name):
            presets[each.field] = _decode(tool, each.field, text)
        elif each.required:
            presets[each.field] = ABSENT
            missing.append(each.name)
    return presets, missing


def _decode(tool: Tool[Any], name: str, text: str) -> object:
    """The text itself where the field takes text, and otherwise what it means as JSON."""
    if kind_of(tool).accepts_text(name, text):
        return text
    try:
        return json.loads(text)
    except ValueError:
        return text
