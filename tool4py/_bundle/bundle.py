"""A finished bundle, and writing it to disk as a folder or a zip file."""

import os
import stat
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path

import attrs

from .._errors import SkillError
from .._skills.manifest import MANIFEST, MAX_BYTES, MAX_FILES, is_bundle_zip, read_manifest


@attrs.frozen
class Bundle:
    """A bundle in memory."""

    name: str
    files: Mapping[str, bytes] = attrs.field(repr=False)
    executable: frozenset[str]

    def write_folder(self, parent: Path) -> Path:
        path = parent / self.name
        try:
            _check_replaceable(path)
            parent.mkdir(parents=True, exist_ok=True)
            # Written nearby and then renamed, so that a failure leaves no partial bundle.
            with tempfile.TemporaryDirectory(prefix=".", dir=parent) as scratch:
                self.write_files(Path(scratch, "new"))
                if path.exists():
                    path.rename(Path(scratch, "old"))
                Path(scratch, "new").rename(path)
        except OSError as error:
            raise SkillError(f"{path} cannot be written: {error.strerror}") from error
        return path

    def write_zip(self, parent: Path) -> Path:
        path = parent / f"{self.name}.zip"
        if os.path.lexists(path) and not is_bundle_zip(path):
            raise SkillError(
                f"{path} exists and is not a bundle; move it, or choose another folder"
            )
        if len(self.files) > MAX_FILES or sum(map(len, self.files.values())) > MAX_BYTES:
            raise SkillError(
                f"{path} would hold over {MAX_FILES:,} files or {MAX_BYTES // 2**20} MiB, which "
                "load_skill refuses; write a folder instead"
            )
        try:
            parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".", dir=parent) as scratch:
                self._write_archive(Path(scratch, "new"))
                Path(scratch, "new").replace(path)
        except OSError as error:
            raise SkillError(f"{path} cannot be written: {error.strerror}") from error
        return path

    def write_files(self, folder: Path) -> None:
        for name, data in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
            (folder / name).chmod(self._mode(name))

    def _write_archive(self, file: Path) -> None:
        # Stored and not deflated, because builds of zlib differ in their output.
        with zipfile.ZipFile(file, "w") as archive:
            for name, data in sorted(self.files.items()):
                info = zipfile.ZipInfo(f"{self.name}/{name}")
                info.create_system = 3  # Unix, so that the mode is read.
                info.external_attr = (stat.S_IFREG | self._mode(name)) << 16
                archive.writestr(info, data)

    def _mode(self, name: str) -> int:
        return 0o755 if name in self.executable else 0o644


def _check_replaceable(path: Path) -> None:
    if not os.path.lexists(path):
        return
    manifest = None if path.is_symlink() else read_manifest(path)
    if manifest is None:
        raise SkillError(f"{path} exists and is not a bundle; move it, or choose another folder")
    known = {MANIFEST, *manifest.files}
    for file in sorted(path.rglob("*")):
        name = file.relative_to(path).as_posix()
        is_junk = file.suffix == ".pyc" or file.name == ".DS_Store"
        if not (file.is_dir() or name in known or is_junk):
            raise SkillError(
                f"{file} is not part of the earlier bundle, and would be lost; move it elsewhere"
            )
