"""The tools that give files' names."""

import errno
import os
import stat
from collections.abc import Iterator
from pathlib import Path

import attrs

from tool4py import Tool, ToolParam, param

from ._file_glob import Glob
from ._file_root import Root, page_of, shown
from ._file_walk import Walk

_MAX_NAMED = 5
_UNINTERESTING = {".git", "__pycache__"}


class PagedParam(ToolParam):
    path: str = param("Where to look, relative to the root folder", default=".")
    offset: int = param("How many results to skip: the last page's next_offset", default=0, ge=0)
    limit: int = param("The most results to return", default=100, ge=1, le=1000)


class ListFilesParam(PagedParam):
    pass


@attrs.frozen
class FolderEntry:
    name: str
    kind: str
    bytes: int | None


@attrs.frozen
class FolderListing:
    entries: list[FolderEntry]
    total: int
    next_offset: int | None


class ListFiles(Tool[ListFilesParam]):
    """List what is directly in one folder, with each entry's kind and size.

    Use it to get your bearings. To look through subfolders too, use find_files.
    """

    read_only = idempotent = True

    def __init__(self, root: str | os.PathLike[str]) -> None:
        """Set the root folder.

        Args:
            root: The folder that the tool is confined to.

        Raises:
            DefinitionError: `root` is not a folder.
        """
        self._root = Root(root)

    def execute(self, params: ListFilesParam) -> FolderListing:
        with self._root.at(params.path) as real:
            found = sorted(real.iterdir())
            entries = [self._entry(each) for each in found[params.offset :][: params.limit]]
        page, next_offset = page_of(entries, params.offset, len(found))
        return FolderListing(page, len(found), next_offset)

    def _entry(self, real: Path) -> FolderEntry:
        status = real.lstat()
        kinds = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}
        kind = kinds.get(stat.S_IFMT(status.st_mode), "special")
        name = self._root.name(real).rpartition("/")[2]
        return FolderEntry(name, kind, status.st_size if kind == "file" else None)


def _some(paths: list[str]) -> str:
    more = f" and {len(paths) - _MAX_NAMED} more" if len(paths) > _MAX_NAMED else ""
    return ", ".join(repr(shown(path)) for path in paths[:_MAX_NAMED]) + more


class Selection:
    """The files of a walk that a glob matches, and the reasons why there may be none."""

    def __init__(self, walk: Walk, glob: str) -> None:
        self.walk = walk
        self._glob = Glob(glob)
        self._any = False

    def wants(self, path: str) -> bool:
        wanted = self._glob.text == "*" or self._glob.matches(path.removeprefix(self.walk.prefix))
        self._any |= wanted
        return wanted

    def explain_nothing(self) -> Iterator[str]:
        """Sentences for an empty result, once the walk has ended."""
        if not self._any:
            self._glob.refuse_foreign_syntax()
            start = shown(self.walk.prefix) or "."
            yield f"No file's path from {start!r} matches {self._glob.text!r}."
        # Caches and Git's own folder are everywhere, and hardly ever what was meant.
        paths = [path for path in self.walk.left_out if Path(path).name not in _UNINTERESTING]
        if paths:
            paths.sort(key=self._relevance)
            yield f"Left out, unless path names one: {_some(paths)}."

    def _relevance(self, path: str) -> tuple[bool, int]:
        relative = path.removeprefix(self.walk.prefix)
        if path.endswith("/"):
            return f"{Path(path).name}/" not in self._glob.text, relative.count("/")
        return not self._glob.matches(relative), relative.count("/") + 2


class FindFilesParam(PagedParam):
    pattern: str = param(
        "A glob, in any case: '*.{ts,tsx}' matches names at any depth, 'src/**/test_*' paths",
        min_length=1,
        max_length=500,
    )


@attrs.frozen
class FoundFiles:
    paths: list[str]
    total: int
    next_offset: int | None
    note: str | None


class FindFiles(Tool[FindFilesParam]):
    """Find files by name, in a folder and all below it.

    It does not look inside them: search_files does. Folders such as .git and node_modules are
    left out unless path names one.
    """

    read_only = idempotent = True

    def __init__(self, root: str | os.PathLike[str], *, gitignore: bool = False) -> None:
        """Set the root folder.

        Args:
            root: The folder that the tool is confined to.
            gitignore: Whether to leave out what ``.gitignore`` files exclude. If not, those
                files come last.

        Raises:
            DefinitionError: `root` is not a folder.
        """
        self._root = Root(root)
        self._gitignore = gitignore

    def execute(self, params: FindFilesParam) -> FoundFiles:
        with self._root.at(params.path) as real:
            if real.is_file():
                raise NotADirectoryError(errno.ENOTDIR, "it is a file, not a folder")
            walk = Walk(self._root.folder, real, gitignore=self._gitignore)
            selection = Selection(walk, params.pattern)
            found = [shown(path) for path in walk if selection.wants(path)]
        notes = [] if found else list(selection.explain_nothing())
        if walk.unreadable:
            notes.append(f"Could not be listed: {_some([path for path, _ in walk.unreadable])}.")
        wanted = found[params.offset :][: params.limit]
        page, next_offset = page_of(wanted, params.offset, len(found))
        return FoundFiles(page, len(found), next_offset, " ".join(notes) or None)
