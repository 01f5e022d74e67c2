"""The error for a result that cannot be written as JSON, which names the path of the value."""

import json

from .._errors import Suspend, ToolError

_SHOWN_STEPS = 20


class UnwritableResult(TypeError):
    """A part of a result cannot be written as JSON.

    Attributes:
        reason: What is wrong with the part.
        path: The keys and positions that lead to it.
    """

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason
        self.path: list[object] = []

    def __str__(self) -> str:
        steps = "".join(map(_step, self.path[:_SHOWN_STEPS]))
        return f"result{steps}{'...' * (len(self.path) > _SHOWN_STEPS)}: {self.reason}"


def located(error: Exception, *steps: object) -> Exception:
    """What to raise for an error that arose while the value at these steps was written."""
    if isinstance(error, ToolError | Suspend):
        return error  # A lazy part of the result, such as a generator, raised it on purpose.
    if not isinstance(error, UnwritableResult):
        cause, error = error, UnwritableResult(_reason(error))
        error.__cause__ = cause
    error.path[:0] = steps
    return error


def no_rule(cls: type, why: str = "") -> UnwritableResult:
    """The error for a class that nothing knows how to write."""
    return UnwritableResult(
        f"{cls.__qualname__} cannot be written as JSON{why}; return other data, or say how with "
        "register_type() or cattrs.register_unstructure_hook()"
    )


def _reason(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "the value contains itself, or is nested too deeply"
    return f"writing it raised {type(error).__name__}: {error}"


def _step(key: object) -> str:
    if isinstance(key, str):
        return f".{key}" if key.isidentifier() else f"[{json.dumps(key, ensure_ascii=False)}]"
    return f"[{key!r}]"
