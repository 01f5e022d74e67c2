"""A script acts once, wherever its approvals are given and whenever a process is killed."""

import itertools
import multiprocessing
import signal

import pytest

from tests.code_mode.shop import EFFECTS, SCRIPT, let_leases_lapse, shop, step

pytestmark = pytest.mark.extended

# The script is started, and then each refund is approved, one of them twice.
STEPS = [None, "A", "A", "B"]


@pytest.fixture(scope="module")
def in_new_process():
    context = multiprocessing.get_context("forkserver")
    modules = ["tests.code_mode.shop", "pydantic_monty", "trio", "cattrs", "jsonschema"]
    modules += ["tool4py._toolkit.tickets", "anyio._backends._asyncio", "anyio._backends._trio"]
    context.set_forkserver_preload(modules)

    def run(*arguments):
        process = context.Process(target=step, args=arguments)
        process.start()
        process.join()
        assert process.exitcode in (0, -signal.SIGKILL)
        return process.exitcode == 0

    return run


def outcome(location):
    toolkit = shop(pytest.fail, store=location)
    return toolkit.sync.call("run_code", {"code": SCRIPT}, key="request-1")


def test_each_approval_in_a_new_process(in_new_process, store, tmp_path, anyio_backend):
    for order in STEPS:
        assert in_new_process(store, tmp_path / "effects", anyio_backend, order)
    assert (tmp_path / "effects").read_text().splitlines() == EFFECTS
    assert outcome(store).text == "started\n3"


@pytest.mark.parametrize("victim", [0, 1, 3])
def test_a_kill_after_each_write_and_each_effect(
    in_new_process, tmp_path, monkeypatch, anyio_backend, victim
):
    for fuse in itertools.count(1):
        location, log = str(tmp_path / f"{fuse}.db"), tmp_path / f"{fuse}.txt"
        log.touch()
        for position, order in enumerate(STEPS):
            if position == victim:
                if in_new_process(location, log, anyio_backend, order, fuse):
                    assert fuse > 3
                    return
                let_leases_lapse(location, monkeypatch)
            in_new_process(location, log, anyio_backend, order)

        effects, result = log.read_text().splitlines(), outcome(location)
        assert len(effects) == len(set(effects))
        if result.ok:
            assert (effects, result.data) == (EFFECTS, 3)
        elif result.error:
            assert result.error.code == "outcome_unknown"
            for effect in effects:
                assert f'="{effect.split()[1]}"' in result.text
        else:
            # The kill caught a refund. Once somebody has checked that, the script goes on.
            toolkit = shop(effects.append, store=location)
            [unknown] = (e for e in toolkit.sync.pending() if e.kind == "outcome_unknown")
            toolkit.sync.resume(unknown.ticket, {"cents": unknown.data["cents"]})
            assert outcome(location).data == 3
            assert len(effects) == len(set(effects))
