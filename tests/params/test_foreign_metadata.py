"""Other libraries' metadata in ``Annotated`` is honoured, warned of, or has no bearing."""

import dataclasses
import inspect
import re
import warnings
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Annotated, Literal, Optional, TypedDict

import pytest

from tool4py import (
    DefinitionError,
    Toolkit,
    ToolParam,
    json_schema,
    param,
    parse_params,
    register_type,
    tool,
    validate,
)

at = pytest.importorskip("annotated_types")
msgspec = pytest.importorskip("msgspec")
pydantic = pytest.importorskip("pydantic")
Doc = pytest.importorskip("typing_extensions").Doc
Field, Meta = pydantic.Field, msgspec.Meta

pytestmark = pytest.mark.filterwarnings("error")


def holding(annotation, *default):
    namespace = {"__annotations__": {"x": annotation}, **({"x": default[0]} if default else {})}
    return type("Holder", (ToolParam,), namespace)


def node(cls):
    [only] = json_schema(cls)["properties"].values()
    return only


def refuses(hint, good, bad):
    def check(extra):
        cls = holding(Annotated[hint, extra])
        assert validate(cls, {"x": good}) == []
        assert [problem.path for problem in validate(cls, {"x": bad})] == ["x"]

    return check


def shows(text, hint=int):
    def check(extra):
        assert text in str(json_schema(holding(Annotated[hint, extra])))

    return check


def defaults_to(value):
    def check(extra):
        assert parse_params(holding(Annotated[int, extra]), {}).x == value

    return check


def renames(extra):
    assert parse_params(holding(Annotated[int, extra]), {"y": 1}).x == 1


def warns(extra):
    with pytest.warns(UserWarning, match=r"^Holder\.x: "):
        json_schema(holding(Annotated[int, extra]))


def no_bearing(extra):
    cls = holding(Annotated[int, extra])
    assert json_schema(cls) == json_schema(holding(int))
    assert parse_params(cls, {"x": 1}).x == 1


class Cat(pydantic.BaseModel):
    kind: Literal["cat"] = "cat"


class Dog(pydantic.BaseModel):
    kind: Literal["dog"] = "dog"


def discriminates(extra):
    cls = holding(Annotated[Cat | Dog, extra])
    assert parse_params(cls, {"x": {"kind": "dog"}}).x == Dog()
    assert validate(cls, {"x": {}}) != []


BOUNDS = {
    "gt": (0, refuses(int, 1, 0)),
    "ge": (0, refuses(int, 0, -1)),
    "lt": (0, refuses(float, -0.5, 0)),
    "le": (0, refuses(float, 0, 0.5)),
    "multiple_of": (5, refuses(int, 10, 11)),
    "min_length": (1, refuses(str, "a", "")),
    "max_length": (1, refuses(list[int], [1], [1, 2])),
    "pattern": ("^a", refuses(str, "ab", "ba")),
    "description": ("In cents", shows("'description': 'In cents'")),
    "examples": ([7], shows("'examples': [7]")),
    "title": ("Amount", no_bearing),
}
FIELD = {
    **BOUNDS,
    "default": (3, defaults_to(3)),
    "default_factory": (lambda: 4, defaults_to(4)),
    "alias": ("y", renames),
    "validation_alias": ("y", renames),
    "discriminator": ("kind", discriminates),
    "deprecated": ("Use y", shows("'deprecated': True")),
    "json_schema_extra": ({"enum": [1, 2]}, refuses(int, 1, 3)),
    "max_digits": (2, refuses(Decimal, "1.5", "1.25")),
    "decimal_places": (1, refuses(Decimal, "10.5", "1.25")),
    "validate_default": (True, warns),
    "init": (False, warns),
    "init_var": (True, warns),
    "union_mode": ("left_to_right", refuses(int | str, 1, [])),
    # These hold anyway: types are checked strictly, and JSON has no NaN or infinity.
    "strict": (True, no_bearing),
    "allow_inf_nan": (False, no_bearing),
    # These are about output, or about pydantic's own classes and errors.
    "coerce_numbers_to_str": (True, no_bearing),
    "fail_fast": (True, no_bearing),
    "alias_priority": (1, no_bearing),
    "serialization_alias": ("y", no_bearing),
    "field_title_generator": (lambda *_: "Amount", no_bearing),
    "exclude": (True, no_bearing),
    "exclude_if": (bool, no_bearing),
    "frozen": (True, no_bearing),
    "repr": (False, no_bearing),
    "kw_only": (True, no_bearing),
}
META = {
    **BOUNDS,
    "tz": (False, refuses(datetime, "2030-01-31T09:30:00", "2030-01-31T09:30:00Z")),
    "extra_json_schema": ({"format": "email"}, refuses(str, "a@example.com", "a")),
    "extra": ({"mine": 1}, no_bearing),
}
CLASSES = {
    "Gt": (at.Gt(0), refuses(Decimal, "0.1", "0")),
    "Ge": (at.Ge(date(2030, 1, 1)), refuses(date, "2030-01-01", "2029-12-31")),
    "Lt": (at.Lt(0), refuses(int | None, None, 0)),
    "Le": (at.Le(0), refuses(int, 0, 1)),
    "Interval": (at.Interval(gt=0, le=2), refuses(int, 2, 3)),
    "MultipleOf": (at.MultipleOf(0.01), refuses(float, 19.99, 19.991)),
    "MinLen": (at.MinLen(2), refuses(bytes, "YWI=", "YQ==")),
    "MaxLen": (at.MaxLen(1), refuses(dict[str, int], {"a": 1}, {"a": 1, "b": 2})),
    "Len": (at.Len(1, 2), refuses(set[int], [1], [])),
    "Timezone": (
        at.Timezone(UTC),
        refuses(datetime, "2030-01-31T09:30:00Z", "2030-01-31T09:30:00+01:00"),
    ),
    "Predicate": (at.Predicate(str.islower), refuses(str, "a", "A")),
    "Not": (at.Not(str.islower), refuses(str, "A", "a")),
    "Unit": (at.Unit("m/s"), shows("The unit is m/s.")),
    "DocInfo": (at.doc("In cents"), shows("'description': 'In cents'")),
}


def keywords(function):
    parameters = inspect.signature(function).parameters.values()
    return [each.name for each in parameters if each.kind is not each.VAR_KEYWORD]


@pytest.mark.parametrize("keyword", keywords(Field))
def test_every_keyword_of_field_is_accounted_for(keyword):
    setting, check = FIELD[keyword]
    check(Field(**{keyword: setting}))


@pytest.mark.parametrize("keyword", keywords(Meta))
def test_every_keyword_of_meta_is_accounted_for(keyword):
    setting, check = META[keyword]
    check(Meta(**{keyword: setting}))


@pytest.mark.parametrize(
    "name",
    [
        name
        for name, cls in vars(at).items()
        if isinstance(cls, type)
        and cls.__module__.partition(".")[0] in (at.__name__, Doc.__module__)
        if not getattr(cls, "_is_protocol", False) and name not in ("BaseMetadata", "Doc", "doc")
    ],
)
def test_every_class_of_annotated_types_is_accounted_for(name):
    extra, check = CLASSES[name]
    check(extra)


@pytest.mark.parametrize(
    ("hint", "good", "bad"),
    [
        (pydantic.PositiveInt, 1, -500),
        (pydantic.conint(ge=1, multiple_of=2), 2, 3),
        (pydantic.constr(strip_whitespace=True, min_length=1), " a", " "),
        (pydantic.conlist(pydantic.PositiveInt, min_length=1), [1], [0]),
        (pydantic.condecimal(gt=0, max_digits=3), "1.25", "0"),
        (
            pydantic.UUID4,
            "9c5b94b1-35ad-49bb-b118-8e8fc24abf80",
            "0" * 8 + "-0000" * 3 + "-" + "0" * 12,
        ),
        (pydantic.HttpUrl, "https://example.com", "ftp://example.com"),
        (Annotated[pydantic.SecretStr, at.MinLen(2)], "ab", "a"),
        (pydantic.NaiveDatetime, "2030-01-31T09:30:00", "2030-01-31T09:30:00Z"),
        (pydantic.FutureDate, "2999-01-01", "2000-01-01"),
        (pydantic.Json[list[int]], "[1]", "[true, {}]"),
        (at.LowerCase[str], "a", "A"),
        (Optional[Annotated[int, Field(gt=0)]], None, 0),  # noqa: UP045
        (dict[str, Annotated[int, Meta(gt=0)]], {"a": 1}, {"a": 0}),
        (Annotated[int, Field(gt=0), param(le=5)], 5, 0),
        (Annotated[float, Field(ge=0, le=float("inf"))], 1e300, -1),
        (Annotated[str, Field(pattern=re.compile("^a", re.IGNORECASE))], "A", "b"),
        (Annotated[time, Meta(tz=True)], "09:30:00Z", "09:30:00"),
        (
            Annotated[datetime, at.Gt(datetime(2030, 1, 1)), at.Timezone(None)],
            "2031-01-01T00:00:00",
            "2029-01-01T00:00:00",
        ),
    ],
    ids=lambda each: str(each)[:40],
)
def test_constrained_types_refuse_what_they_should(hint, good, bad):
    assert validate(holding(hint), {"x": good}) == []
    assert {problem.path[0] for problem in validate(holding(hint), {"x": bad})} == {"x"}


@pytest.mark.parametrize(
    "extra",
    ["In cents", Doc("In cents"), Field(description="In cents"), Meta(description="In cents")],
)
def test_a_description_is_the_fields_unless_param_has_one(extra):
    described = Annotated[list[int], extra]
    optional = node(holding(described | None))
    assert optional.pop("description") == "In cents"
    assert optional == node(holding(list[int] | None))
    assert node(holding(list[described]))["items"]["description"] == "In cents"
    assert node(holding(described, param("Mine")))["description"] == "Mine"

    @tool
    def pay(cents: described) -> None:
        """Pay.

        Args:
            cents: From the docstring.
        """

    assert (
        Toolkit([pay]).describe()[0].parameters["properties"]["cents"]["description"] == "In cents"
    )


def test_field_may_be_the_default():
    @tool
    def refund(
        cents: int = Field(gt=0, alias="amount"), tags: list[str] = Field(default_factory=list)
    ):
        return [cents, tags]

    toolkit = Toolkit([refund])
    assert toolkit.sync.call("refund", {"amount": 5}).data == [5, []]
    assert (
        "amount: -500 is not allowed. Use more than 0"
        in toolkit.sync.call("refund", {"amount": -500}).text
    )
    with pytest.raises(DefinitionError, match=r"Annotated\[T, Field"):
        json_schema(dataclasses.make_dataclass("Data", [("x", int, Field(1))]))


def test_pydantics_validators_run_on_our_own_classes_too():
    class Item(ToolParam):
        n: int = param(ge=0)

    def small(item):
        assert item.n < 5, "it is too large"
        return item.n

    cls = holding(Annotated[Item, pydantic.AfterValidator(small)])
    assert parse_params(cls, {"x": {"n": 1}}).x == 1
    assert str(validate(cls, {"x": {"n": 5}})[0]).startswith("x: it is too large")
    assert validate(cls, {"x": {"n": -1}})[0].path == "x.n"
    with pytest.warns(UserWarning, match="BeforeValidator has no effect"):
        json_schema(holding(Annotated[Item, pydantic.BeforeValidator(small)]))


@pytest.mark.parametrize(
    ("cls", "words"),
    [
        (holding(Annotated[str, at.Gt(0)]), "gt= does not apply"),
        (holding(Annotated[int, at.Gt(0)], 0), "the default 0"),
        (holding(int, Field(None)), "add `| None`"),
        (holding(list[Annotated[int, Field(alias="y")]]), "part of a type"),
        (holding(Annotated[int, Field(validation_alias=pydantic.AliasPath("a", 0))]), "AliasPath"),
        (holding(Annotated[int, Meta(extra_json_schema={"not": {}})]), "'not' cannot be enforced"),
        (TypedDict("Keys", {"x": Annotated[int, Field(alias="y")]}), "cannot rename"),
        (dataclasses.make_dataclass("Data", [("x", Annotated[int, Field(default=1)])]), "required"),
    ],
)
def test_what_cannot_be_honoured_loads_with_a_warning(cls, words):
    with pytest.warns(UserWarning, match=r"\.x: ") as caught:
        json_schema(cls)
    assert words in str(caught[0].message)


def test_a_rule_still_holds_beside_one_that_cannot():
    cls = holding(Annotated[int, at.MinLen(1), at.Gt(0)], 0)
    with warnings.catch_warnings(action="ignore"):
        assert node(cls) == {"type": "integer", "exclusiveMinimum": 0}
    assert parse_params(cls, {}).x == 0


def test_other_metadata_is_ignored():
    no_bearing(object())
    no_bearing({"description": "Not a declaration"})


def test_register_type_wins():
    class Money(pydantic.BaseModel):
        cents: int

    register_type(Money, schema={"type": "integer"}, load=lambda n: Money(cents=n), dump=str)
    assert parse_params(holding(Annotated[Money, Field(gt=0)]), {"x": 5}).x == Money(cents=5)


def test_a_validator_leaves_bytes_as_base64():
    @pydantic.dataclasses.dataclass
    class Data:
        x: bytes

    for cls in (
        Data,
        holding(Annotated[bytes, pydantic.AfterValidator(bytes)]),
        holding(pydantic.Base64Bytes),
    ):
        assert parse_params(cls, {"x": "aGk="}).x == b"hi"


def test_a_validator_that_validate_call_runs_is_not_run_before_it():
    @tool
    @pydantic.validate_call
    def pay(cents: Annotated[int, pydantic.AfterValidator(lambda n: 100 * n)]) -> int:
        return cents

    assert Toolkit([pay]).sync.call("pay", {"cents": 5}).data == 500


def test_skip_json_schema_is_harmless_on_none_and_a_warning_elsewhere():
    skip = pydantic.json_schema.SkipJsonSchema
    assert parse_params(holding(int | skip[None], None), {"x": 1}).x == 1
    warns(skip())
