"""A script's progress, and its form in the store. A change to that form needs a new `FORMAT`."""

import base64
import zlib
from typing import Any

import attrs

from ._functions import Function
from ._journal import Journal
from ._sandbox import Answer

FORMAT = 1


@attrs.define
class ScriptState:
    """All that a script needs to go on in another process.

    Attributes:
        functions: The tools that it names.
        groups: The groups of those tools that the model could switch on by itself.
        calls: How many calls it has made. The next one's key has this number.
        answers: The answers so far to its last batch of calls, by their ids in the sandbox.
        waiting: For each call of that batch that has no answer, the number in its key.
        dump: The interpreter's state, compressed. Nothing authenticates it, so it must only ever
            come from the store.
    """

    functions: dict[str, Function]
    groups: list[str] = attrs.Factory(list)
    journal: Journal = attrs.Factory(Journal)
    calls: int = 0
    answers: dict[int, Answer] = attrs.Factory(dict)
    waiting: dict[int, int] = attrs.Factory(dict)
    printed: str = ""
    slept: float = 0
    dump: str = ""


def write_state(state: ScriptState) -> dict[str, Any]:
    return {"format": FORMAT, **attrs.asdict(state)}


def read_state(stored: Any) -> ScriptState:
    """Raise `ValueError` for the state of a later release."""
    import cattrs

    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise ValueError("it was saved in a format that this release of tool4py does not know")
    return cattrs.Converter(detailed_validation=False).structure(stored, ScriptState)


def pack(dump: bytes) -> str:
    return base64.b64encode(zlib.compress(dump, 1)).decode()


def unpack(text: str) -> bytes:
    return zlib.decompress(base64.b64decode(text))
