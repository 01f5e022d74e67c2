"""The source that some modules need: local files to copy, and distributions to install."""

import ast
import contextlib
import functools
import importlib.util
import re
import sys
import sysconfig
import warnings
from collections.abc import Iterator
from importlib.metadata import Distribution, distribution, packages_distributions
from pathlib import Path
from typing import Any

from .._errors import SkillError
from .._skills.importer import PACKAGE
from .importable import importable_part

Namespace = dict[str, Any]

_NOT_LOCAL = (Path(__file__).resolve().parents[1], Path(sysconfig.get_path("stdlib")).resolve())
_PROVIDED = sys.stdlib_module_names | {"tool4py", "__main__"}


@functools.cache
def is_local(file: str | Path) -> bool:
    """Whether it is the user's own, and not Python's, ours or an installed distribution's."""
    path = Path(file).resolve()
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    return not installed and not any(map(path.is_relative_to, _NOT_LOCAL))


class Sources:
    """The files of one bundle.

    Attributes:
        files: Their content, by their path below the root that they are imported from.
        origins: Where each came from.
        roots: The folders that they are imported from.
        imported: The top-level names that they import.
    """

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self.origins: dict[str, Path] = {}
        self.roots: list[Path] = []
        self.imported: set[str] = set()
        self.dependencies: set[str] = set()

    def add(self, namespace: Namespace) -> tuple[str, bool]:
        """Add a module and what it imports. Returns its name, and whether it was copied."""
        file = Path(namespace["__file__"]).absolute()
        if not is_local(file):
            if namespace["__name__"].partition(".")[0] not in _PROVIDED:
                self._depend_on(namespace["__name__"])
            return namespace["__name__"], False
        package = re.sub(rf"^{PACKAGE}\d+\.?", "", namespace.get("__package__") or "")
        parts = package.split(".") if package else []
        root = file.parents[len(parts)]
        if file.stem != "__init__" or not parts:
            stem = file.stem.replace(".", "_")
            parts.append(f"{stem}_" if not parts and stem in _PROVIDED else stem)
        self._copy_with_parents(parts[:-1], root)
        self._copy(parts, file, root)
        return ".".join(parts), True

    def _copy_with_parents(self, parts: list[str], root: Path) -> None:
        """Copy a module and the packages above it."""
        for depth in range(1, len(parts) + 1):
            base = root.joinpath(*parts[:depth])
            if file := _module_file(base):
                self._copy(parts[:depth], file, root)
            elif any(base.parent.glob(f"{base.name}.*so")) or base.with_suffix(".pyd").exists():
                raise SkillError(f"{base} is compiled, so it cannot be copied; install it instead")

    def _copy(self, parts: list[str], file: Path, root: Path) -> None:
        is_package = file.stem == "__init__" and file.parent != root
        key = "/".join(parts) + ("/__init__.py" if is_package else ".py")
        if key in self.origins:
            if not self.origins[key].samefile(file):
                raise SkillError(
                    f"{file} and {self.origins[key]} have the same module name; rename one"
                )
            return
        try:
            text = importable_part(file)
        except (OSError, SyntaxError, UnicodeError) as error:
            raise SkillError(f"{file} cannot be read: {error}") from None
        self.origins[key], self.files[key] = file, text
        if root not in self.roots:
            self.roots.append(root)
        package, tree = parts if is_package else parts[:-1], ast.parse(text)
        # pydantic imports this only when a model needs it, and does not require it.
        if _uses_email_types(tree) and "email_validator" in self._owners:
            self._depend_on("email_validator")
        for level, names, optional in _imports(tree):
            if level:
                self._copy_with_parents(package[: len(package) - level + 1] + names, root)
            else:
                self._add_import(names, root, file, optional)

    def _add_import(self, parts: list[str], root: Path, importer: Path, optional: bool) -> None:
        top = parts[0]
        self.imported.add(top)
        if top in _PROVIDED:
            return
        roots = [root] if _module_file(root / top) else _import_roots(top)
        if not roots and (root / top).is_dir():
            roots = [root]
        for path in filter(is_local, [each / top for each in roots]):
            self._copy_with_parents(parts, path.parent)
        if roots and not all(is_local(each / top) for each in roots):
            self._depend_on(".".join(parts))
        if not roots and not optional:
            warnings.warn(
                f"{importer} imports {top}, which is not installed, so the bundle cannot name it "
                "as a dependency; install it and bundle again",
                stacklevel=2,
            )

    def _depend_on(self, module: str) -> None:
        parts = module.split(".")
        owners = [distribution(n) for n in self._owners.get(parts[0], [])]
        if not owners:
            raise SkillError(f"no installed distribution provides {module}; install it with pip")
        if len(owners) > 1:
            owners = _providers(parts, owners)
        self.dependencies |= {f"{d.name}>={d.version.partition('+')[0]}" for d in owners}

    @functools.cached_property
    def _owners(self) -> dict[str, list[str]]:
        return dict(packages_distributions())


def _providers(parts: list[str], owners: list[Distribution]) -> list[Distribution]:
    """Of the distributions that share a namespace such as `google`, those with the module."""
    for depth in range(len(parts), 1, -1):
        stem = "/".join(parts[:depth])
        starts = (f"{stem}/", f"{stem}.")
        if found := [d for d in owners if any(str(f).startswith(starts) for f in d.files or ())]:
            return found
    return owners


def _uses_email_types(tree: ast.AST) -> bool:
    """Whether a module imports pydantic, and names one of its types for an email address."""
    if not any(names[:1] == ["pydantic"] for _, names, _ in _imports(tree)):
        return False
    return re.search(r"\b(EmailStr|NameEmail)\b", ast.unparse(tree)) is not None


def _module_file(base: Path) -> Path | None:
    files = (base / "__init__.py", base.with_name(f"{base.name}.py"))
    return next(filter(Path.is_file, files), None)


def _import_roots(top: str) -> list[Path]:
    """The folders that a top-level name is imported from. Nothing is run."""
    with contextlib.suppress(ImportError, ValueError):
        if spec := importlib.util.find_spec(top):
            found = spec.submodule_search_locations or [spec.origin or ""]
            return [Path(each).absolute().parent for each in found if each]
    return []


def _imports(node: ast.AST, optional: bool = False) -> Iterator[tuple[int, list[str], bool]]:
    """Each import's level, its dotted name, and whether it is in a ``try``.

    Imports inside functions are included.
    """
    if isinstance(node, ast.Import):
        yield from ((0, alias.name.split("."), optional) for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        module = node.module.split(".") if node.module else []
        for alias in node.names:
            yield node.level, module if alias.name == "*" else [*module, alias.name], optional
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.If) and re.fullmatch(r"(\w+\.)?TYPE_CHECKING", ast.unparse(node.test)):
        children = [*node.orelse]
    for child in children:
        yield from _imports(child, optional or isinstance(node, ast.Try))
