"""What each provider's module supplies."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from .._schema.values import Schema
from .._tool.content import Block
from .._tool.definition import Definition
from .._tool.results import ToolCall, ToolResult

Json = dict[str, Any]


class ProviderTool(NamedTuple):
    """A tool with the name and the schema that one provider takes."""

    definition: Definition
    name: str
    schema: Schema
    strict: bool

    @property
    def description(self) -> str:
        """Never blank, which Bedrock and DashScope refuse."""
        text = self.definition.description
        return text if text.strip() else self.definition.name

    @property
    def strict_flag(self) -> Json:
        """Nothing for a plain tool, as models and servers without the mode may refuse the key."""
        return {"strict": True} if self.strict else {}


class Provider(Protocol):
    """A provider's module.

    Attributes:
        NAME: The tool names that it allows.
        EXPECTS: What `read_calls` takes, in words for an error message.
    """

    NAME: re.Pattern[str]
    EXPECTS: str

    def write_tools(self, tools: Sequence[ProviderTool]) -> list[Json]:
        """The value of a request's ``tools`` field."""

    def read_calls(self, response: object) -> list[ToolCall] | None:
        """The calls, or None if this is not a response of the provider's."""

    def stop_reason(self, response: object) -> object:
        """Why a response of the provider's ended, or None if it does not say."""

    def write_results(self, results: Sequence[ToolResult]) -> list[Json]:
        """The messages for one or more results, none of them suspended."""

    def write_user_message(self, content: Sequence[Block]) -> Json:
        """A user's message, or `DefinitionError` if some of the content cannot be sent."""
