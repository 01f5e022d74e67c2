"""Making the parts of a message safe to send, and to send again with each later request."""

import json
import re
import secrets
from typing import Any

Json = dict[str, Any]


def unique_id(sent: object, used_ids: set[str]) -> str:
    """Keep the id that was sent unless it is empty or used, and add the result to `used_ids`."""
    # Nine letters and digits is the one form that every provider accepts.
    id = (
        sent
        if isinstance(sent, str) and sent and sent not in used_ids
        else secrets.token_hex(5)[:9]
    )
    used_ids.add(id)
    return id


def as_object(arguments: object) -> Json | None:
    """The arguments, if they are an object in strict JSON."""
    try:
        value = json.loads(arguments) if isinstance(arguments, str) else arguments
        json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def safe_arguments(arguments: object) -> str:
    """Arguments to replay: after invalid ones, some servers refuse every later request."""
    value = as_object(arguments)
    if value is not None and isinstance(arguments, str):
        return arguments
    return json.dumps(value or {}, ensure_ascii=False)


def safe_name(name: str) -> str:
    """A name to replay: a model may make up one that its provider refuses."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:128] or "unnamed"


def encodable(value: Any) -> Any:
    """A copy that UTF-8 can carry: surrogates that deltas split are joined, lone ones replaced."""
    text = json.dumps(value, ensure_ascii=False)
    return json.loads(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
