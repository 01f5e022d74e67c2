"""The source that some modules need: files to copy, and distributions to install."""

import ast
import contextlib
import functools
import importlib.util
import re
import sys
import sysconfig
import warnings
from importlib.metadata import Distribution, distributions
from pathlib import Path
from typing import Any

from .._errors import SkillError
from .._skills.importer import PACKAGE
from .distributions import Installed, added_by_extras, name_of, requirements_of
from .importable import importable_part
from .runtime import Runtime
from .syntax import calls, imports, names_in, text_of

Namespace = dict[str, Any]

_NOT_LOCAL = (Path(__file__).resolve().parents[1], Path(sysconfig.get_path("stdlib")).resolve())
_PROVIDED = sys.stdlib_module_names | {"tool4py", "__main__"}
_NEVER_IMPORTED = {"tests", "test", "conftest", "setup", "__main__"}
RESOURCE_READERS = (
    *("files", "open_binary", "open_text", "read_binary", "read_text", "path", "contents"),
    *("get_data", "PackageLoader", "resource_filename", "resource_stream", "resource_string"),
)


@functools.cache
def is_local(file: str | Path) -> bool:
    """Whether it is the user's own, and not Python's, ours or an installed distribution's."""
    path = Path(file).resolve()
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    return not installed and not any(map(path.is_relative_to, _NOT_LOCAL))


def reads_resources(tree: ast.AST) -> bool:
    """Whether a module uses a library that reads a package's files by the package's name."""
    modules = [".".join(each.parts) for each in imports(tree)]
    libraries = ("importlib.resources", "importlib_resources", "pkg_resources")
    by_import = any(module.startswith(libraries) for module in modules)
    return by_import or bool(names_in(tree) & {"get_data", "PackageLoader"})


class Sources:
    """The modules of one bundle.

    Attributes:
        files: Their content, by their path below the root that they are imported from.
        trees: Their syntax trees, by the same paths.
        origins: Where each came from.
        roots: The folders that they are imported from.
        imported: The top-level names that they import.
        metadata: The name and version of each copied distribution, as files beside the modules.
        runtime: The parts of tool4py that they use.
    """

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self.trees: dict[str, ast.Module] = {}
        self.origins: dict[str, Path] = {}
        self.roots: list[Path] = []
        self.imported: set[str] = set()
        self.metadata: dict[str, bytes] = {}
        self.runtime = Runtime()
        self.installed = Installed()
        self._dependencies: set[str] = set()
        self._packages: set[tuple[Path, str]] = set()

    @property
    def dependencies(self) -> set[str]:
        """The third-party requirements, with those of tool4py."""
        return self._dependencies | self.runtime.requirements()

    def root_of(self, key: str) -> Path:
        return self.origins[key].parents[key.count("/")]

    def is_copied(self, module: str, file: str | Path) -> bool:
        """Whether a module would go into the bundle, and not be left to an installer."""
        if is_local(file):
            return True
        parts = module.split(".")
        is_installed = parts[0] not in _PROVIDED and "-packages" in str(file)
        return is_installed and all(map(self.installed.is_private, self.installed.providers(parts)))

    def add(self, namespace: Namespace) -> tuple[str, bool]:
        """Add a module and what it imports. Returns its name, and whether it was copied."""
        file, name = Path(namespace["__file__"]).absolute(), namespace["__name__"]
        if name != "__main__" and not self.is_copied(name, file):
            if name.partition(".")[0] not in _PROVIDED:
                self._depend_on(name.split("."))
            return name, False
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
            elif any(base.parent.glob(f"{base.name}.*so")) or any(
                base.parent.glob(f"{base.name}.*pyd")
            ):
                raise SkillError(
                    f"{base} is compiled, so it cannot be copied; put it in a distribution that "
                    "does not use tool4py, and install that from an index"
                )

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
        package, tree = parts if is_package else parts[:-1], ast.parse(text)
        self.origins[key], self.files[key], self.trees[key] = file, text, tree
        if root not in self.roots:
            self.roots.append(root)
        if package or not is_local(file):
            self._add_distribution_of(parts, root)
        # pydantic imports this only when a model needs it, and does not require it.
        if _uses_email_types(tree):
            self._depend_on(["email_validator"])
        self.runtime.add_source(tree)
        for level, names, optional in imports(tree):
            if level:
                self._copy_with_parents(package[: len(package) - level + 1] + names, root)
            else:
                self._add_import(names, root, file, optional)
        self._add_named_modules(tree, package, root, file)

    def _add_named_modules(self, tree: ast.AST, package: list[str], root: Path, file: Path) -> None:
        """Follow the modules that are named in text, and not in an import statement."""
        for call in calls(tree, "import_module", "__import__"):
            name = text_of(call.args[0]) if call.args else None
            if name and not name.startswith("."):
                self._add_import(name.split("."), root, file, optional=True)
            elif not self._copy_candidates(call, package, root):
                warnings.warn(
                    f"{file}:{call.lineno} imports a module by a computed name, which cannot be "
                    "followed; add an import statement for each module that it may need",
                    stacklevel=2,
                )
        for call in calls(tree, "entry_points", "iter_entry_points"):
            warnings.warn(
                f"{file}:{call.lineno} looks for entry points, which a bundle does not carry; "
                "import each plugin that a tool needs, and use it directly",
                stacklevel=2,
            )
        if package and any(calls(tree, "iter_modules", "walk_packages")):
            self._copy_package(package[:1], root)
        for call in calls(tree, *RESOURCE_READERS) if reads_resources(tree) else ():
            name = (text_of(call.args[0]) if call.args else None) or ""
            if re.fullmatch(r"\w+(\.\w+)*", name):
                self._add_import(name.split("."), root, file, optional=True)

    def _copy_candidates(self, call: ast.Call, package: list[str], root: Path) -> bool:
        """Copy the package that a computed import takes its module from, if that is known."""
        literals = filter(None, map(text_of, ast.walk(call)))
        prefixes = [text.split(".")[:-1] for text in literals if re.match(r"\w+\.", text)]
        named = [parts for parts in prefixes if root.joinpath(*parts).is_dir()]
        packages = named or ([package[:1]] if package else [])
        for parts in packages:
            self._copy_package(parts, root)
        return bool(packages)

    def _copy_package(self, package: list[str], root: Path) -> None:
        for file in sorted(root.joinpath(*package).rglob("*.py")):
            parts = file.relative_to(root).with_suffix("").parts
            if all(map(str.isidentifier, parts)) and not _NEVER_IMPORTED & set(parts):
                self._copy_with_parents([part for part in parts if part != "__init__"], root)

    def _add_import(self, parts: list[str], root: Path, importer: Path, optional: bool) -> None:
        top, name = parts[0], ".".join(parts)
        self.imported.add(top)
        if top in _PROVIDED:
            return
        roots = [root] if _module_file(root / top) else _import_roots(top)
        if not roots and (root / top).is_dir():
            roots = [root]
        copied = [each for each in roots if self.is_copied(name, each / top)]
        for each in copied:
            self._copy_with_parents(parts, each)
        if copied != roots and not any(_has_module(each, parts) for each in copied):
            self._depend_on(parts)
        if not roots and not optional:
            warnings.warn(
                f"{importer} imports {top}, which is not installed, so the bundle cannot name it "
                "as a dependency; install it and bundle again",
                stacklevel=2,
            )

    def _depend_on(self, parts: list[str]) -> None:
        for each in self.installed.providers(parts):
            if not self.installed.is_private(each):
                self._dependencies.add(f"{each.name}>={each.version.partition('+')[0]}")

    def _add_distribution_of(self, parts: list[str], root: Path) -> None:
        """Keep a copied package's version, and its requirements, which it may never import."""
        if (root, parts[0]) in self._packages:
            return
        self._packages.add((root, parts[0]))
        owners = self.installed.owners_of_package(parts, root)
        if root.parts[-2:] == ("scripts", "src"):  # It is being bundled again.
            owners += distributions(path=[str(root)])
        for owner in owners:
            self._add_distribution(owner)

    def _add_distribution(self, owner: Distribution) -> None:
        lines = ["Metadata-Version: 2.1", f"Name: {owner.name}", f"Version: {owner.version}"]
        requirements = sorted(requirements_of(owner))
        for requirement in requirements:
            needed = self.installed.by_name.get(name_of(requirement))
            if needed and "@" not in requirement and not self.installed.is_private(needed):
                self._dependencies.add(requirement)
                lines.append(f"Requires-Dist: {requirement}")
            elif name_of(requirement) == "tool4py":
                continue
            elif needed:
                # No installer sees a private distribution, so none adds its extras.
                requirements += sorted(set(added_by_extras(needed, requirement)) - {*requirements})
            else:
                # Whether it is private is unknown, so an index must not be asked for it.
                warnings.warn(
                    f"{owner.name} requires {requirement}, which is not installed, so the bundle "
                    "does not declare it; if a tool needs it, install it and bundle again",
                    stacklevel=2,
                )
        folder = f"{name_of(owner.name).replace('-', '_')}-{owner.version}.dist-info"
        self.metadata[f"{folder}/METADATA"] = "".join(f"{line}\n" for line in lines).encode()


def _uses_email_types(tree: ast.AST) -> bool:
    """Whether a module imports pydantic, and names one of its types for an email address."""
    if not any(names[:1] == ["pydantic"] for _, names, _ in imports(tree)):
        return False
    return re.search(r"\b(EmailStr|NameEmail)\b", ast.unparse(tree)) is not None


def _module_file(base: Path) -> Path | None:
    files = (base / "__init__.py", base.with_name(f"{base.name}.py"))
    return next(filter(Path.is_file, files), None)


def _has_module(root: Path, parts: list[str]) -> bool:
    return any(_module_file(root.joinpath(*parts[: depth + 1])) for depth in range(len(parts)))


def _import_roots(top: str) -> list[Path]:
    """The folders that a top-level name is imported from. Nothing is run."""
    with contextlib.suppress(ImportError, ValueError):
        if spec := importlib.util.find_spec(top):
            found = spec.submodule_search_locations or [spec.origin or ""]
            return [Path(each).absolute().parent for each in found if Path(each).exists() and each]
    return []
