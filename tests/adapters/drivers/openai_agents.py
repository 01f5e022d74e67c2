"""The OpenAI Agents SDK, with its `ScriptedModel`, a SQLite session and `RunState` as JSON."""

import asyncio
import base64
import json

from agents import Agent, RunConfig, Runner, RunState, SQLiteSession
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

from tests.adapters.scenario import BaseDriver, Outcome, Request
from tool4py import Toolkit
from tool4py.adapters.openai_agents import as_tools, pauses, with_guides


def model_for(script):
    """A model that gives these turns, and then says "Done."."""
    turns = [
        [function_call(name, arguments, call_id=id) for id, name, arguments in turn]
        or [assistant_message("Done.")]
        for turn in [*script, []]
    ]
    return ScriptedModel([ModelStep(output=turn) for turn in turns])


def requests_to(model):
    return [read_request(call) for call in model.calls]


def read_request(call):
    results, images = {}, []
    for item in call.input:
        if item.get("type") == "function_call_output":
            output = item["output"]
            parts = [{"text": output}] if isinstance(output, str) else output
            results[item["call_id"]] = "".join(part.get("text", "") for part in parts)
            urls = [part["image_url"] for part in parts if "image_url" in part]
            images += [base64.b64decode(url.partition(",")[2]) for url in urls]
    tools = {tool.name: tool.params_json_schema for tool in call.tools}
    return Request(tools, call.system_instructions or "", results, images)


class Driver(BaseDriver):
    lacks = {
        "progress": "A tool cannot write to the SDK's stream.",
        "stop_reason": "The SDK does not tell a tool why the response ended.",
        "second_pause": "The SDK can pause only once for a call.",
        "reused_ids": "The SDK drops a call that repeats an id of the same run.",
        "edits": "The SDK's decisions carry no arguments; an edit is made on the ticket.",
    }

    def start(self):
        turns = self._load("latest")["turns"] if self._path("latest").exists() else 0
        return asyncio.run(self._run(self._agent(turns), "Hello.", turns))

    def resume(self, decisions, *, again=False):
        if not again:
            self._path("resumed").write_text(self._path("latest").read_text())
        return asyncio.run(self._resume(self._load("resumed"), decisions))

    async def _resume(self, saved, decisions):
        agent = self._agent(saved["turns"])
        state = await RunState.from_json(agent, saved["state"], context_override=self.user)
        for item in state.get_interruptions():
            match decisions[item.call_id]:
                case ["deny", reason]:
                    state.reject(item, rejection_message=reason)
                case ["answer", value]:
                    await self._fork().resume(saved["paused"][item.call_id]["ticket"], value)
                    state.approve(item)
                case ["approve"]:
                    state.approve(item)
        return await self._run(agent, state, saved["turns"])

    async def _run(self, agent, input, turns):
        session = SQLiteSession(self.conversation, self.folder / "sessions.db")
        config = RunConfig(tracing_disabled=True, tool_not_found_behavior="return_error_to_model")
        options = {"context": self.user, "session": session, "run_config": config}
        try:
            result = await Runner.run(agent, input, **options)
            # The SDK pauses by itself for arguments that it cannot parse, as the manual says.
            while unparsed := [i for i in result.interruptions if i.call_id not in pauses(result)]:
                state = result.to_state()
                for item in unparsed:
                    state.approve(item)
                result = await Runner.run(agent, state, **options)
        finally:
            session.close()
        paused, requests = pauses(result), requests_to(agent.model)
        assert set(paused) == {item.call_id for item in result.interruptions}
        state = result.to_state().to_json(context_serializer=lambda user: {})
        saved = {"state": state, "paused": paused, "turns": turns + len(requests)}
        self._path("latest").write_text(json.dumps(saved))
        items = [item for item in result.new_items if getattr(item, "custom_data", None)]
        return Outcome(paused, requests, {i.call_id: i.custom_data["artifact"] for i in items})

    def _agent(self, turns):
        if isinstance(self.toolkit, Toolkit):
            tools = as_tools(self.toolkit)
        else:
            tools = as_tools(lambda run: self.toolkit(run.context), declared=self._fork())
        model = model_for(self.script[turns:])
        return Agent(name="Clerk", instructions=with_guides(), tools=tools, model=model)

    def _fork(self):
        return self.toolkit if isinstance(self.toolkit, Toolkit) else self.toolkit(self.user)

    def _path(self, name):
        return self.folder / f"{self.conversation}-{name}.json"

    def _load(self, name):
        return json.loads(self._path(name).read_text())
