"""From a request to its page. Every request passes the same checks, whatever its path."""

import logging
from collections.abc import Callable

import attrs
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from .. import DefinitionError, StoreError, TicketQueue
from ._approver import Approver
from ._decisions import ACTIONS, Submission
from ._pages import Visit, can_edit, edit_page, history_page, ticket_page, waiting_page
from ._protection import Csrf, Refusal, add_headers
from ._rendering import STYLE_HASH, render
from ._toolkits import ToolkitFor, call_host


def application(
    queue: TicketQueue, toolkit_for: ToolkitFor, approver: Callable[[Request], object]
) -> ASGIApp:
    # A router, unlike a Starlette app, leaves `request.app` and the error handlers to the host.
    return Router([Route("/{inbox_path:path}", _Inbox(queue, toolkit_for, approver))])


@attrs.frozen
class _Inbox:
    queue: TicketQueue
    toolkit_for: ToolkitFor
    approver: Callable[[Request], object]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        steps = request.path_params["inbox_path"].split("/")
        root = "../" * (len(steps) - 1) or "./"
        try:
            response = await self._respond(request, steps, root)
        except ClientDisconnect:
            return
        except Refusal as refusal:
            response = _error_page(refusal, root)
        except StoreError:
            logging.getLogger("tool4py").exception("The inbox cannot use the store")
            message = (
                "If you have just made a decision, it may or may not have been recorded. Open "
                "the request again in a moment to see. Nothing runs twice."
            )
            response = _error_page(Refusal(503, "The records cannot be reached", message), root)
        add_headers(response, STYLE_HASH)
        await response(scope, receive, send)

    async def _respond(self, request: Request, steps: list[str], root: str) -> Response:
        approver = await call_host(self.approver, request)
        if approver is None:
            message = "Sign in as somebody who may approve requests, and then open it again."
            return _error_page(Refusal(403, "You cannot open this inbox", message), None)
        if not isinstance(approver, Approver):
            raise DefinitionError(
                f"approver must return an Approver or None, not {type(approver).__name__}"
            )
        csrf = Csrf(request, approver)
        visit = Visit(self.queue, self.toolkit_for, approver, root, csrf.token)
        response = await _route(visit, request, steps, csrf)
        csrf.set_cookie(response)
        return response


async def _route(visit: Visit, request: Request, steps: list[str], csrf: Csrf) -> Response:
    match "GET" if request.method == "HEAD" else request.method, steps:
        case "GET", [""]:
            return await waiting_page(visit, request.query_params)
        case "GET", ["history"]:
            return await history_page(visit, request.query_params)
        case "GET", ["tickets", name]:
            ticket = await visit.ticket(name)
            return await ticket_page(visit, ticket, await visit.target(ticket))
        case "GET", ["tickets", name, action] if action in ACTIONS:
            ticket = await visit.ticket(name)
            if action == "edit" and can_edit(ticket, target := await visit.target(ticket)):
                return await edit_page(visit, ticket, target)
            return visit.redirect(ticket)
        case "POST", ["tickets", name, action] if action in ACTIONS:
            fields = await csrf.read_form()
            ticket = await visit.ticket(name)
            sent = Submission(visit, ticket, await visit.target(ticket), fields)
            return await ACTIONS[action](sent)
    raise Refusal(404, "There is no such page", "Check the address.")


def _error_page(refusal: Refusal, root: str | None) -> Response:
    return HTMLResponse(render("error", refusal=refusal, root=root, approver=None), refusal.status)
