"""Validating values against a compiled schema."""

from itertools import islice

from .compiled import CompiledSchema
from .rules import Error, Notes
from .values import Node


class Validator(Notes):
    """Validates one call's arguments, which must not change while it is in use.

    Code that runs a schema's rules itself does so inside ``with validator:``.
    """

    def __init__(self, schema: CompiledSchema) -> None:
        super().__init__()
        self.schema = schema

    def is_valid(self, node: Node, value: object) -> bool:
        """Whether the value is valid under a node of the schema."""
        with self:
            return self.schema.rule(node).accepts(value)

    def errors(self, node: Node, value: object, limit: int | None = None) -> list[Error]:
        """The first errors under a node. One for a union stands for all beneath it."""
        self.listed.clear()
        with self:
            return list(islice(self.schema.rule(node).errors(value, ()), limit))
