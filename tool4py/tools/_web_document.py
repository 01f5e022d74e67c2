"""What a response is converted to, and the limits on converting it."""

import attrs

from tool4py import ToolError


@attrs.frozen
class Document:
    """A response as text. The notes tell the model what is left out or may be wrong."""

    title: str | None
    text: str
    notes: list[str]


class Abandoned(BaseException):
    """Ends a conversion that nobody waits for. pypdf would catch an `Exception` and go on."""


class Budget:
    """Stops a conversion on its thread, when its call has ended or its text is too long."""

    def __init__(self, max_chars: int) -> None:
        self.max_chars = max_chars
        self._spent = 0
        self._abandoned = False

    def abandon(self) -> None:
        self._abandoned = True

    def check(self) -> None:
        if self._abandoned:
            raise Abandoned

    def spend(self, chars: int) -> None:
        self.check()
        self._spent += chars
        if self._spent > self.max_chars:
            raise ToolError(
                f"The page expands to more than the limit of {self.max_chars} characters.",
                code="response_too_large",
                suggestion="Use another source.",
            )


def unreadable(problem: str, suggestion: str = "Use another source.") -> ToolError:
    return ToolError(problem, code="unreadable", suggestion=suggestion)
