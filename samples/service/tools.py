"""The tools. The tenant in each query is the injected user's, and never comes from the model."""

from sqlalchemy import select, update
from sqlalchemy.ext.asyncio import AsyncSession

from tool4py import ToolCall, ToolError, injected, tool

from .database import CaseRow, EmailRow, OrderRow, RefundRow
from .domain import Case, Cents, Email, Order, OrderNumber, Queue, Reason, Summary
from .users import User


@tool(read_only=True)
async def get_order(
    order: OrderNumber, user: User = injected(), db: AsyncSession = injected()
) -> Order:
    """Look up what was ordered, what was paid and how much of it can be refunded."""
    return Order.model_validate(await _find_order(db, user, order))


@tool(read_only=True)
async def list_cases(
    queue: Queue, user: User = injected(), db: AsyncSession = injected()
) -> list[Case]:
    """List the 20 newest cases in a queue."""
    query = select(CaseRow).filter_by(tenant=user.tenant, queue=queue)
    rows = await db.scalars(query.order_by(CaseRow.id.desc()).limit(20))
    return [Case.model_validate(row) for row in rows]


@tool
async def open_case(
    queue: Queue,
    order: OrderNumber,
    summary: Summary,
    user: User = injected(),
    db: AsyncSession = injected(),
) -> Case:
    """Hand a problem with an order to the team that works on a queue."""
    await _find_order(db, user, order)
    row = CaseRow(tenant=user.tenant, queue=queue, order_number=order, summary=summary)
    db.add(row)
    await db.flush()
    return Case.model_validate(row)


@tool(requires_approval=True)
async def send_email(
    order: OrderNumber, email: Email, user: User = injected(), db: AsyncSession = injected()
) -> str:
    """Write to the customer who placed an order, in the user's name."""
    recipient = (await _find_order(db, user, order)).customer
    db.add(EmailRow(tenant=user.tenant, sender=user.name, recipient=recipient, **dict(email)))
    return f"The email to {recipient} is in the outbox."


@tool(requires_approval=True)
async def refund(
    order: OrderNumber,
    cents: Cents,
    reason: Reason,
    user: User = injected(),
    db: AsyncSession = injected(),
    call: ToolCall = injected(),
) -> Order:
    """Pay back all or part of an order. A manager must approve it first."""
    # One statement checks and adds, so two refunds at once cannot both take the same balance.
    row = await db.scalar(
        update(OrderRow)
        .filter_by(tenant=user.tenant, number=order)
        .where(OrderRow.refunded_cents + cents <= OrderRow.paid_cents)
        .values(refunded_cents=OrderRow.refunded_cents + cents)
        .returning(OrderRow)
    )
    if row is None:
        left = Order.model_validate(await _find_order(db, user, order)).refundable_cents
        raise ToolError(f"Only {left} cents are left to refund. Nothing was paid.", code="too_much")
    db.add(
        RefundRow(
            key=call.key,
            tenant=user.tenant,
            order_number=order,
            cents=cents,
            reason=reason,
            requested_by=user.name,
        )
    )
    return Order.model_validate(row)


async def _find_order(db: AsyncSession, user: User, number: str) -> OrderRow:
    row = await db.scalar(select(OrderRow).filter_by(tenant=user.tenant, number=number))
    if row is None:
        raise ToolError(f"There is no order {number}.", code="not_found")
    return row
