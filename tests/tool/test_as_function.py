"""A `@tool` function does what the function did."""

import copy
import functools
import inspect
import pickle
import subprocess
import sys
import typing
from typing import Annotated

import pytest

from tool4py import DefinitionError, Tool, Toolkit, param, tool
from tool4py._tool.kinds import kind_of

Number = int


@tool(read_only=True)
def double(n: "Number", note: Annotated[str, param("A note")] = "") -> "Number":
    return 2 * n


def plain(a: int, b: int) -> int:
    return a + b


class Counter:
    def __init__(self, total=0):
        self.total = total

    @tool
    def bump(self, by: int) -> int:
        self.total += by
        return self.total

    @staticmethod
    @tool
    def triple(n: int) -> int:
        return 3 * n

    @classmethod
    @tool
    def named(cls, n: int) -> int:
        return len(cls.__name__) + n


def renamed():
    toolkit = Toolkit()
    toolkit.add(double, name="twice")
    return toolkit.tools()[0]


def pickled(value):
    return pickle.loads(pickle.dumps(value))


def test_a_tool_at_the_top_level_is_pickled_by_name():
    for each in (double, Counter.bump, Counter.triple):
        assert pickled(each) is each


@pytest.mark.parametrize("clone", [pickled, copy.copy, copy.deepcopy])
@pytest.mark.parametrize(
    ("make", "answer"),
    [
        (lambda: double, 2),
        (renamed, 2),
        (lambda: tool(functools.partial(plain, 4), name="add", timeout=3), 5),
        (lambda: tool(functools.wraps(double)(functools.partial(double, note="x"))), 2),
        (lambda: Counter(5).bump, 6),
        (lambda: copy.deepcopy(Counter(5).bump), 6),
        (lambda: Toolkit([Counter()]).tools()[2], 8),
    ],
)
def test_a_clone_is_the_same_tool(make, answer, clone):
    original = make()
    other = clone(original)
    assert other(1) == answer
    assert Toolkit([other]).schemas("mcp") == Toolkit([original]).schemas("mcp")
    assert (other.timeout, inspect.signature(other)) == (
        original.timeout,
        inspect.signature(original),
    )


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy])
def test_a_copy_has_its_own_settings(clone):
    clone(double).read_only = False
    assert double.read_only


def test_a_deep_copy_of_an_object_has_tools_that_are_bound_to_it():
    counter = Counter()
    counter.tools = [counter.bump]
    for other in (copy.deepcopy(counter), pickled(counter)):
        other.tools[0](1)
        assert (counter.total, other.total) == (0, 1)


def test_a_tool_runs_in_a_spawned_process(tmp_path):
    (tmp_path / "main.py").write_text(
        "import multiprocessing\n"
        "from tool4py import param, tool\n"
        "@tool\n"
        "def scale(n: int, by: int = param(default=2)) -> int: return n * by\n"
        "if __name__ == '__main__':\n"
        "    with multiprocessing.get_context('spawn').Pool(1) as pool:\n"
        "        print(pool.map(scale, [1, 2]))\n"
    )
    done = subprocess.run([sys.executable, tmp_path / "main.py"], capture_output=True, text=True)
    assert done.stdout == "[2, 4]\n", done.stderr


def test_the_hints_and_the_signature_are_the_functions():
    for extras in (False, True):
        hints = typing.get_type_hints(double, include_extras=extras)
        assert hints == typing.get_type_hints(double.function, include_extras=extras)
    assert inspect.signature(double) == inspect.signature(double.function)
    assert str(inspect.signature(Counter.bump)) == "(self, by: int) -> int"
    assert str(inspect.signature(Counter().bump)) == "(by: int) -> int"
    assert typing.get_type_hints(Counter().bump) == {"by": int, "return": int}
    assert typing.get_type_hints(tool(lambda: None)) == {}


def test_a_direct_call_fills_declared_defaults_of_any_kind_of_parameter():
    @tool
    def f(a: int = 1, b: int = param(default=2), /, c: list[int] = param(default=[3])):
        c.append(a + b)
        return c

    assert (f(), f(), f(2), f(2, 3, []), f(c=[])) == ([3, 3], [3, 3], [3, 4], [5], [3])


def test_a_direct_call_fills_pydantic_defaults():
    field = pytest.importorskip("pydantic").Field

    @tool
    def f(
        a: int = field(gt=0),
        b: int = field(5, gt=0),
        c: list[int] = field(default_factory=list),
        d: int = field(default_factory=lambda given: given["a"] + given["b"]),
    ):
        return a, b, c, d

    assert (f(1), f(1, 2, d=0)) == ((1, 5, [], 6), (1, 2, [], 0))
    with pytest.raises(TypeError, match="missing the argument 'a'"):
        f()


def test_a_pydantic_class_may_be_the_parameter_class():
    pydantic = pytest.importorskip("pydantic")

    class Model(pydantic.BaseModel):
        n: int

    @pydantic.dataclasses.dataclass
    class Data:
        n: int

    for cls in (Model, Data):
        assert kind_of(Tool[cls]()).params_class is cls
    for cls in (int, pydantic.BaseModel):
        with pytest.raises(DefinitionError, match="does not name its parameter class"):
            assert kind_of(Tool[cls]()).params_class
