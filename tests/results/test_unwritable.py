import dataclasses
import threading

import pytest

from tool4py import Image, Suspend, ToolError, Toolkit, param, tool


@dataclasses.dataclass
class Order:
    lines: object


def failing():
    yield 1
    raise KeyError("private")


@pytest.mark.parametrize(
    ("value", "path"),
    [
        (object(), "result: object cannot"),
        ({"orders": [1, Order({"a b": 1j})]}, 'result.orders[1].lines["a b"]: complex cannot'),
        ([Image(b""), {"a": object()}], "result[1].a: object"),
        ({"rows": failing()}, "result.rows[1]: writing it raised KeyError"),
        ({"ids": {1: "a", "1": "b"}}, 'result.ids["1"]: two keys'),
        ([10**5000], "result: writing it raised ValueError"),
    ],
    ids=range(6),
)
def test_the_model_hears_that_the_tool_ran_and_the_log_has_the_path(returning, caplog, value, path):
    result = returning(value)
    assert result.text == (
        "Error (internal_error): The tool ran, but its result cannot be written as JSON.\n"
        "Do not call it again: that would repeat the action."
    )
    assert path in caplog.records[0].getMessage()
    assert isinstance(result.exception, TypeError)


def test_a_value_that_contains_itself_is_named_briefly(returning):
    loop = []
    loop.append(loop)
    message = str(returning(loop).exception)
    assert "contains itself" in message
    assert len(message) < 200


def test_the_path_is_shown_to_the_model_only_on_request(returning):
    assert "result.a: object" in returning({"a": object()}, expose_errors=True).text


def test_a_keyed_call_is_not_run_again():
    runs = []

    @tool
    async def pay():
        runs.append(1)
        return object()

    toolkit = Toolkit([pay])
    texts = [toolkit.sync.call("pay", key="k").text for _ in range(2)]
    assert (runs, ["The tool ran" in text for text in texts]) == ([1], [True, True])


def test_the_data_of_a_suspension_is_treated_alike(caplog):
    @tool
    def ask():
        raise Suspend("question", {"to": object()})

    assert "The tool ran" in Toolkit([ask]).sync.call("ask").text
    assert "result.to" in caplog.text


def test_a_secret_in_the_path_stays_out_of_the_log(caplog):
    @tool
    def use(token: str = param(secret=True)):
        return {token: object()}

    toolkit = Toolkit()
    toolkit.add(use, presets={"token": "sk_0123456789"})
    toolkit.sync.call("use")
    assert "[redacted]" in caplog.text
    assert "sk_0123456789" not in caplog.text


def test_a_tool_error_from_a_lazy_part_is_still_the_tools_own(returning):
    def refuse(_):
        raise ToolError("No such row.", code="not_found")

    assert returning({"rows": map(refuse, [1])}).error.code == "not_found"


def test_a_lazy_result_is_read_on_the_thread_that_made_it():
    @tool
    def rows():
        return {"made": threading.get_ident(), "read": (threading.get_ident() for _ in [1])}

    data = Toolkit([rows]).sync.call("rows").data
    assert data["read"] == [data["made"]]
