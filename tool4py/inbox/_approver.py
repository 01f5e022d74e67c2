"""`Approver`: the person at the page."""

import attrs

from .. import DefinitionError


@attrs.frozen
class Approver:
    """Somebody who may see and settle tickets.

    Args:
        name: What the audit trail records as ``by``.
        scope_prefix: The scopes that they may see, by whole ``/`` segments, so ``acme`` covers
            ``acme/ana`` and not ``acme2``. An empty one, or `None`, covers every scope.

    Raises:
        DefinitionError: The name is empty, or either argument is not text.
    """

    name: str
    scope_prefix: str | None

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise DefinitionError(
                f"an Approver's name goes into the audit trail, so it must be text that is not "
                f"empty, and not {self.name!r}"
            )
        if not isinstance(self.scope_prefix, str | None):
            raise DefinitionError(
                f"an Approver's scope_prefix must be text, not {type(self.scope_prefix).__name__}"
            )
