import asyncio
import json

from pydantic_ai import (
    Agent,
    BinaryContent,
    DeferredToolRequests,
    DeferredToolResults,
    ModelMessagesTypeAdapter,
    ModelResponse,
    TextPart,
    ToolApproved,
    ToolCallPart,
    ToolDenied,
    ToolReturnPart,
)
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from tests.adapters.scenario import BaseDriver, Outcome, Request
from tool4py import Toolkit
from tool4py.adapters.pydantic_ai import Toolset


def returns(messages):
    return [p for message in messages for p in message.parts if isinstance(p, ToolReturnPart)]


def scripted_model(script, requests, stop_reason=None):
    def next_turn(messages, info):
        parts = returns(messages)
        requests.append(
            Request(
                {tool.name: tool.parameters_json_schema for tool in info.function_tools},
                info.instructions or "",
                {part.tool_call_id: part.model_response_str() for part in parts},
                [f.data for part in parts for f in part.files if isinstance(f, BinaryContent)],
            )
        )
        turn = sum(isinstance(message, ModelResponse) for message in messages)
        return script[turn] if turn < len(script) else []

    def respond(messages, info):
        calls = [ToolCallPart(name, text, id) for id, name, text in next_turn(messages, info)]
        return ModelResponse(
            calls or [TextPart("Done.")], finish_reason=(calls and stop_reason) or None
        )

    async def stream(messages, info):
        calls = next_turn(messages, info)
        for n, (id, name, text) in enumerate(calls):
            yield {n: DeltaToolCall(name, text, tool_call_id=id)}
        if not calls:
            yield "Done."

    return FunctionModel(respond, stream_function=stream)


def deferred_results(decisions):
    results = DeferredToolResults()
    for id, (verb, *rest) in decisions.items():
        if verb == "answer":
            results.calls[id] = rest[0]
        else:
            kind = ToolDenied if verb == "deny" else ToolApproved
            results.approvals[id] = kind(override_args=rest[0]) if verb == "edit" else kind(*rest)
    return results


class Driver(BaseDriver):
    def start(self):
        return self._run("Hello.", self._saved(), None)

    def resume(self, decisions, *, again=False):
        states = self._saved()
        return self._run(None, states[:-1] if again else states, deferred_results(decisions))

    def _saved(self):
        path = self.folder / f"{self.conversation}.json"
        return json.loads(path.read_text()) if path.exists() else ["[]"]

    def _run(self, prompt, states, results):
        requests, progress, source = [], [], self.toolkit

        async def watch(ctx, events):
            progress.extend([e.message async for e in events if e.event_kind == "custom"])

        agent = Agent(
            scripted_model(self.script, requests, self.stop_reason),
            toolsets=[Toolset(source if isinstance(source, Toolkit) else lambda c: source(c.deps))],
            output_type=[str, DeferredToolRequests],
        )
        run = agent.run(
            prompt,
            message_history=ModelMessagesTypeAdapter.validate_json(states[-1]),
            deferred_tool_results=results,
            deps=self.user,
            # The fake model's stream has no way to give a stop reason.
            event_stream_handler=None if self.stop_reason else watch,
        )
        run = asyncio.run(run)
        states = [*states, run.all_messages_json().decode()]
        (self.folder / f"{self.conversation}.json").write_text(json.dumps(states))
        paused = {} if isinstance(run.output, str) else run.output.metadata
        parts = [p for p in returns(run.all_messages()) if "artifact" in (p.metadata or {})]
        artifacts = {part.tool_call_id: part.metadata["artifact"] for part in parts}
        return Outcome(paused, requests, artifacts, progress)
