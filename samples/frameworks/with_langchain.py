"""A refund waits for approval in a LangChain agent. It needs no key, since the model is a fake."""

from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from tool4py import Toolkit, tool
from tool4py.adapters.langchain import Middleware


@tool(requires_approval=True)
def refund(cents: int) -> str:
    """Refund a customer."""
    return f"Refunded {cents}."


Fake = type("Fake", (GenericFakeChatModel,), {"bind_tools": lambda self, *_, **__: self})
call = {"id": "1", "name": "refund", "args": {"cents": "500"}}
model = Fake(messages=iter([AIMessage("", tool_calls=[call]), "Done."]))
middleware = Middleware(Toolkit([refund]))
agent = create_agent(model, middleware=[middleware], checkpointer=InMemorySaver())
agent = agent.with_config(configurable={"thread_id": "ana"})

[pause] = agent.invoke({"messages": [{"role": "user", "content": "Refund me."}]})["__interrupt__"]
print("Waiting for approval:", pause.value["name"], pause.value["args"])
print(agent.invoke(Command(resume={"type": "approve"}))["messages"][-2].text)
