"""The staff of two tenants. A real service would read them from its own directory."""

from typing import Literal

from pydantic import BaseModel, Field

# A slash in either part would let a scope pass for one of another tenant.
_SEGMENT = r"^[a-z0-9-]+$"


class User(BaseModel, frozen=True):
    tenant: str = Field(pattern=_SEGMENT)
    name: str = Field(pattern=_SEGMENT)
    role: Literal["support", "billing", "manager"]
    queues: tuple[str, ...]

    @property
    def id(self) -> str:
        """The tenant comes first, so that an approver's scope prefix can be the tenant."""
        return f"{self.tenant}/{self.name}"


USERS = {
    user.id: user
    for user in [
        User(tenant="acme", name="ana", role="billing", queues=("invoices", "returns")),
        User(tenant="acme", name="bo", role="manager", queues=("complaints",)),
        User(tenant="globex", name="cy", role="support", queues=("returns", "shipping")),
        User(tenant="globex", name="dee", role="manager", queues=("complaints",)),
    ]
}
