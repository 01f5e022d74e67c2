"""Reading a module's imports and calls from its syntax tree."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple


class Import(NamedTuple):
    """One imported name. It is optional if it is in a ``try``."""

    level: int
    parts: list[str]
    optional: bool


def imports(node: ast.AST, optional: bool = False) -> Iterator[Import]:
    """The import statements, with those inside functions."""
    if isinstance(node, ast.Import):
        yield from (Import(0, alias.name.split("."), optional) for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        module = node.module.split(".") if node.module else []
        for alias in node.names:
            parts = module if alias.name == "*" else [*module, alias.name]
            yield Import(node.level, parts, optional)
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.If) and re.fullmatch(r"(\w+\.)?TYPE_CHECKING", ast.unparse(node.test)):
        children = [*node.orelse]
    for child in children:
        yield from imports(child, optional or isinstance(node, ast.Try))


def last_name(node: ast.AST) -> str:
    """The ``c`` of ``a.b.c`` or of ``c``. It is empty for any other expression."""
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def names_in(tree: ast.AST) -> set[str]:
    """Every name and attribute that is used or imported."""
    return {n.name if isinstance(n, ast.alias) else last_name(n) for n in ast.walk(tree)}


def calls(tree: ast.AST, *names: str) -> Iterator[ast.Call]:
    """The calls of a function or a method with one of these names."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and last_name(node.func) in names:
            yield node


def assignments(tree: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    """The last name of each assignment's target, and its value."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.NamedExpr) and node.value:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                if name := last_name(target):
                    yield name, node.value


def text_of(node: ast.AST | None) -> str | None:
    """The value of a string literal."""
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
