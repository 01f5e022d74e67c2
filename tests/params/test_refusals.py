"""The programmer's validators run once for a call, and their refusals have paths."""

import dataclasses
from typing import Annotated, TypedDict

import attrs
import pytest

from tool4py import Hook, Toolkit, ToolParam, param, register_type, tool, validate

seen = []


def even(value):
    seen.append(value)
    if value % 2:
        raise ValueError("it must be even")
    return value


def check(instance, attribute, value):
    even(value)


class ByParam(ToolParam):
    n: int = param(validator=check)


class ByConverter(ToolParam):
    n: int = param(converter=even)


@attrs.define
class ByAttrs:
    n: int = attrs.field(validator=check)


@attrs.define
class ByParamInAttrs:
    n: int = param(validator=check)


class ByTypedDict(TypedDict):
    n: Annotated[int, param(validator=check)]


@dataclasses.dataclass
class ByPostInit:
    n: int

    def __post_init__(self):
        even(self.n)


class ByRegistration:
    pass


register_type(
    ByRegistration, schema={"type": "object"}, load=lambda value: even(value["n"]), dump=str
)


def by_pydantic():
    pydantic = pytest.importorskip("pydantic")
    return pydantic.create_model("Model", n=(Annotated[int, pydantic.AfterValidator(even)], ...))


class Watching(Hook):
    def before_call(self, call, params): ...


KINDS = [ByParam, ByConverter, ByAttrs, ByParamInAttrs, ByTypedDict, ByPostInit, ByRegistration]


@pytest.mark.parametrize("kind", [*KINDS, by_pydantic])
@pytest.mark.parametrize("count", [1, "1"], ids=["valid", "repaired"])
@pytest.mark.parametrize("numbers", [[2, 4], [1, 4, 3]], ids=["accepted", "refused"])
def test_a_validator_runs_once_for_each_value(kind, count, numbers):
    kind = kind() if kind is by_pydantic else kind

    class Other(ToolParam):
        item: kind
        other: int

    class Wrapper(ToolParam):
        item: kind

    @tool
    def take(items: dict[str, list[Other | Wrapper | None]], count: int) -> None: ...

    toolkit = Toolkit([take], hooks=[Watching()])
    seen.clear()
    items = {"k": [{"item": {"n": n}} for n in numbers]}
    result = toolkit.sync.call("take", {"items": items, "count": count})
    assert seen == numbers
    field = "" if kind in (ByPostInit, ByRegistration) else ".n"
    for position, n in enumerate(numbers):
        assert (f"items.k[{position}].item{field}: it must be even" in result.text) == bool(n % 2)


def test_no_validator_runs_on_arguments_that_break_the_schema():
    class Params(ToolParam):
        first: ByParam
        count: int

    seen.clear()
    assert [p.path for p in validate(Params, {"first": {"n": 2}, "count": []})] == ["count"]
    assert seen == []


def test_a_validator_that_crashes_runs_once():
    def crash(instance, attribute, value):
        seen.append(value)
        raise KeyError(value)

    @tool
    def take(n: int = param(validator=crash)) -> None: ...

    seen.clear()
    assert not Toolkit([take]).sync.call("take", {"n": 1}).ok
    assert seen == [1]


def test_an_approval_validates_once_more():
    @tool(requires_approval=True)
    def take(item: ByParam) -> None: ...

    toolkit = Toolkit([take])
    seen.clear()
    ticket = toolkit.sync.call("take", {"item": {"n": 2}}).suspension.ticket
    assert toolkit.sync.approve(ticket).ok
    assert seen == [2, 2]
