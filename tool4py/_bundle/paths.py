"""The paths that a bundle's source builds, worked out without running it."""

import ast
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from .syntax import assignments, last_name, text_of

UNKNOWN = "\0"
"""In a path, a part that only running the source would give."""

_UNCHANGED = (
    *("Path", "PurePath", "str", "fspath", "abspath", "realpath", "normpath"),
    *("resolve", "absolute", "as_posix", "join", "joinpath"),
)


class PathFinder:
    """Follows ``__file__`` through pathlib, os.path, f-strings and assigned names."""

    def __init__(self, trees: Mapping[Path, ast.AST]) -> None:
        self._trees = trees
        self._names: dict[Path, dict[str, str]] = {file: {} for file in trees}
        self._texts = {
            file: {name: text for name, value in assignments(tree) if (text := text_of(value))}
            for file, tree in trees.items()
        }
        self._imported = {
            file: {n.asname or n.name: n.name for n in ast.walk(tree) if isinstance(n, ast.alias)}
            for file, tree in trees.items()
        }
        pairs = [(f, name, value) for f, tree in trees.items() for name, value in _bound(tree)]
        for _ in range(4):  # A name may be made of one that comes later, or from another module.
            for file, name, value in pairs:
                if name not in self._names[file] and (path := self._path(value, file)):
                    self._names[file][name] = path

    def used_in(self, file: Path) -> Iterator[tuple[str, bool]]:
        """Each whole path in a module, and whether it is only being given a name there."""
        bound = {id(value) for _, value in _bound(self._trees[file])}
        pending = [self._trees[file]]
        while pending:
            node = pending.pop()
            if isinstance(node, ast.Call) and ast.unparse(node.func).startswith("sys.path."):
                continue
            is_target = isinstance(getattr(node, "ctx", None), ast.Store)
            if not is_target and (path := self._path(node, file)):
                yield os.path.normpath(path), id(node) in bound
            else:
                pending += ast.iter_child_nodes(node)

    def _path(self, node: ast.AST, file: Path) -> str | None:
        """The path that an expression gives, if it starts from ``__file__``."""
        match node:
            case ast.Name("__file__"):
                return str(file)
            case ast.Attribute(value, "parent") if base := self._path(value, file):
                return os.path.dirname(base)
            case ast.Subscript(ast.Attribute(value, "parents"), ast.Constant(int(up))):
                base = self._path(value, file)
                return base and os.path.normpath(os.path.join(base, *[".."] * (up + 1)))
            case ast.Name(name):
                return self._names[file].get(name) or self._elsewhere(
                    self._imported[file].get(name)
                )
            case ast.Attribute(ast.Name(owner), name):
                own = self._names[file].get(name)
                return self._elsewhere(name) if owner in self._imported[file] else own
            case ast.BinOp(left, ast.Div(), right) if base := self._path(left, file):
                return os.path.join(base, self._text(right, file))
            case ast.BinOp(left, ast.Add(), right) if base := self._path(left, file):
                return base + self._text(right, file)
            case ast.JoinedStr(parts):
                # What comes before the path is left out, such as the scheme of a database's URL.
                for at, part in enumerate(parts):
                    if isinstance(part, ast.FormattedValue) and (
                        base := self._path(part.value, file)
                    ):
                        rest = "".join(self._text(each, file) for each in parts[at + 1 :])
                        return base + rest.partition("?")[0]
            case ast.Call():
                return self._call(node, file)
        return None

    def _call(self, call: ast.Call, file: Path) -> str | None:
        function, arguments = call.func, list(call.args)
        name = last_name(function)
        base = self._path(function.value, file) if isinstance(function, ast.Attribute) else None
        if base is None and not arguments:
            return self._path(function, file)  # A function that returns a path.
        if not (base := base or self._path(arguments.pop(0), file)):
            return None
        texts = [self._text(each, file) for each in arguments]
        if name in _UNCHANGED:
            return os.path.join(base, *texts)
        if name == "dirname":
            return os.path.dirname(base)
        if name == "with_name":
            return os.path.join(os.path.dirname(base), *texts)
        if name == "with_suffix":
            return os.path.splitext(base)[0] + "".join(texts)
        if name in ("glob", "rglob") and texts:
            return os.path.join(base, "*" * (name == "rglob") + texts[0]).replace("*", UNKNOWN)
        return None

    def _elsewhere(self, name: str | None) -> str | None:
        return next((names[name] for names in self._names.values() if name and name in names), None)

    def _text(self, node: ast.AST, file: Path) -> str:
        match node:
            case ast.JoinedStr(parts):
                return "".join(self._text(part, file) for part in parts)
            case ast.FormattedValue(value):
                return self._text(value, file)
            case ast.BinOp(left, ast.Add(), right):
                return self._text(left, file) + self._text(right, file)
            case ast.Name(name) if name.isupper():
                return self._texts[file].get(name, UNKNOWN)
        return text_of(node) or UNKNOWN


def _bound(tree: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    """The values that names are assigned, and that functions return."""
    yield from assignments(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            last = node.body[-1]
            if isinstance(last, ast.Return) and last.value:
                yield node.name, last.value
