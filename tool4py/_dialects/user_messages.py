"""A user's message with attachments. The programmer chose them, so a bad one is an error."""

from collections.abc import Sequence

from .._errors import DefinitionError
from .._tool.content import Block, Text
from .media import MediaWriter, Unsendable, describe
from .provider import Json


def user_pieces(content: Sequence[Block], writer: MediaWriter) -> list[str | Json]:
    """The content in order, as texts and the provider's blocks.

    Raises:
        DefinitionError: An item is not a block, or is one that the provider cannot take.
    """
    if isinstance(content, str | bytes | Block):
        raise DefinitionError("a user message takes a list of blocks, such as [Text('Hello')]")
    pieces: list[str | Json] = []
    for position, block in enumerate(content):
        if not isinstance(block, Block):
            raise DefinitionError(
                f"a user message takes Text, Image, Audio and File, not {type(block).__name__}"
            )
        if isinstance(block, Text):
            pieces.append(_encodable(block.text))
            continue
        try:
            pieces.append(writer.write(block))
        except Unsendable as error:
            cause = error.cause or "the provider does not take this type in a user message"
            raise DefinitionError(
                f"{describe(block)}, item {position + 1} of the message, cannot be sent: {cause}"
            ) from None
    return pieces


def without_blanks(pieces: list[str | Json]) -> list[str | Json]:
    """The pieces for a provider that refuses blank text, and a message with nothing in it."""
    return [piece for piece in pieces if not isinstance(piece, str) or piece.strip()] or ["(empty)"]


def _encodable(text: str) -> str:
    """Text that UTF-8 can carry: surrogate pairs are joined, and lone ones replaced."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
