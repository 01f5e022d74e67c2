"""What each library does with the same faulty calls to ``pay(to, amount, copies=1, tags=None)``."""

from collections.abc import Sequence
from typing import Any

from .libraries import TOOL4PY, Library

_MEANT = {"to": "Ana", "amount": 1250, "copies": 1, "tags": None}
_GOOD = '{"to": "Ana", "amount": 1250}'

# Each has the arguments that it must mean, or `None` if running it would be a guess.
_CASES: dict[str, tuple[str, dict[str, Any] | None]] = {
    "Cut off in a number": ('{"to": "Ana", "amount": 12', None),
    "A key twice": ('{"to": "Ana", "amount": 12, "amount": 1250}', None),
    "Two objects": (_GOOD + '{"to": "Bo", "amount": 5}', None),
    "`NaN`": ('{"to": "Ana", "amount": NaN}', None),
    "`true` for a number": ('{"to": "Ana", "amount": true}', None),
    "`2.5` for an integer": ('{"to": "Ana", "amount": 1250, "copies": 2.5}', None),
    "A misspelt key": ('{"to": "Ana", "amount": 1250, "copys": 3}', None),
    "A number as text": ('{"to": "Ana", "amount": "1250"}', _MEANT),
    "`null` for a default": ('{"to": "Ana", "amount": 1250, "copies": null}', _MEANT),
    "A code fence": (f"```json\n{_GOOD}\n```", _MEANT),
    "Single quotes": (_GOOD.replace('"', "'"), _MEANT),
    "Wrapped in `arguments`": (f'{{"arguments": {_GOOD}}}', _MEANT),
    "A list as text": (_GOOD[:-1] + r', "tags": "[\"a\"]"}', {**_MEANT, "tags": ["a"]}),
    "The tool raises, with a key in the message": ('{"to": "crash", "amount": 1}', None),
}


def _outcome(library: Library, text: str, meant: dict[str, Any] | None) -> str:
    received: list[dict[str, Any]] = []
    try:
        reply = library.run(library.caller(library.declaring.payment(received)), text)
    except Exception:
        return "raises"
    if received:
        return "repaired" if received == [meant] else "**ran**"
    if "crash" in text:
        return "**shown**" if "sk-12345678" in reply else "hidden"
    return "refused"


def outcomes(peers: Sequence[Library]) -> dict[str, dict[str, str]]:
    libraries = [TOOL4PY, *peers]
    return {
        name: {each.name: _outcome(each, *case) for each in libraries}
        for name, case in _CASES.items()
    }
