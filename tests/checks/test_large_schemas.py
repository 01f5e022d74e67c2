import cProfile
import pstats

import pytest

from benchmarks.diffs import ENUMS, UNIONS, edits
from tool4py._checks.changes import compare_schemas

pytestmark = pytest.mark.extended

KINDS = ENUMS | UNIONS


def compared(schemas):
    """Whether the change breaks, and how many function calls it takes to find that out."""
    profile = cProfile.Profile()
    changes = profile.runcall(compare_schemas, "t", *schemas)
    return any(change.breaking for change in changes), pstats.Stats(profile).total_calls


@pytest.mark.parametrize("kind", KINDS)
def test_the_work_grows_in_step_with_an_enum_or_a_union(kind):
    small, large = (edits(KINDS[kind], count) for count in (20, 80))
    compared(small["one removed"])  # The first comparison imports the validator.
    for edit in small:
        (_, few), (breaks, many) = compared(small[edit]), compared(large[edit])
        assert many < 7 * few, edit
        narrows_open_objects = "open" in kind and edit == "a field added to all"
        assert breaks == (edit in ("one removed", "all replaced") or narrows_open_objects), edit
