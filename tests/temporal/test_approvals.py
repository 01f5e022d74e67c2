"""Approvals of remote calls: their size, edits, expiry, and workers that change meanwhile."""

import asyncio
import base64
import contextlib
import dataclasses
import json
import zlib
from datetime import timedelta

import anyio
import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st
from temporalio import activity
from temporalio.api.common.v1 import Payload
from temporalio.client import Client
from temporalio.converter import DataConverter, PayloadCodec
from temporalio.worker import Worker

from tool4py import Hook, InvalidArguments, TicketQueue, ToolError, Toolkit, tool
from tool4py.temporal import connect
from tool4py.temporal._patches import apply, diff

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@tool(requires_approval=True)
def save(text: str, copies: int = 1) -> int:
    return len(text) * copies


@tool
def echo(text: str, times: int) -> str:
    return text * times


@dataclasses.dataclass
class Codec(PayloadCodec):
    there: object
    back: object

    async def encode(self, payloads):
        return [Payload(data=self.there(each.SerializeToString())) for each in payloads]

    async def decode(self, payloads):
        return [Payload.FromString(self.back(each.data)) for each in payloads]


async def client_with(temporal, *functions):
    converter = DataConverter(payload_codec=Codec(*functions))
    return await Client.connect(temporal.address, data_converter=converter)


async def test_a_call_that_can_be_sent_can_be_approved(remote):
    async with remote(Toolkit([save])) as skill:
        toolkit = Toolkit([skill])
        waiting = (await toolkit.call("save", {"text": "x" * 1_990_000})).suspension
        assert (len(waiting.data["text"]), waiting.data["copies"]) == (1_990_000, 1)
        assert (await toolkit.approve(waiting.ticket)).data == 1_990_000


async def test_a_call_that_could_not_be_sent_with_its_approval_never_waits(remote):
    class Shout(Hook):
        def before_call(self, call, params):
            return attrs.evolve(params, text=params.text.upper())

    async with remote(Toolkit([save], hooks=[Shout()])) as skill:
        toolkit = Toolkit([skill])
        result = await toolkit.call("save", {"text": "x" * 1_100_000})
    assert (result.error.code, "did not run" in result.text) == ("too_large", True)
    assert await toolkit.pending() == []


async def test_size_is_measured_after_the_codec(remote, temporal):
    doubling = await client_with(temporal, base64.b16encode, base64.b16decode)
    async with remote(Toolkit([echo]), address=doubling) as skill:
        toolkit = Toolkit([skill])
        into = await toolkit.call("echo", {"text": "x" * 1_100_000, "times": 0})
        out = await toolkit.call("echo", {"text": "x", "times": 1_100_000})
    assert (into.error.code, "did not run" in into.text) == ("too_large", True)
    assert (out.error.code, "The tool ran" in out.text) == ("too_large", True)


async def test_a_codec_that_compresses_makes_room(remote, temporal):
    shrinking = await client_with(temporal, zlib.compress, zlib.decompress)
    async with remote(Toolkit([echo]), address=shrinking) as skill:
        result = await Toolkit([skill]).call("echo", {"text": "x" * 2_500_000, "times": 1})
    assert len(result.data) == 2_500_000


async def test_an_edit_runs_on_the_worker_unless_it_is_too_large(remote):
    huge = {"text": "x" * 2_100_000}
    async with remote(Toolkit([save])) as skill:
        toolkit = Toolkit([skill])
        ticket = (await toolkit.call("save", {"text": "abc"})).suspension.ticket
        with pytest.raises(InvalidArguments, match="can be sent"):
            await toolkit.approve(ticket, arguments=huge)
        toolkit.tools()[0].requires_approval = True
        assert (await toolkit.call("save", huge)).error.code == "too_large"
        result = await toolkit.approve(ticket, arguments={"text": "x" * 1_500_000, "copies": 2})
    assert (result.data, "The approver changed" in result.text) == (3_000_000, True)


async def test_a_workers_approval_ttl_expires_the_callers_ticket(remote):
    @tool(requires_approval=True, approval_ttl=timedelta(milliseconds=1))
    def pay() -> None: ...

    async with remote(Toolkit([pay])) as skill:
        toolkit = Toolkit([skill])
        ticket = (await toolkit.call("pay")).suspension.ticket
        assert (await TicketQueue(toolkit).get(ticket)).expires_at
        while await toolkit.pending():
            await anyio.sleep(0.001)
        assert (await toolkit.approve(ticket)).error.code == "expired"


async def test_a_workers_retryable_refusal_leaves_the_ticket_waiting(remote):
    class RateLimit(Hook):
        is_busy = False

        def before_call(self, call, params):
            if self.is_busy:
                raise ToolError("Busy.", code="busy", retryable=True)

    async with remote(Toolkit([save], hooks=[limit := RateLimit()])) as skill:
        toolkit = Toolkit([skill])
        waiting = (await toolkit.call("save", {"text": "abc"})).suspension
        limit.is_busy = True
        assert (await toolkit.approve(waiting.ticket)).error.code == "busy"
        assert await toolkit.pending() == [waiting]
        limit.is_busy = False
        assert (await toolkit.approve(waiting.ticket)).data == 3


async def test_an_approval_outlasts_a_deploy_that_adds_an_optional_field(remote):
    @tool(name="save", requires_approval=True)
    def with_default(text: str, copies: int = 1, folder: str = "/") -> None: ...

    @tool(name="save", requires_approval=True)
    def with_note(text: str, copies: int = 1, note: str | None = None) -> str:
        return f"{text} {note}"

    async with remote(worker := Toolkit([save])) as skill:
        toolkit = Toolkit([skill])
        waiting = (await toolkit.call("save", {"text": "abc"})).suspension
        worker.add(with_default, replace=True)
        assert (await toolkit.approve(waiting.ticket)).error.code == "stale_approval"
        assert "folder" in (await TicketQueue(toolkit).get(waiting.ticket)).reason
        worker.add(with_note, replace=True)
        assert (await toolkit.approve(waiting.ticket)).text == "abc None"


@contextlib.asynccontextmanager
async def first_release_worker(temporal, queue):
    """A worker with only the activities and the keys of tool4py 0.1."""

    @activity.defn(name="tool4py.describe.v1")
    async def describe() -> dict:
        flags = dict.fromkeys(["read_only", "idempotent", "parallel", "progress"], False)
        described = {"name": "save", "description": "", "parameters": {}, "context": [], **flags}
        return {"description": "", "guide": "", "tools": [described]}

    @activity.defn(name="tool4py.call.v1")
    async def call(request: dict) -> dict:
        both = {key: {**request["arguments"], "copies": 1} for key in ("data", "asked")}
        kind = "ran" if request["approval"] == both else "approval"
        return {"waits_for": kind, **both, "reports": []}

    client = await Client.connect(temporal.address)
    async with Worker(client, task_queue=queue, activities=[describe, call]):
        yield


async def test_a_worker_of_the_first_release_gets_what_it_can_read(remote, temporal, queue):
    large = {"text": "x" * 700_000}
    async with remote(Toolkit([save])) as skill:
        toolkit = Toolkit([skill])
        calls = [toolkit.call("save", each) for each in ({"text": "abc"}, large)]
        small, big = (each.suspension.ticket for each in await asyncio.gather(*calls))
    async with first_release_worker(temporal, queue):
        assert (await toolkit.approve(small)).suspension.kind == "ran"
        assert "0.1" in (await toolkit.approve(big)).text
        async with connect(temporal.address, task_queue=queue) as skill:
            assert (await Toolkit([skill]).call("save", large)).error.code == "too_large"
    assert (await TicketQueue(toolkit).get(big)).state == "waiting"


async def test_a_caller_of_the_first_release_gets_what_it_can_read(remote, temporal, queue):
    client = await Client.connect(temporal.address)
    limit = {"task_queue": queue, "start_to_close_timeout": timedelta(minutes=1)}

    async def send(text, approval=None):
        request = {"tool": "save", "arguments": {"text": text}, "id": None, "key": None}
        request |= {"scope": "", "approval": approval, "context": {}, "progress": False}
        return await client.execute_activity("tool4py.call.v1", request, id=queue, **limit)

    async with remote(Toolkit([save])):
        reply = await send("abc")
        assert reply["data"] == reply["asked"] == {"text": "abc", "copies": 1}
        done = await send("abc", {"data": reply["data"], "asked": reply["asked"]})
        refused = await send("x" * 700_000)
    assert (done["result"]["data"], refused["result"]["error"]["code"]) == (3, "too_large")


VALUES = st.recursive(
    st.sampled_from([None, True, 1, 1.0, "each"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=8,
)


@given(VALUES, VALUES)
def test_a_patch_gives_back_exactly_the_value(base, value):
    assert json.dumps(apply(base, diff(base, value))) == json.dumps(value)
