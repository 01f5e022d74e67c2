"""Typed tools for language models.

This file lists the public names. The packages behind them are private, and each imports only
from those before it:

- ``_arguments``: from JSON text to a valid value.
- ``_params``: parameter classes, their schemas and their decoders.
- ``_tool``: tools, skills, calls and results.
- ``_dialects``: each provider's wire format.
- ``_toolkit``: the registry, and the pipeline that every call goes through.
- ``_skills``: Agent Skills folders, read and bundled.
- ``_checks``: what to check before a release.
- ``_cli``: the command line.
"""

from ._bundle import bundle_skill
from ._dialects import read_calls, write_results
from ._errors import (
    DefinitionError,
    InvalidArguments,
    Problem,
    SkillError,
    Suspend,
    TicketError,
    ToolError,
)
from ._params.base import ToolParam
from ._params.fields import injected, param
from ._params.functions import dump_params, json_schema, parse_params, register_type, validate
from ._skills.loading import load_skill, load_skills
from ._tool.content import Audio, File, Image, Text
from ._tool.decorator import tool
from ._tool.results import Suspension, ToolCall, ToolResult
from ._tool.skill import Skill
from ._tool.tool import SchemaTool, Tool
from ._toolkit.batches import Turn
from ._toolkit.hooks import Emitter, Hook, Progress
from ._toolkit.toolkit import Toolkit

__all__ = [
    "Audio",
    "DefinitionError",
    "Emitter",
    "File",
    "Hook",
    "Image",
    "InvalidArguments",
    "Problem",
    "Progress",
    "SchemaTool",
    "Skill",
    "SkillError",
    "Suspend",
    "Suspension",
    "Text",
    "TicketError",
    "Tool",
    "ToolCall",
    "ToolError",
    "ToolParam",
    "ToolResult",
    "Toolkit",
    "Turn",
    "bundle_skill",
    "dump_params",
    "injected",
    "json_schema",
    "load_skill",
    "load_skills",
    "param",
    "parse_params",
    "read_calls",
    "register_type",
    "tool",
    "validate",
    "write_results",
]
