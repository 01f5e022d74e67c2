"""The folder that the file tools are confined to, and how they reach what is in it."""

import contextlib
import difflib
import itertools
import os
import stat
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from tool4py import DefinitionError, ToolError

from ._file_walk import Walk

_T = TypeVar("_T")
MAX_BYTES = 50_000_000
# Under a toolkit's default `max_output`, with room for JSON's escapes.
PAGE_CHARACTERS = 20_000


class Root:
    """A folder, and the only way from a model's path to a real one."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(os.path.realpath(folder))
        if not self.folder.is_dir():
            raise DefinitionError(f"the root {os.fspath(folder)!r} is not a folder")

    @contextlib.contextmanager
    def at(self, path: str, *, follow: bool = True) -> Iterator[Path]:
        """Give the real path, and turn what the system refuses there into a `ToolError`.

        Without `follow`, a path that ends in a link names the link itself.
        """
        try:
            yield self._resolve(path, follow)
        except FileNotFoundError:
            raise ToolError(
                f"There is no {path!r}.", code="not_found", suggestion=self._suggest_path(path)
            ) from None
        except OSError as error:
            # The error's own text holds the host's absolute path.
            raise ToolError(
                f"Cannot use {path!r}: {error.strerror}.",
                code="file_error",
                suggestion="Check the path with list_files.",
            ) from None

    def _resolve(self, path: str, follow: bool) -> Path:
        if "\0" in path:
            raise ToolError("A path cannot hold a NUL character.", code="invalid_path")
        given = self._as_stored(path)
        last = "" if follow or given.name == ".." else given.name
        real = os.path.realpath(given.parent if last else given)
        # At a loop of links, realpath may give up and leave later links unresolved.
        if os.path.realpath(real) != real or not Path(real, last).is_relative_to(self.folder):
            raise ToolError(
                f"{path!r} leads outside the root folder.",
                code="outside_root",
                suggestion="Give a path relative to the root, such as 'notes/todo.txt'.",
            )
        return Path(real, last)

    def _as_stored(self, path: str) -> Path:
        """The path with each name spelled as on the disk, where an accent may be decomposed."""
        if path.isascii() or os.path.lexists(self.folder / path):
            return self.folder / path
        stored, parts = self.folder, Path(path).parts
        for at, part in enumerate(parts):
            if not os.path.lexists(stored / part):
                if not (stored.is_dir() and stored.resolve().is_relative_to(self.folder)):
                    return stored.joinpath(*parts[at:])
                wanted = _appearance(part)
                twins = [name for name in os.listdir(stored) if _appearance(name) == wanted]
                if len(twins) > 1:
                    raise ToolError(
                        f"{len(twins)} names in one folder look like {part!r}.",
                        code="ambiguous",
                        suggestion="Ask the user to rename one of them.",
                    )
                part = twins[0] if twins else part
            stored /= part
        return stored

    def name(self, real: Path) -> str:
        """The path as the model sees it."""
        return shown(real.relative_to(self.folder).as_posix())

    def _suggest_path(self, path: str) -> str:
        files: list[str] = []
        with contextlib.suppress(OSError, ToolError):
            files += map(shown, itertools.islice(Walk(self.folder, self.folder), 2000))
        base = Path(path).name.casefold()
        close = [file for file in files if Path(file).name.casefold() == base]
        close = close or difflib.get_close_matches(path, files, cutoff=0.8)
        if close:
            return f"Did you mean {' or '.join(map(repr, close[:3]))}?"
        return "Look for it with list_files or find_files."


def shown(path: str) -> str:
    """A path with U+FFFD for each byte that is not UTF-8."""
    return os.fsencode(path).decode(errors="replace")


def _appearance(name: str) -> str:
    return unicodedata.normalize("NFC", shown(name))


def page_of(items: list[_T], offset: int, total: int) -> tuple[list[_T], int | None]:
    """As many of the items as fit, and the offset of the next one."""
    room = PAGE_CHARACTERS
    for count, item in enumerate(items):
        room -= len(repr(item))
        if room < 0 and count:
            return items[:count], offset + count
    end = offset + len(items)
    return items, end if end < total else None


def require_regular(mode: int, path: str) -> None:
    if not stat.S_ISREG(mode):
        kind = "a folder" if stat.S_ISDIR(mode) else "a link, pipe, socket or device"
        raise ToolError(
            f"{path!r} is {kind}, not a regular file.",
            code="not_a_file",
            suggestion="Choose a file from list_files.",
        )


def check_file(real: Path, path: str, limit: int) -> None:
    status = real.lstat()
    # Checked first, since opening a pipe waits for a writer.
    require_regular(status.st_mode, path)
    if status.st_size > limit:
        raise ToolError(
            f"{path!r} has {status.st_size:,} bytes, over the limit of {limit:,}.",
            code="file_too_large",
            suggestion="Ask the user for a smaller file, or a part of this one.",
        )


def read_bytes(real: Path, path: str, limit: int = MAX_BYTES) -> bytes:
    check_file(real, path, limit)
    return real.read_bytes()
