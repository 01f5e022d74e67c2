import dataclasses
import enum
import json
from datetime import datetime, time, timedelta
from decimal import Decimal
from typing import Annotated, Any, Generic, Literal, TypedDict, TypeVar

import attrs
import cattrs
import pytest

from tool4py import Toolkit, param, register_type, tool
from tool4py.extend import declare_secrets

pydantic = pytest.importorskip("pydantic")
BaseModel, Field = pydantic.BaseModel, pydantic.Field
T = TypeVar("T")
Masked = Annotated[
    str,
    Field(pattern=r"^\d{16}$"),
    pydantic.PlainSerializer(lambda number: f"*{number[-4:]}", when_used="json"),
]
NUMBER = "4242424242424242"


class Card(BaseModel):
    number: Masked


@pydantic.dataclasses.dataclass
class DataCard:
    number: Masked


@attrs.frozen
class Wallet:
    cards: dict[int, list[Card | DataCard]]


class Access(enum.IntFlag):
    READ = 1
    WRITE = 2


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"
    friends: list[Annotated["Cat | Dog", Field(discriminator="kind")]] = []


class Aliased(BaseModel, serialize_by_alias=True):
    first_name: str = Field("a", serialization_alias="firstName")


class Everything(BaseModel, extra="forbid"):
    url: pydantic.HttpUrl = pydantic.HttpUrl("https://example.com/?q=a|{b}")
    key: pydantic.SecretStr = Field(pydantic.SecretStr("k" * 20), min_length=20)
    user_id: int = Field(alias="userId")
    internal: int = Field(exclude=True)
    aliased: Aliased = Aliased()
    at: datetime = datetime(2030, 1, 31)
    opens: time = time(9)
    late: timedelta = timedelta(days=-400, microseconds=1)
    price: Decimal = Decimal("1e5")
    count: int = Field(0, gt=0)
    name: str = None
    access: Access = Access(3)
    pet: Dog = Dog(friends=[Cat(), Dog()])
    stamp: int = 1

    @pydantic.computed_field
    def double(self) -> int:
        return self.user_id * 2

    @pydantic.field_serializer("stamp")
    def _stamp(self, stamp):
        return [stamp]


class More(Everything):
    more: int = 1


class Page(BaseModel, Generic[T]):
    items: list[T]


def test_a_mask_stays_on_wherever_the_model_is(written):
    wallet = Wallet({1: [Card(number=NUMBER), DataCard(NUMBER)]})
    assert written(wallet, Wallet) == {"cards": {"1": [{"number": "*4242"}] * 2}}


@pytest.mark.parametrize(
    ("value", "hint"),
    [
        (Everything(userId=1, internal=2), Everything),
        (More(userId=1, internal=2), Everything),
        (Dog(friends=[Dog()]), Dog),
        (Page[Card](items=[{"number": NUMBER}]), Page[Card]),
        (pydantic.RootModel[list[Card]]([{"number": NUMBER}]), pydantic.RootModel[list[Card]]),
        (pydantic.RootModel[str]("a"), pydantic.RootModel[str]),
    ],
)
def test_a_model_is_written_as_pydantic_writes_it(written, value, hint):
    assert written(value, hint) == json.loads(value.model_dump_json())


def test_the_schema_has_the_keys_that_are_written(written, schema_of):
    data, schema = written(Everything(userId=1, internal=2)), schema_of(Everything)
    assert list(schema["properties"]) == list(data)
    assert list(schema["properties"]["aliased"]["properties"]) == list(data["aliased"])
    assert schema_of(Dog)["type"] == "object"


@pytest.mark.parametrize(
    ("hint", "given", "data"),
    [
        (pydantic.HttpUrl, "https://example.com", "https://example.com/"),
        (pydantic.PostgresDsn, "postgres://a@b/c", "postgres://a@b/c"),
        (pydantic.SecretStr, "a", "**********"),
        (pydantic.SecretBytes, b"a", "**********"),
        (pydantic.Secret[int], 1, "**********"),
        (pydantic.ByteSize, "1kB", 1000),
        (pydantic.NaiveDatetime, "2030-01-31T00:00", "2030-01-31T00:00:00"),
        (pydantic.PositiveInt, 1, 1),
    ],
)
def test_pydantics_types_are_written_outside_a_model(written, hint, given, data):
    value = pydantic.TypeAdapter(hint).validate_python(given)
    assert written({"it": value}, dict[str, hint]) == {"it": data}


def test_keys_fit_the_schema_whatever_their_type_or_alias(written):
    from typing_extensions import TypedDict

    class Shared(TypedDict):
        value: Annotated[dict[Access, int], Field(serialization_alias="Value")]

    class Inner(BaseModel, serialize_by_alias=True):
        part: Shared

    class Outer(BaseModel):
        inner: Inner
        part: Shared

    part = {"value": {Access.READ: 1}}
    assert written(Outer(inner={"part": part}, part=part), Outer) == {
        "inner": {"part": {"Value": {"1": 1}}},
        "part": {"value": {"1": 1}},
    }


def test_a_plain_subclass_of_a_pydantic_dataclass_keeps_its_fields_and_masks(written):
    @dataclasses.dataclass
    class Named(DataCard):
        name: str

    assert written(Named(NUMBER, "a"), Named) == {"number": "*4242", "name": "a"}


def test_a_float_that_is_not_finite_is_text(written):
    hint = Page[float | None]
    assert written(hint(items=["nan", "-inf"]), hint) == {"items": ["NaN", "-Infinity"]}


def test_bytes_that_are_not_text_are_base64(written):
    class Upload(BaseModel):
        card: Card
        files: Page[bytes]

    upload = Upload(card={"number": NUMBER}, files={"items": [b"\xff"]})
    assert written(upload, Upload) == {"card": {"number": "*4242"}, "files": {"items": ["/w=="]}}
    assert upload.files.items == [b"\xff"]


def test_a_models_own_model_dump_is_used(written):
    class Renaming(Card):
        user_id: int = Field(alias="userId")

        def model_dump(self, **options):
            return super().model_dump(by_alias=True, **options)

    class Fixed(Card):
        def model_dump(self, **options):
            return super().model_dump(mode="json", **options)

    class Bare(Card):
        def model_dump(self):
            return {"bare": True}

    assert written(Renaming(number=NUMBER, userId=1), Renaming) == {"number": "*4242", "userId": 1}
    assert written(Fixed(number=NUMBER), Fixed) == {"number": "*4242"}
    assert written(Bare(number=NUMBER), Bare) == {"bare": True}


def test_hidden_fields_and_tickets_stay_hidden(written):
    @pydantic.dataclasses.dataclass
    class Login:
        user: str
        password: Annotated[str, param(secret=True)]

    @tool(requires_approval=True)
    def pay(): ...

    assert written(Page[Login](items=[Login("a", "b")]), Page[Login]) == {"items": [{"user": "a"}]}
    waiting = Toolkit([pay]).sync.call("pay")
    assert waiting.suspension.ticket not in str(written([Page(items=[waiting]), waiting]))


def test_register_type_and_cattrs_reach_into_a_model(written, registrations):
    class Money(BaseModel):
        cents: int

    class Sku: ...

    class Line(BaseModel, arbitrary_types_allowed=True):
        prices: list[Money]
        masked: Annotated[Money, pydantic.PlainSerializer(lambda _: "*", when_used="json")]
        sku: Sku

    register_type(Money, schema={"type": "integer"}, load=Money, dump=lambda money: money.cents)
    cattrs.register_unstructure_hook(Sku, lambda _: "A-1")
    line = Line(prices=[Money(cents=1)], masked=Money(cents=2), sku=Sku())
    assert written(line, Line) == {"prices": [1], "masked": "*", "sku": "A-1"}
    assert written(Money(cents=3), Money) == 3


def test_the_path_leads_into_a_model(returning):
    @dataclasses.dataclass
    class Plain:
        part: Any

    value = {"page": Page(items=[1, Page(items=[{"a": Plain(Wallet([object()]))}])])}
    path = "result.page.items[1].items[0].a.part.cards[0]: object cannot"
    assert path in str(returning(value).exception)


def test_a_model_that_contains_itself_fails(returning):
    page = Page(items=[])
    page.items.append(page)
    assert "The tool ran" in returning(page).text


def test_a_version_1_model_is_written(written):
    version_1 = pytest.importorskip("pydantic.v1")
    model = version_1.create_model("Old", key=(version_1.SecretStr, ...))
    assert written(model(key="a")) == {"key": "**********"}


def test_a_secret_str_is_redacted_by_its_value():
    @tool
    def echo():
        return "sk_0123456789"

    declare_secrets(echo, pydantic.SecretStr("sk_0123456789"))
    assert Toolkit([echo]).sync.call("echo").text == "[redacted]"


def test_a_mask_stays_on_under_a_models_own_dump(written):
    class Terse(Card):
        note: str | None = None

        def model_dump(self, exclude_none=True):
            return super().model_dump(exclude_none=exclude_none)

    assert written(Terse(number=NUMBER), Terse) == {"number": "*4242"}


def test_a_mask_stays_on_outside_a_model(written):
    @dataclasses.dataclass
    class Plain:
        number: Masked | None
        pin: Annotated[str, Field(exclude=True)] = "1234"

    keyed = TypedDict("Keyed", {"number": Masked})  # noqa: UP013
    assert written([NUMBER], list[Masked]) == ["*4242"]
    assert written([Plain(NUMBER)], list[Plain]) == [{"number": "*4242"}]
    assert written({"a": ({"number": NUMBER}, 1)}, dict[str, tuple[keyed, int]]) == {
        "a": [{"number": "*4242"}, 1]
    }
