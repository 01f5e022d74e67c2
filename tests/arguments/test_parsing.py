"""Hostile input gets a short, clear error. benchmarks/limits.py shows what each costs."""

import pytest

from benchmarks.limits import HOSTILE, toolkits


@pytest.mark.parametrize("kind", ["typed", "raw"])
@pytest.mark.parametrize("case", HOSTILE)
def test_hostile_arguments_get_a_short_error(kind, case):
    make, code, words = HOSTILE[case]
    result = toolkits()[kind].sync.call("take", make())
    assert result.error.code == code
    assert words in result.text
    assert len(result.text.encode()) <= 2000
