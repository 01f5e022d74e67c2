import dataclasses
import enum
import pickle
from decimal import Decimal
from typing import Annotated

import attrs
import pytest
from attrs import validators as v

from tool4py import (
    DefinitionError,
    Tool,
    Toolkit,
    ToolParam,
    dump_params,
    json_schema,
    param,
    parse_params,
    tool,
    validate,
)

pytestmark = pytest.mark.filterwarnings("error")


def problems(cls, arguments):
    return [str(problem) for problem in validate(cls, arguments)]


def holding(annotation, default):
    return type("Holder", (ToolParam,), {"__annotations__": {"x": annotation}, "x": default})


def test_metadata_means_what_param_means():
    class Theirs(ToolParam):
        unit: str = attrs.field(metadata={"description": "Which", "enum": ["c", "f"], "other": 1})
        days: int | None = attrs.field(metadata={"required": False})

    class Ours(ToolParam):
        unit: str = param("Which", enum=["c", "f"])
        days: int | None = param(required=False)

    assert json_schema(Theirs) == json_schema(Ours)
    assert problems(Theirs, {"unit": "k"}) == problems(Ours, {"unit": "k"}) != []
    assert parse_params(Theirs, {"unit": "c"}).days is None
    metadata = attrs.fields(Theirs).unit.metadata
    assert (metadata["description"], metadata["enum"], metadata["other"]) == (
        "Which",
        ["c", "f"],
        1,
    )


def test_metadata_holds_in_plain_attrs_classes_and_dataclasses():
    metadata = {"description": "Which", "enum": {"f", "c"}}
    plain = attrs.make_class("Plain", {"x": attrs.field(type=str, metadata=metadata)})
    data = dataclasses.make_dataclass("Data", [("x", str, dataclasses.field(metadata=metadata))])
    for cls in (plain, data):
        expected = {"type": "string", "enum": ["c", "f"], "description": "Which"}
        assert json_schema(cls)["properties"]["x"] == expected


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"metadata": {"required": False}}, "add `| None`"),
        ({"metadata": {"required": True}, "default": 1}, "has a default"),
        ({"metadata": {"enum": ["a"]}}, "enum= holds 'a'"),
        ({"metadata": {"enum": "ab"}}, "list of values"),
        ({"metadata": {"enum": [1]}, "default": 2}, "default 2"),
        ({"metadata": {"description": 3}}, "must be text"),
    ],
)
def test_metadata_that_cannot_be_honoured_loads_with_a_warning(options, words):
    with pytest.warns(UserWarning, match=r"^Holder\.x: ") as caught:
        json_schema(holding(int, attrs.field(**options)))
    assert words in str(caught[0].message)
    assert caught[0].filename == __file__


class Aliased(ToolParam):
    _size: int = attrs.field(alias="size")
    _note: str = ""


def test_the_constructor_takes_an_alias_and_the_fields_own_name():
    class Child(Aliased):
        more: int = 0

    assert Aliased(size=1, _note="a") == Aliased(_size=1, _note="a")
    assert Child(size=1) == Child(_size=1) == parse_params(Child, {"_size": 1})
    assert attrs.evolve(Aliased(size=1), _size=2) == attrs.evolve(Aliased(size=1), size=2)
    assert pickle.loads(pickle.dumps(Aliased(size=1))) == Aliased(size=1)


@pytest.mark.parametrize("options", [{}, {"slots": True}, {"frozen": True, "kw_only": True}])
def test_make_class_has_its_fields(options):
    class Base(ToolParam):
        first: int = 0

    fields = {
        "city": attrs.field(type=str, metadata={"description": "Where"}),
        "days": attrs.field(type="list[Decimal]", default=[], validator=v.max_len(2)),
    }
    made = attrs.make_class("Made", fields, bases=(Base,), **options)

    class Written(Base):
        city: str = param("Where")
        days: list[Decimal] = param(default=[], max_length=2)

    assert json_schema(made) == json_schema(Written)
    params = parse_params(made, {"city": "Oslo", "days": ["1"]})
    assert params == made(city="Oslo", days=[Decimal(1)])
    assert dump_params(params) == {"first": 0, "city": "Oslo", "days": ["1"]}
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        params.city = "Rome"


class Size(enum.StrEnum):
    S = "s"
    M = "m"


@pytest.mark.parametrize(
    ("annotation", "validator", "keywords"),
    [
        (int, [v.ge(1), v.lt(9)], {"minimum": 1, "exclusiveMaximum": 9}),
        (float, v.and_(v.gt(0), v.le(1)), {"exclusiveMinimum": 0, "maximum": 1}),
        (str, [v.min_len(1), v.max_len(3)], {"minLength": 1, "maxLength": 3}),
        (list[int], v.max_len(3), {"maxItems": 3}),
        (dict[str, int], v.min_len(1), {"minProperties": 1}),
        (str, v.in_({"b", "a"}), {"enum": ["a", "b"]}),
        (Size, v.in_([Size.S]), {"enum": ["s"]}),
        (int, v.in_(range(1, 10**9)), {"minimum": 1, "maximum": 10**9 - 1}),
        (int | None, v.optional(v.ge(1)), {"minimum": 1}),
        (Decimal, v.gt(0), {"description": "Must be more than 0."}),
        (str, v.in_("abc"), {}),
        (list[int], v.ge([1]), {}),
    ],
)
@pytest.mark.parametrize("declare", [attrs.field, param])
def test_stock_validators_reach_the_schema(annotation, validator, keywords, declare):
    plain = json_schema(holding(annotation, param()))["properties"]["x"]
    schema = json_schema(holding(annotation, declare(validator=validator)))
    assert schema["properties"]["x"] == plain | keywords


def test_a_validator_after_a_converter_stays_out_of_the_schema():
    cls = holding(str, attrs.field(converter=str.lower, validator=v.in_(["a"])))
    assert parse_params(cls, {"x": "A"}).x == "a"


def test_a_converter_runs_once_wherever_it_is_declared():
    def double(n):
        if n < 0:
            raise ValueError("it is negative")
        return 2 * n

    doubled = Annotated[int, param(converter=double)]

    @attrs.define
    class Plain:
        a: int = param(converter=double)

    class Params(ToolParam):
        a: int = param(converter=double)
        b: doubled
        c: list[doubled]
        d: Plain
        e: int | None = param(default=None, converter=[double, double])

    class Show(Tool[Params]):
        def execute(self, params):
            return params

    sent = {"b": 1, "c": [1], "d": {"a": 1}}
    expected = {"a": 2, "b": 2, "c": [2], "d": {"a": 2}, "e": None}
    assert dump_params(parse_params(Params, {"a": 1, **sent})) == expected
    toolkit = Toolkit()
    toolkit.add(Show(), presets={"a": 1})
    assert toolkit.sync.call("show", {**sent, "e": 1}).data == {**expected, "e": 4}
    assert problems(Params, {**sent, "a": 1, "b": -1}) == ["b: it is negative"]


def test_a_function_takes_a_converter():
    @tool
    def greet(name: str = param(converter=str.strip)) -> str:
        return name

    assert Toolkit([greet]).sync.call("greet", {"name": " Bo "}).text == "Bo"
    with pytest.raises(DefinitionError, match="function of one value"):
        param(converter=3)


def test_a_post_init_that_attrs_never_runs_gets_a_warning():
    class Range(ToolParam):
        low: int

        def __post_init__(self): ...

    with pytest.warns(UserWarning, match=r"Range\.__post_init__: .*__attrs_post_init__"):
        json_schema(Range)
