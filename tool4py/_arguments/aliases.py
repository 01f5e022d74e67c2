"""A call to a tool whose parameters have aliases. It may use either name of each, but not both."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs

from .._errors import Problem
from .._schema.renaming import NameGivenTwice, Renamer
from .._schema.values import Node
from .explain import find_problems
from .parsing import refusal
from .wording import Path, format_path, show

if TYPE_CHECKING:
    from .._schema.compiled import CompiledSchema
    from .._schema.validator import Validator

_MAX_HINTS = 10


def may_use_aliases(data: bytes, aliases: Mapping[str, str]) -> bool:
    """Whether JSON text holds any alias, or an escape that could hide one."""
    return b"\\u00" in data or any(alias.encode() in data for alias in aliases.values())


class AliasedCall:
    """Restores the real names in one call, and words its problems in the names that it used."""

    def __init__(self, schema: "CompiledSchema", aliases: Mapping[str, str]) -> None:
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

    def find_problems(self, validator: "Validator", value: object) -> list[Problem]:
        """Everything that is wrong with a restored value."""
        if self._renamer.met_alias:
            return find_problems(validator, value, self._aliases)
        return self.reword(find_problems(validator, value))

    def reword(self, problems: list[Problem]) -> list[Problem]:
        """Problems that were found under the real names, as the model should read them."""
        if self._renamer.met_alias:
            return [attrs.evolve(each, path=self._aliased_path(each.path)) for each in problems]
        # A call with neither kind of name does not show which the model was given.
        return problems if self._renamer.met_name else list(map(self._with_hint, problems))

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
