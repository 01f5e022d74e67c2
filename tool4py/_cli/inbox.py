"""The `inbox` command."""

import contextlib
import hmac
import json
import secrets
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from .._errors import DefinitionError
from .._extras import require
from .._toolkit.toolkit import Toolkit
from .commands import Echo
from .serving import run_on
from .targets import UsageError
from .terminal import without_passwords

if TYPE_CHECKING:
    from ..inbox import Approver
    from .ticket_targets import TicketTarget

_HOST = "127.0.0.1"


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--store", help="a path or a URL, in place of the target's own store")
    parser.add_argument("--port", type=int, default=0, help="by default, any free one")
    parser.add_argument("--by", metavar="NAME", help="who decides; by default, the OS user")
    parser.add_argument("--scope-prefix", metavar="SCOPE", help="only in this scope, or under it")


def inbox(options: Namespace, echo: Echo) -> int:
    """Serve the approvers' page on this machine. TARGET may be a function of the scope."""
    from ..inbox import Approver
    from ..mcp import _http
    from .ticket_targets import decider, load_ticket_target

    try:
        for module in ("hypercorn", "jinja2", "starlette"):
            require(module, "inbox")
        target = load_ticket_target(options.target, options.store, options.backend)
    except (UsageError, DefinitionError, ModuleNotFoundError) as error:
        raise UsageError(without_passwords(str(error))) from None
    if not target.has_tools:
        raise UsageError(
            "the inbox runs tools, which a store does not have; give the toolkit as TARGET, "
            "as in app.py:toolkit"
        )
    token = secrets.token_urlsafe(24)
    app = _application(target, Approver(decider(options), options.scope_prefix), token)
    try:
        listener = _http.listen(_HOST, options.port)
    except OSError as error:
        raise UsageError(f"cannot listen on port {options.port}: {error.strerror}") from None
    with contextlib.closing(listener):
        url = f"http://{_HOST}:{listener.getsockname()[1]}/{token}/"
        said = f"The inbox is at {url}\nWhoever has that address can decide. Ctrl-C stops it."
        echo(json.dumps({"url": url}) if options.json else said)
        try:
            run_on(target.backend, _http.run, app, listener)
        except BaseExceptionGroup as errors:
            if errors.split(KeyboardInterrupt)[1] is not None:
                raise
            return 130
    return 0


def _application(target: "TicketTarget", person: "Approver", token: str) -> Any:
    """The token is in the path, since a browser would send a cookie to every port on loopback."""
    from starlette.requests import Request
    from starlette.routing import Mount, Route, Router

    from ..inbox import asgi_app

    async def toolkit_for(scope: str) -> Toolkit:
        try:
            return await target.toolkit_for(scope)
        except UsageError as error:
            raise DefinitionError(without_passwords(str(error))) from error

    async def approver(request: Request) -> "Approver | None":
        sent = request.path_params.get("token", "").encode(errors="replace")
        return person if hmac.compare_digest(sent, token.encode()) else None

    app = asgi_app(target.queue, toolkit_for=toolkit_for, approver=approver)
    return Router([Mount("/{token}", app), Route("/", app)])
