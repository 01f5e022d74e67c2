"""What an image's first bytes say about it. Nothing here decodes pixels, or raises on bad data."""

import re
import struct

_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF.{4}WEBP",
    "image/bmp": rb"BM.{4}\0{4}",
    "image/tiff": rb"II\*\0|MM\0\*",
    "image/avif": rb".{4}ftypavi[fs]",
    "image/heic": rb".{4}ftyphei[cx]",
    "image/svg+xml": rb"(\xef\xbb\xbf)?\s*(<[?!][^>]*>\s*)*<svg\b",
}
# The other markers from C0 to CF start tables, and not frames.
_JPEG_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
# A decoder skips padding and stray bytes before a marker, and the markers that have no length.
_JPEG_SEGMENT = rb"\xff([^\x00\x01\xd0-\xd8\xff])"

Size = tuple[int, int]


def image_type(data: bytes) -> str | None:
    """The media type that the bytes show, if they are of a known format."""
    start = data[:512]
    return next((kind for kind, sign in _SIGNATURES.items() if re.match(sign, start, re.S)), None)


def is_wrong_label(label: str, actual: str) -> bool:
    """Whether a label names another known format, and is not just another name for this one."""
    named = label.partition(";")[0].strip().lower().replace("/jpg", "/jpeg")
    return named != actual and named in _SIGNATURES


def image_size(data: bytes) -> Size | None:
    """The width and height of a PNG, JPEG, GIF or WebP image, if its header can be read."""
    read = _SIZE_READERS.get(image_type(data) or "")
    try:
        return read(data) if read else None
    except struct.error:
        return None


def is_animated_gif(data: bytes) -> bool:
    """Whether the bytes are a GIF with more than one frame."""
    if image_type(data) != "image/gif":
        return False
    try:
        position, frames = 13 + _palette_length(data[10]), 0
        while frames < 2 and data[position] in b",!":
            if data[position] == ord(","):
                frames += 1
                position += 11 + _palette_length(data[position + 9])
            else:
                position += 2
            while length := data[position]:
                position += length + 1
            position += 1
    except IndexError:
        return False
    return frames > 1


def _palette_length(flags: int) -> int:
    return 3 * 2 ** ((flags & 7) + 1) if flags & 0x80 else 0


def _png_size(data: bytes) -> Size | None:
    chunk, width, height = struct.unpack_from(">4sII", data, 12)
    return (width, height) if chunk == b"IHDR" else None


def _gif_size(data: bytes) -> Size:
    width, height = struct.unpack_from("<HH", data, 6)
    return width, height


def _jpeg_size(data: bytes) -> Size | None:
    # Each segment is skipped whole, since EXIF may hold a thumbnail with a frame of its own.
    position, find = 2, re.compile(_JPEG_SEGMENT).search
    while (found := find(data, position)) and found[1] not in b"\xd9\xda":
        if found[1][0] in _JPEG_FRAMES:
            height, width = struct.unpack_from(">HH", data, found.end() + 3)
            return width, height
        position = found.end() + struct.unpack_from(">H", data, found.end())[0]
    return None


def _webp_size(data: bytes) -> Size | None:
    chunk = data[12:16]
    if chunk == b"VP8 ":
        width, height = struct.unpack_from("<HH", data, 26)
        return width & 0x3FFF, height & 0x3FFF
    if chunk == b"VP8L":
        [bits] = struct.unpack_from("<I", data, 21)
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    if chunk == b"VP8X":
        width, height = struct.unpack_from("3s3s", data, 24)
        return int.from_bytes(width, "little") + 1, int.from_bytes(height, "little") + 1
    return None


_SIZE_READERS = {
    "image/png": _png_size,
    "image/jpeg": _jpeg_size,
    "image/gif": _gif_size,
    "image/webp": _webp_size,
}
