"""Where tickets and keys are kept. A store holds rows, and knows nothing of what they mean."""

from typing import Protocol

import attrs

FORMAT = 1


@attrs.frozen(kw_only=True)
class Row:
    """One call that has a ticket or a key. All of its text is ASCII, without NUL.

    Attributes:
        ticket: Unique in the store.
        key: Unique in the scope, unless it is `None`.
        state: ``waiting``, ``running``, ``lapsed`` or ``done``.
        version: Goes up with each change.
        age: Seconds since the last change, by the store's clock. It is not written.
    """

    ticket: str
    scope: str
    key: str | None
    state: str
    body: str
    version: int = 0
    age: float = 0


class Store(Protocol):
    """Each method is atomic and durable, blocks, and may be called from any thread.

    Raises:
        StoreError: From any method, if the store cannot be used now.
    """

    def insert(self, row: Row) -> bool:
        """Add a row, unless its key is taken."""

    def replace(self, row: Row) -> bool:
        """Write a row's state, body and version, if the version before it is the stored one."""

    def by_ticket(self, scope: str, ticket: str) -> Row | None: ...

    def by_key(self, scope: str, key: str) -> Row | None: ...

    def unsettled(self, scope: str) -> list[Row]:
        """The rows that are not done, the oldest first."""

    def prune(self, age: float) -> int:
        """Delete the rows that have been done for this many seconds, and count them."""


def too_new(name: str, version: int) -> str:
    return (
        f"the store {name} has format {version}, from a newer tool4py; this one reads format "
        f"{FORMAT}, so upgrade it"
    )
