"""What a call says, and does to its ticket, when the server fails."""

import json
import os
import signal
import threading
import traceback

import anyio
import httpx2
import pytest

from tests.mcp_client.scripted import Web, command
from tool4py import ToolCall, Toolkit
from tool4py.mcp import connect

pytestmark = [pytest.mark.extended, pytest.mark.anyio]

TOKEN = "tok-0123456789abcdef0123"


@pytest.fixture
def anyio_backend():
    return "trio"


def rpc_error(code, message="No."):
    return {"code": code, "message": message}


def body(code, message):
    return json.dumps({"jsonrpc": "2.0", "id": None, "error": rpc_error(code, message)})


def assert_not_run(result, code="server_error"):
    assert result.error.code == code
    assert "the tool did not run" in result.text
    assert "may have happened" not in result.text


def words(log):
    return [line.split()[0] for line in log.read_text().splitlines()]


async def ticket_of(toolkit, arguments=None):
    return (await toolkit.call("write", arguments)).suspension.ticket


@pytest.mark.parametrize("way", ["exit", "null", "garbage", "hang"])
async def test_a_server_that_discovery_breaks_gets_initialize(way, tmp_path):
    async with connect(command(tmp_path / "log", way), timeout=4) as skill:
        toolkit = Toolkit([skill])
        assert (await toolkit.call("write")).ok
    assert words(tmp_path / "log").count("start") == (2 if way in ("exit", "hang") else 1)


async def test_a_server_that_ignores_pings_gets_its_calls():
    async with connect(command(discover="no pings")) as skill:
        assert (await Toolkit([skill], timeout=1).call("write")).ok


async def test_a_server_that_hangs_up_on_discovery_gets_initialize(web):
    web.hangs_up_on_discovery = True
    async with connect(web.url) as skill:
        assert (await Toolkit([skill]).call("write")).ok


async def test_a_refused_request_keeps_its_ticket(web):
    async with connect(web.url, requires_approval=True) as skill:
        toolkit = Toolkit([skill])
        ticket = await ticket_of(toolkit)
        for status in (302, 400, 401, 403, 404, 413, 429):
            web.refusal = status, "No."
            assert_not_run(result := await toolkit.approve(ticket))
            assert f"HTTP {status}" in result.text
        web.refusal = None
        assert (await toolkit.approve(ticket)).ok
    assert len(web.calls) == 1


@pytest.mark.parametrize("code", [-32602, -32601])
async def test_a_call_that_the_server_rejects_does_not_use_up_its_key(code, tmp_path):
    async with connect(command(tmp_path / "log")) as skill:
        toolkit = Toolkit([skill])
        for _ in range(2):
            error = {**rpc_error(code), "data": {"field": "n"}}
            assert_not_run(result := await toolkit.call("write", {"error": error}, key="k"))
            assert '(No. {"field": "n"})' in result.text
    assert words(tmp_path / "log") == ["start", "call", "call"]


@pytest.mark.parametrize(
    ("text", "sent"),
    [
        ("MCP error -32602: Tool write not found", 2),
        ("MCP error -32602: Input validation error: Invalid arguments for tool write: no n", 2),
        ("Unknown tool: write", 2),
        ("Unknown tool: 'write'", 2),
        ("MCP error -32602: Tool inner not found", 1),
        ("MCP error -32602: Output validation error: Invalid content for tool write: no n", 1),
    ],
)
async def test_a_rejection_that_is_written_as_a_result_does_not_use_up_its_key(web, text, sent):
    reply = {"content": [{"type": "text", "text": text}], "isError": True}
    async with connect(web.url) as skill:
        toolkit = Toolkit([skill])
        for _ in range(2):
            result = await toolkit.call("write", {"reply": reply}, key="k")
            assert result.text == f"Error (tool_error): {text}"
    assert len(web.calls) == sent


async def test_an_error_that_may_come_from_the_tool_uses_up_the_key(web):
    errors = [
        rpc_error(-32603, "Disk full"),
        rpc_error(-32000, "Quota"),
        rpc_error(-32600, "Elicitation not supported"),
        rpc_error(-32602, "MCP error -32602: Invalid tools/call result: bad block"),
        rpc_error(-32602, "Output validation error: no structured content"),
        {**rpc_error(-32602, "Invalid request parameters"), "data": ""},
    ]
    async with connect(web.url) as skill:
        toolkit = Toolkit([skill])
        for error in errors * 2:
            result = await toolkit.call("write", {"error": error}, key=error["message"])
            assert result.error.code == "server_error"
            assert f"({error['message']}). The action may have happened." in result.text
    assert len(web.calls) == len(errors)


@pytest.mark.parametrize(
    ("script", "may_have_run"),
    [
        ({"status": 404, "error": rpc_error(-32601)}, False),
        ({"status": 400, "error": rpc_error(-32602, "Unknown session of the course")}, True),
        ({"status": 404, "error": rpc_error(-32000, "No such row")}, True),
        ({"status": 400, "error": rpc_error(-32603, "The session has expired")}, True),
        ({"http": [404, '{"detail": "No such row"}']}, False),
    ],
)
async def test_a_tools_own_400_or_404_is_not_taken_for_a_lost_session(web, script, may_have_run):
    web.is_modern = True
    async with connect(web.url) as skill:
        result = await Toolkit([skill]).call("write", script)
    assert ("may have happened" in result.text, web.calls) == (may_have_run, [script])


async def test_a_refusal_that_follows_progress_is_not_believed():
    async with connect(command()) as skill:
        result = await Toolkit([skill]).call("write", {"act": "report", "error": rpc_error(-32602)})
    assert "may have happened" in result.text


async def test_a_session_that_is_lost_with_a_5xx_costs_one_call(web):
    web.lost_session = 503, body(-32001, "MCP session is unknown on this instance")
    async with connect(web.url) as skill:
        toolkit = Toolkit([skill])
        web.sessions.clear()
        assert (await toolkit.call("write", {"n": 1})).error.code == "outcome_unknown"
        assert (await toolkit.call("write", {"n": 2})).ok
    assert web.calls == [{"n": 2}]


async def test_a_write_whose_answer_is_lost_is_unknown_and_is_not_sent_again(web):
    scripts = [
        {"act": "die"},
        {"raw": {"result": None}},
        *({"http": [status, ""]} for status in (202, 303, 408, 500, 502, 503, 504)),
        {"http": [502, body(-32603, "Upstream reset")]},
        {"http": [200, '{"jsonrpc": "2.0", "resu']},
        {"raw": {"id": "another", "result": {"content": []}}},
        {"http": [200, '{"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}']},
        {"http": [200, "<html>", "text/html"]},
        {"http": [200, ": ping\n\n", "text/event-stream"]},
    ]
    async with connect(web.url) as skill:
        toolkit = Toolkit([skill])
        for script in scripts:
            result = await toolkit.call("write", script)
            assert (result.error.code, result.suspension.data) == ("outcome_unknown", script)
        assert len(await toolkit.pending()) == len(scripts)
        assert web.calls == scripts
        assert (await toolkit.call("write")).ok


async def test_a_process_that_dies_midway_is_started_again_for_the_next_calls(tmp_path):
    async with connect(command(tmp_path / "log", "exit"), requires_approval=True) as skill:
        toolkit = Toolkit()
        toolkit.add(skill.tools[0], presets={"key": "short"})
        ticket = await ticket_of(toolkit, {"act": "die"})
        lost = await toolkit.approve(ticket)
        assert (lost.error.code, lost.suspension.data) == ("outcome_unknown", {"act": "die"})
        async with anyio.create_task_group() as tasks:
            for number in range(10):
                tasks.start_soon(toolkit.approve, await ticket_of(toolkit, {"n": number}))
        assert [each.ticket for each in await toolkit.pending()] == [ticket]
    assert words(tmp_path / "log") == ["start", "start", "call", "start", *["call"] * 10]


@pytest.mark.skipif(os.name != "posix", reason="only POSIX has SIGKILL")
async def test_a_process_that_died_between_calls_costs_no_call(tmp_path):
    async with connect(command(log := tmp_path / "log")) as skill:
        os.kill(int(log.read_text().split()[1]), signal.SIGKILL)
        assert (await Toolkit([skill]).call("write")).ok
    assert words(log) == ["start", "start", "call"]


async def test_a_malformed_line_fails_its_call_and_no_other():
    async with connect(command()) as skill:
        toolkit = Toolkit([skill])
        for raw in ({"result": None}, {"result": "text"}, {"error": "text"}, {}):
            assert (await toolkit.call("write", {"raw": raw})).error.code == "outcome_unknown"
        assert (await toolkit.call("write")).ok


@pytest.mark.parametrize(("setting", "sent"), [("read_only", 2), ("idempotent", 1)])
async def test_only_a_read_is_sent_again(web, setting, sent):
    async with connect(web.url) as skill:
        setattr(skill.tools[0], setting, True)
        result = await Toolkit([skill]).call("write", {"act": "die"}, key="k")
    assert (result.error.code, result.suspension, len(web.calls)) == ("server_error", None, sent)


@pytest.mark.parametrize(
    "lost",
    [
        (404, ""),
        (401, "Unauthorized: Session not found", "text/plain"),
        (404, body(-32001, "Session not found")),
        (400, body(-32000, "Bad Request: No valid session ID provided")),
        (400, "Bad Request: No valid session ID provided", "text/plain"),
    ],
)
async def test_concurrent_calls_share_one_new_session_and_each_runs_once(web, lost):
    web.lost_session = lost
    async with connect(web.url) as skill:
        web.sessions.clear()
        calls = [("write", {"n": number}) for number in range(10)]
        results = await Toolkit([skill]).call_many([ToolCall(*call) for call in calls])
    assert all(result.ok for result in results)
    assert (sorted(call["n"] for call in web.calls), web.handshakes) == (list(range(10)), 2)


async def test_a_call_to_a_server_that_is_down_runs_when_it_is_back():
    web = Web()
    async with connect(web.url, requires_approval=True) as skill:
        toolkit = Toolkit([skill])
        ticket = await ticket_of(toolkit)
        web.stop()
        assert_not_run(await toolkit.approve(ticket))
        web = Web(web.server_port)
        assert (await toolkit.approve(ticket)).ok
        ticket = await ticket_of(toolkit)
    web.stop()
    assert_not_run(await toolkit.approve(ticket))
    assert len(web.calls) == 1


async def test_a_call_that_runs_out_of_time_while_reconnecting_is_never_sent(web):
    async with connect(web.url) as skill:
        web.gate.clear()
        web.sessions.clear()
        skill.tools[0].timeout = 1
        toolkit = Toolkit([skill])
        assert_not_run(await toolkit.call("write", {"n": 1}, key="k"), "timeout")
        with anyio.move_on_after(0.05):
            await toolkit.call("write", {"n": 2})
        web.gate.set()
        assert (await toolkit.call("read", {"n": 3})).ok
    assert web.calls == [{"n": 3}]


async def test_a_call_that_runs_out_of_time_while_logging_in_is_never_sent(web):
    may_log_in, has_tried = threading.Event(), threading.Event()

    class SlowLogin(httpx2.Auth):
        async def async_auth_flow(self, request):
            if b'"write"' in request.content:
                await anyio.to_thread.run_sync(may_log_in.wait)
                has_tried.set()
            yield request

    async with connect(web.url, auth=SlowLogin()) as skill:
        assert_not_run(await Toolkit([skill], timeout=0.7).call("write", {"n": 1}), "timeout")
        may_log_in.set()
        await anyio.to_thread.run_sync(has_tried.wait)
        assert (await Toolkit([skill]).call("read", {"n": 2})).ok
    assert web.calls == [{"n": 2}]


async def test_no_error_shows_a_secret_of_the_url_or_the_headers(web, caplog):
    secrets = [f"{TOKEN}-{place}" for place in ("path", "query", "header", "key")]
    url = f"{web.url}/{secrets[0]}?k={secrets[1]}"
    headers = {"Authorization": f"Bearer {secrets[2]}", "X-Api-Key": secrets[3], "X-Version": "1"}
    echo = f"Version 1 refuses {' '.join(secrets)}"
    failed = {"content": [{"type": "text", "text": echo}], "isError": True}
    async with connect(url, headers=headers) as skill:
        toolkit = Toolkit([skill])
        shown = [(await toolkit.call("write", {"reply": failed})).text]
        for web.refusal in ((307, ""), (401, body(-32001, echo))):
            shown.append((await toolkit.call("write")).text)
    with pytest.raises(ConnectionError, match="HTTP 401 Unauthorized: Version 1") as raised:
        async with connect(url, headers=headers):
            pass
    assert "Version 1 refuses" in shown[0]
    assert TOKEN not in f"{shown} {traceback.format_exception(raised.value)}"


async def test_a_header_that_cannot_be_sent_is_in_no_traceback(web):
    with pytest.raises(ConnectionError) as raised:
        async with connect(web.url, headers={"X-Api-Key": f"{TOKEN}\n"}):
            pass
    assert TOKEN not in str(traceback.format_exception(raised.value))


@pytest.mark.parametrize("header", ["Authorization", "X-Api-Key"])
async def test_no_error_shows_a_token_that_auth_adds(web, header):
    class Login(httpx2.Auth):
        def auth_flow(self, request):
            request.headers[header] = f"Bearer {TOKEN}"
            yield request

    failed = {"content": [], "structuredContent": {"bad": TOKEN}, "isError": True}
    async with connect(web.url, auth=Login()) as skill:
        for script in ({"reply": failed}, {"error": rpc_error(-32603, f"Bad {TOKEN}")}):
            result = await Toolkit([skill]).call("write", script)
            assert "[redacted]" in result.text
            assert TOKEN not in f"{result.text} {result.data}"


async def test_no_error_shows_a_secret_of_the_command():
    secrets = [f"{TOKEN}-{letter}" for letter in "abcdef"]
    a, b, c, d, e, f = secrets
    flags = ["--api-key", a, f"--token={b}", "-H", f"Authorization: Bearer {c}", f"db://u:{d}@h"]
    env = {"DATABASE_URL": f"db://u:{e}@h/shop", "SERVICE_KEY": f}
    async with connect([*command(), *flags, "--root", "/srv/data"], env=env) as skill:
        error = rpc_error(-32603, " ".join([*secrets, "/srv/data"]))
        result = await Toolkit([skill]).call("write", {"error": error})
    assert f"({'[redacted] ' * 6}/srv/data)" in result.text


async def test_an_argument_that_cannot_be_sent_does_not_end_the_connection(tmp_path):
    async with connect(command(tmp_path / "log")) as skill:
        toolkit = Toolkit([skill])
        result = await toolkit.call("write", {"name": "\ud800"})
        assert "did not run" in result.text
        assert (await toolkit.call("write")).ok
    assert words(tmp_path / "log") == ["start", "call"]
