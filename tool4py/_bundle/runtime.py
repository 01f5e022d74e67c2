"""The copy of tool4py that a bundle carries, and the distributions that it needs."""

import ast
import functools
import json
from collections.abc import Collection, Iterator
from pathlib import Path

from .._extras import CORE, EXTRAS
from .syntax import assignments, calls, imports, names_in, text_of

_LIBRARY = Path(__file__).parents[1]


class Runtime:
    """The optional packages of tool4py, and the extras, that some source uses.

    An extra is used if a name that the source mentions leads, by imports, to a `require` of it.
    """

    def __init__(self) -> None:
        self._modules: set[tuple[str, ...]] = set()
        self._extras: set[str] = set()

    def add_source(self, tree: ast.AST) -> None:
        """Add what one of the user's modules uses."""
        named = [text_of(call.args[0]) for call in calls(tree, "import_module") if call.args]
        modules = [each.parts for each in imports(tree) if not each.level]
        modules += [name.split(".") for name in named if name]
        if ours := [parts for parts in modules if parts[0] == "tool4py"]:
            self._extras |= _extras_in(tree)
        for parts in ours:
            self.add(parts, names_in(tree))

    def add(self, parts: list[str], names: Collection[str] = ()) -> None:
        """Add one of our names. If it is a package, `names` are those that may be used of it."""
        module = tuple(parts[1:])
        while module and not _file(module):
            module, names = module[:-1], [module[-1]]
        if not module or not _is_optional(module[0]):
            return
        tree = _tree(module)
        is_package = _LIBRARY.joinpath(*module).is_dir()
        package = ["tool4py", *(module if is_package else module[:-1])]
        if not is_package and module in self._modules:
            return
        self._modules.add(module)
        self._extras |= _extras_in(tree)
        for level, imported, _ in imports(tree):
            # A package's __init__ gathers all its names, of which only some are used.
            if (level or imported[0] == "tool4py") and (not is_package or imported[-1] in names):
                base = package[: len(package) - level + 1] if level else []
                self.add([*base, *imported], () if is_package else names_in(tree))

    def requirements(self) -> set[str]:
        return {*CORE, *(each for extra in self._extras for each in EXTRAS[extra])}

    def archive(self) -> bytes:
        """The core and the optional packages that are used, as JSON: each file's path and text.

        Hosts that take skills refuse a zip file inside one, and more than 200 files.
        """
        tops = {module[0] for module in self._modules}
        while more := {each for top in tops for each in _optional_imports(top)} - tops:
            tops |= more
        files = {}
        for file in _LIBRARY.rglob("*"):
            parts = file.relative_to(_LIBRARY).parts
            top = parts[0].removesuffix(".py")
            is_ours = file.suffix == ".py" or "templates" in parts[:-1]
            if is_ours and not file.name.startswith(".") and (top in tops or not _is_optional(top)):
                files["/".join(["tool4py", *parts])] = file.read_text("utf-8")
        return json.dumps(files, indent=0, sort_keys=True).encode() + b"\n"


def unpack_runtime(archive: Path, folder: Path) -> None:
    """Write the files of an archive, as a bundle's script does."""
    for name, text in json.loads(archive.read_bytes()).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")


def _is_optional(top: str) -> bool:
    return not top.startswith("_") and top != "extend"


def _file(module: tuple[str, ...]) -> Path | None:
    base = _LIBRARY.joinpath(*module)
    return next(filter(Path.is_file, (base / "__init__.py", base.with_suffix(".py"))), None)


@functools.cache
def _tree(module: tuple[str, ...]) -> ast.Module:
    file = _file(module)
    assert file is not None
    return ast.parse(file.read_bytes())


def _optional_imports(top: str) -> Iterator[str]:
    """The optional packages that any module of this one imports."""
    for file in filter(None, [_file((top,)), *(_LIBRARY / top).rglob("*.py")]):
        package = ["tool4py", *file.relative_to(_LIBRARY).parts[:-1]]
        for level, parts, _ in imports(ast.parse(file.read_bytes())):
            full = [*package[: len(package) - level + 1], *parts] if level else parts
            if full[0] == "tool4py" and full[1:] and _is_optional(full[1]) and _file((full[1],)):
                yield full[1]


def _extras_in(tree: ast.AST) -> set[str]:
    named = [call.args[-1] for call in calls(tree, "require") if call.args]
    named += [keyword.value for call in calls(tree, "require") for keyword in call.keywords]
    # A model's class names its extra, and their base class calls `require`.
    named += [value for name, value in assignments(tree) if name == "_sdk_name"]
    return {extra for extra in map(text_of, named) if extra and extra in EXTRAS}
