"""Importing what only an extra installs."""

import importlib
from typing import Any

# As in setup.cfg. The name tool4py is not ours on any index, so advice and bundles name these.
CORE = [
    "anyio>=4.11",
    "attrs>=25.4",
    "cattrs>=26.2",
    "docstring-parser>=0.16",
    "jiter>=0.10",
    "jsonschema>=4.23",
    "orjson>=3.10",
    "pathspec>=0.12",
    "PyYAML>=6.0.1",
    "referencing>=0.35",
    "regex>=2025.7.34",
    "sniffio>=1.3",
    "trio>=0.32",
    "tzdata>=2024.1; sys_platform == 'win32'",
]
EXTRAS = {
    "anthropic": ["anthropic>=2.25", "httpx2>=2.18"],
    "code-mode": ["pydantic-monty>=1.7,<2"],
    "database": ["psycopg[binary]>=3.2.1", "sqlalchemy>=2"],
    "google-adk": ["google-adk>=2.17"],
    "inbox": ["hypercorn>=0.17", "Jinja2>=3.1.6", "MarkupSafe>=2.1", "starlette>=0.49.1"],
    "langchain": ["langchain>=1.7", "langgraph>=1.3,<2"],
    "mcp": ["httpx2>=2.18", "hypercorn>=0.17", "mcp>=2.4.1,<3", "starlette>=0.49.1"],
    "openai": ["httpx2>=2.18", "openai>=3.76.1"],
    "openai-agents": ["openai-agents>=0.28"],
    "openapi": ["httpx2>=2.18", "webencodings>=0.6.1"],
    "otel": ["opentelemetry-api>=1.40"],
    "postgres": ["psycopg[binary]>=3.2.1"],
    "pydantic-ai": ["pydantic-ai-slim>=2.82"],
    "temporal": ["temporalio>=1.38"],
    "web": ["httpx2>=2.18", "pypdf[crypto]>=7.4", "turbohtml>=1.16.5,<2", "webencodings>=0.6.1"],
}


def require(module: str, extra: str) -> Any:
    """Import a module that one of tool4py's extras installs.

    Args:
        module: The module's full name.
        extra: The extra's name.

    Returns:
        The module.

    Raises:
        ModuleNotFoundError: It is not installed. The message gives the command that installs it.
    """
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        advice = f'pip install ".[{extra}]" in a clone'
        if extra in EXTRAS:
            packages = " ".join(f'"{each}"' for each in EXTRAS[extra])
            advice = f"pip install {packages}, or {advice}"
        message = f"this needs the {extra} extra: {advice}"
        raise ModuleNotFoundError(message, name=error.name) from error
