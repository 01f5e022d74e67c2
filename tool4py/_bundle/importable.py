"""The part of a script that is safe to import."""

import ast
import inspect
import traceback
from pathlib import Path

from .._errors import SkillError

_MAIN_GUARDS = ("__name__ == '__main__'", "'__main__' == __name__")


def importable_part(file: Path) -> bytes:
    """A file without what only a script does: its main block, or the bundling and what follows."""
    data = file.read_bytes()
    lines, body = data.splitlines(keepends=True), ast.parse(data, file).body
    running = _running_line(file)
    for statement in reversed(body):
        first, last = statement.lineno, statement.end_lineno or statement.lineno
        if isinstance(statement, ast.If) and ast.unparse(statement.test) in _MAIN_GUARDS:
            if not statement.orelse:
                del lines[first - 1 : last]
        elif first <= running <= last:
            kept = ast.parse(b"".join(lines[: first - 1]))
            later = ast.parse(b"".join(lines[first - 1 :]))
            used = {node.id for node in ast.walk(kept) if isinstance(node, ast.Name)}
            if needed := (used & _defined(later)) - _defined(kept):
                raise SkillError(
                    f"{file} defines {min(needed)} after it calls bundle_skill; move that call "
                    "to the end of the file, under `if __name__ == '__main__':`"
                )
            del lines[first - 1 :]
    text = b"".join(lines)
    return data if text == data else text.rstrip() + b"\n"


def _defined(tree: ast.AST) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.arg):
            names.add(node.arg)
    return names


def _running_line(file: Path) -> int:
    """The line of the file's top level that led here, or 0."""
    for frame, line in traceback.walk_stack(inspect.currentframe()):
        code = frame.f_code
        if code.co_name == "<module>" and Path(code.co_filename).resolve() == file.resolve():
            return line
    return 0
