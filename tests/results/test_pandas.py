from decimal import Decimal

import pytest

from tool4py import register_type

pd = pytest.importorskip("pandas")

SALES = pd.DataFrame({"shop": ["N", "S"], "year": [2030, 2031], "sum": [1.5, None]})
ROWS = [{"shop": "N", "year": 2030, "sum": 1.5}, {"shop": "S", "year": 2031, "sum": None}]
FRAMES = [
    (SALES, ROWS),
    (SALES.set_index("shop"), ROWS),
    (SALES.set_index(["shop", "year"]), ROWS),
    (SALES[1:], [{"index": 1, **ROWS[1]}]),
    (SALES[:0], {"columns": ["shop", "year", "sum"], "data": []}),
    (SALES.set_index("year")[:0], {"columns": ["year", "shop", "sum"], "data": []}),
    (pd.DataFrame({"id": [2**60 + 1], "x": [0.5]}), [{"id": 2**60 + 1, "x": 0.5}]),
    (pd.DataFrame({"a": [1, 2]}, index=["x", "x"]), [{"index": "x", "a": n} for n in (1, 2)]),
    (
        pd.DataFrame([[1, 2]], columns=["a", "a"]),
        {"columns": ["a", "a"], "index": [0], "data": [[1, 2]]},
    ),
    (
        pd.DataFrame([[1, 2]], columns=[1, "1"]),
        {"columns": [1, "1"], "index": [0], "data": [[1, 2]]},
    ),
    (
        pd.DataFrame({"index": [1]}, index=["x"]),
        {"columns": ["index"], "index": ["x"], "data": [[1]]},
    ),
    (pd.DataFrame(index=["x"]), {"columns": [], "index": ["x"], "data": [[]]}),
    (pd.DataFrame(), {"columns": [], "index": [], "data": []}),
    (
        SALES.pivot(index="shop", columns="year", values="sum"),
        {
            "columns": [2030, 2031],
            "index": ["N", "S"],
            "column_names": ["year"],
            "index_names": ["shop"],
            "data": [[1.5, None], [None, None]],
        },
    ),
    (
        SALES.groupby("shop").agg({"year": ["max"]}),
        {
            "columns": [["year", "max"]],
            "index": ["N", "S"],
            "index_names": ["shop"],
            "data": [[2030], [2031]],
        },
    ),
]
SERIES = [
    (SALES["sum"], [1.5, None]),
    (pd.Series({"a": 1}), {"a": 1}),
    (pd.Series([1, 2], index=["a", "a"]), [{"index": "a", "value": n} for n in (1, 2)]),
    (SALES["shop"].value_counts(), [{"shop": "N", "count": 1}, {"shop": "S", "count": 1}]),
    (pd.Series({("a", 1): 2}), [{"level_0": "a", "level_1": 1, "value": 2}]),
    (pd.Series(["a", None], dtype="category"), ["a", None]),
    (pd.Series([1, None], dtype="Int64"), [1, None]),
    (pd.Series([float("inf")]), ["Infinity"]),
    (pd.Series([[1], Decimal("1.10"), pd.NA]), [[1], "1.10", None]),
    (pd.Series(pd.to_timedelta(["90min", None])), ["PT1H30M", None]),
    (
        pd.Series(pd.to_datetime(["2030-01-31", None])).dt.tz_localize("Europe/Paris"),
        ["2030-01-31T00:00:00+01:00", None],
    ),
    (pd.cut(pd.Series([1]), [0, 2]), ["(0, 2]"]),
    (
        pd.Series([1], index=pd.period_range("2030Q1", periods=1, freq="Q")),
        [{"index": "2030Q1", "value": 1}],
    ),
]


@pytest.mark.parametrize(("value", "data"), FRAMES + SERIES, ids=range(len(FRAMES + SERIES)))
def test_a_table_keeps_its_rows_and_labels(written, value, data):
    assert written(value, type(value)) == data


def test_scalars_are_exact_and_missing_ones_are_null(written):
    moment = "2030-01-31T09:30:00.000000001+00:00"
    assert written([pd.Timestamp(moment), pd.NaT], list[pd.Timestamp]) == [moment, None]
    assert written([pd.Timedelta(-1), pd.NaT], list[pd.Timedelta]) == ["-PT0.000000001S", None]
    assert written([pd.NA, pd.Index(["a", None]), pd.array([True, None])]) == [
        None,
        ["a", None],
        [True, None],
    ]


def test_the_path_names_the_row_and_the_column(returning):
    assert "result[1].a: object" in str(returning(pd.DataFrame({"a": [1, object()]})).exception)


def test_register_type_wins(written, registrations):
    register_type(pd.DataFrame, schema={"type": "integer"}, load=pd.DataFrame, dump=len)
    assert written([SALES], list[pd.DataFrame]) == [2]


def test_a_frame_or_nat_may_be_in_a_model(written):
    pydantic = pytest.importorskip("pydantic")

    class Report(pydantic.BaseModel, arbitrary_types_allowed=True):
        table: pd.DataFrame
        rows: list[dict]

    report = Report(table=SALES, rows=[{"at": pd.NaT, "n": pd.NA}])
    assert written(report, Report) == {"table": ROWS, "rows": [{"at": None, "n": None}]}
