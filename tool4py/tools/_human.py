"""Asking a person, at once or by suspending the call."""

import inspect
from collections.abc import Awaitable, Callable

import anyio

from tool4py import DefinitionError, Suspend, Tool, ToolError, ToolParam, param
from tool4py.extend import run_in_thread


class AskHumanParam(ToolParam):
    question: str = param("One question, with the context needed to answer it", min_length=1)


class AskHuman(Tool[AskHumanParam]):
    """Ask a person and wait for the answer. Use it for a decision or a fact that only they have.
    Do not use it for what another tool can find out, or to ask for a password.
    """

    read_only = True

    def __init__(
        self, ask: Callable[[str], str | Awaitable[str]] | None = None, *, timeout: float = 300
    ) -> None:
        """Set how the person is reached.

        Args:
            ask: A function that takes the question and returns the answer. A ``def`` runs on a
                worker thread. Without it, a call suspends with the kind ``question``.
            timeout: Seconds to wait for `ask`.

        Raises:
            DefinitionError: `timeout` is not above 0.

        Example:
            >>> from tool4py import Toolkit
            >>> from tool4py.tools import AskHuman
            >>> toolkit = Toolkit([AskHuman(lambda question: "Blue.")])
            >>> toolkit.sync.call("ask_human", {"question": "Which colour?"}).text
            'Blue.'
        """
        if not timeout > 0:
            raise DefinitionError("timeout must be a number of seconds above 0")
        self._callback = ask
        self._time_limit = timeout
        if ask is not None:
            # A person answers one question at a time, and more slowly than the toolkit expects.
            self.parallel = False
            self.timeout = timeout + 5

    async def execute(self, params: AskHumanParam) -> str:
        if (callback := self._callback) is None:
            raise Suspend("question", {"question": params.question})
        with anyio.move_on_after(self._time_limit):
            answer = await run_in_thread(lambda: callback(params.question))
            return await answer if inspect.isawaitable(answer) else answer
        raise ToolError(
            f"Nobody answered within {self._time_limit:g} s.",
            code="no_answer",
            suggestion="Silence is not consent. Do what needs no answer, and say what is open.",
        )
