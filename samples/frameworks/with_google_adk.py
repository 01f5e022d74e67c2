from google.adk import Agent, models, runners
from google.genai.types import ModelContent, Part, UserContent

from tool4py import Toolkit, tool
from tool4py.adapters.google_adk import Toolset


@tool(requires_approval=True)
def refund(cents: int) -> str:
    """Refund a customer."""
    return f"Refunded {cents}."


class FakeModel(models.BaseLlm):  # It stands in for Gemini, so that no key is needed.
    async def generate_content_async(self, llm_request, stream=False):
        told = llm_request.contents[-1].parts[0].function_response
        call = Part.from_function_call(name="refund", args={"cents": 500})
        yield models.LlmResponse(content=ModelContent(told.response["output"] if told else call))


agent = Agent(name="support", model=FakeModel(model="fake"), tools=[Toolset(Toolkit([refund]))])
runner = runners.InMemoryRunner(agent)
runner.auto_create_session = True
events = runner.run(user_id="ana", session_id="1", new_message=UserContent("Refund me."))
[asked] = [call for e in events if e.long_running_tool_ids for call in e.get_function_calls()]
print("Approving", asked.args["toolConfirmation"]["payload"]["data"])
yes = Part(function_response={"id": asked.id, "name": asked.name, "response": {"confirmed": True}})
*_, last = runner.run(user_id="ana", session_id="1", new_message=UserContent(yes))
print(last.content.parts[0].text)
