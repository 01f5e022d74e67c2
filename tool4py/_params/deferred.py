"""A parameter class whose fields are known before the class is made.

Making an attrs class takes about as long as all the rest of defining a tool. A schema needs only
the fields, and most tools of a large toolkit are listed but never called.
"""

import threading
from collections.abc import Callable, Sequence

from .structs import Field

_lock = threading.RLock()


class DeferredClass:
    """Makes a `ToolParam` subclass when it is first needed.

    Attributes:
        fields: What `fields_of` will give for the class, or `None` if that cannot be foreseen.
            Then the class is made at once.
    """

    def __init__(self, make: Callable[[], type], fields: Sequence[Field] | None) -> None:
        self.fields = fields
        self._make = make
        self._made = make() if fields is None else None

    def get(self) -> type:
        """The class, which is the same one every time."""
        if self._made is None:
            with _lock:
                self._made = self._made or self._make()
        return self._made
