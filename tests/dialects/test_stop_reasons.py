"""A call runs only after a stop reason that is known to be good, and only if it is ours."""

import typing

import pytest

from tests.dialects.sdks import require_sdks
from tests.dialects.streams import STREAMED, THIRTY, call, end, item, run
from tool4py import DefinitionError, Toolkit, ToolResult, assemble, read_calls, tool, write_results

BOTH = [("purge", 30), ("purge_logs", 30)]
LIMITS = {"length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"}
GOOD = {"stop", "tool_calls", "function_call", "end_turn", "stop_sequence", "tool_use"}
GOOD |= {"pause_turn", "compaction", "completed"}


def two_calls(dialect, reason):
    first, second = (
        call(dialect, 0, "a", "purge", THIRTY),
        call(dialect, 1, "b", "purge_logs", THIRTY),
    )
    return first + second + end(dialect, reason)


def words(hint):
    return [hint] if isinstance(hint, str) else [w for a in typing.get_args(hint) for w in words(a)]


def sdk_reasons(dialect):
    require_sdks()
    from anthropic.types.beta import BetaStopReason
    from botocore.session import Session
    from google.genai.types import FinishReason
    from openai.types.chat.chat_completion import Choice
    from openai.types.responses.response import IncompleteDetails

    if dialect == "bedrock":
        return Session().get_service_model("bedrock-runtime").shape_for("StopReason").enum
    return {
        "openai": words(Choice.model_fields["finish_reason"].annotation),
        "openai-responses": words(IncompleteDetails.model_fields["reason"].annotation),
        "anthropic": words(BetaStopReason),
        "gemini": [reason.value for reason in FinishReason],
    }[dialect]


@pytest.mark.parametrize("dialect", STREAMED)
def test_each_reason_in_the_sdks_own_list(dialect):
    reasons = sdk_reasons(dialect)
    assert len(reasons) >= 2
    for reason in reasons:
        word = reason.lower()
        expected = BOTH if word in GOOD else BOTH[:1] if word in LIMITS else []
        assert run(two_calls(dialect, reason), dialect) == expected, reason


@pytest.mark.parametrize("reason", ["eos", "end_turn", "STOP", "tool-calls", "eos_token"])
def test_the_ordinary_words_of_compatible_servers_are_good(reason):
    assert run(two_calls("openai", reason), "openai") == BOTH


@pytest.mark.parametrize("reason", ["network_error", "error", "abort", "all_good"])
def test_another_word_is_good_only_if_the_host_says_so_and_the_error_says_how(reason):
    chunks = two_calls("openai", reason)
    assert run(chunks, "openai") == []
    assert run(chunks, "openai", good_stop_reasons=[reason]) == BOTH
    [result, _] = Toolkit([purge]).sync.respond(assemble(chunks, "openai"), "openai").results
    assert "did not run" in result.text and f'good_stop_reasons=["{reason}"]' in result.text
    with pytest.raises(DefinitionError, match="takes a list"):
        run(chunks, "openai", good_stop_reasons=reason)


def test_a_broken_stream_cannot_be_declared_good():
    chunks = call("openai", 0, "a", "purge", THIRTY)
    assert run(chunks, "openai", good_stop_reasons=["incomplete_stream"]) == []


@pytest.mark.parametrize("status", ["failed", "cancelled", "in_progress", "queued"])
def test_no_call_runs_from_a_response_that_did_not_complete(status):
    [read] = read_calls({"output": [item(THIRTY)], "status": status}, "openai-responses")
    assert read.truncated


def test_a_token_limit_does_not_hide_that_a_response_failed():
    response = {"status": "failed", "incomplete_details": {"reason": "max_output_tokens"}}
    calls = read_calls({**response, "output": [item(THIRTY)] * 2}, "openai-responses")
    assert all(each.truncated for each in calls)


@pytest.mark.parametrize(
    ("dialect", "word"), [("openai", "null"), ("gemini", "FINISH_REASON_UNSPECIFIED")]
)
def test_a_word_for_no_reason_yet_neither_spoils_nor_ends_a_stream(dialect, word):
    assert run(end(dialect, word) + two_calls(dialect, None), dialect) == BOTH
    assert run(two_calls(dialect, word), dialect) == []


@pytest.mark.parametrize(
    ("native", "ran"), [("STOP", BOTH), ("max_output_tokens", BOTH[:1]), ("RECITATION", [])]
)
def test_a_gateways_good_reason_does_not_hide_the_providers_own(native, ran):
    chunks = two_calls("openai", "tool_calls")
    chunks[-1]["choices"][0]["native_finish_reason"] = native
    assert run(chunks, "openai") == ran


@tool
def purge(keep_days: int = 0) -> str:
    return "Purged."


def test_a_call_in_one_of_the_providers_groups_is_not_ours():
    use = {"type": "tool_use", "id": "a", "name": "purge", "input": {}, "toolset_name": "browser"}
    turn = Toolkit([purge]).sync.respond({"role": "assistant", "content": [use]}, "anthropic")
    assert turn.results[0].error.code == "unknown_tool"
    assert turn.messages[0]["content"][0]["toolset_name"] == "browser"
    turn = Toolkit([purge]).sync.respond(
        {"output": [item("{}", namespace="crm")]}, "openai-responses"
    )
    assert turn.results[0].error.code == "unknown_tool"
    assert turn.messages[0]["namespace"] == "crm"


def test_the_caller_is_echoed_on_the_result_also_after_an_approval(tmp_path):
    @tool(requires_approval=True)
    def pay() -> str:
        return "Paid."

    caller = {"type": "program", "caller_id": "p1"}
    response = {"output": [item("{}", caller=caller), item("{}", "b", "pay", caller=caller)]}
    toolkit = Toolkit([purge, pay], store=tmp_path / "store.db")
    first, second = toolkit.sync.respond(response, "openai-responses").results
    later = Toolkit([pay], store=tmp_path / "store.db").sync.approve(second.suspension.ticket)
    written = write_results([ToolResult.from_dict(first.to_dict()), later], "openai-responses")
    assert [(each["output"], each["caller"]) for each in written] == [
        ("Purged.", caller),
        ("Paid.", caller),
    ]


@pytest.mark.parametrize(
    ("dialect", "message"),
    [
        ("openai", {"type": "ai", "tool_calls": [{"name": "purge", "args": {}, "id": "a"}]}),
        ("openai", {"role": "assistant", "tool_calls": [{"tool_name": "purge", "id": "a"}]}),
        ("openai", {"role": "assistant", "tool_calls": [{"function": "purge"}]}),
        ("openai", {"role": "assistant", "tool_calls": [{"id": "a", "tool": "purge"}]}),
        ("openai", {"role": "assistant", "parts": [{"type": "tool-purge", "input": {}}]}),
        ("gemini", {"content": "", "additional_kwargs": {}, "usage_metadata": {}}),
        ("anthropic", {"content": [{"type": "tool_use", "name": "a"}], "additional_kwargs": {}}),
        ("anthropic", {"role": "assistant", "content": [{"type": "tool_call", "name": "purge"}]}),
    ],
)
def test_another_librarys_message_is_refused(dialect, message):
    with pytest.raises(DefinitionError, match="expects"):
        read_calls(message, dialect)
