"""Every exception that tool4py raises, or that a tool raises to tell it something."""

from collections.abc import Callable, Iterable

import attrs

PROBLEMS_SHOWN = 10
_REPORT_LENGTH = 2_000
MAX_PROBLEMS = 20_000


@attrs.frozen
class Problem:
    """One thing that is wrong with a call's arguments.

    Attributes:
        path: Where the problem is, such as ``items[3].quantity``. It is empty for the arguments
            as a whole.
        message: What was sent and what is allowed.
        suggestion: What was probably meant. It is never applied.
    """

    path: str
    message: str
    suggestion: str | None = None

    def __str__(self) -> str:
        text = f"{self.path}: {self.message}" if self.path else self.message
        return f"{text}. {self.suggestion}" if self.suggestion else text


class DefinitionError(Exception):
    """The programmer's mistake: a tool, a field or a toolkit is defined or used wrongly."""


class InvalidArguments(ValueError):
    """The model's mistake: its arguments do not fit the tool's parameters.

    Args:
        problems: Everything that is wrong. The message shows the first ten.
        code: ``invalid_arguments``, ``truncated_arguments`` or ``too_large``.
    """

    def __init__(self, problems: Iterable[Problem], code: str = "invalid_arguments") -> None:
        self.problems = list(problems)
        self.code = code
        super().__init__(self.problems, code)

    def __str__(self) -> str:
        return format_problems(self.problems, str)


class ToolError(Exception):
    """Raised by a tool to fail on purpose, with words that the model reads.

    Args:
        message: What went wrong.
        code: A short name for this kind of failure, for programs.
        suggestion: What the model could do instead.
        retryable: Whether the failure is temporary. If so, a tool that sets `retries` is run
            again.

    Example:
        >>> from tool4py import ToolError, Toolkit, tool
        >>> @tool
        ... def ship(order: str) -> None:
        ...     raise ToolError(f"There is no order {order}.", code="not_found")
        >>> Toolkit([ship]).sync.call("ship", {"order": "A-1"}).text
        'Error (not_found): There is no order A-1.'
    """

    def __init__(
        self,
        message: str,
        *,
        code: str = "tool_error",
        suggestion: str | None = None,
        retryable: bool = False,
    ) -> None:
        super().__init__(message)
        self.message = str(message)
        self.code = code
        self.suggestion = suggestion
        self.retryable = retryable


class Suspend(Exception):
    """Raised by a tool to wait for a result that the host will give with `Toolkit.resume`.

    It is an `Exception`, so the tool's own ``except Exception`` would swallow it, and the call
    would not wait. Raise it outside such a block, or put ``except Suspend: raise`` first.

    Args:
        kind: The host's name for what is awaited, such as ``"question"``.
        data: What the host needs in order to get it. It is stored as JSON.

    Raises:
        DefinitionError: The kind is ``approval`` or ``outcome_unknown``, which are reserved.

    Example:
        >>> from tool4py import Suspend, Toolkit, tool
        >>> @tool
        ... def ask(question: str) -> str:
        ...     raise Suspend("question", question)
        >>> toolkit = Toolkit([ask])
        >>> waiting = toolkit.sync.call("ask", {"question": "Which size?"}).suspension
        >>> toolkit.sync.resume(waiting.ticket, "Large").text
        'Large'
    """

    def __init__(self, kind: str, data: object = None) -> None:
        if not isinstance(kind, str) or kind in ("approval", "outcome_unknown"):
            raise DefinitionError(
                f"Suspend({kind!r}): the kind must be text, and not 'approval' or "
                "'outcome_unknown', which are reserved; for an approval, set requires_approval"
            )
        super().__init__(kind, data)
        self.kind = kind
        self.data = data


class TicketError(Exception):
    """The ticket is not known in this scope, or cannot be settled in the way that was asked."""


class SkillError(Exception):
    """A skill cannot be read, or cannot be bundled. The message names the file and the cause."""


class StoreError(OSError):
    """The store cannot be reached or written."""


def format_problems(problems: list[Problem], line: Callable[[Problem], str]) -> str:
    """List the first problems, and count the rest."""
    lines = [f"- {line(problem)}" for problem in problems[:PROBLEMS_SHOWN]]
    # The rest of the length is for the heading, the count, and the lines that a result adds.
    room = _REPORT_LENGTH - 170
    if sum(map(len, lines)) > room:
        width = room // len(lines)
        lines = [_shorten(line, width) for line in lines]
    if (rest := len(problems) - len(lines)) > 0:
        lines.append(f"and {'at least ' if len(problems) >= MAX_PROBLEMS else ''}{rest} more")
    return "\n".join(["The arguments were refused, and the tool did not run:", *lines])


def _shorten(line: str, width: int) -> str:
    # A line starts with its path and ends with its suggestion, so the middle is what goes.
    return line if len(line) <= width else f"{line[: width - 61]}…{line[-60:]}"
