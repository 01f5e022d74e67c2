import functools
import warnings
from datetime import date
from typing import Annotated, Final, Literal, Self

import attrs
import pytest

from tool4py import DefinitionError, Toolkit, ToolParam, injected, json_schema, param, tool
from tool4py._params.structs import fields_of


class Node(ToolParam):
    children: list["Node"] = []


def function_of(hint, default=attrs.NOTHING, name="x"):
    names = {"hint": hint, "default": default, **globals()}
    exec(f"def f({name}: hint{'' if default is attrs.NOTHING else ' = default'}): ...", names)
    names["f"].__doc__ = f"Do it.\n\nArgs:\n    {name}: From the docstring."
    return names["f"]


@pytest.mark.parametrize(
    "declaration",
    [
        (str,),
        ("list[Node]", []),
        (Final[int], 1),
        (Literal["a", "b"], "a"),
        (Annotated[int, param("Inner.", ge=1)], 2),
        (Annotated[int, param("Inner.", ge=1)] | None, param("Outer.", default=None, le=5)),
        (date | None, param(required=False, name="from", examples=[date(2030, 1, 1)])),
        (dict[str, int], param(factory=dict)),
    ],
    ids=str,
)
def test_the_foreseen_fields_are_those_of_the_class(declaration):
    made = tool(function_of(*declaration))
    schema = Toolkit([made]).schemas("mcp")[0]["inputSchema"]
    assert made.deferred_class._made is None
    assert made.deferred_class.fields == fields_of(made.params_class)
    assert schema == json_schema(made.params_class)


@pytest.mark.parametrize(
    "declaration",
    [
        (int, param(validator=attrs.validators.ge(0))),
        (Annotated[str, param(converter=str.strip)],),
        (int, attrs.field(default=1)),
        (Node, injected()),
        ("Later",),
    ],
    ids=range(5),
)
def test_a_class_that_does_more_than_store_is_made_at_once(declaration):
    assert tool(function_of(*declaration)).deferred_class.fields is None


def test_a_class_with_a_pydantic_field_is_made_at_once():
    field = pytest.importorskip("pydantic").Field
    for declaration in [(Annotated[int, field(ge=1)],), (int, field(1))]:
        assert tool(function_of(*declaration)).deferred_class.fields is None


def test_errors_come_as_early_as_for_any_class():
    with pytest.raises(DefinitionError, match="cannot be called self"):
        tool(function_of(int, name="self"))
    for hint, default in [(complex, 1j), (int, "one"), (str, param(ge=1))]:
        made = tool(function_of(hint, default))
        with pytest.raises(DefinitionError, match=r"^f\.x: "):
            Toolkit([made])


def test_a_warning_is_given_once_and_names_the_function():
    pydantic = pytest.importorskip("pydantic")
    made = tool(function_of(list[Annotated[int, pydantic.Field(alias="y")]]))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        Toolkit([made])
    assert [str(each.message)[:4] for each in caught] == ["f.x:"]


def test_self_still_means_the_parameter_class():
    assert (
        "$defs" in Toolkit([tool(function_of(Self | None, None))]).schemas("mcp")[0]["inputSchema"]
    )


def test_a_call_gets_an_instance_of_the_class_that_is_made_for_it():
    made = tool(functools.partial(function_of(int)))
    made.execute = lambda params: type(params) is made.params_class
    assert Toolkit([made]).sync.call("f", {"x": 1}).data is True
