"""Presets from environment variables, for a bundle's script and the command line."""

import json
import os
import re
from collections.abc import Collection
from typing import Any

from .._params.fields import ABSENT
from .._skills.manifest import EnvironmentVariable
from .._tool.kinds import kind_of
from .._tool.tool import Tool


def variable_name(*parts: str) -> str:
    name = re.sub(r"[^A-Z0-9]+", "_", "_".join(parts).upper()).strip("_")
    return f"_{name}" if name[:1].isdigit() else name


def variables_of(
    tool: Tool[Any], skill: str, presets: Collection[str] = ()
) -> list[EnvironmentVariable]:
    """A variable for variable secret field, and for variable field in `presets`."""
    fields = kind_of(tool).secret_fields()
    fields.update(dict.fromkeys(presets, True))
    return [
        EnvironmentVariable(name, variable_name(skill, name), required)
        for name, required in fields.items()
    ]


def read_presets(
    tool: Tool[Any], skill: str, variables: list[EnvironmentVariable]
) -> tuple[dict[str, object], list[str]]:
    """A tool's presets, and the required variables that are not set.

    Their fields get a placeholder, with which the tool can be listed but must not be run.
    """
    presets: dict[str, object] = {}
    missing = []
    for variable in variables:
        tool_specific = variable_name(skill, tool.name, variable.field)
        if text := os.environ.get(tool_specific) or os.environ.get(variable.name):
            presets[variable.field] = _decode(tool, variable.field, text)
        elif variable.required:
            presets[variable.field] = ABSENT
            missing.append(variable.name)
    return presets, missing


def _decode(tool: Tool[Any], name: str, text: str) -> object:
    """The text itself where the field takes text, and otherwise what it means as JSON."""
    if kind_of(tool).accepts_text(name, text):
        return text
    try:
        return json.loads(text)
    except ValueError:
        return text
