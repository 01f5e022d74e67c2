"""A refund that waits for approval, in pydantic-ai. It needs no key."""

from pydantic_ai import Agent, DeferredToolRequests

from tool4py import Toolkit, param, tool
from tool4py.adapters.pydantic_ai import Toolset


@tool(requires_approval=True)
def refund(cents: int = param("The amount", ge=500)) -> str:
    """Refund a customer."""
    return f"Refunded {cents} cents."


agent = Agent(
    "test",  # pydantic-ai's fake model, which calls each tool once. Put a real one here.
    toolsets=[Toolset(Toolkit([refund]))],
    output_type=[str, DeferredToolRequests],
)
run = agent.run_sync("Refund my order.")
for pause in run.output.metadata.values():
    print("Waiting for approval:", pause["tool"], pause["data"])

approvals = run.output.build_results(approve_all=True)
run = agent.run_sync(message_history=run.all_messages(), deferred_tool_results=approvals)
print(run.output)
