"""What `assemble` takes, and the responses that it gives."""

import json

import pytest

from tests.agent.conftest import provider  # noqa: F401
from tests.dialects.sdks import require_sdks
from tests.dialects.streams import STREAMED, THIRTY, call, candidate, chunk, end, event
from tool4py import DefinitionError, assemble, read_calls
from tool4py.extend import read_stop_reason

APIS = {"openai-chat": "openai", "anthropic-messages": "anthropic", "bedrock-converse": "bedrock"}


def sdk_streams(dialect, url):
    """Each way in which the official SDK streams a reply."""
    require_sdks()
    import anthropic
    import openai
    from google import genai

    said = [{"role": "user", "content": "Hi"}]
    if dialect == "gemini":
        with genai.Client(api_key="k", http_options={"base_url": url}) as client:
            yield client.models.generate_content_stream(model="m", contents="Hi")
        return
    make = anthropic.Anthropic if dialect == "anthropic" else openai.OpenAI
    with make(base_url=url, api_key="k") as client:
        if dialect == "anthropic":
            api, request = client.messages, {"messages": said, "max_tokens": 9}
        elif dialect == "openai":
            api, request = client.chat.completions, {"messages": said}
        else:
            api, request = client.responses, {"input": said}
        yield api.create(model="m", stream=True, **request)
        with api.stream(model="m", **request) as events:
            yield events


def calls_in(chunks, dialect):
    calls = read_calls(assemble(chunks, dialect), dialect)
    assert not any(each.truncated for each in calls)
    return [
        {"id": c.id, "name": c.name, "arguments": json.loads(a) if isinstance(a, str) else a}
        for c in calls
        for a in [c.arguments]
    ]


def test_every_recorded_stream_gives_its_calls(corpus, provider):  # noqa: F811
    streamed = {k: v for k, v in corpus.json("wire/expected.json").items() if v["streamed"]}
    assert len(streamed) >= 8
    for name, row in streamed.items():
        dialect = APIS.get(row["api"], row["api"])
        body = (corpus.folder / "wire" / name).read_bytes()
        lines = [line[6:] for line in body.splitlines() if line.startswith(b"data: {")]
        chunks = json.loads(body) if dialect == "bedrock" else list(map(json.loads, lines))
        assert calls_in(chunks, dialect) == row.get("tool_calls", []), name
        for other in set(STREAMED) - {dialect} if "error" not in name else ():
            with pytest.raises(DefinitionError, match="not the chunks"):
                assemble(chunks, other)
        if "error" in name:
            assert read_stop_reason(assemble(chunks, dialect), dialect) == "error"
        elif dialect != "bedrock":  # boto3 gives dicts.
            provider.replies[:] = [(body, 200, None)] * 2
            for stream in sdk_streams(dialect, provider.url):
                objects = list(stream)
                assert calls_in(objects, dialect) == row["tool_calls"], name
                dumps = [each.model_dump(warnings=False) for each in objects]
                assert calls_in(dumps, dialect) == row["tool_calls"], name


@pytest.mark.parametrize("dialect", STREAMED)
def test_what_is_not_a_stream_is_refused(dialect):
    async def stream():
        yield {}

    for wrong in ({}, "data: {}", stream(), None, ["{}"], [b"{}"], [{}], [object()]):
        with pytest.raises(DefinitionError):
            assemble(wrong, dialect)
    assert read_stop_reason(assemble([], dialect), dialect) == "incomplete_stream"


def test_mcp_has_no_stream():
    with pytest.raises(DefinitionError, match="does not stream"):
        assemble([], "mcp")


def message(*chunks):
    return assemble([*chunks, chunk("stop")], "openai")["choices"][0]["message"]


def test_reasoning_details_that_share_an_index_are_one_block():
    def detail(index, **fields):
        return {"type": "reasoning.text", "index": index, "format": "claude", **fields}

    secrets = [{"type": "reasoning.encrypted", "index": 0, "data": data} for data in "xy"]
    pieces = [detail(0, text="So ", signature=""), detail(1, text="Other"), detail(0, text="it is")]
    pieces += [detail(0, text=None, signature="sig"), *secrets]
    assert message(*(chunk(reasoning_details=[each]) for each in pieces))["reasoning_details"] == [
        detail(0, text="So it is", signature="sig"),
        detail(1, text="Other"),
        *secrets,
    ]


def test_a_chat_messages_other_fields_are_kept():
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]}
    assert message(chunk(content="\ud83d"), chunk(content="\ude00"))["content"] == "😀"
    assert message(
        chunk(role="assistant", content=[thinking], annotations=[1]),
        chunk(role="assistant", content="A", annotations=[2], function_call={"arguments": "{"}),
        chunk(content=[{"type": "text", "text": "B"}], function_call={"arguments": "}"}),
    ) == {
        "role": "assistant",
        "content": [thinking, {"type": "text", "text": "AB"}],
        "annotations": [1, 2],
        "function_call": {"arguments": "{}"},
    }


@pytest.mark.parametrize("dialect", ["anthropic", "bedrock"])
@pytest.mark.parametrize(
    "text", ['{"a": 0.10000000000000000001}', '{"a": 1, "a": 2}', "{'a': 1}", '{"a": NaN}', "[1]"]
)
def test_text_that_no_object_stands_for_reaches_the_toolkit_as_it_was_sent(dialect, text):
    response = assemble(call(dialect, 0, "a", "f", text) + end(dialect), dialect)
    assert read_calls(response, dialect)[0].arguments == text
    assert json.dumps({"INVALID_JSON": text}) in json.dumps(response)


def test_an_assembled_bedrock_message_is_one_that_boto3_would_send():
    require_sdks()
    from botocore.session import Session
    from botocore.validate import validate_parameters

    def added(index, **delta):
        return {"contentBlockDelta": {"contentBlockIndex": index, "delta": delta}}

    chunks = [added(0, reasoningContent={key: "a"}) for key in ("text", "text", "signature")]
    chunks += [added(1, reasoningContent={"redactedContent": b"x"}), added(2, text="\n")]
    chunks += [added(3, text="See"), added(3, citation={"title": "T"})]
    chunks += call("bedrock", 4, "a", "purge", THIRTY) + end("bedrock")
    sent = assemble(chunks, "bedrock")["output"]["message"]
    assert sent["content"] == [
        {"reasoningContent": {"reasoningText": {"text": "aa", "signature": "a"}}},
        {"reasoningContent": {"redactedContent": b"x"}},
        {"citationsContent": {"content": [{"text": "See"}], "citations": [{"title": "T"}]}},
        {"toolUse": {"toolUseId": "a", "name": "purge", "input": {"keep_days": 30}}},
    ]
    shape = Session().get_service_model("bedrock-runtime").operation_model("Converse").input_shape
    validate_parameters({"modelId": "m", "messages": [sent]}, shape)


def test_geminis_text_is_joined_but_a_signature_stays_on_its_part():
    signed = {"text": "", "thoughtSignature": "c2ln"}
    parts = [{"text": "Hm", "thought": True}, {"text": "A"}, {"text": "B"}, signed]
    response = assemble([*map(candidate, parts), *end("gemini")], "gemini")
    assert response["candidates"][0]["content"]["parts"] == [parts[0], {"text": "AB"}, signed]
    blocked = {"promptFeedback": {"blockReason": "SAFETY"}}
    assert read_stop_reason(assemble([blocked], "gemini"), "gemini") == "SAFETY"


def test_the_text_of_a_response_that_was_cut_is_kept():
    begun = {"type": "message", "role": "assistant", "content": []}
    chunks = [event("output_item.added", item=begun), event("output_text.delta", delta="Hal")]
    for sent in (chunks, chunks[1:]):
        [said] = assemble(sent, "openai-responses")["output"]
        assert said["content"][0]["text"] == "Hal"
