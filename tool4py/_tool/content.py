"""Blocks of content that a tool may return, alone or in a list."""

import attrs
from attrs.validators import instance_of

from .image_headers import image_type, is_wrong_label


def _size(data: bytes) -> str:
    return f"<{len(data)} bytes>"


@attrs.frozen
class Text:
    """Text that the model reads as it is.

    Attributes:
        text: The text.
    """

    text: str = attrs.field(validator=instance_of(str))


@attrs.frozen
class Image:
    """An image for the model to look at.

    Attributes:
        data: The bytes of the image's file.
        media_type: The file's format, such as ``image/jpeg``. If the bytes are plainly of another
            format than this names, the image takes the type of the bytes.
    """

    data: bytes = attrs.field(validator=instance_of(bytes), repr=_size)
    media_type: str = "image/png"

    def __attrs_post_init__(self) -> None:
        actual = image_type(self.data)
        if actual and isinstance(self.media_type, str) and is_wrong_label(self.media_type, actual):
            object.__setattr__(self, "media_type", actual)


@attrs.frozen
class Audio:
    """A sound for the model to listen to.

    Attributes:
        data: The bytes of the sound's file.
        media_type: The file's format, such as ``audio/mpeg``.
    """

    data: bytes = attrs.field(validator=instance_of(bytes), repr=_size)
    media_type: str = "audio/wav"


@attrs.frozen
class File:
    """A document for the model to read.

    Attributes:
        data: The bytes of the file.
        media_type: The file's format, such as ``application/pdf``.
        name: The file name that the model sees.
    """

    data: bytes = attrs.field(validator=instance_of(bytes), repr=_size)
    media_type: str = "application/octet-stream"
    name: str = "file"


Media = Image | Audio | File
Block = Text | Media
