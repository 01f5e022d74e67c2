"""Going through the files below a folder, with what .gitignore excludes last."""

import os
from collections.abc import Iterator
from pathlib import Path

from ._file_gitignore import IgnoreRules

_SKIPPED = {".git", ".hg", ".svn", ".venv", "__pycache__", "node_modules"}


class Walk:
    """Each file below `top`, as a path from `root`, in a stable order. It is iterated once.

    Attributes:
        left_out: The files and folders that were passed over on purpose. A folder ends in "/".
        unreadable: Each folder that could not be listed, with the reason.
        in_excluded: Whether only files that .gitignore excludes remain.
    """

    def __init__(self, root: Path, top: Path, *, gitignore: bool = False) -> None:
        self._root = root
        self._parts = top.relative_to(root).parts
        self._gitignore = gitignore
        self._excluded: list[str] = []
        self.prefix = "".join(f"{part}/" for part in self._parts)
        self.left_out: list[str] = []
        self.unreadable: list[tuple[str, str | None]] = []
        self.in_excluded = False

    def __iter__(self) -> Iterator[str]:
        yield from self._below(self.prefix, self._rules_above())
        if self._gitignore:
            self.left_out[:0] = self._excluded
            return
        self.in_excluded = True
        for path in self._excluded:
            yield from self._below(path, None) if path.endswith("/") else [path]

    def _rules_above(self) -> IgnoreRules | None:
        """The rules that reach `top`. An excluded folder that is asked for is given whole."""
        rules, prefix = IgnoreRules(), ""
        for part in self._parts:
            rules = rules.entering(self._root / prefix, prefix)
            if rules.excludes(prefix + part, is_folder=True):
                return None
            prefix += f"{part}/"
        return rules

    def _below(self, top: str, rules: IgnoreRules | None) -> Iterator[str]:
        pending = [(top, rules)]
        while pending:
            prefix, rules = pending.pop()
            folder = self._root / prefix
            try:
                with os.scandir(folder) as listing:
                    entries = sorted(listing, key=lambda entry: entry.name)
            except OSError as error:
                if prefix == self.prefix:
                    raise
                self.unreadable.append((prefix, error.strerror))
                continue
            rules = rules and rules.entering(folder, prefix)
            folders = []
            for entry in entries:
                path = prefix + entry.name
                is_folder = entry.is_dir(follow_symlinks=False)
                if entry.name in _SKIPPED if is_folder else _links_to_folder(entry):
                    self.left_out.append(f"{path}/")
                elif rules and rules.excludes(path, is_folder=is_folder):
                    self._excluded.append(f"{path}/" if is_folder else path)
                elif is_folder:
                    folders.append((f"{path}/", rules))
                else:
                    yield path
            pending += reversed(folders)


def _links_to_folder(entry: os.DirEntry[str]) -> bool:
    return entry.is_symlink() and os.path.isdir(entry)
