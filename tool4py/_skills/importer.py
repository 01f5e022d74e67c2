"""Importing a bundle's source in isolation from other modules of the same names."""

import builtins
import itertools
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

PACKAGE = "_tool4py_bundle_"

_package_numbers = itertools.count()


def mount(source: Path) -> str:
    """Make a folder of source importable as a new package, and return that package's name."""
    package = f"{PACKAGE}{next(_package_numbers)}"
    spec = ModuleSpec(package, None, is_package=True)
    spec.submodule_search_locations = [str(source)]
    sys.modules[package] = module_from_spec(spec)
    sys.meta_path.insert(0, _BundleFinder(package, source))
    return package


class _BundleFinder:
    """Finds the modules of one bundle.

    Its modules get an ``__import__`` of their own, so ``import helpers`` finds the bundle's
    even inside a function that runs much later, and neither `sys.path` nor the host's
    ``helpers`` is touched.
    """

    def __init__(self, package: str, source: Path) -> None:
        self.package = package
        self.names = {path.stem for path in source.glob("*.py")}
        self.names |= {path.relative_to(source).parts[0] for path in source.glob("*/**/*.py")}
        self.builtins = {**vars(builtins), "__import__": self._import}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not name.startswith(f"{self.package}."):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is not None and spec.origin is not None:
            spec.loader = _BundleLoader(name, spec.origin, self.builtins)
        return spec

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        top = name.partition(".")[0]
        if level or top not in self.names:
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(f"{self.package}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"{self.package}.{top}"]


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
