"""Libraries that find a module by its name, as an isolated bundle's source sees them.

Its modules are loaded under other names, so ``importlib.resources.files("shop")`` would fail, or
would find the host's ``shop``.
"""

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

_RESOURCES = (
    *("files", "open_binary", "open_text", "read_binary", "read_text"),
    *("path", "contents", "is_resource"),
)
_TAKE_A_MODULE = {
    "importlib": ("import_module",),
    "importlib.resources": _RESOURCES,
    "importlib.util": ("find_spec",),
    "importlib_resources": _RESOURCES,
    "jinja2": ("PackageLoader",),
    "jinja2.loaders": ("PackageLoader",),
    "pkg_resources": ("resource_filename", "resource_stream", "resource_string"),
    "pkgutil": ("get_data", "resolve_name"),
}
_KEYWORDS = ("anchor", "name", "package", "package_name")
_METADATA = ("importlib.metadata", "importlib_metadata")


class Redirects:
    """The views of those libraries for one bundle.

    Args:
        package: The package that the bundle's modules are loaded under.
        owns: Whether a module of this name is the bundle's.
    """

    def __init__(self, package: str, source: Path, owns: Callable[[str], bool]) -> None:
        self._package = package
        self._source = source
        self._owns = owns

    def view(self, module: ModuleType) -> ModuleType:
        """The module itself, or a stand-in if it is one of those libraries."""
        name = getattr(module, "__name__", None)
        if name not in _TAKE_A_MODULE and name not in _METADATA:
            return module
        view = ModuleType(module.__name__)
        vars(view).clear()
        vars(view)["__all__"] = getattr(module, "__all__", None) or [
            each for each in vars(module) if not each.startswith("_")
        ]
        vars(view)["__getattr__"] = functools.partial(self._attribute, module)
        return view

    def _attribute(self, module: ModuleType, name: str) -> object:
        value = getattr(module, name)
        if isinstance(value, ModuleType):
            return self.view(value)
        if module.__name__ in _METADATA and name in ("distribution", "metadata", "version"):
            return functools.partial(self._metadata, module, name)
        if name not in _TAKE_A_MODULE.get(module.__name__, ()):
            return value
        if isinstance(value, type):
            return type(name, (value,), {"__init__": self._renaming(vars(value)["__init__"], 1)})
        return self._renaming(value, 0)

    def _renaming(self, function: Callable[..., Any], position: int) -> Callable[..., Any]:
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if not args and not kwargs:  # `files()` means the caller's package.
                args = (sys._getframe(1).f_globals["__name__"],)  # noqa: SLF001
            # The second is a module only for a relative name, as in import_module(".a", "shop").
            is_relative = bool(args) and isinstance(args[0], str) and args[0].startswith(".")
            at = position + is_relative
            return function(
                *(self._renamed(v) if n == at else v for n, v in enumerate(args)),
                **{k: self._renamed(v) if k in _KEYWORDS else v for k, v in kwargs.items()},
            )

        return wrapper

    def _renamed(self, name: object) -> object:
        is_ours = isinstance(name, str) and self._owns(name.partition(":")[0])
        return f"{self._package}.{name}" if is_ours else name

    def _metadata(self, module: ModuleType, part: str, distribution_name: str) -> object:
        name = distribution_name.removeprefix(f"{self._package}.")
        carried = module.distributions(name=name, path=[str(self._source)])
        found = next(iter(carried), None) or module.distribution(name)
        return found if part == "distribution" else getattr(found, part)
