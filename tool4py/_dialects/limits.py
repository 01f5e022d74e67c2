"""How much media a provider takes. One block past a limit fails every request that repeats it."""

import math

import attrs

from .._tool.image_headers import image_size, is_animated_gif

MB = 10**6
MIB = 2**20
PDF = "application/pdf"


def before_base64(length: int) -> int:
    """The most bytes whose base64 has no more than this length."""
    return length // 4 * 3


@attrs.frozen(kw_only=True)
class MediaLimits:
    """A provider's limits. Sizes are those of the files, before base64.

    Attributes:
        image_side: The most pixels in an image's width or height.
        many_images: A number of images, and the longest side that any may have past that number.
        images: The most in one turn, as are the attributes after it.
    """

    image_bytes: float = math.inf
    image_side: float = math.inf
    audio_bytes: float = math.inf
    document_bytes: float = math.inf
    animated_gifs: bool = True
    encrypted_pdfs: bool = True
    many_images: tuple[float, float] = (math.inf, math.inf)
    images: float = math.inf
    documents: float = math.inf
    pdf_pages: float = math.inf
    all_document_bytes: float = math.inf
    all_bytes: float = math.inf


class OverLimit(Exception):
    """A block cannot be sent. The message says why, as a clause."""


@attrs.define
class Allowance:
    """What one turn has used of a provider's limits. Earlier blocks are served first."""

    limits: MediaLimits
    _images: int = 0
    _longest_side: int = 0
    _documents: int = 0
    _pages: int = 0
    _document_bytes: int = 0
    _bytes: int = 0

    def take(self, kind: str, data: bytes) -> None:
        """Count a block of this media type, or raise `OverLimit` and count nothing."""
        self._check_total(data)
        if kind.startswith("image/"):
            self._take_image(data)
        elif kind.startswith("audio/"):
            _check_size(data, self.limits.audio_bytes)
        elif not kind.startswith("video/"):
            self._take_document(kind, data)
        self._bytes += len(data)

    def take_as_text(self, data: bytes) -> None:
        """Count a text file that is sent as text, and so is not among the documents."""
        self._check_total(data)
        _check_size(data, self.limits.document_bytes)
        self._bytes += len(data)

    def _check_total(self, data: bytes) -> None:
        _check_size(data, self.limits.all_bytes)
        _check_sum(self._bytes + len(data), self.limits.all_bytes, "bytes of attachments")

    def _take_image(self, data: bytes) -> None:
        limits = self.limits
        _check_size(data, limits.image_bytes)
        width, height = image_size(data) or (0, 0)
        if max(width, height) > limits.image_side:
            raise OverLimit(
                f"it is {width} by {height} pixels, and the limit is {limits.image_side} a side"
            )
        if not limits.animated_gifs and is_animated_gif(data):
            raise OverLimit("it is an animated GIF")
        _check_sum(self._images + 1, limits.images, "images")
        longest = max(width, height, self._longest_side)
        many, side = limits.many_images
        if longest > side:
            _check_sum(self._images + 1, many, f"images, if any has a side over {side} pixels,")
        self._images += 1
        self._longest_side = longest

    def _take_document(self, kind: str, data: bytes) -> None:
        limits = self.limits
        _check_size(data, limits.document_bytes)
        _check_sum(self._documents + 1, limits.documents, "documents")
        total = self._document_bytes + len(data)
        _check_sum(total, limits.all_document_bytes, "bytes of documents")
        if kind == PDF:
            self._take_pages(data)
        self._documents += 1
        self._document_bytes = total

    def _take_pages(self, data: bytes) -> None:
        from .pdf import is_encrypted, page_count

        limits = self.limits
        if not limits.encrypted_pdfs and is_encrypted(data):
            raise OverLimit("it is encrypted")
        if limits.pdf_pages < math.inf and (pages := page_count(data)):
            if pages > limits.pdf_pages:
                raise OverLimit(f"it has {pages} pages, and the limit is {limits.pdf_pages}")
            _check_sum(self._pages + pages, limits.pdf_pages, "pages of PDF")
            self._pages += pages


def _check_size(data: bytes, limit: float) -> None:
    if len(data) > limit:
        raise OverLimit(f"it is over the limit of {limit} bytes")


def _check_sum(total: int, limit: float, what: str) -> None:
    if total > limit:
        raise OverLimit(f"at most {limit} {what} can be sent at once")
