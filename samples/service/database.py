"""The tables, and the orders that the demo starts with."""

from sqlalchemy import CheckConstraint, Text, select
from sqlalchemy.ext.asyncio import AsyncEngine, AsyncSession
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


class Base(DeclarativeBase):
    pass


class OrderRow(Base):
    __tablename__ = "orders"
    __table_args__ = (CheckConstraint("refunded_cents BETWEEN 0 AND paid_cents"),)

    tenant: Mapped[str] = mapped_column(primary_key=True)
    number: Mapped[str] = mapped_column(primary_key=True)
    customer: Mapped[str]
    item: Mapped[str]
    paid_cents: Mapped[int]
    refunded_cents: Mapped[int] = mapped_column(default=0)


class RefundRow(Base):
    """A payment for a worker to make, with `key` as the payment provider's idempotency key."""

    __tablename__ = "refunds"

    key: Mapped[str] = mapped_column(primary_key=True)
    tenant: Mapped[str]
    order_number: Mapped[str]
    cents: Mapped[int]
    reason: Mapped[str]
    requested_by: Mapped[str]


class EmailRow(Base):
    """A message for a worker to send."""

    __tablename__ = "emails"

    id: Mapped[int] = mapped_column(primary_key=True)
    tenant: Mapped[str]
    sender: Mapped[str]
    recipient: Mapped[str]
    subject: Mapped[str]
    body: Mapped[str] = mapped_column(Text)


class CaseRow(Base):
    __tablename__ = "cases"

    id: Mapped[int] = mapped_column(primary_key=True)
    tenant: Mapped[str] = mapped_column(index=True)
    queue: Mapped[str]
    order_number: Mapped[str]
    summary: Mapped[str]


class ConversationRow(Base):
    __tablename__ = "conversations"

    id: Mapped[str] = mapped_column(primary_key=True)
    owner: Mapped[str]
    version: Mapped[int] = mapped_column(default=0)
    saved: Mapped[str] = mapped_column(Text)


async def create_demo_data(engine: AsyncEngine) -> None:
    """Create what is missing. A real service would run its migrations before it starts."""
    async with engine.begin() as connection:
        await connection.run_sync(Base.metadata.create_all)
    async with AsyncSession(engine) as db, db.begin():
        if await db.scalar(select(OrderRow).limit(1)):
            return
        for tenant, number, customer, item, cents in [
            ("acme", "A-1", "kim@example.com", "Teapot", 4990),
            ("acme", "A-2", "lee@example.com", "Kettle", 7500),
            ("globex", "A-1", "max@example.org", "Desk lamp", 3200),
            ("globex", "G-7", "noor@example.org", "Office chair", 18900),
        ]:
            db.add(
                OrderRow(
                    tenant=tenant, number=number, customer=customer, item=item, paid_cents=cents
                )
            )
