"""A tool, checked and compiled: all that a toolkit needs to know about it."""

import functools
import inspect
import re
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import attrs

from .._arguments.decoding import Contract, Leniency
from .._errors import DefinitionError
from .._schema.aliases import parameter_aliases
from .._schema.canonical import canonical
from .._schema.values import Schema
from .kinds import kind_of
from .tool import SchemaTool, Tool

_LONGEST_TTL = timedelta(days=36_525).total_seconds()
_LIKE_APPROVAL = re.compile(r"(?i)(require[sd]?|needs?)_?app?rovall?|approval_?required")


@attrs.frozen(slots=False, eq=False)
class Definition:
    """A tool under the name that it was added with.

    Attributes:
        threaded: Whether `Tool.execute` must be called on a worker thread.
        external: Whether it has no body, so that the host carries out its calls.
    """

    tool: Tool[Any]
    name: str
    description: str
    contract: Contract
    threaded: bool
    external: bool

    @property
    def repeatable(self) -> bool:
        return self.tool.read_only or self.tool.idempotent

    @functools.cached_property
    def leniency(self) -> Leniency:
        """What is tolerated in a call that uses this very name, where repair is on."""
        aliases = parameter_aliases(canonical(self.contract.schema))
        return Leniency(True, self.tool.read_only, (self.name,), aliases)

    @functools.cached_property
    def is_plain(self) -> bool:
        """Whether it is an ``async def`` with nothing special about its arguments or its result."""
        is_coroutine = inspect.iscoroutinefunction(kind_of(self.tool).body)
        return is_coroutine and not (
            self.contract.runs_user_code or self.leniency.aliases or self.result_serializer
        )

    @functools.cached_property
    def output_schema(self) -> Schema | None:
        """The schema of the result's data, unless it is text, content blocks or unknown."""
        return kind_of(self.tool).output_schema()

    @functools.cached_property
    def result_serializer(self) -> Callable[[Any], Any] | None:
        """What applies the serializers that the return annotation has, if it has any."""
        return kind_of(self.tool).result_serializer()


def define(tool: Tool[Any], name: str, presets: frozenset[str] = frozenset()) -> Definition:
    """Check and compile a tool, with the fields in `presets` hidden.

    Raises:
        DefinitionError: Anything about it is wrong.
    """
    kind = kind_of(tool)
    label = kind.label(name)
    if not isinstance(name, str) or not name.strip():
        raise DefinitionError(f"{label}: its name must be text, and not empty")
    if not isinstance(tool.description, str):
        raise DefinitionError(f"{label}: its description must be text")
    kind.check_body(label)
    _check_settings(tool, label)
    contract = kind.contract(presets, label)
    body = kind.body
    external = getattr(body, "__func__", None) is SchemaTool.execute
    threaded = tool.blocking and not _is_async(body)
    return Definition(tool, name, tool.description, contract, threaded, external)


def check_timeout(seconds: object, owner: str) -> None:
    if seconds is not None and not (isinstance(seconds, int | float) and seconds > 0):
        raise DefinitionError(f"{owner}: timeout must be a number of seconds above zero, or None")


def ttl_in_seconds(ttl: object, owner: str) -> float | None:
    """Check an ``approval_ttl``, and convert it."""
    if ttl is None:
        return None
    seconds = ttl.total_seconds() if isinstance(ttl, timedelta) else ttl
    if isinstance(seconds, int | float) and seconds is not True and 0 < seconds <= _LONGEST_TTL:
        return seconds
    raise DefinitionError(
        f"{owner}: approval_ttl must be a number of seconds or a timedelta, above zero and at most "
        "100 years, or None"
    )


def _check_settings(tool: Tool[Any], label: str) -> None:
    ttl_in_seconds(tool.approval_ttl, label)
    check_timeout(tool.timeout, label)
    if type(tool.retries) is not int or tool.retries < 0:
        raise DefinitionError(f"{label}: retries must be a whole number, 0 or more")
    if tool.retries and not (tool.read_only or tool.idempotent):
        raise DefinitionError(
            f"{label}: a retry could act twice; mark it read_only or idempotent, or drop retries"
        )
    if not isinstance(tool.requires_approval, bool) or not callable(tool.needs_approval):
        raise DefinitionError(
            f"{label}: requires_approval must be True or False; to decide call by call, "
            "override the method needs_approval"
        )
    # Only this setting's name is checked for typos, since one here would skip the approval.
    if not tool.requires_approval and type(tool).needs_approval is Tool.needs_approval:
        names = (name for owner in (tool, *type(tool).__mro__[:-1]) for name in vars(owner))
        for name in filter(_LIKE_APPROVAL.fullmatch, names):
            if getattr(tool, name) is True:
                raise DefinitionError(f"{label}: {name} has no effect; write requires_approval")


def _is_async(function: object) -> bool:
    return any(
        inspect.iscoroutinefunction(each) or inspect.isasyncgenfunction(each)
        for each in (function, type(function).__call__)
    )
