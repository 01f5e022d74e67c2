"""A script's text, as the model writes it and as the sandbox runs it. Lines keep their numbers."""

import ast
import re
import textwrap

_FENCED = re.compile(r"(\s*)```[ \t]*(?:python3?|py)?[ \t]*(\n.*\n)[ \t]*```\s*", re.I | re.S)
_TRACKED = re.compile(r"_tool4py_track\('[^']+', ([^)]+)\)")

IMPORTED = ("asyncio", "json", "math", "re")
"""The modules that a script has without an import."""

# A script shares its global names with this code, which therefore keeps the built-ins that it uses.
PRELUDE = f"""
import {", ".join(IMPORTED)}
ToolError = RuntimeError
_tool4py_unawaited = []

# Monty would hand over a dict view, an iterator or a function as the text of its repr.
def _tool4py_plain(value, builtins=(isinstance, str, bytes, dict, iter, type, getattr)):
    isinstance, str, bytes, dict, iter, type, getattr = builtins
    if isinstance(value, (str, bytes)):
        return value
    if isinstance(value, dict):
        return {{key: _tool4py_plain(item) for key, item in value.items()}}
    kind = type(value).__name__
    if kind in ("coroutine", "Task", "Future", "gather"):
        raise TypeError("an argument is a call that was not awaited; put `await` before it")
    if kind in ("function", "method", "module", "Match", "Pattern"):
        raise TypeError("JSON cannot hold a value of the type " + kind)
    if kind in ("int", "float", "bool", "NoneType"):
        return value
    try:
        items = iter(value)
    except TypeError:
        fields = getattr(value, "__dataclass_fields__", ())
        return {{name: _tool4py_plain(getattr(value, name)) for name in fields}} or value
    return [_tool4py_plain(item) for item in items]

# A call leaves the sandbox only once it is awaited. On its own, monty would start every call that
# has been made as soon as any of them is awaited.
def _tool4py_function(name):
    async def _tool4py_run(args, kwargs):
        _tool4py_unawaited.remove(name)
        return await _tool4py_call(name, args, _tool4py_plain(kwargs))

    def function(*args, **kwargs):
        _tool4py_unawaited.append(name)
        return _tool4py_run(args, kwargs)

    return function

def _tool4py_track(name, original, type=type):
    async def _tool4py_run(coroutine):
        try:
            return await coroutine
        finally:
            _tool4py_unawaited.remove(name)

    def function(*args, **kwargs):
        value = original(*args, **kwargs)
        if type(value).__name__ != "coroutine":
            return value
        _tool4py_unawaited.append(name)
        return _tool4py_run(value)

    return function
"""
UNAWAITED_AS_TEXT = "<coroutine object _tool4py_run>"


def unwrapped(code: str) -> str:
    """A script without a Markdown fence round it, or an indent that all of its lines share."""
    code = code.replace("\r\n", "\n")
    if fenced := _FENCED.fullmatch(code):
        code = "\n" * fenced[1].count("\n") + fenced[2]
    # Dedenting also empties the blank lines in a string, so a valid script is left alone.
    is_indented = all(line[0] in " \t" for line in code.split("\n") if line.strip())
    return textwrap.dedent(code) if is_indented else code


def tracked(code: str, tree: ast.Module) -> str:
    """A script that notes which calls to its own async functions have yet to finish."""
    nodes = list(ast.walk(tree))
    own = {node.name for node in nodes if isinstance(node, ast.AsyncFunctionDef)}
    skipped: set[ast.AST] = {node.value for node in nodes if isinstance(node, ast.Await)}
    # Before Python 3.12, the positions inside an f-string are not reliable.
    skipped.update(n for node in nodes if isinstance(node, ast.JoinedStr) for n in ast.walk(node))
    callees = [node.func for node in nodes if isinstance(node, ast.Call) and node not in skipped]
    lines = code.encode().splitlines(keepends=True)
    for name in sorted(callees, key=lambda node: -node.col_offset):
        if isinstance(name, ast.Name) and name.id in own:
            line, text = lines[name.lineno - 1], f"_tool4py_track('{name.id}', {name.id})".encode()
            lines[name.lineno - 1] = line[: name.col_offset] + text + line[name.end_col_offset :]
    return b"".join(lines).decode()


def untracked(line: str) -> str:
    """A line of `tracked` code as the model wrote it."""
    return _TRACKED.sub(r"\1", line)
