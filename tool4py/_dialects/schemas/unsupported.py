"""What becomes of the parts of a schema that a provider does not support."""

import json
from collections.abc import Mapping
from typing import Any

from ..._schema.values import Schema


class Inexpressible(Exception):
    """A schema cannot be written in the form asked for. Each argument is a reason."""


def with_keywords_described(node: Schema, dropped: Mapping[str, Any]) -> Schema:
    """The node, with the keywords that were dropped from it added to its description."""
    if not dropped:
        return node
    text = ", ".join(
        f"{keyword}: {json.dumps(setting, ensure_ascii=False, separators=(',', ':'))}"
        for keyword, setting in dropped.items()
    )
    return {**node, "description": f"{node.get('description', '')} ({text})".lstrip()}
