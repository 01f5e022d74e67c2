"""Who makes a request: the caller's toolkit, and what the caller's session has changed in it."""

import contextlib
import inspect
from collections.abc import AsyncIterator, Callable
from typing import Any

import attrs
from mcp.types import INVALID_REQUEST

from ... import DefinitionError, ToolError, Toolkit
from ...extend import ConversationState
from .progress import ProgressNotifier
from .protocol import protocol_error, session_id
from .settings import Settings

MAX_SESSIONS = 10_000
_TOOLKIT_KEY = "tool4py.toolkit"

_Sessions = dict[tuple[str, str], "_Session"]


@attrs.frozen
class _Session:
    """What a session has changed, and the served toolkit as it was when the session began."""

    toolkit: Toolkit
    state: ConversationState = attrs.field(factory=ConversationState)


@attrs.frozen
class Caller:
    """The client of one request.

    Attributes:
        fork: A toolkit for this request alone.
        has_session: Whether a change to the fork lasts until the client's next request.
    """

    fork: Toolkit
    has_session: bool


@contextlib.asynccontextmanager
async def lifespan(server: object) -> AsyncIterator[_Sessions]:
    """The SDK enters this once for an HTTP application, and else once for each connection."""
    yield {}


async def toolkit_of(settings: Settings, http_request: Any) -> Toolkit:
    """The caller's toolkit. The host's function is called only once for an HTTP request.

    Raises:
        ToolError: The function refuses the caller.
    """
    if isinstance(settings.toolkit, Toolkit):
        return settings.toolkit
    kept = {} if http_request is None else http_request.scope
    if _TOOLKIT_KEY not in kept:
        kept[_TOOLKIT_KEY] = await _call(settings.toolkit, http_request)
    toolkit = kept[_TOOLKIT_KEY]
    if toolkit is None:
        raise ToolError("This caller may not use this server.")
    if not isinstance(toolkit, Toolkit):
        raise DefinitionError(
            f"the function of the request returned {type(toolkit).__name__}; "
            "return the caller's fork, or None to refuse"
        )
    return toolkit


def forget_toolkit(request: Any) -> None:
    """Have the host's function called again, since what a user may do can change over time."""
    if request.request is not None:
        request.request.scope.pop(_TOOLKIT_KEY, None)


@contextlib.asynccontextmanager
async def caller_of(settings: Settings, request: Any) -> AsyncIterator[Caller]:
    """Make a request's fork, and keep for its session what the block changes in it."""
    headers = {} if request.request is None else request.request.headers
    try:
        toolkit = await toolkit_of(settings, request.request)
        context = await _call(settings.context, headers) if settings.context else ()
        scope = str(await _call(settings.scope, headers)) if settings.scope else toolkit.scope
    except ToolError as error:
        raise protocol_error(INVALID_REQUEST, error.message) from None
    session = _session_of(request, toolkit, scope)
    if session is not None and toolkit is settings.toolkit:
        toolkit = session.toolkit
    fork = toolkit.fork(context=context, scope=scope, hooks=[ProgressNotifier(request)])
    with contextlib.nullcontext() if session is None else session.state.applied_to(fork):
        yield Caller(fork, session is not None)


def _session_of(request: Any, toolkit: Toolkit, scope: str) -> _Session | None:
    name = "connection" if request.request is None else session_id(request)
    if not name:
        return None
    sessions: _Sessions = request.lifespan_context
    # The SDK does not say when a session ends, so the least recently used one is dropped.
    session = sessions.pop((name, scope), None) or _Session(toolkit.fork())
    sessions[name, scope] = session
    if len(sessions) > MAX_SESSIONS:
        del sessions[next(iter(sessions))]
    return session


async def _call(function: Callable[[Any], object], argument: object) -> Any:
    value = function(argument)
    return await value if inspect.isawaitable(value) else value
