"""One application with three ways in: chat, the inbox and MCP."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request
from sqlalchemy.ext.asyncio import AsyncEngine

import tool4py.inbox
import tool4py.mcp
from tool4py import TicketQueue
from tool4py.agent import Model
from tool4py.inbox import Approver

from .chat import chat_router
from .database import create_demo_data
from .demo_auth import DemoAuth
from .desk import Desk
from .users import USERS


def create_app(engine: AsyncEngine, desk: Desk, model: Model, auth: DemoAuth) -> FastAPI:
    def approver(request: Request) -> Approver | None:
        user = auth.cookie_user(request)
        if user is None or user.role != "manager":
            return None
        return Approver(user.name, scope_prefix=user.tenant)

    inbox = tool4py.inbox.asgi_app(
        TicketQueue(desk.toolkit),
        toolkit_for=lambda scope: desk.toolkit_for(USERS[scope]),
        approver=approver,
    )
    mcp = tool4py.mcp.asgi_app(
        lambda request: desk.toolkit_for(USERS[request.user.access_token.subject]),
        verify_token=auth.verify_token,
        ask=["send_email"],
        name="support-desk",
    )

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        try:
            await create_demo_data(engine)
            # MCP's lifespan waits for its running calls, so it ends before the databases close.
            async with desk.toolkit, mcp.router.lifespan_context(mcp):
                yield
        finally:
            await engine.dispose()

    app = FastAPI(title="Support desk", lifespan=lifespan)
    app.include_router(chat_router(desk, model, auth.bearer_user))
    app.add_api_route("/login", auth.login)
    app.mount("/inbox", inbox)
    # It serves /mcp. A mount at the root takes every path that is left, so it comes last.
    app.mount("/", mcp)
    return app
