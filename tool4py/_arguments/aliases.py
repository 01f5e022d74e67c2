"""A call to a tool whose parameters have aliases. It may use either name of each, but not both."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from .._errors import InvalidArguments, Problem
from .._schema.compiled import CompiledSchema
from .._schema.renaming import NameGivenTwice, Renamer
from .._schema.validator import Validator
from .._schema.values import Node
from .explain import explain
from .parsing import refusal
from .wording import Path, format_path, show

_MAX_HINTS = 10


class AliasedCall:
    """Restores the real names in one call, and words its problems in the names that it used."""

    def __init__(self, schema: CompiledSchema, aliases: Mapping[str, str]) -> None:
        self._aliases = aliases
        self._renamer = Renamer(schema.resolver, aliases)

    def restore(self, nodes: Sequence[Node], value: Any, path: Path = ()) -> Any:
        """The value with real names.

        Raises:
            InvalidArguments: It has a parameter under both names.
        """
        try:
            return self._renamer.rename(nodes, value, path)
        except NameGivenTwice as error:
            alias = self._aliases[error.name]
            where = tuple(self._aliases.get(s, s) if isinstance(s, str) else s for s in error.path)
            raise refusal(
                f"{show(alias)} and {show(error.name)} are two names of one parameter; send only "
                "the one that the schema lists",
                path=where,
            ) from None

    def explain(self, validator: Validator, value: object) -> InvalidArguments:
        """Everything that is wrong with a restored value."""
        if self._renamer.met_alias:
            return explain(validator, value, aliases=self._aliases)
        return self.reword(explain(validator, value))

    def reword(self, error: InvalidArguments) -> InvalidArguments:
        """Change problems that were found under the real names to what the model should read."""
        problems = error.problems
        if self._renamer.met_alias:
            problems[:] = [attrs.evolve(p, path=self._aliased_path(p.path)) for p in problems]
        elif not self._renamer.met_name:
            # A call with neither kind of name does not show which the model was given.
            problems[:] = map(self._with_hint, problems)
        return error

    def _aliased_path(self, path: str) -> str:
        dotted = f"{_dotted(path)}."
        for name, alias in self._aliases.items():
            old, new = _dotted(format_path([name])), _dotted(format_path([alias]))
            dotted = dotted.replace(f"{old}.", f"{new}.").replace(f"{old}[", f"{new}[")
        return dotted[:-1].removeprefix(".")

    def _with_hint(self, problem: Problem) -> Problem:
        text = str(problem)
        pairs = [
            f"{show(name)} as {show(alias)}"
            for name, alias in self._aliases.items()
            if show(name) in text or (name and name in problem.path)
        ]
        if not pairs:
            return problem
        hint = f"The schema may list {', '.join(pairs[:_MAX_HINTS])}; use the name that it lists."
        return attrs.evolve(problem, suggestion=f"{problem.suggestion or ''} {hint}".lstrip())


def _dotted(path: str) -> str:
    """A path whose first step is written as the others are."""
    return path if path.startswith("[") else f".{path}"
