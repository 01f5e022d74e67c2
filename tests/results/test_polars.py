from datetime import date
from decimal import Decimal

import pytest

pl = pytest.importorskip("polars")


@pytest.mark.parametrize("lazy", [False, True])
def test_a_frame_keeps_its_rows_and_labels(written, lazy):
    frame = pl.DataFrame(
        {
            "kind": pl.Series(["a", None], dtype=pl.Categorical),
            "day": [date(2030, 1, 31), None],
            "sum": [Decimal("1.10"), None],
            "more": [{"x": [float("nan")]}, None],
        }
    )
    frame = frame.lazy() if lazy else frame
    first = {"kind": "a", "day": "2030-01-31", "sum": "1.10", "more": {"x": ["NaN"]}}
    assert written(frame, type(frame)) == [first, dict.fromkeys(first)]
    assert written(frame.head(0), type(frame)) == {"columns": list(first), "data": []}


@pytest.mark.parametrize(
    ("dtype", "stored", "text"),
    [
        (pl.Datetime("ns", "Europe/Paris"), 1, "1970-01-01T01:00:00.000000001+01:00"),
        (pl.Datetime("ns"), -1, "1969-12-31T23:59:59.999999999"),
        (pl.Datetime("ms", "UTC"), 0, "1970-01-01T00:00:00+00:00"),
        (pl.Duration("ns"), -1001, "-PT0.000001001S"),
        (pl.Time, 1001, "00:00:00.000001001"),
    ],
)
def test_times_keep_their_zone_and_precision_at_any_depth(written, dtype, stored, text):
    series = pl.Series("at", [stored, None]).cast(dtype)
    assert written(series, pl.Series) == [text, None]
    nested = series.to_frame().select(all=pl.struct("at").implode())
    assert written(nested) == [{"all": [{"at": text}, {"at": None}]}]


def test_a_query_that_fails_is_not_ok(returning):
    assert "The tool ran" in returning(pl.LazyFrame({"a": [1]}).select("b")).text
