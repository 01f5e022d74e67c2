"""Chat over server-sent events. Between requests, a conversation is only a row in the database."""

import json
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from typing import Annotated, Any
from uuid import UUID, uuid4

import anyio
from fastapi import APIRouter, Depends, HTTPException
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field
from sqlalchemy import select, update

from tool4py.agent import Agent, Model

from .database import ConversationRow
from .desk import Desk
from .users import User

logger = logging.getLogger(__name__)

INSTRUCTIONS = "You help the support staff of a shop. Look an order up before you act on it."
Events = AsyncGenerator[str, None]


class Message(BaseModel, extra="forbid"):
    """What the user says. With no text, the conversation resumes."""

    text: str | None = Field(None, max_length=20_000, pattern=r"\S")


def chat_router(desk: Desk, model: Model, current_user: Callable[..., User]) -> APIRouter:
    router = APIRouter()
    agent = Agent(model, desk.toolkit, instructions=INSTRUCTIONS, on_suspend="continue")

    @router.post("/conversations", status_code=201)
    async def start(user: Annotated[User, Depends(current_user)]) -> dict[str, str]:
        """Start a conversation."""
        id, session = str(uuid4()), agent.session(toolkit=desk.toolkit_for(user))
        async with desk.sessions.begin() as db:
            db.add(ConversationRow(id=id, owner=user.id, saved=session.dump()))
        return {"id": id}

    async def open_turn(
        id: UUID, message: Message, user: Annotated[User, Depends(current_user)]
    ) -> AsyncIterator[Events]:
        """Refuse before the stream starts, and close the stream when the request ends."""
        async with desk.sessions() as db:
            row = await db.scalar(select(ConversationRow).filter_by(id=str(id), owner=user.id))
        if row is None:
            raise HTTPException(404, "There is no such conversation.")
        async with aclosing(run_turn(row, user, message.text)) as events:
            yield events

    @router.post("/conversations/{id}")
    async def talk(events: Annotated[Events, Depends(open_turn)]) -> StreamingResponse:
        """Send a message or resume, and stream the events. The last has the kind `end`."""
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        return StreamingResponse(events, headers=headers, media_type="text/event-stream")

    async def run_turn(row: ConversationRow, user: User, text: str | None) -> Events:
        session = agent.restore(row.saved, toolkit=desk.toolkit_for(user))
        try:
            async with session.stream(text) as events:
                async for event in events:
                    yield _sse(event.to_dict())
            status: str = events.reply.status
        except Exception:
            logger.exception("A turn of the conversation %s failed.", row.id)
            status = "failed"
        finally:
            # A client that leaves cancels the turn, and what has happened must still be saved.
            with anyio.CancelScope(shield=True):
                saved = await save(row, session.dump())
        waiting = [each.call.name for each in session.pending]
        yield _sse({"kind": "end", "status": status if saved else "conflict", "waiting": waiting})

    async def save(row: ConversationRow, dump: str) -> bool:
        """Save a conversation, unless another request has done so since it was loaded."""
        async with desk.sessions.begin() as db:
            changed = await db.scalar(
                update(ConversationRow)
                .filter_by(id=row.id, owner=row.owner, version=row.version)
                .values(saved=dump, version=row.version + 1)
                .returning(ConversationRow.id)
            )
        return changed is not None

    return router


def _sse(event: dict[str, Any]) -> str:
    return f"data: {json.dumps(event)}\n\n"
