"""`Skill`: tools that belong together, with a guide to using them."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import attrs

from .._errors import DefinitionError
from .decorator import tools_of
from .tool import Tool


def as_tools(item: object) -> list[Tool[Any]]:
    """A tool itself, or the ``@tool`` methods of an object."""
    if isinstance(item, Tool):
        return [item]
    if isinstance(item, type):
        raise DefinitionError(f"{item.__qualname__} is a class; pass an instance of it")
    if tools := tools_of(item):
        return tools
    fix = "decorate it with @tool" if callable(item) else "it has no @tool methods either"
    name = getattr(item, "__qualname__", type(item).__qualname__)
    raise DefinitionError(f"{name} is not a tool; {fix}")


def _flatten(items: Iterable[object]) -> tuple[Tool[Any], ...]:
    if not isinstance(items, Iterable):
        raise DefinitionError(
            "a skill takes a list of tools; pass a list: Skill(name, description, [tool])"
        )
    return tuple(tool for item in items for tool in as_tools(item))


def _absolute(folder: str | os.PathLike[str] | None) -> Path | None:
    if folder is not None and not os.path.isdir(folder):
        raise DefinitionError(f"a skill's folder must exist, and {os.fspath(folder)} is not one")
    return None if folder is None else Path(folder).resolve()


@attrs.frozen(eq=False)
class Skill:
    """Tools that belong together.

    Args:
        name: What the model calls the skill.
        description: One line that tells the model when the skill is of use.
        tools: Tools, and objects that have ``@tool`` methods.
        guide: How to use the tools. It goes into the system prompt.
        folder: The folder that holds its other files, which the model may read. The model is told
            where it is, and it replaces ``${CLAUDE_SKILL_DIR}`` in the guide.
        warnings: The faults that were tolerated when it was loaded.
        front_matter: The other fields of its SKILL.md, such as ``license``.

    Raises:
        DefinitionError: An item is not a tool, the name is empty, or the folder does not exist.

    Example:
        >>> from tool4py import Skill, Toolkit, tool
        >>> @tool
        ... def track(parcel: str) -> str: ...
        >>> shipping = Skill("shipping", "Track parcels", [track], guide="Ask for the number.")
        >>> "Ask for the number." in Toolkit([shipping]).instructions()
        True
    """

    name: str
    description: str
    tools: tuple[Tool[Any], ...] = attrs.field(default=(), converter=_flatten)
    guide: str = attrs.field(default="", repr=False)
    folder: Path | None = attrs.field(default=None, kw_only=True, converter=_absolute)
    warnings: list[str] = attrs.field(factory=list, kw_only=True, repr=False)
    front_matter: Mapping[str, Any] = attrs.field(factory=dict, kw_only=True, repr=False)

    def __attrs_post_init__(self) -> None:
        for part in ("name", "description", "guide"):
            if not isinstance(getattr(self, part), str):
                raise DefinitionError(f"skill {self.name!r}: its {part} must be text")
        if not self.name.strip():
            raise DefinitionError("a skill needs a name")
