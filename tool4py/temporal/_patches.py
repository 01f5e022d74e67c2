"""One JSON value written as its difference from another, so that what they share is sent once.

A patch is ``[]`` for no change, ``[value]`` for a replacement, ``["each", patches]`` for a list
of the same length, or an object with a patch for each key of the new value.
"""

import json
from typing import Any


def diff(base: Any, value: Any) -> Any:
    """The patch that makes `value` of `base`."""
    # Compared as text, since == takes 1 for true and ignores the order of keys.
    if json.dumps(base) == json.dumps(value):
        return []
    if isinstance(base, dict) and isinstance(value, dict):
        return {key: diff(base.get(key), item) for key, item in value.items()}
    if isinstance(base, list) and isinstance(value, list) and len(base) == len(value):
        return ["each", list(map(diff, base, value))]
    return [value]


def apply(base: Any, patch: Any) -> Any:
    """The value that a patch was made from."""
    if isinstance(patch, dict):
        return {key: apply(base.get(key), item) for key, item in patch.items()}
    if len(patch) == 2:
        return list(map(apply, base, patch[1]))
    return patch[0] if patch else base
