import dataclasses
import uuid
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Generic, Literal, TypeVar

import pytest

from tool4py import (
    DefinitionError,
    Hook,
    Tool,
    ToolError,
    Toolkit,
    ToolParam,
    dump_params,
    injected,
    json_schema,
    param,
    parse_params,
    validate,
)

pydantic = pytest.importorskip("pydantic")
BaseModel, ConfigDict, Field = pydantic.BaseModel, pydantic.ConfigDict, pydantic.Field
T = TypeVar("T")

pytestmark = pytest.mark.filterwarnings("error")


def problems(cls, arguments):
    return [str(problem) for problem in validate(cls, arguments)]


def toolkit_of(cls, presets=None, hooks=(), **settings):
    """A toolkit whose one tool, `take`, appends its params to the list that comes with it."""
    received = []

    class Take(Tool[cls]):
        def execute(self, params):
            received.append(params)

    made = Take()
    vars(made).update(settings)
    toolkit = Toolkit(hooks=hooks)
    toolkit.add(made, presets=presets or {})
    return toolkit, received


class Card(BaseModel):
    method: Literal["card"] = "card"
    card: str

    @pydantic.field_validator("card")
    @classmethod
    def is_digits(cls, number):
        if not number.isdigit():
            raise ValueError("a card number has only digits")
        return number


class Transfer(BaseModel):
    method: Literal["transfer"]
    iban: str


class Payment(BaseModel):
    cents: int = Field(gt=0, alias="amount", description="In cents")
    by: Card | Transfer = Field(discriminator="method")
    on: date | None = None
    parts: list["Payment"] = []

    @pydantic.model_validator(mode="after")
    def parts_add_up(self):
        if self.parts and sum(part.cents for part in self.parts) != self.cents:
            raise ValueError("the parts do not add up")
        return self


CARD = {"method": "card", "card": "42"}


def test_a_model_has_the_schema_of_the_same_tool_param():
    class Inner(ToolParam):
        """A part."""

        kind: Literal["a"]

    class Ours(ToolParam):
        title: str = param("What", max_length=9)
        price: Decimal = param("Each", gt=0)
        inner: Inner
        size: int | None = param(default=None, ge=1)
        tags: list[str] = []
        either: int | str = 3

    class InnerModel(BaseModel):
        """A part."""

        kind: Literal["a"]

    class Theirs(BaseModel):
        title: Annotated[str, "What"] = Field(max_length=9)
        price: Decimal = Field(description="Each", gt=0)
        inner: InnerModel
        size: int | None = Field(None, ge=1)
        tags: list[str] = []
        either: int | str = 3

    assert json_schema(Theirs) == json_schema(Ours)
    wrong = {"titel": "a", "price": [], "inner": {"kind": "b"}, "size": 0}
    assert problems(Theirs, wrong) == problems(Ours, wrong)


def test_arguments_are_repaired_before_pydantic_sees_them():
    class Strict(BaseModel, strict=True):
        count: int
        price: Decimal
        on: date

    params = parse_params(
        Strict, '{"count": 3.0, "price": 0.10000000000000000001, "on": "2030-01-31",}'
    )
    assert params == Strict(count=3, price=Decimal("0.10000000000000000001"), on=date(2030, 1, 31))


def test_a_validators_refusal_has_the_path_of_the_value():
    part = {"amount": 1, "by": {"method": "card", "card": "x"}}
    assert problems(Payment, {"amount": 1, "by": CARD, "parts": [part]}) == [
        "parts[0].by.card: a card number has only digits"
    ]

    class Order(ToolParam):
        payments: list[Payment]

    payment = {"amount": 2, "by": CARD, "parts": [{"amount": 1, "by": CARD}]}
    assert problems(Order, {"payments": [payment]}) == ["payments[0]: the parts do not add up"]
    assert "method" in problems(Payment, {"amount": 1, "by": {"card": "42"}})[0]


def test_a_union_never_falls_to_a_member_that_would_drop_keys():
    class Anything(BaseModel):
        note: str = ""

    class Holder(BaseModel, extra="allow"):
        by: Card | Anything

    assert problems(Holder, {"by": {"card": "x"}}) != []
    assert parse_params(Holder, {"by": {"card": "42"}}).by == Card(card="42")


def test_a_model_is_closed_unless_it_allows_extras():
    class Open(BaseModel, extra="allow"):
        card: Card

    assert parse_params(Open, {"card": CARD, "more": 1}).model_extra == {"more": 1}
    assert validate(Open, {"card": {**CARD, "more": 1}})[0].path == "card.more"


def test_generic_models_dataclasses_and_root_models_work():
    @pydantic.dataclasses.dataclass
    class Data:
        n: int = Field(1, gt=0)

    class Page(BaseModel, Generic[T]):
        items: list[T]

    class Params(ToolParam):
        page: Page[Data]
        ids: pydantic.RootModel[list[int]]

    sent = {"page": {"items": [{"n": 2}]}, "ids": [1]}
    params = parse_params(Params, sent)
    assert (params.page.items, params.ids.root, dump_params(params)) == ([Data(2)], [1], sent)
    assert parse_params(Data, {}) == Data(1)
    assert problems(Data, {"n": 0}) == ["n: expected more than 0, got 0"]


def test_a_pydantic_dataclass_that_uses_param_is_a_plain_dataclass():
    @pydantic.dataclasses.dataclass
    class Data:
        n: Annotated[int, param("How many", ge=1), pydantic.AfterValidator(lambda n: 2 * n)]

    assert json_schema(Data)["properties"]["n"]["minimum"] == 1
    assert parse_params(Data, {"n": 1}).n == 2


@pytest.mark.parametrize("dialect", ["openai", "anthropic", "gemini", "bedrock"])
def test_a_model_goes_out_strict(dialect):
    class Flat(BaseModel):
        by: Card | Transfer = Field(discriminator="method")
        days: int = 3

    toolkit, received = toolkit_of(Flat)
    assert "oneOf" not in str(toolkit.schemas(dialect, strict=True))
    assert toolkit.sync.call("take", {"by": CARD, "days": None}).ok
    assert received == [Flat(by=CARD)]


class Connection:
    pass


class Query(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True, extra="allow", strict=True)
    connection: Connection
    shop: str = Field(alias="shopId", min_length=2)
    since: date


def test_a_preset_hides_a_field_of_any_type():
    connection = Connection()
    toolkit, received = toolkit_of(Query, {"connection": connection, "shop": "mine"})
    assert list(toolkit.describe()[0].parameters["properties"]) == ["since"]
    for key in ("shop", "shopId", "connection"):
        assert not toolkit.sync.call("take", {"since": "2030-01-31", key: "theirs"}).ok
    assert toolkit.sync.call("take", {"since": "2030-01-31"}).ok
    assert received == [Query(connection=connection, shopId="mine", since=date(2030, 1, 31))]
    with pytest.raises(DefinitionError, match=r"Query\.shop: its preset"):
        toolkit_of(Query, {"connection": connection, "shop": "m"})


@pytest.mark.parametrize(
    ("field", "words"),
    [
        ((int, param("How many")), "pydantic ignores param"),
        ((Annotated[int, param(secret=True)], ...), "pydantic ignores param"),
        ((int, injected()), "pydantic ignores param"),
        ((int, Field(validation_alias=pydantic.AliasPath("a", 0))), "AliasPath"),
        ((Connection, ...), "no JSON Schema for Connection"),
        (("Undefined", ...), "Undefined"),
    ],
)
def test_what_a_model_cannot_declare_is_refused(field, words):
    config = ConfigDict(arbitrary_types_allowed=True)
    with pytest.raises(DefinitionError, match=words):
        json_schema(pydantic.create_model("Model", x=field, __config__=config))


def test_a_root_model_cannot_be_the_parameter_class():
    with pytest.raises(DefinitionError, match="RootModel"):
        json_schema(pydantic.RootModel[list[int]])


def test_a_secret_default_stays_out_of_the_schema():
    class Params(ToolParam):
        key: pydantic.SecretStr = pydantic.SecretStr("hunter22")

    assert "hunter22" not in str(json_schema(Params))


class Charge(BaseModel):
    cents: Annotated[int, Field(le=50), pydantic.AfterValidator(lambda dollars: 100 * dollars)]
    number: Annotated[str, pydantic.PlainSerializer(lambda _: "****")] = Field(alias="pan")
    note: str = Field("", exclude=True)
    key: uuid.UUID = Field(default_factory=uuid.uuid4)
    at: datetime = Field(default_factory=datetime.now)


def test_an_approver_sees_what_the_tool_then_gets():
    toolkit, received = toolkit_of(Charge, requires_approval=True)
    suspension = toolkit.sync.call("take", {"cents": 5, "pan": "4242", "note": "a"}).suspension
    assert toolkit.sync.approve(suspension.ticket).ok
    assert dump_params(received[0]) == suspension.data
    assert suspension.data.items() >= {"cents": 500, "pan": "4242", "note": "a"}.items()


def test_dump_params_gives_what_parse_params_takes():
    class Upload(BaseModel):
        raw: bytes
        coded: pydantic.Base64Str
        nested: pydantic.Json[list[int]]
        key: pydantic.SecretStr
        url: pydantic.HttpUrl

    sent = {"raw": "a", "coded": "YQ==", "nested": "[1]", "key": "k", "url": "https://example.com/"}
    assert dump_params(parse_params(Upload, sent)) == sent


class Scaled(BaseModel):
    cents: Annotated[int, Field(le=50), pydantic.AfterValidator(lambda dollars: 100 * dollars)]
    limit: int = Field(5, le=10)
    key: uuid.UUID = Field(default_factory=uuid.uuid4)


@pytest.mark.parametrize("in_place", [True, False])
@pytest.mark.parametrize("approval", [True, False])
def test_a_hooks_edit_is_validated_and_converts_nothing_twice(in_place, approval):
    class Raising(Hook):
        def before_call(self, call, params):
            if not in_place:
                return params.model_copy(update={"limit": params.limit + 3})
            params.limit += 3

    toolkit, received = toolkit_of(Scaled, hooks=[Raising()], requires_approval=approval)
    result = toolkit.sync.call("take", {"cents": 5})
    assert (toolkit.sync.approve(result.suspension.ticket) if approval else result).ok
    assert (received[0].cents, received[0].limit) == (500, 8)
    assert (
        "limit: 12 is not allowed. Use at most 10"
        in toolkit.sync.call("take", {"cents": 5, "limit": 9}).text
    )


def test_a_retry_gets_the_model_as_it_was():
    seen = []

    class Drain(Tool[Payment]):
        idempotent, retries = True, 1

        def execute(self, params):
            seen.append(params.parts.pop().by.card)
            if len(seen) == 1:
                raise ToolError("Busy.", retryable=True)

    arguments = {"amount": 1, "by": CARD, "parts": [{"amount": 1, "by": CARD}]}
    assert Toolkit([Drain()]).sync.call("drain", arguments).ok
    assert seen == ["42", "42"]


def test_a_model_that_is_shared_at_every_level_is_written_once():
    model, value = Card, CARD
    for level in range(25):
        model = pydantic.create_model(f"Level{level}", a=(model, ...), b=(model | None, None))
        value = {"a": value}
    assert len(str(json_schema(model))) < 20_000
    assert validate(model, value) == []


class Setting(Hook):
    def __init__(self, **changes):
        self.changes = changes

    def before_call(self, call, params):
        return params.model_copy(update=self.changes)


def test_a_hooks_value_is_read_as_if_it_had_been_sent():
    class Line(BaseModel):
        name: Annotated[str, pydantic.AfterValidator(str.lower)]
        count: int
        total: int | None = None

        @pydantic.model_validator(mode="after")
        def add_up(self):
            self.total = self.total or 5 * self.count
            return self

    toolkit, received = toolkit_of(Line, hooks=[Setting(name="BO"), Setting(count=2)])
    assert toolkit.sync.call("take", {"name": "a", "count": 100}).ok
    assert received == [Line(name="bo", count=2, total=10)]


def test_a_hooks_value_is_never_converted_twice(caplog):
    toolkit, received = toolkit_of(Scaled, hooks=[Setting(cents=20)])
    assert "the tool did not run" in toolkit.sync.call("take", {"cents": 5}).text
    assert "converted twice" in caplog.text
    assert received == []


def test_a_secret_preset_is_redacted_and_a_secret_default_is_not_shown():
    class Login(BaseModel):
        key: pydantic.SecretStr
        other: pydantic.SecretStr | None = "hunter33"

    class Leak(Tool[Login]):
        def execute(self, params) -> Login:
            raise ToolError(params.key.get_secret_value())

    class Loose(ToolParam):
        key: str = pydantic.SecretStr("hunter44")

    toolkit = Toolkit()
    toolkit.add(Leak(), presets={"key": "hunter22"})
    [info] = toolkit.describe()
    assert (
        "hunter" not in f"{toolkit.sync.call('leak').text} {info.parameters} {info.output_schema}"
    )
    with pytest.raises(DefinitionError, match="default"):
        json_schema(Loose)


def test_a_field_that_an_alias_path_reaches_cannot_have_a_preset():
    class Scoped(BaseModel, extra="allow"):
        shop: str = Field(validation_alias=pydantic.AliasChoices(pydantic.AliasPath("c", "s"), "s"))

    with pytest.raises(DefinitionError, match="AliasPath"):
        toolkit_of(Scoped, {"shop": "mine"})


def test_param_is_refused_at_any_depth_of_a_model():
    @dataclasses.dataclass
    class Inner:
        key: Annotated[str, param(secret=True)] = "hunter22"

    with pytest.raises(DefinitionError, match="pydantic ignores param"):
        json_schema(pydantic.create_model("Outer", inner=(list[Inner], ...)))
