"""Run a toolkit in LangChain or LangGraph, and LangChain's tools in a toolkit.

It needs the ``langchain`` extra.
"""

from ...extend import require as _require

_require("langchain", "langchain")

from ._foreign_tools import from_langchain
from ._middleware import Middleware

__all__ = ["Middleware", "from_langchain"]
