"""What a tool's results should look like, where that is not a promise."""

from typing import Any


class OutputHint:
    """A second base class for a `Tool` that knows the likely shape of its result's data.

    An output schema is a promise, to which MCP clients hold a tool. A hint is only for a reader,
    such as a model that writes code around the tool. Nothing is checked against it.
    """

    def output_hint(self) -> dict[str, Any] | None:
        """Give the JSON Schema of the likely data. It is asked for only when it is needed.

        Returns:
            The schema, or `None` if the shape is not known.
        """
        raise NotImplementedError
