"""The types that the tools take and return."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, computed_field

OrderNumber = Annotated[
    str, Field(pattern=r"^[A-Z]-[0-9]{1,9}$", description="The order's number, such as A-1")
]
Cents = Annotated[int, Field(gt=0, le=10_000_000, description="The amount, in cents")]
Queue = Annotated[str, Field(description="The queue of the team that handles the case")]
Summary = Annotated[str, Field(min_length=1, max_length=500, description="What is wrong")]
Reason = Annotated[Literal["damaged", "late", "unwanted"], Field(description="Why it is refunded")]


class Order(BaseModel, from_attributes=True):
    number: str
    item: str
    paid_cents: int
    refunded_cents: int

    @computed_field  # type: ignore[prop-decorator]
    @property
    def refundable_cents(self) -> int:
        return self.paid_cents - self.refunded_cents


class Case(BaseModel, from_attributes=True):
    id: int
    queue: str
    order_number: str
    summary: str


class Email(BaseModel):
    subject: str = Field(max_length=200, pattern=r"^[^\r\n]+$", description="A single line")
    body: str = Field(min_length=1, max_length=5000, description="Plain text")
