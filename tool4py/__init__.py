"""Typed tools for language models.

This file lists the public names, and `tool4py.extend` those for integrations. The packages behind
them are private, and each imports only from those before it:

- ``_schema``: JSON Schema, and its validator.
- ``_arguments``: from JSON text to a valid value.
- ``_params``: parameter classes, their schemas and their decoders.
- ``_tool``: tools, skills, calls and results.
- ``_dialects``: each provider's wire format.
- ``_concurrency``: threads, and the background loop.
- ``_store``: where tickets and keys are kept.
- ``_toolkit``: the registry, and the pipeline that every call goes through.
- ``_skills`` and ``_bundle``: Agent Skills folders, loaded and written.
- ``_checks``: what to check before a release.
- ``_cli``: the command line.

``adapters``, ``agent``, ``code_mode``, ``inbox``, ``mcp``, ``openapi``, ``otel``, ``temporal``,
``testing`` and ``tools`` are optional, and are built on the public names alone.
"""

import importlib
from typing import TYPE_CHECKING

from ._bundle import bundle_skill
from ._dialects import Dialect, read_calls, write_results
from ._dialects.streams import assemble
from ._errors import (
    DefinitionError,
    InvalidArguments,
    Problem,
    SkillError,
    StoreError,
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
from ._tool.results import Failure, Suspension, ToolCall, ToolResult, WithArtifact
from ._tool.skill import Skill
from ._tool.tool import SchemaTool, Tool
from ._toolkit.context import from_context, provide
from ._toolkit.hooks import Hook
from ._toolkit.inspection import Preview, ToolInfo
from ._toolkit.progress import Emitter, Progress
from ._toolkit.toolkit import Toolkit
from ._toolkit.turns import Turn

if TYPE_CHECKING:
    from ._store.history import TicketEvent
    from ._store.queue import Ticket
    from ._toolkit.queue import TicketQueue
else:
    # Few programs need these, so each is imported at its first use.
    _LAZY = {
        "Ticket": "._store.queue",
        "TicketEvent": "._store.history",
        "TicketQueue": "._toolkit.queue",
    }

    def __getattr__(name):
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(_LAZY[name], __name__), name)

    def __dir__():
        return [*globals(), *_LAZY]


__version__ = "0.2.0"

__all__ = [
    "Audio",
    "DefinitionError",
    "Dialect",
    "Emitter",
    "Failure",
    "File",
    "Hook",
    "Image",
    "InvalidArguments",
    "Preview",
    "Problem",
    "Progress",
    "SchemaTool",
    "Skill",
    "SkillError",
    "StoreError",
    "Suspend",
    "Suspension",
    "Text",
    "Ticket",
    "TicketError",
    "TicketEvent",
    "TicketQueue",
    "Tool",
    "ToolCall",
    "ToolError",
    "ToolInfo",
    "ToolParam",
    "ToolResult",
    "Toolkit",
    "Turn",
    "WithArtifact",
    "assemble",
    "bundle_skill",
    "dump_params",
    "from_context",
    "injected",
    "json_schema",
    "load_skill",
    "load_skills",
    "param",
    "parse_params",
    "provide",
    "read_calls",
    "register_type",
    "tool",
    "validate",
    "write_results",
]
