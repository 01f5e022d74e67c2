"""Importing a bundle's source: isolated in a host, or under its own names in its own process."""

import builtins
import itertools
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from .redirects import Redirects

PACKAGE = "_tool4py_bundle_"

_package_numbers = itertools.count()


def mount(source: Path) -> str:
    """Make a folder of source importable as a new package, and return its modules' prefix."""
    package = f"{PACKAGE}{next(_package_numbers)}"
    spec = ModuleSpec(package, None, is_package=True)
    spec.submodule_search_locations = [str(source)]
    sys.modules[package] = module_from_spec(spec)
    sys.meta_path.insert(0, _IsolatingFinder(package, source))
    return f"{package}."


def put_on_path(source: Path) -> str:
    """Make a folder of source importable under its own names, and return the empty prefix."""
    sys.path.insert(0, str(source))
    sys.meta_path.insert(0, _PlainFinder(source))
    return ""


def _top_names(source: Path) -> set[str]:
    names = {path.stem for path in source.glob("*.py")}
    return names | {path.relative_to(source).parts[0] for path in source.glob("*/**/*.py")}


class _PlainFinder:
    """Finds what `sys.path` would, but leaves no ``__pycache__`` in the bundle."""

    def __init__(self, source: Path) -> None:
        self.source = source
        self.names = _top_names(source)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] not in self.names:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is not None and spec.origin and Path(spec.origin).is_relative_to(self.source):
            spec.loader = _BundleLoader(name, spec.origin, vars(builtins))
        return spec


class _IsolatingFinder:
    """Finds the modules of one bundle.

    Its modules get an ``__import__`` of their own, so ``import helpers`` finds the bundle's
    even inside a function that runs much later, and neither `sys.path` nor the host's
    ``helpers`` is touched.
    """

    def __init__(self, package: str, source: Path) -> None:
        self.package = package
        self.source = source
        self.names = _top_names(source)
        self.builtins = {**vars(builtins), "__import__": self._import}
        self.redirects = Redirects(package, source, self._owns)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not name.startswith(f"{self.package}."):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is not None and spec.origin is not None:
            spec.loader = _BundleLoader(name, spec.origin, self.builtins)
        return spec

    def _owns(self, name: str) -> bool:
        """Whether a module is the bundle's. A namespace package may have installed parts too."""
        parts = name.split(".")
        if parts[0] not in self.names:
            return False
        base = self.source
        for part in parts:
            if (base / f"{part}.py").is_file() or (base / part / "__init__.py").is_file():
                return True
            base /= part
        return base.is_dir()

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        if level:
            return builtins.__import__(name, globals, locals, fromlist, level)
        wanted = [f"{name}.{each}" for each in fromlist or () if each != "*"] or [name]
        if not any(map(self._owns, wanted)):
            return self.redirects.view(builtins.__import__(name, globals, locals, fromlist))
        module = builtins.__import__(f"{self.package}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"{self.package}.{name.partition('.')[0]}"]


class _BundleLoader(SourceFileLoader):
    def __init__(self, name: str, path: str, names: dict[str, Any]) -> None:
        super().__init__(name, path)
        self._builtins = names

    def get_code(self, name: str) -> CodeType:
        # No cache: it would put files with this machine's paths into the bundle.
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = self._builtins
        super().exec_module(module)
