"""What the shared suite needs of a framework, and the tools that it runs there.

Each module in `drivers/` has a class `Driver`, which runs one conversation in the real framework,
with a fake model of the framework's own kind. The model gives the next turn of the script, which
it finds by counting the turns that it has already made, and says "Done." after the last.
"""

import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

import attrs

from tool4py import Tool, Toolkit, ToolParam

os.environ |= {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "PYDANTIC_AI_NO_BANNER": "1",
}

DRIVERS = {
    "pydantic_ai": "pydantic_ai",
    "langchain": "langchain",
    "langchain_blocking": "langchain",
    "langgraph": "langgraph",
    "langgraph_blocking": "langgraph",
    "openai_agents": "agents",
    "google_adk": "google.adk",
}
"""Each driver, and the module that it needs."""


@attrs.frozen
class User:
    """What a run passes as the framework's own context: its deps, context or user."""

    name: str


@attrs.frozen
class Request:
    """What the model was sent. Results are by call id, and a later one replaces an earlier."""

    tools: dict[str, dict]  # Each one's schema.
    instructions: str
    results: dict[str, str]
    images: list[bytes]


@attrs.frozen
class Outcome:
    """How one run or one resume ended."""

    paused: dict[str, dict]  # By call id: the ``ticket``, ``kind``, ``data`` and any ``problem``.
    requests: list[Request]
    artifacts: dict[str, object] = attrs.Factory(dict)  # By call id, as the host reads them.
    progress: list[str] = attrs.Factory(list)  # The messages, from the framework's stream.

    @property
    def results(self):
        return self.requests[-1].results


@attrs.define
class BaseDriver:
    """One conversation. All that it needs to go on is saved in `folder`, for any process.

    Attributes:
        toolkit: A toolkit, or a function of a `User` that gives one. A driver wraps the function,
            so that the adapter gets a function of the framework's context.
        script: For each turn, its calls as ``(id, name, arguments as JSON text)``.
        stop_reason: ``"length"`` if the model's turns are to end at the token limit.
        lacks: For each feature that the framework does not have, why. The manual says the same.
    """

    toolkit: object
    script: list
    folder: Path
    conversation: str = "first"
    user: User = User("ana")
    stop_reason: str | None = None

    lacks = {}

    def start(self) -> Outcome:
        """Send the user's message, run until the end or a pause, and save the run.

        A second call sends another message in the same conversation, once the first has ended.
        A turn of the script that has no calls is an answer in words, which ends a run.
        """
        raise NotImplementedError

    def resume(self, decisions, *, again=False) -> Outcome:
        """Resume the saved run, as a user of the framework would, and save it.

        Args:
            decisions: By call id: ``["approve"]``, ``["edit", arguments]``, ``["deny", reason]``
                or ``["answer", value]``.
            again: Whether to start from the state that the previous resume started from, as when
                a queue delivers a job twice.
        """
        raise NotImplementedError


def driver_class(name):
    return importlib.import_module(f"tests.adapters.drivers.{name}").Driver


class RefundParam(ToolParam):
    cents: int


class Refund(Tool[RefundParam]):
    """Refund a customer."""

    def __init__(self, folder):
        self._ledger = Path(folder) / "paid.txt"
        self._ledger.touch()

    def needs_approval(self, params):
        return params.cents > 100

    def execute(self, params):
        with self._ledger.open("a") as ledger:
            ledger.write(f"{params.cents}\n")
        return f"Refunded {params.cents}."


def paid(folder):
    return sorted(map(int, (folder / "paid.txt").read_text().split()))


def refunds(*amounts):
    return [(f"call_{cents}", "refund", json.dumps({"cents": cents})) for cents in amounts]


def refund_toolkit(folder, **options):
    return Toolkit([Refund(folder)], store=Path(folder) / "calls.db", **options)


def resume_in_new_process(name, driver, decisions, again=False):
    """Resume a run of `refund_toolkit`, and return what the model was last told of each call."""
    job = [name, driver.script, str(driver.folder), driver.conversation, decisions, again]
    done = subprocess.run(
        [sys.executable, "-m", "tests.adapters.scenario", json.dumps(job)],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


if __name__ == "__main__":
    name, script, folder, conversation, decisions, again = json.loads(sys.argv[1])
    driver = driver_class(name)(refund_toolkit(folder), script, Path(folder), conversation)
    outcome = driver.resume(decisions, again=again)
    assert not outcome.paused
    print(json.dumps(outcome.results))
