"""`asgi_app`, which can be imported without the extra."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from .. import DefinitionError, TicketQueue, Toolkit
from ..extend import require
from ._approver import Approver

if TYPE_CHECKING:
    from starlette.requests import Request
    from starlette.types import ASGIApp


def asgi_app(
    queue: TicketQueue,
    *,
    toolkit_for: Toolkit | Callable[[str], Toolkit | Awaitable[Toolkit]],
    approver: "Callable[[Request], Approver | Awaitable[Approver | None] | None]",
) -> "ASGIApp":
    """Make the inbox, to mount at any path of an application that knows who its users are.

    It keeps nothing in memory between requests, so any number of processes can serve it. Both
    functions may be ``def``, which runs on a thread, or ``async def``.

    Args:
        queue: The tickets.
        toolkit_for: A function that takes a ticket's scope, and returns the fork of whoever made
            the call, with their context and hooks. A toolkit is forked with the scope alone.
        approver: A function that takes Starlette's ``Request``, and returns who is asking, or
            `None` to refuse them with a 403. It is called for every request.

    Returns:
        An ASGI application, which runs under asyncio or trio.

    Raises:
        DefinitionError: An argument is not of the type described.
        ModuleNotFoundError: The ``inbox`` extra is not installed.

    Example:
        >>> from starlette.applications import Starlette
        >>> from tool4py import TicketQueue, Toolkit
        >>> from tool4py.inbox import Approver, asgi_app
        >>> def approver(request):
        ...     user = request.user
        ...     return Approver(user.name, user.company) if user.is_manager else None
        >>> toolkit, app = Toolkit(), Starlette()
        >>> inbox = asgi_app(TicketQueue(toolkit), toolkit_for=toolkit, approver=approver)
        >>> app.mount("/inbox", inbox)
    """
    if not isinstance(queue, TicketQueue):
        raise DefinitionError(
            f"asgi_app() takes a TicketQueue, not {type(queue).__name__}; pass TicketQueue(store)"
        )
    if not (isinstance(toolkit_for, Toolkit) or callable(toolkit_for)):
        raise DefinitionError("toolkit_for must be a Toolkit, or a function of a ticket's scope")
    if not callable(approver):
        raise DefinitionError(
            "approver must be a function that takes the request and returns an Approver or None"
        )
    for module in ("starlette", "jinja2"):
        require(module, "inbox")
    from ._routes import application

    return application(queue, toolkit_for, approver)
