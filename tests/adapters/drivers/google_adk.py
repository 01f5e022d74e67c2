"""Google's ADK, with a scripted `BaseLlm` and its SQLite session service."""

import asyncio
import json
import shutil

import attrs
from google.adk.agents import LlmAgent
from google.adk.apps import App, ResumabilityConfig
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import Runner
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.genai import types

from tests.adapters.scenario import BaseDriver, Outcome, Request, User
from tool4py import Toolkit
from tool4py.adapters.google_adk import Toolset

CONFIRMATION = "adk_request_confirmation"


class ScriptedLlm(BaseLlm):
    model: str = "scripted"
    script: list = []
    stop_reason: str | None = None
    sent: list = []

    async def generate_content_async(self, llm_request, stream=False):
        self.sent.append(llm_request)
        turn = sum(content.role == "model" for content in llm_request.contents)
        calls = self.script[turn] if turn < len(self.script) else []
        parts = [
            types.Part(function_call=types.FunctionCall(id=id, name=name, args=json.loads(text)))
            for id, name, text in calls
        ]
        yield LlmResponse(
            content=types.Content(role="model", parts=parts or [types.Part(text="Done.")]),
            finish_reason={None: "STOP", "length": "MAX_TOKENS"}.get(
                self.stop_reason, self.stop_reason
            ),
        )


def read_request(request):
    parts = [part for content in request.contents for part in content.parts]
    responses = [part.function_response for part in parts if part.function_response]
    return Request(
        tools={
            each.name: each.parameters_json_schema
            for group in request.config.tools or ()
            for each in group.function_declarations
        },
        instructions=request.config.system_instruction or "",
        results={each.id: json.dumps(each.response) for each in responses},
        images=[part.inline_data.data for each in responses for part in each.parts or ()],
    )


def confirmation_ids(events):
    """The id of the latest confirmation of each call."""
    calls = [call for event in events for call in event.get_function_calls()]
    return {c.args["originalFunctionCall"]["id"]: c.id for c in calls if c.name == CONFIRMATION}


def confirmations(replies):
    responses = [
        types.FunctionResponse(id=id, name=CONFIRMATION, response=reply)
        for id, reply in replies.items()
    ]
    return types.UserContent([types.Part(function_response=each) for each in responses])


def as_reply(action, value=None):
    field = {"approve": None, "edit": "arguments", "deny": "reason", "answer": "answer"}[action]
    return {"confirmed": action != "deny", "payload": field and {field: value}}


@attrs.define
class Driver(BaseDriver):
    """It also takes `build`, which makes the root agent from the model and the toolset."""

    is_resumable: bool = False
    build: object = lambda model, toolset: LlmAgent(name="agent", model=model, tools=[toolset])
    toolset_options: dict = attrs.Factory(dict)
    app_options: dict = attrs.Factory(dict)
    events: list = attrs.field(factory=list, init=False)  # Of every run.
    sent: list = attrs.field(factory=list, init=False)

    lacks = {
        "raw_text": "ADK gives a tool parsed arguments, and never their text.",
        "second_pause": "ADK asks for no confirmation from a call that it has resumed.",
    }

    def start(self):
        return self.send(types.UserContent("Hello."))

    def resume(self, decisions, *, again=False):
        before = self._path.with_suffix(".before")
        shutil.copy(*((before, self._path) if again else (self._path, before)))
        return self.reply({id: as_reply(*decision) for id, decision in decisions.items()})

    def reply(self, replies):
        """Answer the latest confirmation of each of these calls."""
        ids = confirmation_ids(self.session().events)
        return self.send(confirmations({ids[id]: reply for id, reply in replies.items()}))

    def session(self):
        service = SqliteSessionService(str(self._path))
        return asyncio.run(service.get_session(app_name="app", **self._ids))

    def send(self, message, until=lambda event: False):
        model = ScriptedLlm(script=self.script, stop_reason=self.stop_reason)
        events = asyncio.run(self._run(model, message, until))
        self.events += events
        self.sent += model.sent
        shown = [
            widget
            for event in events
            for widget in event.actions.render_ui_widgets or ()
            if widget.provider == "tool4py"
        ]
        metadata = [event.custom_metadata or {} for event in events]
        return Outcome(
            paused={w.id: w.payload for w in shown if w.id in confirmation_ids(events)},
            requests=list(map(read_request, model.sent)),
            artifacts={w.id: w.payload["artifact"] for w in shown if "artifact" in w.payload},
            progress=[
                m["tool4py_progress"]["message"] for m in metadata if "tool4py_progress" in m
            ],
        )

    async def _run(self, model, message, until):
        def toolkit_for(context):
            return self.toolkit(User(context.user_id))

        source = self.toolkit if isinstance(self.toolkit, Toolkit) else toolkit_for
        app = App(
            name="app",
            root_agent=self.build(model, Toolset(source, **self.toolset_options)),
            resumability_config=ResumabilityConfig(is_resumable=self.is_resumable),
            **self.app_options,
        )
        service = SqliteSessionService(str(self._path))
        events = []
        async with Runner(app=app, session_service=service, auto_create_session=True) as runner:
            stream = runner.run_async(new_message=message, **self._ids)
            async for event in stream:
                events.append(event)
                if until(event):
                    await stream.aclose()
                    break
        return events

    @property
    def _ids(self):
        return {"user_id": self.user.name, "session_id": self.conversation}

    @property
    def _path(self):
        return self.folder / f"adk-{self.conversation}.db"
