"""A refund that waits for an approval, in the OpenAI Agents SDK. It needs no key."""

from agents import Agent, Runner, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call

from tool4py import Toolkit, tool
from tool4py.adapters.openai_agents import as_tools


@tool(requires_approval=True)
def refund(cents: int) -> str:
    """Refund a customer."""
    print(f"Paying {cents} cents.")
    return "Refunded."


set_tracing_disabled(True)
call = function_call("refund", {"cents": "500"}, call_id="call_1")
model = ScriptedModel([[call], [assistant_message("Your refund is on its way.")]])
agent = Agent(name="Clerk", model=model, tools=as_tools(Toolkit([refund])))

state = Runner.run_sync(agent, "Refund my order.").to_state()
for item in state.get_interruptions():
    print(f"Approving {item.name}.")
    state.approve(item)
print(Runner.run_sync(agent, state).final_output)
