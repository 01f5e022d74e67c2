"""What is particular to the OpenAI Agents SDK. The rest is in the shared suite."""

import asyncio
import http.server
import json
import subprocess
import sys
import threading
from decimal import Decimal
from pathlib import Path

import pytest

from tests.adapters.scenario import Refund, User, paid, refund_toolkit, refunds
from tests.adapters.test_frameworks import ACTIVATE, PNG, audit_trail, billing_toolkit
from tool4py import (
    Audio,
    DefinitionError,
    File,
    Image,
    SchemaTool,
    Suspend,
    Toolkit,
    injected,
    tool,
)

agents = pytest.importorskip("agents")

from agents import Agent, RunContextWrapper, Runner, RunState  # noqa: E402

from tests.adapters.drivers.openai_agents import model_for, requests_to  # noqa: E402
from tool4py.adapters.openai_agents import as_tools, pauses, with_guides  # noqa: E402

APPROVED, DENIED = ["requested", "approved", "finished"], ["requested", "denied"]


def clerk(toolkit, *script, name="Clerk", **options):
    return Agent(name, tools=as_tools(toolkit), model=model_for(script), **options)


def told(agent):
    return requests_to(agent.model)[-1].results


async def awaited(agent, input, **options):
    return await Runner.run(agent, input, **options)


async def streamed(agent, input, **options):
    result = Runner.run_streamed(agent, input, **options)
    async for _ in result.stream_events():
        pass
    return result


def start(agent, run=awaited, **options):
    return asyncio.run(run(agent, "Hello.", **options))


def resume(agent, result, approve=(), reject=(), always=False, run=awaited, **options):
    """Decide by call id, in a state that has been through JSON."""

    async def main():
        state = await RunState.from_string(agent, result.to_state().to_string())
        for item in state.get_interruptions():
            if item.call_id in approve:
                state.approve(item, always)
            if item.call_id in reject:
                state.reject(item, always, rejection_message="Too much.")
        return await run(agent, state, **options)

    return asyncio.run(main())


@pytest.fixture
def toolkit(tmp_path):
    return refund_toolkit(tmp_path)


@tool
def ask() -> str:
    """Ask the user."""
    raise Suspend("question", "Which size?")


@pytest.mark.parametrize("run", [awaited, streamed])
def test_decisions_may_come_one_at_a_time(toolkit, tmp_path, run):
    agent = clerk(toolkit, refunds(50, 500, 900))
    result = resume(agent, start(agent, run), reject=["call_900"], run=run)
    assert list(pauses(result)) == [item.call_id for item in result.interruptions] == ["call_500"]

    assert pauses(resume(agent, result, approve=["call_500"], run=run)) == {}
    assert paid(tmp_path) == [50, 500] and "Error (denied)" in told(agent)["call_900"]
    assert audit_trail(toolkit) == [(500, APPROVED), (900, DENIED)]
    assert "tool4py" not in json.dumps(agent.model.calls[-1].input)


def test_a_rejection_is_recorded_although_the_model_is_not_asked_again(toolkit):
    agent = clerk(toolkit, refunds(500, 900), tool_use_behavior="stop_on_first_tool")
    state = Runner.run_sync(agent, "Hello.").to_state()
    first, second = state.get_interruptions()
    state.approve(first)
    state.reject(second)
    assert Runner.run_sync(agent, state, context={"new": 1}).final_output == "Refunded 500."
    assert audit_trail(toolkit) == [(500, APPROVED), (900, DENIED)]


def test_always_approve_gives_each_call_a_ticket_and_ends_with_the_run(toolkit, tmp_path):
    agent = clerk(toolkit, refunds(500), refunds(600), [], refunds(700))
    assert not resume(agent, start(agent), approve=["call_500"], always=True).interruptions
    assert audit_trail(toolkit) == [(500, APPROVED), (600, APPROVED)]
    assert start(agent).interruptions and paid(tmp_path) == [500, 600]


def test_a_rejection_overrides_always_approve(toolkit, tmp_path):
    agent = clerk(toolkit, refunds(500, 900))
    state = start(agent).to_state()
    first, second = state.get_interruptions()
    state.approve(first, always_approve=True)
    state.reject(second)
    Runner.run_sync(agent, state)
    assert paid(tmp_path) == [500] and audit_trail(toolkit) == [(500, APPROVED), (900, DENIED)]


def test_always_reject_denies_every_ticket_of_the_tool(toolkit, tmp_path):
    agent = clerk(toolkit, refunds(500, 900), refunds(600))
    assert not resume(agent, start(agent), reject=["call_500"], always=True).interruptions
    assert paid(tmp_path) == [] and audit_trail(toolkit) == [(500, DENIED), (900, DENIED)]


def test_turning_off_the_sdks_pause_approves_nothing(toolkit, tmp_path):
    agent = clerk(toolkit, refunds(50, 500))
    agent.tools[0].needs_approval = False
    start(agent)
    assert paid(tmp_path) == [50] and audit_trail(toolkit) == [(500, DENIED)]


def test_an_edit_is_made_on_the_ticket(toolkit, tmp_path):
    agent = clerk(toolkit, refunds(900))
    result = start(agent)
    toolkit.sync.approve(pauses(result)["call_900"]["ticket"], arguments={"cents": 300})
    resume(agent, result, approve=["call_900"])
    assert paid(tmp_path) == [300] and "cents to 300 from 900" in told(agent)["call_900"]


def test_a_question_that_is_approved_with_no_answer_is_denied():
    toolkit = Toolkit([ask])
    agent = clerk(toolkit, [("a", "ask", "{}")], [("b", "ask", "{}")])
    resume(agent, start(agent), approve=["a"], always=True)
    assert all("Error (denied)" in told(agent)[id] for id in "ab")
    assert toolkit.sync.pending() == []


@pytest.mark.parametrize("text", ["{'cents': 500}", '{"cents": 500,}'])
def test_approving_malformed_arguments_does_not_approve_the_repaired_call(toolkit, tmp_path, text):
    agent = clerk(toolkit, [("a", "refund", text)])
    result = start(agent)
    assert result.interruptions and pauses(result) == {}
    resume(agent, result, approve=["a"])
    assert "not a JSON object" in told(agent)["a"]
    assert paid(tmp_path) == [] and audit_trail(toolkit) == [(500, DENIED)]


def test_the_toolkit_reads_the_models_own_text():
    @tool
    def pay(amount: Decimal) -> str:
        """Pay."""
        return f"Paid {amount}."

    exact = ("exact", "pay", '{"amount": 1.123456789012345678}')
    twice = ("twice", "pay", '{"amount": 1, "amount": 2}')
    agent = clerk(Toolkit([pay]), [exact, twice], [], [("parsed", "pay", '{"amount": 2.5}')])
    start(agent)
    assert told(agent)["exact"] == "Paid 1.123456789012345678."
    assert "Error (invalid_arguments)" in told(agent)["twice"]
    start(agent, run_config=agents.RunConfig(trace_include_sensitive_data=False))
    assert told(agent)["parsed"] == "Paid 2.5."


def test_a_call_that_repeats_an_id_of_the_run_is_not_made(toolkit, tmp_path):
    start(clerk(toolkit, refunds(50), refunds(50)))
    agent = clerk(toolkit, refunds(500), [("call_500", "refund", '{"cents": 900}')])
    with pytest.raises(agents.ModelBehaviorError, match="reused"):
        resume(agent, start(agent), approve=["call_500"])
    assert paid(tmp_path) == [50, 500] and toolkit.sync.pending() == []


def test_a_waiting_call_is_settled_after_its_group_is_switched_off(tmp_path):
    toolkit = billing_toolkit(tmp_path)
    off = ("off", "reset_equipped_tools", '{"to_activate": []}')
    agent = clerk(toolkit, [ACTIVATE], [*refunds(500, 900), off])
    resume(agent, start(agent), approve=["call_500"], reject=["call_900"])
    assert audit_trail(toolkit) == [(500, APPROVED), (900, DENIED)]
    assert "refund" not in requests_to(agent.model)[-1].tools


def test_other_tools_and_toolkits_work_beside_ours(toolkit, tmp_path):
    @agents.function_tool(needs_approval=True)
    def greet() -> str:
        return "Hello."

    other = Toolkit([ask])
    agent = clerk(toolkit, [*refunds(500), ("a", "greet", "{}"), ("b", "ask", "{}")])
    agent.tools += [greet, *as_tools(other)]
    result = start(agent)
    assert set(pauses(result)) == {"call_500", "b"}
    resume(agent, result, approve=["call_500", "a"], reject=["b"])
    assert told(agent)["a"] == "Hello." and paid(tmp_path) == [500] and other.sync.pending() == []


def test_approvals_work_on_both_sides_of_a_handoff(toolkit):
    second = clerk(toolkit, refunds(600, 900), name="Billing")
    handoff = [("h", "transfer_to_billing", "{}")]
    first = clerk(toolkit, refunds(500), handoff, handoffs=[agents.handoff(second)])
    result = resume(first, start(first), approve=["call_500"])
    assert set(pauses(result)) == {"call_600", "call_900"}
    resume(first, result, approve=["call_600"], reject=["call_900"])
    assert audit_trail(toolkit) == [(500, APPROVED), (600, APPROVED), (900, DENIED)]


def test_approvals_work_in_an_agent_that_runs_as_a_tool(toolkit, tmp_path):
    inner = clerk(toolkit, refunds(50, 500, 900), [], name="Billing")
    model = model_for([[("a", "billing", '{"input": "Refund it."}')], []])
    outer = Agent("Clerk", tools=[inner.as_tool("billing", "Refunds")], model=model)
    result = start(outer)
    for _ in range(2):
        assert not resume(outer, result, approve=["call_500"], reject=["call_900"]).interruptions
    assert paid(tmp_path) == [50, 500] and audit_trail(toolkit) == [(500, APPROVED), (900, DENIED)]


def test_concurrent_runs_of_one_agent_see_only_their_own_tools_and_guides(tmp_path):
    toolkit, both = billing_toolkit(tmp_path, locked=True), asyncio.Barrier(2)

    async def toolkit_for(run):
        await both.wait()
        fork = toolkit.fork(scope=run.context.name)
        if run.context.name == "ana":
            fork.activate("billing")
        return fork

    agent = Agent("Clerk", tools=as_tools(toolkit_for, declared=toolkit), model=model_for([[]]))
    agent.instructions = with_guides(lambda run, agent: f"Serve {run.context.name}.")

    async def main():
        runs = [Runner.run(agent, "Hello.", context=User(name)) for name in ("ana", "bo")]
        await asyncio.wait_for(asyncio.gather(*runs), 20)

    asyncio.run(main())
    ana, bo = sorted(requests_to(agent.model), key=lambda request: request.instructions)
    assert "refund" in ana.tools and "Never refund twice." in ana.instructions
    assert "refund" not in bo.tools and "Never refund twice." not in bo.instructions


def test_a_fork_with_another_schema_needs_its_own_agent(toolkit):
    fork = toolkit.fork()
    fork.restrict("refund", {"cents": [5]})
    agent = Agent("Clerk", tools=as_tools(lambda run: fork, declared=toolkit), model=model_for([]))
    with pytest.raises(DefinitionError, match=r"agent\.clone"):
        start(agent)
    start(agent.clone(tools=as_tools(fork)))
    [request] = requests_to(agent.model)
    assert "enum" in request.tools["refund"]["properties"]["cents"]


def test_a_function_needs_the_declared_toolkit(toolkit):
    with pytest.raises(DefinitionError, match="declared=toolkit"):
        as_tools(lambda run: toolkit)


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("tool_input_guardrails", [agents.tool_input_guardrail(lambda data: None)]),
        ("timeout_seconds", 5),
        ("defer_loading", True),
        ("name", "repay"),
    ],
)
def test_a_setting_that_would_not_hold_is_refused(toolkit, tmp_path, setting, value):
    agent = clerk(toolkit, refunds(50))
    setattr(agent.tools[0], setting, value)
    with pytest.raises(DefinitionError, match="the SDK"):
        start(agent)
    assert paid(tmp_path) == []


def test_replacing_is_enabled_is_explained(toolkit, tmp_path):
    agent = clerk(toolkit, refunds(50))
    agent.tools[0].is_enabled = lambda run, agent: True
    with pytest.raises(agents.UserError, match="is_enabled of 'refund' was replaced"):
        start(agent)
    assert paid(tmp_path) == []


def test_the_wrapper_and_the_context_are_injected():
    @tool
    def whoami(run: RunContextWrapper[User] = injected(), user: User = injected()) -> str:
        """Say who asks."""
        return f"{run.context.name} is {user.name}."

    agent = clerk(Toolkit([whoami]), [("a", "whoami", "{}")])
    start(agent, context=User("ana"))
    assert told(agent)["a"] == "ana is ana."


def test_each_schema_keeps_its_strict_flag(toolkit):
    toolkit.add(SchemaTool("tag", "Tag it.", {"type": "object", "additionalProperties": True}))
    written = [
        (s["parameters"], s["strict"]) for s in toolkit.schemas("openai-responses", strict=True)
    ]
    assert [(t.params_json_schema, t.strict_json_schema) for t in as_tools(toolkit)] == written
    assert [strict for _, strict in written] == [True, False]


def test_the_real_client_sends_schemas_results_and_media(tmp_path):
    @tool
    def report() -> list:
        """Write a report."""
        return [Image(PNG), File(b"%PDF-1", media_type="application/pdf"), Audio(b"x", "audio/wav")]

    bodies = []
    calls = [
        {"type": "function_call", "call_id": id, "name": name, "arguments": arguments}
        for id, name, arguments in [*refunds(500), ("a", "report", "{}")]
    ]
    text = {"type": "output_text", "text": "Done.", "annotations": []}
    done = {"type": "message", "id": "m", "role": "assistant", "status": "completed"}
    outputs = [calls, [{**done, "content": [text]}]]

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"id": "r", "output": outputs.pop(0)}).encode())

    async def main(url):
        from openai import AsyncOpenAI

        async with AsyncOpenAI(base_url=url, api_key="not-a-real-key", max_retries=0) as client:
            tools = as_tools(Toolkit([Refund(tmp_path), report]))
            agent = Agent("Clerk", tools=tools, model=agents.OpenAIResponsesModel("mock", client))
            state = (await Runner.run(agent, "Hello.")).to_state()
            state.approve(*state.get_interruptions())
            return await Runner.run(agent, state)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            result = asyncio.run(main(f"http://127.0.0.1:{server.server_port}"))
        finally:
            server.shutdown()
    assert result.final_output == "Done." and all(each["strict"] for each in bodies[0]["tools"])
    sent = {item["call_id"]: item["output"] for item in bodies[1]["input"] if "output" in item}
    assert sent["call_500"] == "Refunded 500."
    assert [part["type"] for part in sent["a"]][-3:] == ["input_image", "input_file", "input_text"]


def python(*arguments):
    root = Path(__file__).parents[2]
    return subprocess.run([sys.executable, *arguments], cwd=root, capture_output=True, text=True)


def test_the_sample_runs():
    assert python("samples/frameworks/with_openai_agents.py").stdout.splitlines() == [
        "Approving refund.",
        "Paying 500 cents.",
        "Your refund is on its way.",
    ]
