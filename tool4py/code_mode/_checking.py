"""Finding a script's misuse of its tools before anything runs.

Only what is certainly wrong is reported. The type checker also objects to values that might be
`None`, to text that repair would accept, and to some built-in names that do exist.
"""

import ast
import builtins
import contextlib
import difflib
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from tool4py import ToolError, Toolkit

from ._functions import TYPING_NAMES, Function
from ._sandbox import Sandbox
from ._source import IMPORTED
from ._stubs import Stubs

_SHOWN = 10
_WRONG_CALLS = ("unknown-argument", "missing-argument", "too-many-positional-arguments")
_WRONG_VALUES = ("invalid-argument-type", "invalid-key", "missing-typed-dict-key")
_WRONG_USES = ("not-subscriptable", "not-iterable", "unresolved-attribute")
_NO_AWAIT = "a call does nothing until it is awaited; put `await` before it"

Problem = tuple[int, str]


def parse(code: str) -> ast.Module:
    try:
        return ast.parse(code)
    except SyntaxError as error:
        raise _refusal([(error.lineno or 1, f"SyntaxError: {error.msg}")]) from None
    except (ValueError, RecursionError, MemoryError):
        raise _refusal([(1, "it is nested too deeply, or has a null character")]) from None


def names_in(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


async def check(
    code: str,
    tree: ast.Module,
    *,
    sandbox: Sandbox,
    stubs: Stubs,
    functions: Mapping[str, Function],
    available: Collection[str],
    toolkit: Toolkit,
) -> None:
    """Raise `ToolError` if a script misuses a tool.

    Args:
        functions: The tools that the script names.
        available: The names of all those that it could use.
    """
    head = f"from typing import {', '.join(TYPING_NAMES)}\nToolError = RuntimeError\n"
    reports = await sandbox.check(code, f"{head}{stubs}")
    names = functions.keys() - _bound_names(tree)
    calls = [n for n in ast.walk(tree) if isinstance(n, ast.Call) and _callee(n) in names]
    problems = [*_unawaited(tree, calls), *_unsupported(tree)]
    harmless = {*TYPING_NAMES, *IMPORTED, *dir(builtins), *_names_in_annotations(tree)}
    for report in reports:
        if text := _as_problem(report, functions, available, harmless):
            problems.append((report["location"]["row"], text))
    doubted = {each["location"]["row"] for each in reports if each["code"] in _WRONG_VALUES}
    for call in calls:
        if doubted.intersection(range(call.lineno, (call.end_lineno or call.lineno) + 1)):
            problems += await _wrong_literals(call, functions[_callee(call)], toolkit)
    if problems:
        raise _refusal(problems)


def _as_problem(
    report: Mapping[str, Any],
    functions: Collection[str],
    available: Collection[str],
    harmless: Collection[str],
) -> str | None:
    rule, message = report["code"], str(report["message"])
    quoted = re.findall(r"`([^`]*)`", message) or [""]
    if rule in _WRONG_CALLS and quoted[-1] in functions:
        return message + "; give every argument by its keyword" * ("positional" in rule)
    if rule == "unused-awaitable" or (
        rule in _WRONG_USES and quoted[0].startswith("CoroutineType")
    ):
        return _NO_AWAIT
    if rule == "unresolved-reference" and quoted[0] in functions:
        return f"a variable hides the tool `{quoted[0]}` here; give the variable another name"
    if rule == "unresolved-reference" and quoted[0] not in harmless:
        near = difflib.get_close_matches(quoted[0], available, 1)
        advice = "".join(f"; did you mean `{name}`?" for name in near)
        return f"`{quoted[0]}` is not defined, and is not a tool that a script can call now{advice}"
    return None


def _unawaited(tree: ast.Module, calls: list[ast.Call]) -> Iterator[Problem]:
    """Calls that are not awaited where they are made, in a script that awaits nothing else."""
    awaited = {node.value for node in ast.walk(tree) if isinstance(node, ast.Await)}
    imports = (ast.unparse(n) for n in ast.walk(tree) if isinstance(n, ast.Import | ast.ImportFrom))
    if awaited.issubset(calls) and not any(
        "asyncio" in each for each in (*imports, *names_in(tree))
    ):
        yield from ((call.lineno, _NO_AWAIT) for call in calls if call not in awaited)


def _unsupported(tree: ast.Module) -> Iterator[Problem]:
    """What the interpreter would refuse only when it got there, and models often write."""
    imports = (n for n in ast.walk(tree) if isinstance(n, ast.ImportFrom) and n.module == "asyncio")
    names = {a.asname or a.name for each in imports for a in each.names if a.name == "gather"}
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and node.keywords and _is_gather(node, names):
            yield node.lineno, "gather takes no keywords; catch ToolError in each coroutine"


async def _wrong_literals(call: ast.Call, function: Function, toolkit: Toolkit) -> list[Problem]:
    """What the tool's own validation and repair make of the arguments that are written out."""
    literals = {}
    for each in call.keywords:
        if each.arg is not None:
            with contextlib.suppress(ValueError, TypeError):
                literals[each.arg] = ast.literal_eval(each.value)
    arguments = function.arguments(literals)
    error = (await toolkit.preview(function.tool, arguments)).error
    # A problem with any other field may only come from its absence here.
    return [
        (call.lineno, f"{_callee(call)}: {problem}")
        for problem in (error.problems if error else ())
        if re.split(r"[.\[]", problem.path)[0] in arguments
    ]


def _callee(call: ast.Call) -> str:
    return call.func.id if isinstance(call.func, ast.Name) else ""


def _is_gather(call: ast.Call, names: Collection[str]) -> bool:
    return _callee(call) in names or getattr(call.func, "attr", "") == "gather"


def _names_in_annotations(tree: ast.Module) -> Iterator[str]:
    """The interpreter does not evaluate annotations."""
    for node in ast.walk(tree):
        if annotation := getattr(node, "annotation", None) or getattr(node, "returns", None):
            yield from names_in(annotation)


def _bound_names(tree: ast.Module) -> set[str]:
    """The names to which the script gives a meaning of its own, anywhere."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name)
        elif isinstance(node, ast.arg):
            names.add(node.arg)
    return names


def _refusal(problems: list[Problem]) -> ToolError:
    lines = [f"line {line}: {text[:500]}" for line, text in sorted(set(problems))[:_SHOWN]]
    return ToolError("\n".join(["The script was not run.", *lines]), code="invalid_script")
