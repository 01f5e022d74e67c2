"""`create_agent`, awaited. The other three LangChain drivers are made from this one."""

import asyncio
import base64
import json

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, SystemMessage, ToolMessage
from langchain_core.output_parsers.openai_tools import make_invalid_tool_call, parse_tool_call
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.types import Command

from tests.adapters.scenario import BaseDriver, Outcome, Request
from tool4py import Toolkit
from tool4py.adapters.langchain import Middleware


class ScriptedModel(BaseChatModel):
    script: list
    stop_reason: str | None = None
    requests: list = []
    _llm_type = property(lambda self: "scripted")

    def bind_tools(self, tools, **settings):
        return self.bind(tools=[convert_to_openai_tool(each)["function"] for each in tools])

    def next_turn(self, messages, tools):
        blocks = [block for message in messages for block in message.content_blocks]
        request = Request(
            tools={each["name"]: each["parameters"] for each in tools},
            instructions="".join(m.text for m in messages if isinstance(m, SystemMessage)),
            results={m.tool_call_id: m.text for m in messages if isinstance(m, ToolMessage)},
            images=[base64.b64decode(b["base64"]) for b in blocks if b["type"] == "image"],
        )
        self.requests.append(request)
        made = sum(isinstance(message, AIMessage) for message in messages)
        return self.script[made] if made < len(self.script) else []

    def _generate(self, messages, stop=None, run_manager=None, tools=(), **settings):
        calls, invalid = [], []
        for id, name, text in (turn := self.next_turn(messages, tools)):
            raw = {"id": id, "function": {"name": name, "arguments": text}}
            try:
                calls.append(parse_tool_call(raw))
            except ValueError as error:
                invalid.append(make_invalid_tool_call(raw, str(error)))
        message = AIMessage("" if turn else "Done.", tool_calls=calls, invalid_tool_calls=invalid)
        message.response_metadata["finish_reason"] = self.stop_reason
        return ChatResult(generations=[ChatGeneration(message=message)])


def as_answer(kind, value=None):
    if kind == "edit":
        return {"type": "edit", "edited_action": {"args": value}}
    if kind == "approve":
        return {"type": "approve"}
    return {"type": {"deny": "reject", "answer": "respond"}[kind], "message": value}


class Driver(BaseDriver):
    is_async = True

    def build(self, model, middleware, checkpointer):
        return create_agent(model, middleware=[middleware], checkpointer=checkpointer)

    def start(self):
        return self.run({"messages": [("user", "Hello.")]})

    def resume(self, decisions, *, again=False):
        saved = json.loads(self._file("saved").read_text())
        if again:
            saved = json.loads(self._file("resumed").read_text())
        self._file("resumed").write_text(json.dumps(saved))
        answers = {saved["ids"][id]: as_answer(*each) for id, each in decisions.items()}
        where = {"checkpoint_id": saved["checkpoint"]} if again else {}
        return self.run(Command(resume=answers), **where)

    def run(self, given, **where):
        model = ScriptedModel(script=self.script, stop_reason=self.stop_reason)
        is_whole = isinstance(self.toolkit, Toolkit)
        middleware = Middleware(self.toolkit if is_whole else lambda run: self.toolkit(run.context))
        path = str(self.folder / "checkpoints.db")
        thread = {"configurable": {"thread_id": self.conversation}}
        config = {"configurable": {**thread["configurable"], **where}}
        options = {"context": self.user, "stream_mode": ["custom", "updates"]}

        async def awaited():
            async with AsyncSqliteSaver.from_conn_string(path) as checkpointer:
                graph = self.build(model, middleware, checkpointer)
                events = [each async for each in graph.astream(given, config, **options)]
                return events, await graph.aget_state(thread)

        def blocking():
            with SqliteSaver.from_conn_string(path) as checkpointer:
                graph = self.build(model, middleware, checkpointer)
                return list(graph.stream(given, config, **options)), graph.get_state(thread)

        events, state = asyncio.run(awaited()) if self.is_async else blocking()
        updates = [event for mode, event in events if mode == "updates"]
        shown = [each for update in updates for each in update.get("__interrupt__", ())]
        assert {each.id for each in shown} == {each.id for each in state.interrupts}
        saved = {
            "ids": {each.value["call_id"]: each.id for each in shown},
            "checkpoint": state.config["configurable"]["checkpoint_id"],
        }
        self._file("saved").write_text(json.dumps(saved))
        results = [each for each in state.values["messages"] if isinstance(each, ToolMessage)]
        return Outcome(
            paused={each.value["call_id"]: each.value for each in shown},
            requests=model.requests,
            artifacts={each.tool_call_id: each.artifact for each in results if each.artifact},
            progress=[event["message"] for mode, event in events if mode == "custom"],
        )

    def _file(self, name):
        return self.folder / f"{self.conversation}-{name}.json"
