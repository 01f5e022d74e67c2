"""Who may use which tool. Chat, MCP and the inbox all get their toolkit here."""

from datetime import timedelta
from pathlib import Path

from sqlalchemy.ext.asyncio import AsyncSession, async_sessionmaker

from tool4py import Toolkit, provide

from .tools import get_order, list_cases, open_case, refund, send_email
from .users import User


class Desk:
    """The toolkit that all users share.

    Args:
        sessions: Makes the database sessions.
        store: The path or PostgreSQL URL where calls wait for approval.
        timeout: The seconds that a tool may take.
    """

    def __init__(
        self, sessions: async_sessionmaker[AsyncSession], store: Path | str, timeout: float = 30
    ) -> None:
        self.sessions = sessions
        self.toolkit = Toolkit(
            [get_order, list_cases, open_case, send_email],
            context=[provide(AsyncSession, sessions.begin)],
            store=store,
            timeout=timeout,
            approval_ttl=timedelta(days=3),
        )

    def toolkit_for(self, user: User) -> Toolkit:
        fork = self.toolkit.fork(context=[user], scope=user.id)
        # Managers do not get the refund tool, so nobody approves a refund of their own.
        if user.role == "billing":
            fork.add(refund)
        fork.restrict("open_case", {"queue": user.queues})
        fork.restrict("list_cases", {"queue": user.queues})
        return fork
