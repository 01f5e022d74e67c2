import subprocess
import sys

import anyio
import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tool4py import ToolCall, Toolkit, injected, param, tool
from tool4py.otel import TracingHook

pytestmark = pytest.mark.anyio


@pytest.fixture
def provider():
    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    provider.spans = exporter.get_finished_spans
    return provider


@tool
def current(n: int = 0) -> str:
    return str(trace.get_current_span().get_span_context().span_id)


async def test_a_span_by_the_conventions_is_current_in_the_tool(provider):
    toolkit = Toolkit([current], hooks=[TracingHook(tracer_provider=provider)])
    result = await toolkit.call("current", {"n": 1}, call_id="c1")
    [span] = provider.spans()
    assert (span.name, str(span.context.span_id)) == ("execute_tool current", result.data)
    assert dict(span.attributes) == {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "current",
        "gen_ai.tool.type": "function",
        "gen_ai.tool.call.id": "c1",
        "tool4py.status": "ok",
    }


async def test_inner_calls_are_children_even_if_they_share_a_call(provider):
    @tool
    async def outer(toolkit: Toolkit = injected()) -> None:
        await toolkit.call("missing")
        await toolkit.call_many([ToolCall("current")] * 3)

    await Toolkit([outer, current], hooks=[TracingHook(tracer_provider=provider)]).call("outer")
    *inner, root = provider.spans()
    assert [span.parent.span_id for span in inner] == [root.context.span_id] * 4


async def test_every_ending_has_one_span(provider):
    @tool(requires_approval=True)
    async def hang() -> None:
        scope.cancel()
        await anyio.sleep_forever()

    toolkit = Toolkit([current, hang], hooks=[TracingHook(tracer_provider=provider)])
    await toolkit.call("current", {"n": "x"})
    await toolkit.call("current", key="k")
    await toolkit.call("current", key="k")
    ticket = (await toolkit.call("hang")).suspension.ticket
    with anyio.CancelScope() as scope:
        await toolkit.approve(ticket)
    endings = [
        s.attributes.get("error.type", s.attributes["tool4py.status"]) for s in provider.spans()
    ]
    assert endings == ["invalid_arguments", "ok", "ok", "suspended", "cancelled"]
    assert [span.status.is_ok for span in provider.spans()] == [False, True, True, True, False]
    assert trace.get_current_span() is trace.INVALID_SPAN


async def test_two_hooks_leave_no_span_current(provider):
    await Toolkit(
        [current],
        hooks=[TracingHook(tracer_provider=provider), TracingHook(tracer_provider=provider)],
    ).call("current")
    assert len(provider.spans()) == 2
    assert trace.get_current_span() is trace.INVALID_SPAN


async def test_content_holds_no_secret_and_no_exception(provider):
    @tool
    def leak(fail: bool, key: str = param(secret=True, default="sk-0123456789")) -> str:
        if fail:
            raise ValueError(f"private {key}")
        return key

    hook = TracingHook(tracer_provider=provider, record_content=True)
    for fail in (False, True):
        await Toolkit([leak], hooks=[hook], expose_errors=True).call("leak", {"fail": fail})
    good, bad = provider.spans()
    assert good.attributes["gen_ai.tool.call.arguments"] == '{"fail": false}'
    assert good.attributes["gen_ai.tool.call.result"] == "[redacted]"
    assert "sk-0123" not in good.to_json() + bad.to_json()
    assert "private" not in bad.to_json()


def test_without_the_extra_the_error_says_how_to_install_it():
    code = "import sys; sys.modules['opentelemetry'] = None; import tool4py.otel"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'the otel extra: pip install "opentelemetry-api>=' in done.stderr
