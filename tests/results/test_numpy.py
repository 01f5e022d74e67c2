import pytest

np = pytest.importorskip("numpy")

RECORD = [("id", "i4"), ("at", "M8[ns]")]
CASES = [
    (np.bool_(True), True),
    (np.int8(3), 3),
    (np.float32("inf"), "Infinity"),
    (np.str_("a"), "a"),
    (np.datetime64("2030-01"), "2030-01"),
    (np.datetime64("2030-01-31"), "2030-01-31"),
    (np.datetime64("2030-01-31T09"), "2030-01-31T09:00:00"),
    (np.datetime64("2030-01-31T09:30", "ns"), "2030-01-31T09:30:00"),
    (np.datetime64("2030-01-31T09:30:00.000000001"), "2030-01-31T09:30:00.000000001"),
    (np.datetime64("NaT", "s"), None),
    (np.timedelta64(90, "m"), "PT1H30M"),
    (np.timedelta64(-10, "ns"), "-PT0.00000001S"),
    (np.timedelta64(86_400_001, "ms"), "P1DT0.001S"),
    (np.timedelta64(2, "M"), "P2M"),
    (np.timedelta64("NaT", "s"), None),
    (np.array(3), 3),
    (np.array(1, "m8[ns]"), "PT0.000000001S"),
    (np.zeros((1, 2, 1), bool), [[[False], [False]]]),
    (np.array([["2030-01-31", "NaT"]], "M8[ns]"), [["2030-01-31T00:00:00", None]]),
    (np.array([1.5, np.nan]), [1.5, "NaN"]),
    (np.array([(1, "NaT")], RECORD), [{"id": 1, "at": None}]),
    (np.rec.array([(1, 2)], names="units,b"), [{"units": 1, "b": 2}]),
    (np.ma.array([1, 2], mask=[0, 1]), [1, None]),
    (np.ma.array(np.array([1, 2], "m8[s]"), mask=[0, 1]), ["PT1S", None]),
    (np.ma.array(np.array([(1, "NaT")], RECORD), mask=[(1, 0)]), [{"id": None, "at": None}]),
    (np.ma.masked, None),
    (np.array([[1, 2]]).view(np.matrix), [[1, 2]]),
]


@pytest.mark.parametrize(("value", "data"), CASES, ids=range(len(CASES)))
def test_a_value_is_written_whole(written, value, data):
    result = written({"it": value}, dict[str, type(value)] if type(value) is np.bool_ else None)
    assert (result["it"], type(result["it"])) == (data, type(data))


def test_an_array_does_not_cost_its_record_the_schema(written):
    assert written({"a": np.array([1])}, dict[str, np.typing.NDArray[np.int64]]) == {"a": [1]}


def test_the_path_leads_into_an_array(returning):
    assert "result[0][1]: object" in str(returning(np.array([[1, object()]])).exception)
