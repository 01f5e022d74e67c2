"""The environment variables that a bundle's source reads."""

import ast
import re
import warnings
from collections.abc import Iterator, Mapping

from .sources import Sources
from .syntax import assignments, calls, last_name, text_of
from .trial import is_system_variable

_Read = tuple[ast.expr, bool]
"""The expression that names a variable, and whether the variable is required."""


def variables_read(sources: Sources) -> dict[str, bool]:
    """Each variable's name, and whether it is required."""
    trees = sources.trees
    constants: dict[str, set[str]] = {}
    for name, value in (pair for tree in trees.values() for pair in assignments(tree)):
        if text := text_of(value):
            constants.setdefault(name, set()).add(text)
    helpers = {n: read for tree in trees.values() for n, read in _helpers(tree)}
    passed_on = {id(key) for key, _ in helpers.values()}
    found: dict[str, bool] = {}
    for file, tree in trees.items():
        reads = [read for read in _reads(tree) if id(read[0]) not in passed_on]
        for call in calls(tree, *helpers):
            has_default = len(call.args) + len(call.keywords) > 1
            required = helpers[last_name(call.func)][1] and not has_default
            reads += [(key, required) for key in call.args[:1]]
        named = list(_settings(tree))
        for key, required in reads:
            text = text_of(key)
            if names := {text} if text else constants.get(last_name(key)):
                named += [(name, required) for name in names]
            else:
                warnings.warn(
                    f"{sources.origins[file]}:{key.lineno} reads an environment variable by a "
                    "computed name, so SKILL.md may not list it; name it in the skill's guide",
                    stacklevel=2,
                )
        for name, required in named:
            found[name] = found.get(name, False) or required
    return {name: found[name] for name in sorted(found) if not is_system_variable(name)}


def looks_secret(name: str) -> bool:
    return re.search(r"(KEY|TOKEN|SECRET|PASSWORD)$", name.upper()) is not None


def _reads(tree: ast.AST) -> Iterator[_Read]:
    aliases = [n for n in ast.walk(tree) if isinstance(n, ast.alias) and n.asname]
    real = {alias.asname: alias.name for alias in aliases}
    real |= {n: "environ" for n, value in assignments(tree) if last_name(value) == "environ"}

    def is_named(node: ast.AST, name: str) -> bool:
        # The `environ` of a WSGI application is an argument, and is not the process's.
        is_shadowed = isinstance(node, ast.Name) and node.id in arguments
        return not is_shadowed and real.get(last_name(node), last_name(node)) == name

    arguments = {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Subscript):
            if is_named(node.value, "environ") and isinstance(node.ctx, ast.Load):
                yield node.slice, True
        elif isinstance(node, ast.Compare):
            if isinstance(node.ops[0], ast.In | ast.NotIn) and is_named(
                node.comparators[0], "environ"
            ):
                yield node.left, False
        elif isinstance(node, ast.Call):
            function = node.func
            is_method = (
                isinstance(function, ast.Attribute)
                and function.attr in ("get", "pop", "setdefault")
                and is_named(function.value, "environ")
            )
            if is_method or is_named(function, "getenv"):
                keys = [*node.args[:1], *(k.value for k in node.keywords if k.arg == "key")]
                yield from ((key, False) for key in keys)


def _helpers(tree: ast.AST) -> Iterator[tuple[str, _Read]]:
    """The functions that read the variable which their first argument names."""
    reads = list(_reads(tree))
    for node in ast.walk(tree) if reads else ():
        if isinstance(node, ast.FunctionDef):
            names = [each.arg for each in node.args.args if each.arg not in ("self", "cls")]
            inside = set(map(id, ast.walk(node)))
            for read in reads:
                if id(read[0]) in inside and [last_name(read[0])] == names[:1]:
                    yield node.name, read


def _settings(tree: ast.AST) -> Iterator[tuple[str, bool]]:
    """The variables behind the fields of pydantic's ``BaseSettings``."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef) and "BaseSettings" in map(last_name, node.bases):
            prefix = _options(node).get("env_prefix", "")
            for field in node.body:
                if isinstance(field, ast.AnnAssign) and last_name(field.target) != "model_config":
                    options = _options(field)
                    alias = options.get("validation_alias") or options.get("alias")
                    name = alias or prefix + last_name(field.target)
                    yield name.upper(), not _has_default(field.value)


def _options(node: ast.AST) -> Mapping[str, str]:
    keywords = [(each.arg, each.value) for each in ast.walk(node) if isinstance(each, ast.keyword)]
    pairs = [*keywords, *assignments(node)]
    return {name: text for name, value in pairs if name and (text := text_of(value))}


def _has_default(value: ast.expr | None) -> bool:
    if not isinstance(value, ast.Call) or last_name(value.func) != "Field":
        return value is not None
    given = [ast.unparse(each) for each in value.args[:1]]
    given += [ast.unparse(k.value) for k in value.keywords if str(k.arg).startswith("default")]
    return given not in ([], ["..."])
