"""Unpacking a skill from a zip file, which may come from anyone."""

import atexit
import contextlib
import os
import shutil
import stat
import tempfile
import zipfile
import zlib
from pathlib import Path, PureWindowsPath

from .._errors import SkillError
from .manifest import MAX_BYTES, MAX_FILES

_UTF8_FLAG = 0x800


def unpack(file: Path) -> Path:
    """Unpack into a private folder that lasts until this process exits, and return the skill's.

    Raises:
        SkillError: The file is damaged or too large, or a path in it is not safe.
    """
    scratch = Path(tempfile.mkdtemp(prefix="tool4py-")).resolve()
    folder = scratch / (file.stem.strip(".") or "skill")
    try:
        with zipfile.ZipFile(file) as archive:
            for member in _members(archive):
                _extract(archive, member, folder / member.filename)
    except (
        *(SkillError, zipfile.BadZipFile, zlib.error),
        *(OSError, EOFError, RuntimeError, ValueError),
    ) as error:
        shutil.rmtree(scratch)
        raise SkillError(f"{file} cannot be unpacked: {error}") from None
    atexit.register(_remove, scratch, os.getpid())
    entries = list(folder.glob("[!.]*"))  # A .DS_Store may be beside the skill's folder.
    return entries[0] if len(entries) == 1 and entries[0].is_dir() else folder


def _members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    members = archive.infolist()
    if len(members) > MAX_FILES or sum(member.file_size for member in members) > MAX_BYTES:
        raise SkillError(f"it holds over {MAX_FILES:,} files or {MAX_BYTES // 2**20} MiB")
    for member in members:
        if not member.flag_bits & _UTF8_FLAG:
            # macOS and Info-ZIP write UTF-8 and do not say so.
            with contextlib.suppress(UnicodeError):
                member.filename = member.filename.encode("cp437").decode()
        # Windows reads both kinds of slash, and drives, so its rules cover every system.
        path = PureWindowsPath(member.filename)
        if path.anchor or any(":" in part or not part.strip(". ") for part in path.parts):
            raise SkillError(f"the path {member.filename!r} could lead out of the skill")
        if stat.S_ISLNK(member.external_attr >> 16):
            raise SkillError(f"{member.filename!r} is a link")
        # The other methods inflate a whole block in memory, whatever size it declares.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise SkillError(f"{member.filename!r} is neither stored nor deflated")
        member.filename = path.as_posix() + "/" * member.filename.endswith(("/", "\\"))
    return [m for m in members if not m.is_dir() and not m.filename.startswith("__MACOSX/")]


def _extract(archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # zipfile gives no more than the declared size, and "x" refuses a name that comes twice.
    with archive.open(member) as source, path.open("xb") as target:
        shutil.copyfileobj(source, target)
    path.chmod(0o755 if member.external_attr >> 16 & stat.S_IXUSR else 0o644)


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # A forked child leaves it to its parent.
        shutil.rmtree(folder, ignore_errors=True)
