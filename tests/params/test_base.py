import copy
import pickle
from datetime import date
from typing import Annotated, ClassVar

import attrs
import pytest

from tool4py import (
    DefinitionError,
    ToolParam,
    dump_params,
    injected,
    json_schema,
    param,
    parse_params,
    validate,
)


class Plain(ToolParam):
    unit: str = param("Unit", enum=["c", "f"], default="c")
    city: str = param("City", validator=attrs.validators.min_len(2))


@attrs.define
class Defined(ToolParam):
    unit: str = param("Unit", enum=["c", "f"], default="c")
    city: str = param("City", validator=attrs.validators.min_len(2))


@attrs.frozen
class Frozen(ToolParam):
    unit: str = param("Unit", enum=["c", "f"], default="c")
    city: str = param("City", validator=attrs.validators.min_len(2))


@attrs.define(slots=False, kw_only=True)
class Derived(Frozen):
    unit: Annotated[str, param("Unit", enum=["c", "f"])] = "c"


@attrs.define
class Twice(Defined):
    pass


@pytest.mark.parametrize("cls", [Plain, Defined, Frozen, Derived, Twice])
def test_a_decorator_on_top_loses_nothing(cls):
    params = cls(city="Oslo")
    keys = ("description", "required", "enum")
    assert {f.name: [f.metadata[key] for key in keys] for f in attrs.fields(cls)} == {
        "unit": ["Unit", False, ["c", "f"]],
        "city": ["City", True, None],
    }
    assert json_schema(cls) == json_schema(Plain)
    assert pickle.loads(pickle.dumps(params)) == copy.deepcopy(params) == params
    assert hash(params) == hash(parse_params(cls, {"city": "Oslo"}))
    assert attrs.evolve(params, unit="f").unit == "f"
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        params.city = "Rome"
    with pytest.raises(ValueError, match="Length"):
        cls(city="x")
    for positional in ([], ["c", "Oslo"]):
        with pytest.raises(TypeError):
            cls(*positional)


def test_a_field_may_have_any_name():
    class Odd(ToolParam):
        limit: ClassVar[int] = 3
        schema: str
        cl: str
        attrs: str
        _id: int
        date: date = param("Day")
        sender: str = param(name="it's-from")

    sent = {
        "schema": "a",
        "cl": "b",
        "attrs": "c",
        "_id": 1,
        "date": "2030-01-31",
        "it's-from": "d",
    }
    params = parse_params(Odd, sent)
    assert (params.date, params.sender) == (date(2030, 1, 31), "d")
    assert dump_params(params) == sent


def test_mutable_defaults_are_not_shared():
    class Lists(ToolParam):
        a: list[int] = []
        b: list[list[int]] = param(default=[[1]])

    assert Lists().a is not Lists().a
    assert Lists().b[0] is not Lists().b[0]


def test_hidden_fields_are_arguments_that_the_model_cannot_see():
    class Pay(ToolParam):
        note: str | None = param(required=False)
        key: str = param(secret=True)
        user: complex = injected()

    params = Pay(key="sk-12345678", user=1j)
    assert list(json_schema(Pay)["properties"]) == ["note"]
    assert dump_params(params) == {"note": None}
    assert "sk-" not in repr(params)
    assert [p.path for p in validate(Pay, {"key": "x"})] == ["key"]
    assert validate(Pay, {}) == []


def test_a_mistake_in_a_declaration_is_a_definition_error():
    with pytest.raises(DefinitionError, match=r"Loose\.x has no type"):

        class Loose(ToolParam):
            x = param("X")

    with pytest.raises(DefinitionError, match="cannot be called self"):

        class Selfish(ToolParam):
            self: int

    with pytest.raises(DefinitionError, match="default=5"):
        param(5)
    with pytest.raises(DefinitionError, match="instance, attribute, value"):
        param(validator=lambda value: value)
    with pytest.raises(DefinitionError, match="annotate it again"):
        type("Child", (Plain,), {"unit": "f"})
    with pytest.raises(DefinitionError, match="cannot inherit the fields of Mixin"):
        type("Child", (type("Mixin", (), {"page": param()}), ToolParam), {})


class Stored(ToolParam):
    text: str = "a"
    count: int = param(ge=1)


class WithHook(Stored):
    def __attrs_post_init__(self):
        object.__setattr__(self, "text", self.text.upper())


class WithConverter(Stored):
    text: str = attrs.field(default="a", converter=str.upper)


class WithFactory(Stored):
    text: str = param(factory=lambda: "A")


class WithConstructor(Stored):
    def __init__(self, **fields):
        self.__attrs_init__(**{"text": "A", **fields})


@attrs.frozen(kw_only=True)
class Slotted:
    text: str = "A"


class WithSlots(Slotted, ToolParam):
    count: int


@pytest.mark.parametrize(
    "cls", [Stored, WithHook, WithSlots, WithConverter, WithFactory, WithConstructor]
)
def test_decoding_builds_what_the_constructor_would(cls):
    decoded = parse_params(cls, '{"count": 2}')
    assert (decoded, hash(decoded)) == (cls(count=2), hash(cls(count=2)))
    assert decoded.text == ("a" if cls is Stored else "A")
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        decoded.count = 3


@pytest.mark.parametrize("namespace", [{"__slots__": ("a",)}, {"a": property(lambda _: 1)}])
def test_a_field_that_a_base_would_hide_is_refused(namespace):
    with pytest.raises(DefinitionError, match="hidden by the property or slot"):
        type("Made", (ToolParam, type("Mixin", (), namespace)), {"__annotations__": {"a": int}})
