import pytest

from tool4py import TicketError, Toolkit, tool
from tool4py.extend import find_ticket, ticket_handle

pytestmark = pytest.mark.anyio


@tool(requires_approval=True)
def pay() -> None: ...


async def test_a_handle_is_good_for_one_scope_and_one_purpose(store):
    with Toolkit([pay], store=store) as toolkit, Toolkit(store=store) as elsewhere:
        ann = toolkit.fork(scope="ann")
        tickets = [(await ann.call("pay")).suspension.ticket for _ in range(20)]
        for ticket in tickets:
            handle = ticket_handle(ticket, {"to": "read"})
            found = await find_ticket(elsewhere.fork(scope="ann"), handle, {"to": "read"})
            assert (found.ticket, ticket[8:16] in handle) == (ticket, False)
        for fork, sent, purpose in [
            (toolkit, handle, {"to": "read"}),
            (ann, handle, {"to": "approve"}),
            (ann, ticket, {"to": "read"}),
            (ann, ticket_handle(ticket[:8] + "0" * 24, {"to": "read"}), {"to": "read"}),
        ]:
            with pytest.raises(TicketError):
                await find_ticket(fork, sent, purpose)
