"""A result's content as a provider's blocks, with text in place of what it cannot take."""

import base64
import functools
from collections.abc import Callable, Iterable

from .._tool.content import Audio, File, Image, Media, Text
from .._tool.image_headers import image_type
from .._tool.results import ToolResult
from .limits import Allowance, MediaLimits, OverLimit
from .provider import Json

IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")

_SYNONYMS = {
    "image/jpg": "image/jpeg",
    "audio/mp3": "audio/mpeg",
    "audio/wave": "audio/wav",
    "audio/x-wav": "audio/wav",
}
_TEXTUAL = ("/json", "+json", "/xml", "+xml", "/yaml", "/toml")


def media_type(media: Media) -> str:
    """The type as providers spell it. It decides how to send a block: a `File` may be a picture."""
    bare = media.media_type.partition(";")[0].strip().lower()
    is_picture = isinstance(media, Image) or bare.startswith("image/")
    return (is_picture and image_type(media.data)) or _SYNONYMS.get(bare, bare)


def encoded(media: Media) -> str:
    return base64.b64encode(media.data).decode()


def data_url(media: Media) -> str:
    return f"data:{media_type(media)};base64,{encoded(media)}"


def name_of(media: Media) -> str:
    # A file's name may hold a lone surrogate, which would fail the request.
    name = media.name if isinstance(media, File) else ""
    return name.encode(errors="replace").decode() or "file"


def text_of(media: Media) -> str | None:
    """The content of a text file in UTF-8, unless it is blank."""
    kind = media_type(media)
    if not (kind.startswith("text/") or kind.endswith(_TEXTUAL)):
        return None
    try:
        text = media.data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return None
    return text if text.strip() else None


def describe(media: Media) -> str:
    return f"{_subject(media)} ({media_type(media)}, {len(media.data)} bytes)"


def _subject(media: Media) -> str:
    return {Image: "An image", Audio: "Audio"}.get(type(media), f"The file {name_of(media)}")


class Unsendable(Exception):
    """A block cannot be sent. It has a `cause`, unless the provider does not take its type."""

    def __init__(self, cause: str | None = None) -> None:
        self.cause = cause


class MediaWriter:
    """Writes the media of one turn, and keeps them within the provider's limits.

    Args:
        write_block: Makes the provider's block, or returns None for a type that has none.
    """

    def __init__(self, write_block: Callable[[Media], Json | None], limits: MediaLimits) -> None:
        self._write_block = write_block
        self._limits = limits

    @functools.cached_property
    def _allowance(self) -> Allowance:
        return Allowance(self._limits)

    def write(self, media: Media) -> str | Json:
        """The provider's block or, for a text file that cannot have one, its name and text.

        Raises:
            Unsendable: It can be sent in neither way.
        """
        if not media.data:
            raise Unsendable("it is empty")
        cause = None
        if block := self._write_block(media):
            try:
                self._allowance.take(media_type(media), media.data)
                return block
            except OverLimit as error:
                cause = str(error)
        if text := text_of(media):
            try:
                self._allowance.take_as_text(media.data)
                return f"[{_subject(media)} ({media_type(media)}):]\n{text}"
            except OverLimit as error:
                cause = str(error)
        raise Unsendable(cause)


def _pieces(result: ToolResult, writer: MediaWriter) -> list[str | Json]:
    """The content in order: texts, none of them blank, and the provider's blocks."""
    found: list[str | Json] = []
    for block in result.content:
        if isinstance(block, Text):
            if block.text.strip():
                found.append(block.text)
            continue
        try:
            found.append(writer.write(block))
        except Unsendable as error:
            cause = f": {error.cause}" if error.cause else ""
            found.append(f"[{describe(block)} cannot be shown here{cause}.]")
    return found


def as_blocks(pieces: Iterable[str | Json], write_text: Callable[[str], Json]) -> list[Json]:
    return [write_text(piece) if isinstance(piece, str) else piece for piece in pieces]


def blocks(
    result: ToolResult, write_text: Callable[[str], Json], writer: MediaWriter
) -> list[Json]:
    """The content as at least one block, since some providers refuse an empty result."""
    return as_blocks(_pieces(result, writer) or ["(no output)"], write_text)


def split(result: ToolResult, writer: MediaWriter) -> tuple[str, list[Json]]:
    """The content as one text and the media, for a provider that takes them apart."""
    if not has_media(result):
        return result.text, []
    found = _pieces(result, writer)
    text = "\n".join(piece for piece in found if isinstance(piece, str))
    return text, [piece for piece in found if not isinstance(piece, str)]


def has_media(result: ToolResult) -> bool:
    return not all(isinstance(block, Text) for block in result.content)


def with_attachment_note(text: str) -> str:
    """A result's text, when its media travel in a message of their own."""
    return f"{text}\n[Attachments follow in the next user message.]".removeprefix("\n")


def caption(result: ToolResult, position: int) -> str:
    """The heading of such media, so that the model does not take them for the user's."""
    call = result.call
    return f"Attached to the result of tool call {call.id or position + 1} ({call.name}):"
