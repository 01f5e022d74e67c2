"""A server's tools are ordinary tools, and pass on what the caller has."""

import json

import pytest
from mcp.client.oauth import BearerAuth
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tool4py import SchemaTool, ToolCall, ToolError, Toolkit
from tool4py.extend import Approval, run_remote_call
from tool4py.mcp import connect
from tool4py.otel import TracingHook

pytestmark = pytest.mark.anyio


@pytest.fixture
async def write(web):
    async with connect(web.url) as skill:
        yield skill.tools[0]


async def test_a_renamed_tool_sends_its_own_name_its_presets_and_nulls(write, web):
    write.name = "save"
    toolkit = Toolkit()
    toolkit.add(write, prefix="db_", presets={"key": "sk-0123456789"})
    sent = json.loads((await toolkit.call("db_save", {"note": None})).text)
    assert isinstance(write, SchemaTool)
    assert (sent["name"], sent["arguments"]) == ("write", {"note": None, "key": "[redacted]"})
    assert web.calls == [{"note": None, "key": "sk-0123456789"}]


async def test_a_tool_can_be_called_directly_or_have_its_handler_wrapped(write, web):
    assert await write.execute({"reply": {"structuredContent": {"n": 1}}}) == {"n": 1}
    with pytest.raises(ToolError, match="may have happened"):
        await write.execute({"act": "die"})
    send = write.handler
    write.handler = lambda params: send({**params, "wrapped": True})
    assert (await Toolkit([write]).call("write")).ok
    assert web.calls[-1] == {"wrapped": True}


async def test_on_a_worker_an_approval_holds_only_for_what_was_shown(write, web):
    write.requires_approval = True
    call, approval = ToolCall("write", {"n": 2}), Approval({"n": 1})
    outcome = await run_remote_call(Toolkit([write]), call, approval=approval)
    assert (outcome.result.error.code, web.calls) == ("stale_approval", [])


async def test_the_server_gets_the_calls_trace(write):
    spans, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    toolkit = Toolkit([write], hooks=[TracingHook(tracer_provider=provider)])
    meta = json.loads((await toolkit.call("write")).text)["_meta"]
    [span] = spans.get_finished_spans()
    assert f"{span.context.trace_id:032x}" in meta["traceparent"]


async def test_auth_signs_each_request_and_its_failure_is_for_the_host(web):
    async with connect(web.url, auth=BearerAuth("tok-0123456789")) as skill:
        toolkit = Toolkit([skill])
        assert (await toolkit.call("write")).ok
        assert {headers["authorization"] for headers in web.headers} == {"Bearer tok-0123456789"}
        error = {"code": -32603, "message": "Bad tok-0123456789"}
        assert "Bad [redacted]" in (await toolkit.call("write", {"error": error})).text
        web.refusal = 401, ""
        refused = await toolkit.call("write")
    assert "HTTP 401" in refused.text
    assert "did not run" in refused.text
    assert type(refused.exception).__module__.startswith("mcp.client.oauth")
