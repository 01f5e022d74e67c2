from datetime import UTC, datetime

import pytest

from tool4py import DefinitionError, Toolkit
from tool4py.tools import _clock
from tool4py.tools._clock import CurrentTime


def ask(**arguments):
    return Toolkit([CurrentTime("Asia/Tokyo")]).sync.call("current_time", arguments)


@pytest.mark.parametrize(
    ("month", "zone", "time", "weekday"),
    [
        (1, None, "2024-01-02T08:00:00+09:00", "Tuesday"),
        (1, "America/New_York", "2024-01-01T18:00:00-05:00", "Monday"),
        (7, "America/New_York", "2024-07-01T19:00:00-04:00", "Monday"),
    ],
)
def test_the_time_is_given_in_the_zone_asked_for(monkeypatch, month, zone, time, weekday):
    now = datetime(2024, month, 1, 23, tzinfo=UTC)
    monkeypatch.setattr(_clock, "datetime", type("Stopped", (), {"now": now.astimezone}))
    assert ask(timezone=zone).data == {
        "time": time,
        "timezone": zone or "Asia/Tokyo",
        "weekday": weekday,
        "unix": now.timestamp(),
    }


def test_a_city_is_answered_with_its_zone():
    assert "America/New_York" in ask(timezone="new york").error.suggestion


@pytest.mark.parametrize("name", ["Mars/Olympus", "Europe", "../UTC", "a\0b", "x" * 300])
def test_other_text_is_no_zone(name):
    assert ask(timezone=name).error.code == "not_found"


def test_a_wrong_default_is_the_hosts_error():
    with pytest.raises(DefinitionError, match="Europe/Paris"):
        CurrentTime("Paris")


def test_a_machine_without_zones_is_told_what_to_install(monkeypatch):
    monkeypatch.setattr(_clock, "available_timezones", set)
    assert "pip install tzdata" in ask(timezone="Mars/Olympus").error.suggestion
