"""One suite for every adapter, run against the real frameworks."""

import asyncio
import functools
import threading
import time

import pytest

from tests.adapters.scenario import (
    DRIVERS,
    Refund,
    User,
    driver_class,
    paid,
    refund_toolkit,
    refunds,
    resume_in_new_process,
)
from tool4py import (
    Emitter,
    Hook,
    Image,
    Skill,
    Suspend,
    TicketError,
    TicketQueue,
    ToolError,
    Toolkit,
    WithArtifact,
    injected,
    tool,
)

PNG = bytes.fromhex(
    "89504e470d0a1a0a0000000d49484452000000010000000108060000001f15c489"
    "0000000d49444154789c6360000002000001e221bc330000000049454e44ae426082"
)
APPROVE_500_DENY_900 = {"call_500": ["approve"], "call_900": ["deny", "Too much."]}
ACTIVATE = ("switch", "reset_equipped_tools", '{"to_activate": ["billing"]}')


@pytest.fixture(params=DRIVERS)
def name(request):
    pytest.importorskip(DRIVERS[request.param])
    return request.param


@pytest.fixture
def lacks(name):
    return driver_class(name).lacks


@pytest.fixture
def make(name, tmp_path):
    return functools.partial(driver_class(name), folder=tmp_path)


def audit_trail(toolkit):
    tickets = TicketQueue(toolkit).sync.list(state=None)
    return sorted((t.data["cents"], [event.action for event in t.history]) for t in tickets)


def billing_toolkit(folder, **options):
    toolkit = Toolkit(meta_tools=True, store=folder / "calls.db")
    skill = Skill("billing", "Money matters", tools=[Refund(folder)], guide="Never refund twice.")
    toolkit.add(skill, active=False, **options)
    return toolkit


@pytest.mark.extended
def test_three_refunds_are_resumed_in_new_processes_and_paid_once(name, make, tmp_path):
    toolkit = refund_toolkit(tmp_path)
    first = make(toolkit, [refunds(50, 500, 900)])

    outcome = first.start()
    assert {id: (p["kind"], p["data"]) for id, p in outcome.paused.items()} == {
        "call_500": ("approval", {"cents": 500}),
        "call_900": ("approval", {"cents": 900}),
    }
    assert len(outcome.requests) == 1

    for again in (False, True):
        told = resume_in_new_process(name, first, APPROVE_500_DENY_900, again)
        assert "Refunded 50." in told["call_50"] and "Refunded 500." in told["call_500"]
        assert "Too much." in told["call_900"]
        assert paid(tmp_path) == [50, 500]
    assert audit_trail(toolkit) == [
        (500, ["requested", "approved", "finished"]),
        (900, ["requested", "denied"]),
    ]

    second = make(toolkit, first.script, conversation="second")
    assert set(second.start().paused) == {"call_500", "call_900"}
    assert not second.resume(APPROVE_500_DENY_900).paused
    assert paid(tmp_path) == [50, 50, 500, 500]
    assert toolkit.sync.pending() == []


def test_call_ids_that_are_reused_in_later_steps_and_runs_are_separate_calls(make, lacks, tmp_path):
    steps = 1 if "reused_ids" in lacks else 2
    driver = make(refund_toolkit(tmp_path), [refunds(50)] * steps + [[], refunds(50)])
    driver.start()
    assert paid(tmp_path) == [50] * steps
    driver.start()
    assert paid(tmp_path) == [50] * (steps + 1)


def test_an_approval_does_not_cover_a_later_call_with_the_same_id(make, lacks, tmp_path):
    toolkit = refund_toolkit(tmp_path)
    driver = make(toolkit, [refunds(500), refunds(500)])
    driver.start()
    outcome = driver.resume({"call_500": ["approve"]})
    assert paid(tmp_path) == [500]
    assert len(outcome.paused) == len(toolkit.sync.pending()) == ("reused_ids" not in lacks)


def test_the_model_gets_the_schemas_and_the_guides(make, tmp_path):
    toolkit = billing_toolkit(tmp_path)
    toolkit.activate("billing")
    [request] = make(toolkit, []).start().requests
    assert request.tools["refund"]["properties"] == {"cents": {"type": "integer"}}
    assert request.tools["refund"]["required"] == ["cents"]
    assert "Never refund twice." in request.instructions


def test_a_name_that_providers_refuse_gets_an_alias(make, tmp_path):
    toolkit = Toolkit()
    toolkit.add(Refund(tmp_path), name="shop.refund")
    [alias] = make(toolkit, []).start().requests[0].tools
    make(toolkit, [[("a", alias, '{"cents": 5}')]], conversation="second").start()
    assert paid(tmp_path) == [5]


def test_arguments_are_repaired_or_refused_in_our_words(make, tmp_path):
    calls = [
        ("quoted", "refund", '{"cents": "7"}'),
        ("misspelt", "refund", '{"cnets": 8}'),
        ("wrong", "refund", '{"cents": "many"}'),
    ]
    # No limit on retries ends the run, however often the model is wrong.
    script = [[(f"{id}{turn}", *rest) for id, *rest in calls] for turn in ("1", "2", "3", "")]
    told = make(refund_toolkit(tmp_path), script).start().results
    assert paid(tmp_path) == [7] * 4
    assert "Error (invalid_arguments)" in told["misspelt"] and "Did you mean" in told["misspelt"]
    assert "Error (invalid_arguments)" in told["wrong"]


def test_malformed_json_is_repaired_and_truncated_json_is_refused(make, lacks, tmp_path):
    if "raw_text" in lacks:
        pytest.skip(lacks["raw_text"])
    calls = [("comma", "refund", "{'cents': 7,}"), ("cut", "refund", '{"cents": 9')]
    told = make(refund_toolkit(tmp_path), [calls]).start().results
    assert paid(tmp_path) == [7]
    assert "Error (truncated_arguments)" in told["cut"]


def test_the_last_call_before_a_token_limit_does_not_run(make, lacks, tmp_path):
    if "stop_reason" in lacks:
        pytest.skip(lacks["stop_reason"])
    told = make(refund_toolkit(tmp_path), [refunds(7, 9)], stop_reason="length").start().results
    assert paid(tmp_path) == [7]
    assert "Error (truncated_arguments)" in told["call_9"]


def test_errors_reach_the_model_without_their_secrets(make):
    @tool
    def ship() -> None:
        """Ship it."""
        raise ToolError("There is no such order.", code="not_found")

    @tool
    def crash() -> None:
        """Fail."""
        raise RuntimeError("the password is hunter2")

    calls = [("a", "ship", "{}"), ("b", "crash", "{}")]
    told = make(Toolkit([ship, crash]), [calls]).start().results
    assert "Error (not_found): There is no such order." in told["a"]
    assert "Error (internal_error)" in told["b"] and "hunter2" not in told["b"]


def test_the_model_gets_the_image_and_only_the_host_gets_the_artifact(make):
    @tool
    def chart() -> WithArtifact[list]:
        """Draw a chart."""
        return WithArtifact(["Sales rose.", Image(PNG)], {"points": [31415]})

    outcome = make(Toolkit([chart]), [[("a", "chart", "{}")]]).start()
    assert "Sales rose." in outcome.results["a"] and "31415" not in outcome.results["a"]
    assert outcome.requests[-1].images == [PNG]
    assert outcome.artifacts == {"a": {"points": [31415]}}


def test_each_user_gets_their_own_fork(make, tmp_path):
    @tool
    def whoami(user: User = injected()) -> str:
        """Say who asks."""
        return f"You are {user.name}."

    toolkit = refund_toolkit(tmp_path)
    toolkit.add(whoami)

    def toolkit_for(user):
        return toolkit.fork(context=[user], scope=user.name)

    script = [[("a", "whoami", "{}")], refunds(500)]
    for each in ("ana", "bo"):
        outcome = make(toolkit_for, script, conversation=each, user=User(each)).start()
        assert f"You are {each}." in outcome.results["a"]
    assert [ticket.scope for ticket in TicketQueue(toolkit).sync.list()] == ["ana", "bo"]


def test_progress_reaches_the_stream(make, lacks):
    @tool
    def copy(progress: Emitter = injected()) -> str:
        """Copy the files."""
        progress.emit("Halfway", done=1, total=2)
        return "Copied."

    outcome = make(Toolkit([copy]), [[("a", "copy", "{}")]]).start()
    assert "Copied." in outcome.results["a"]
    assert outcome.progress == ([] if "progress" in lacks else ["Halfway"])


def test_a_group_is_switched_for_one_conversation_and_survives_a_resume(make, tmp_path):
    toolkit = billing_toolkit(tmp_path)
    script = [[ACTIVATE], refunds(500), refunds(50)]
    before, after = make(toolkit, script).start().requests
    assert "refund" not in before.tools and "Never refund twice." not in before.instructions
    assert "refund" in after.tools and "Never refund twice." in after.instructions

    assert toolkit.active == ()
    assert "refund" not in make(toolkit, [], conversation="second").start().requests[0].tools

    make(billing_toolkit(tmp_path), script).resume({"call_500": ["approve"]})
    assert paid(tmp_path) == [50, 500]


@pytest.mark.parametrize("locked", [False, True])
def test_a_tool_of_an_inactive_group_does_not_run(make, tmp_path, locked):
    outcome = make(billing_toolkit(tmp_path, locked=locked), [refunds(50)]).start()
    assert "Refunded" not in outcome.results["call_50"]
    assert paid(tmp_path) == []


def test_a_deferred_tool_is_listed_once_it_is_found(make, tmp_path):
    toolkit = Toolkit(meta_tools=True)
    toolkit.add(Refund(tmp_path), deferred=True)
    script = [[("a", "search_tools", '{"query": "refund"}')], refunds(50)]
    requests = make(toolkit, script).start().requests
    assert ["refund" in request.tools for request in requests] == [False, True, True]
    assert paid(tmp_path) == [50]


def test_a_tool_that_is_not_parallel_runs_alone_and_the_others_together(make):
    running, seen_by_write, both = [], [], threading.Barrier(2, timeout=20)

    @tool
    def read() -> None:
        """Read."""
        running.append("read")
        time.sleep(0.02)
        running.remove("read")

    @tool(parallel=False)
    def write() -> None:
        """Write."""
        running.append("write")
        for _ in range(2):
            seen_by_write.append(list(running))
            time.sleep(0.02)
        running.remove("write")

    @tool
    def meet() -> str:
        """Wait for another call."""
        both.wait()
        return "Met."

    names = ["read", "write", "write", "read"]
    script = [
        [(f"c{n}", name, "{}") for n, name in enumerate(names)],
        [("a", "meet", "{}"), ("b", "meet", "{}")],
    ]
    told = make(Toolkit([read, write, meet]), script).start().results
    assert seen_by_write == [["write"]] * 4
    assert "Met." in told["a"] and "Met." in told["b"]


def test_an_async_tool_runs_on_asyncio(make):
    @tool
    async def nap() -> str:
        """Sleep a little."""
        await asyncio.sleep(0)
        return "Rested."

    toolkit = Toolkit([nap], backend="asyncio")
    assert "Rested." in make(toolkit, [[("a", "nap", "{}")]]).start().results["a"]


def test_an_edit_is_validated_recorded_and_told_to_the_model(make, lacks, tmp_path):
    if "edits" in lacks:
        pytest.skip(lacks["edits"])
    toolkit = refund_toolkit(tmp_path)
    driver = make(toolkit, [refunds(900)])
    driver.start()

    if "second_pause" not in lacks:
        refused = driver.resume({"call_900": ["edit", {"cents": "some"}]})
        assert "cents" in refused.paused["call_900"]["problem"] and paid(tmp_path) == []

    told = driver.resume({"call_900": ["edit", {"cents": 300}]}).results
    assert "cents to 300 from 900" in told["call_900"] and paid(tmp_path) == [300]
    [ticket] = TicketQueue(toolkit).sync.list(state=None)
    assert (ticket.data, ticket.approved_arguments) == ({"cents": 900}, {"cents": 300})


@pytest.mark.parametrize("requires_approval", [False, True])
def test_a_suspended_call_pauses_the_run_until_it_is_answered(make, lacks, requires_approval):
    @tool(requires_approval=requires_approval)
    def ask() -> str:
        """Ask the user."""
        raise Suspend("question", "Which size?")

    toolkit = Toolkit([ask])
    driver = make(toolkit, [[("a", "ask", "{}")]])
    outcome = driver.start()
    if requires_approval:
        outcome = driver.resume({"a": ["approve"]})
    if requires_approval and "second_pause" in lacks:
        assert "Error (denied)" in outcome.results["a"]
    else:
        pause = outcome.paused["a"]
        assert (pause["kind"], pause["data"]) == ("question", "Which size?")
        assert "Large" in driver.resume({"a": ["answer", "Large"]}).results["a"]
        assert toolkit.sync.result(pause["ticket"]).text == "Large"
    assert toolkit.sync.pending() == []


def test_the_model_is_told_of_a_decision_that_was_made_first_elsewhere(make, tmp_path):
    toolkit = refund_toolkit(tmp_path)
    driver = make(toolkit, [refunds(500, 900)])
    paused = driver.start().paused
    toolkit.sync.deny(paused["call_500"]["ticket"], "No receipt.")
    toolkit.sync.approve(paused["call_900"]["ticket"])

    told = driver.resume(APPROVE_500_DENY_900).results
    assert "No receipt." in told["call_500"] and "Refunded 900." in told["call_900"]
    assert paid(tmp_path) == [900]


def test_an_approval_that_a_hook_postpones_is_asked_for_again(make, lacks, tmp_path):
    class Limit(Hook):
        is_reached = False

        def before_call(self, call, params):
            if self.is_reached:
                raise ToolError("Too many refunds.", retryable=True)

    toolkit = refund_toolkit(tmp_path, hooks=[limit := Limit()])
    driver = make(toolkit, [refunds(500)])
    driver.start()
    limit.is_reached = True
    outcome = driver.resume({"call_500": ["approve"]})
    assert paid(tmp_path) == []
    if "second_pause" in lacks:
        assert "Too many refunds." in outcome.results["call_500"]
    else:
        assert outcome.paused["call_500"]["problem"] == "Too many refunds."
        limit.is_reached = False
        driver.resume({"call_500": ["approve"]})
        assert paid(tmp_path) == [500]
    assert toolkit.sync.pending() == []


def test_a_resume_on_a_store_that_lacks_the_ticket_runs_nothing(make, tmp_path):
    script = [refunds(50, 500)]
    make(Toolkit([Refund(tmp_path)]), script).start()
    with pytest.raises(Exception, match="the same store=") as raised:
        make(Toolkit([Refund(tmp_path)]), script).resume({"call_500": ["approve"]})
    assert TicketError in (type(raised.value), type(raised.value.__cause__))
    assert paid(tmp_path) == [50]
