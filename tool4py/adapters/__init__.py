"""Run a toolkit inside another agent framework. Each module needs the extra of its name.

- `tool4py.adapters.pydantic_ai`: ``Agent(model, toolsets=[Toolset(toolkit)])``
- `tool4py.adapters.langchain`: ``create_agent(model, middleware=[Middleware(toolkit)])``
- `tool4py.adapters.openai_agents`: ``Agent(name, tools=as_tools(toolkit))``
- `tool4py.adapters.google_adk`: ``LlmAgent(name=name, tools=[Toolset(toolkit)])``
"""

__all__: list[str] = []
