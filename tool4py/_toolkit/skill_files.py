"""The files in a skill's folder, as far as a model may see them."""

import fnmatch
import os
import re
from collections.abc import Iterator
from html import unescape
from itertools import islice
from pathlib import Path

from .._arguments.wording import did_you_mean, show
from .._errors import ToolError

FOLDER_VARIABLE = "${CLAUDE_SKILL_DIR}"

_FOLDER_VARIABLE = re.compile(r"\$\{CLAUDE_SKILL_DIR\}|\$CLAUDE_SKILL_DIR\b")
_MAX_BYTES = 8 * 2**20
_SKIPPED = ("__pycache__", "node_modules")
_PRIVATE = (
    *(".*", "*.env", "*.env.*", "credentials*.json", "secrets.json", "secrets.toml"),
    *("secrets.y*ml", "*.pem", "*.key", "*.p12", "*.pfx"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*"),
)


def is_private(name: str) -> bool:
    """Whether a file is hidden as ``.env`` is, or is named as keys and credentials are."""
    return any(fnmatch.fnmatchcase(name.lower(), pattern) for pattern in _PRIVATE)


def with_folder(text: str, folder: Path | None) -> str:
    """The text with the skill's folder in place of the variable that stands for it."""
    return _FOLDER_VARIABLE.sub(lambda _: str(folder), text) if folder else text


def listed(folder: Path, limit: int) -> list[str]:
    """The first of the files, by their paths in the folder."""
    return list(islice(_walk(folder), limit))


def _walk(folder: Path) -> Iterator[str]:
    for parent, folders, files in islice(os.walk(folder), 2000):
        folders[:] = sorted(f for f in folders if not f.startswith(".") and f not in _SKIPPED)
        for name in sorted(files):
            path = Path(parent, name).relative_to(folder).as_posix()
            if path != "SKILL.md" and _inside(folder, path):
                yield path


def _inside(folder: Path, path: str) -> Path | None:
    """The file, unless it is outside the folder or private."""
    try:
        file = (folder / path).resolve()
        hidden = any(map(is_private, file.relative_to(folder).parts))
        return file if not hidden and file.is_file() else None
    except (OSError, ValueError, RuntimeError):
        return None


def read(folder: Path, path: str) -> bytes:
    path = with_folder(path, folder)
    # The model may copy a path as the prompt had to write it, or as a guide from Windows does.
    file = _inside(folder, path) or _inside(folder, unescape(path).replace("\\", "/"))
    if file is None:
        raise ToolError(
            f"The skill has no file {show(path)}.",
            code="not_found",
            suggestion=did_you_mean(path, listed(folder, 500)),
        )
    if file.stat().st_size > _MAX_BYTES:
        raise ToolError(f"{show(path)} is over the limit of 8 MiB.", code="too_large")
    return file.read_bytes()
