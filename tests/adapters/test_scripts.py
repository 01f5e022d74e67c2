"""A script that waits, in each framework."""

import json

import pytest

from tests.adapters.scenario import DRIVERS, driver_class
from tests.code_mode.shop import EFFECTS, SCRIPT, shop

pytest.importorskip("pydantic_monty")


@pytest.fixture(params=DRIVERS)
def paused(request, tmp_path):
    pytest.importorskip(DRIVERS[request.param])
    effects, turn = [], [("a", "run_code", json.dumps({"code": SCRIPT}))]
    toolkit = shop(effects.append, store=tmp_path / "calls.db")
    driver = driver_class(request.param)(toolkit, [turn], folder=tmp_path)
    return driver, driver.start().paused["a"]["data"]["tickets"], effects


def test_the_run_gets_the_result_once_the_calls_are_approved(paused):
    driver, tickets, effects = paused
    for ticket in tickets:
        driver.toolkit.sync.approve(ticket)
    assert "started" in driver.resume({"a": ["approve"]}).results["a"]
    assert effects == EFFECTS


def test_a_denial_tells_the_model_what_had_acted(paused):
    driver, _, effects = paused
    told = driver.resume({"a": ["deny", "Too much."]}).results["a"]
    assert "Too much." in told and "do not repeat them:" in told and "send_email" in told
    assert (driver.toolkit.sync.pending(), effects) == ([], EFFECTS[:1])
