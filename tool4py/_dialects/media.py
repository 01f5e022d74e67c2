"""A result's content as a provider's blocks, with text in place of what it cannot take."""

import base64
from collections.abc import Callable

from .._tool.content import Audio, File, Image, Media, Text
from .._tool.results import ToolResult
from .provider import Json

IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
PDF = "application/pdf"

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
    return _SYNONYMS.get(bare, bare)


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


def _pieces(result: ToolResult, write: Callable[[Media], Json | None]) -> list[str | Json]:
    """The content in order: texts, none of them blank, and the blocks that `write` can make."""
    found: list[str | Json] = []
    for block in result.content:
        if isinstance(block, Text):
            if block.text.strip():
                found.append(block.text)
        elif block.data and (written := write(block)):
            found.append(written)
        else:
            found.append(_placeholder(block))
    return found


def blocks(
    result: ToolResult, write_text: Callable[[str], Json], write: Callable[[Media], Json | None]
) -> list[Json]:
    """The content as at least one block, since some providers refuse an empty result."""
    found = _pieces(result, write) or ["(no output)"]
    return [write_text(piece) if isinstance(piece, str) else piece for piece in found]


def split(result: ToolResult, write: Callable[[Media], Json | None]) -> tuple[str, list[Json]]:
    """The content as one text and the media, for a provider that takes them apart."""
    if not has_media(result):
        return result.text, []
    found = _pieces(result, write)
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


def _placeholder(media: Media) -> str:
    what = {Image: "An image", Audio: "Audio"}.get(type(media), f"The file {name_of(media)}")
    if text := text_of(media):
        return f"[{what} ({media_type(media)}):]\n{text}"
    return f"[{what} ({media_type(media)}, {len(media.data)} bytes) cannot be shown here.]"
