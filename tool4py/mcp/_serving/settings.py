"""What a server is told to serve, checked when it is made."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import Any

import attrs

from ... import DefinitionError, Skill, Tool, Toolkit

Headers = Mapping[str, str]
ContextFactory = Callable[[Headers], Collection[object] | Awaitable[Collection[object]]]
ScopeFactory = Callable[[Headers], str | Awaitable[str]]
ToolkitFactory = Callable[[Any], Toolkit | Awaitable[Toolkit | None] | None]
Annotations = Mapping[str, Mapping[str, str | bool]]

_ANNOTATIONS = {
    "title": str,
    "readOnlyHint": bool,
    "destructiveHint": bool,
    "idempotentHint": bool,
    "openWorldHint": bool,
}


@attrs.frozen
class Settings:
    """The arguments of `serve` that apply on every transport."""

    toolkit: Toolkit | ToolkitFactory
    name: str = "tool4py"
    version: str | None = None
    ask: Collection[str] = ()
    annotations: Annotations | None = None
    artifacts: bool = False
    context: ContextFactory | None = None
    scope: ScopeFactory | None = None

    def __attrs_post_init__(self) -> None:
        self._check_functions()
        if isinstance(self.ask, str) or not all(isinstance(name, str) for name in self.ask):
            raise DefinitionError('ask= takes a list of tools\' names, as in ask=["send_email"]')
        for name, annotations in (self.annotations or {}).items():
            _check_annotations(name, annotations)
        if isinstance(self.toolkit, Toolkit) and (self.ask or self.annotations):
            known = {info.name for info in self.toolkit.describe(all=True)}
            for setting, names in {"ask": self.ask, "annotations": self.annotations}.items():
                if unknown := [name for name in names or () if name not in known]:
                    raise DefinitionError(f"{setting}= names {unknown[0]!r}, which is no tool")

    def _check_functions(self) -> None:
        is_toolkit = isinstance(self.toolkit, Toolkit)
        is_tool = isinstance(self.toolkit, Tool | Skill | type)
        if not is_toolkit and (is_tool or not callable(self.toolkit)):
            raise DefinitionError(
                "only a Toolkit can be served, or a function of the request that returns one; "
                f"pass Toolkit([{self.toolkit!r}])"
            )
        for setting, factory in {"context": self.context, "scope": self.scope}.items():
            if factory is not None and not callable(factory):
                raise DefinitionError(
                    f"{setting}= must be a function that takes a request's headers"
                )
            if factory is not None and not is_toolkit:
                raise DefinitionError(
                    f"{setting}= goes with a Toolkit; in a function of the request, "
                    f"return toolkit.fork({setting}=...)"
                )


def _check_annotations(name: str, annotations: object) -> None:
    if not isinstance(annotations, Mapping):
        raise DefinitionError(f'annotations= takes a dict for {name!r}, as in {{"title": "Pay"}}')
    for key, value in annotations.items():
        if not isinstance(value, _ANNOTATIONS.get(key, ())):
            allowed = ", ".join(f"{key} ({cls.__name__})" for key, cls in _ANNOTATIONS.items())
            raise DefinitionError(
                f"the annotations of {name!r} have {key!r}: {value!r}; allowed are {allowed}"
            )
