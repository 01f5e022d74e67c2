"""The data files that a bundle's source reads, and the ones that it would not find elsewhere."""

import ast
import contextlib
import fnmatch
import glob
import os
import re
import sys
import tempfile
import warnings
from collections.abc import Collection, Iterator
from pathlib import Path

from .._skills.manifest import SOURCE
from .._toolkit.skill_files import is_private
from .data_files import files_of
from .paths import UNKNOWN, PathFinder
from .sources import RESOURCE_READERS, Sources, is_local, reads_resources
from .syntax import calls, imports, text_of

_CODE = (".py", ".pyi", ".so", ".pyd")
_SYSTEM = ("bin", "dev", "etc", "lib", "lib64", "proc", "run", "sbin", "sys", "usr", "Windows")


def package_files(sources: Sources) -> dict[str, Path]:
    """The data to copy beside the modules, by its place in the bundle."""
    found: set[tuple[Path, Path]] = set()
    packages: dict[tuple[Path, Path], Path] = {}
    finder = PathFinder({sources.origins[key]: tree for key, tree in sources.trees.items()})
    texts = {text_of(node) or "" for tree in sources.trees.values() for node in ast.walk(tree)}
    names = {name for text in texts for name in text.split("/")}
    for key, tree in sources.trees.items():
        origin, root = sources.origins[key], sources.root_of(key)
        # All that is installed was meant to be shipped, which is not true of a working folder.
        if reads_resources(tree) or not is_local(origin):
            for folder, its_root in _packages_read(key, sources):
                packages.setdefault((folder, its_root), origin)
        for path, is_only_named in sorted(set(finder.used_in(origin))):
            found |= {(file, root) for file in _files_at(path, is_only_named, key, sources)}
    for (folder, root), reader in packages.items():
        found |= {(file, root) for file in _package_data(folder, names, sources)}
        for file in sorted(folder.rglob("*")):
            if file.name in names and is_private(file.name) and file.is_file():
                _warn_of_private(reader, file)
    found = {(file, root) for file, root in found if file not in sources.origins.values()}
    for file in sorted({file for file, _ in found if file.suffix == ".py"}):
        _warn_of_imports(file, sources)
    return {f"{SOURCE}/{file.relative_to(root).as_posix()}": file for file, root in sorted(found)}


def _packages_read(key: str, sources: Sources) -> Iterator[tuple[Path, Path]]:
    """The module's own package, and those that it names as having resources. Each has its root."""
    tree, root = sources.trees[key], sources.root_of(key)
    if "/" in key:
        yield _top_package(key, root), root
    named = [call.args[0] for call in calls(tree, *RESOURCE_READERS) if call.args]
    texts = {text.partition(".")[0] for text in map(text_of, named) if text}
    has_computed = not all(map(text_of, named))
    for other in sources.files:
        if "/" in other and (has_computed or other.partition("/")[0] in texts):
            yield _top_package(other, sources.root_of(other)), sources.root_of(other)
    for top in texts:  # A folder with no module in it can be a package too.
        if top.isidentifier() and is_local(root / top) and (root / top).is_dir():
            yield root / top, root


def _top_package(key: str, root: Path) -> Path:
    """The outermost package of a module that is not a namespace shared with others."""
    folders = [root / parent for parent in reversed(Path(key).parents[:-1])]
    return next((each for each in folders if (each / "__init__.py").is_file()), folders[-1])


def _package_data(folder: Path, names: Collection[str], sources: Sources) -> Iterator[Path]:
    """A package's data. Code is data if the source names it, or its folder that has no modules."""
    with_modules = {parent for file in sources.origins.values() for parent in file.parents}
    for file in _files_in(folder):
        places = [file, *(each for each in file.parents if each not in with_modules)]
        is_data = file.suffix not in _CODE or any(each.name in names for each in places)
        if is_data and file.relative_to(folder).parts[0] not in ("tests", "test"):
            yield file


def _files_in(folder: Path) -> Iterator[Path]:
    real = folder.resolve()
    return (folder / file.relative_to(real) for file in files_of(real))


def _files_at(path: str, is_only_named: bool, key: str, sources: Sources) -> list[Path]:
    """The files that a path which was built from ``__file__`` may lead to."""
    origin, root = sources.origins[key], sources.root_of(key)
    known = Path(os.path.dirname(path.partition(UNKNOWN)[0]) if UNKNOWN in path else path)
    pattern = "*".join(map(glob.escape, path.split(UNKNOWN)))
    is_whole = UNKNOWN not in path or not path.removeprefix(str(known)).strip(f"{UNKNOWN}{os.sep}")
    holds_source = any(known in file.parents for file in sources.origins.values())
    if known == origin or not known.exists():
        return []
    if is_whole and holds_source and UNKNOWN not in path and (is_only_named or known == root):
        return []
    if not known.is_relative_to(root):
        if UNKNOWN in path or not holds_source:
            _warn(origin, f"reads {known}, which is outside its package", "move it inside")
        return []
    if (is_whole or path.endswith(_CODE)) and known == root:
        _warn(origin, "reads files beside it by computed names", "put them in a subfolder")
        return []
    if known.is_file():
        module = sources.trees.get(known.relative_to(root).as_posix())
        if module and ast.dump(module) != ast.dump(ast.parse(known.read_bytes())):
            fault = f"reads {known.name}, which is carried without its `__main__` block"
            _warn(origin, fault, "move that block to a file which is not imported")
        if not any(map(is_private, known.relative_to(root).parts)):
            return [known]
        _warn_of_private(origin, known)
        return []
    # Code beside the modules is not asked for by naming their folder.
    with_code = not holds_source or path.endswith(_CODE)
    files = (file for file in _files_in(known) if with_code or file.suffix not in _CODE)
    return [file for file in files if is_whole or fnmatch.fnmatchcase(str(file), pattern)]


def _warn_of_private(origin: Path, file: Path) -> None:
    _warn(origin, f"reads {file.name}, which is private and is left out", "use a variable")


def _warn_of_imports(file: Path, sources: Sources) -> None:
    """Warn of what a Python file that is carried as data would lack, if it is run."""
    with contextlib.suppress(OSError, SyntaxError, ValueError):  # It may be a template.
        for level, parts, _ in imports(ast.parse(file.read_bytes())):
            if parts and (level or parts[0] not in sys.stdlib_module_names | sources.imported):
                fault = f"is carried as data, so its import of {parts[0]} is not followed"
                _warn(file, fault, "import that in the skill's source too")


def outside_paths(sources: Sources, skill_folder: Path | None) -> set[Path]:
    """The absolute paths of this machine that the source names. Each gets a warning.

    So does a relative path to a file that is here, since the working directory will be another.
    """
    found = set()
    folders = list(filter(None, [Path.cwd(), skill_folder]))
    for key, tree in sources.trees.items():
        origin = sources.origins[key]
        for text in sorted(set(filter(None, map(text_of, ast.walk(tree))))):
            path = Path(re.sub(r"^\w[\w+]*:///", "", text) if "sqlite" in text[:6] else text)
            if path.is_absolute() and _is_this_machines(path):
                found.add(path)
                _warn(origin, f"names {path}, which is not in the bundle", _FROM_FILE)
        for text in _opened(tree):
            if not os.path.isabs(text) and _is_file_in(text, [*folders, origin.parent]):
                _warn(origin, f"looks for {text} in the working directory", _FROM_FILE)
    return found


_FROM_FILE = "find it from `__file__`, or read its path from the environment"


def _opened(tree: ast.AST) -> list[str]:
    readers = calls(tree, "open", "Path", "connect", "read_csv")
    return sorted({text for call in readers if call.args and (text := text_of(call.args[0]))})


def _is_file_in(text: str, folders: Collection[Path]) -> bool:
    return any(os.path.isfile(folder / text) for folder in folders)


def _is_this_machines(path: Path) -> bool:
    is_common = len(path.parts) < 3 or path.parts[1] in _SYSTEM
    return not is_common and str(path) != tempfile.gettempdir() and os.path.exists(path)


def _warn(origin: Path, fault: str, fix: str) -> None:
    warnings.warn(f"{origin} {fault}; if a tool needs it elsewhere, {fix}", stacklevel=2)
