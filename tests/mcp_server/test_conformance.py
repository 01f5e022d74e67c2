"""The official conformance suite. TOOL4PY_CONFORMANCE names its executable."""

import os

import anyio
import pytest

from tests.mcp_server.conformance_tools import ASK, toolkit

SUITE = os.environ.get("TOOL4PY_CONFORMANCE")
CALLS = "simple-text image audio embedded-resource mixed-content error with-progress"
BOTH = [
    "tools-list",
    *(f"tools-call-{kind}" for kind in CALLS.split()),
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
    "json-schema-2020-12",
]
QUESTIONS = (
    "request-state missing-input-response result-type unsupported-methods tampered-state "
    "validate-input"
)
SCENARIOS = {
    "2025-11-25": [
        *BOTH,
        "server-initialize",
        "server-session-lifecycle",
        "ping",
        "tools-call-elicitation",
    ],
    "2026-07-28": [
        *BOTH,
        "http-header-validation",
        *(f"input-required-result-{kind}" for kind in QUESTIONS.split()),
    ],
}
TASKS = ["capability-negotiation", "wire-fields", "request-state-removal", "request-headers"]

pytestmark = [
    pytest.mark.extended,
    pytest.mark.skipif(not SUITE, reason="TOOL4PY_CONFORMANCE does not name the suite"),
    pytest.mark.anyio,
    pytest.mark.parametrize("anyio_backend", ["trio"]),
]


async def approve_tasks():
    while True:
        await anyio.sleep(0.5)
        for waiting in await toolkit.pending():
            if waiting.call.name == "slow_compute":
                await toolkit.approve(waiting.ticket)


@pytest.fixture
def run_suite(serving, tmp_path):
    async def run(*options):
        async with serving(toolkit, ask=ASK, seconds=150) as url, anyio.create_task_group() as host:
            host.start_soon(approve_tasks)
            command = [SUITE, "server", "--url", url, *options]
            done = await anyio.run_process(command, cwd=tmp_path, check=False)
            host.cancel_scope.cancel()
        return done

    return run


@pytest.mark.parametrize("revision", SCENARIOS)
async def test_the_scenarios_for_tools_pass(run_suite, revision):
    report = (await run_suite("--suite", "all", "--spec-version", revision)).stdout.decode()
    summary = report.rpartition("SUMMARY")[2]
    print(summary)
    assert [name for name in SCENARIOS[revision] if f"✓ {name}:" not in summary] == []


@pytest.mark.parametrize("name", TASKS)
async def test_the_scenarios_for_tasks_pass(run_suite, name):
    done = await run_suite("--scenario", f"tasks-{name}")
    assert done.returncode == 0, done.stdout.decode()
