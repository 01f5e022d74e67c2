"""Rebuilding a new bundle in another process and folder, to prove that its tools are the same."""

import functools
import hashlib
import inspect
import json
import logging
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from .._errors import SkillError
from .._params.dumping import dump
from .._skills.bundled_tools import load_tools
from .._skills.manifest import SOURCE
from .._tool.definition import define
from .._tool.tool import Tool
from .recipes import STORED_ATTRIBUTES, TOP_LEVEL_ADVICE, decorated_function

_TIMEOUT_SECONDS = 120
_PROGRAM = f"""
import sys
sys.path.append(sys.argv[1])
from {__name__} import write_fingerprints
write_fingerprints()
"""


def verify_bundle(folder: Path, tools: Sequence[Tool[Any]], roots: Sequence[Path]) -> None:
    """Raise `SkillError` unless the bundle in `folder` gives these tools, in this state."""
    expected = [_fingerprint(tool, roots) for tool in tools]
    first_run = _fingerprints_from_subprocess(folder)
    if first_run == expected:
        return
    # What differs between any two runs, such as a time or a random id, is not lost state.
    second_run = _fingerprints_from_subprocess(folder)
    for tool, live, first, second in zip(tools, expected, first_run, second_run, strict=True):
        for part in sorted(live.keys() | first.keys()):
            is_stable = first.get(part) == second.get(part)
            if is_stable and live.get(part) != first.get(part):
                raise SkillError(
                    f"the tool {tool.name!r} cannot be bundled: its {part} is not what running "
                    f"its source gives, and a bundle never stores state; {TOP_LEVEL_ADVICE}"
                )


def _fingerprints_from_subprocess(folder: Path) -> list[dict[str, str]]:
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "fingerprints.json")
        library = str(Path(__file__).parents[2])
        command = [sys.executable, "-BP", "-c", _PROGRAM, library, str(folder), str(output)]
        try:
            done = subprocess.run(
                command, cwd=scratch, input=b"", capture_output=True, timeout=_TIMEOUT_SECONDS
            )
            if output.exists():
                found: list[dict[str, str]] = json.loads(output.read_bytes())
                return found
            reason = done.stderr.decode(errors="replace").strip().rpartition("be rebuilt: ")[2]
        except subprocess.TimeoutExpired:
            reason = f"importing took over {_TIMEOUT_SECONDS} s"
    raise SkillError(
        f"the skill cannot be bundled, because importing a copy of its source fails ({reason}); "
        "keep the files that it reads in the skill's folder, and find them from `__file__`; "
        f"{TOP_LEVEL_ADVICE}"
    )


def write_fingerprints() -> None:
    """Run in the subprocess: load the bundle, and write its tools' fingerprints to a file."""
    folder, output = map(Path, sys.argv[2:])
    try:
        fingerprints = [_fingerprint(tool, [folder / SOURCE]) for tool in load_tools(folder)]
    except SkillError as error:
        sys.exit(str(error))
    output.write_text(json.dumps(fingerprints))
    os._exit(0)  # The source may have started threads that never end.


def _fingerprint(tool: Tool[Any], roots: Sequence[Path]) -> dict[str, str]:
    """A digest of each part of a tool. The values are not sent, since they may be secrets."""
    parts = {"schema": json.dumps(dump(define(tool, tool.name).contract.schema))}
    function = decorated_function(tool)
    state = _attributes(tool) if function is None else {"function": function}
    for name in state.keys() - STORED_ATTRIBUTES:
        parts.update(islice(_walk_state(state[name], name, 6), 100_000))
    prefixes = [str(each) for root in roots for each in (root.resolve(), root)]
    # Paths from `__file__` move with the source, and the modules get other names.
    varying = re.compile("|".join([*map(re.escape, prefixes), r" at 0x\w+"]))
    return {
        name: hashlib.sha256(varying.sub("", text).encode(errors="replace")).hexdigest()
        for name, text in parts.items()
    }


def _attributes(value: object) -> dict[str, object]:
    slots = [
        name
        for base in type(value).__mro__
        for name, member in vars(base).items()
        if inspect.ismemberdescriptor(member) and "__slots__" in vars(base)
    ]
    return {**getattr(value, "__dict__", {}), **{n: getattr(value, n, None) for n in slots}}


def _walk_state(value: Any, path: str, depth: int) -> Iterator[tuple[str, str]]:
    """The path and a label of a value, and of each value inside it."""
    parts: dict[str, object] = {}
    label = type(value).__qualname__
    if isinstance(value, str | bytes | int | float | os.PathLike | logging.Logger):
        label = repr(value)
    elif isinstance(value, type) or inspect.ismodule(value):
        label = value.__name__.rpartition(".")[2]
    elif isinstance(value, set | frozenset):
        label = str(sorted(str(list(_walk_state(each, "", depth - 1))) for each in value))
    elif isinstance(value, list | tuple | dict):
        # By position, since a key too may be a secret and the path goes into a message.
        items = value.items() if isinstance(value, dict) else value
        parts = {f"[{n}]": item for n, item in enumerate(items)}
    elif (function := decorated_function(value)) is not None:
        parts = {"": function}
    elif isinstance(value, functools.partial | functools.partialmethod):
        parts = {".func": value.func, ".args": value.args}
        parts |= {f".{name}": bound for name, bound in value.keywords.items()}
    elif inspect.ismethod(value):
        label, parts = value.__name__, {".self": value.__self__}
    elif inspect.isfunction(value):
        label = value.__qualname__
        parts = {f".{n}": v for n, v in inspect.getclosurevars(value).nonlocals.items()}
    elif attributes := _attributes(value):
        parts = {f".{name}": part for name, part in attributes.items()}
    elif type(value).__module__ in sys.stdlib_module_names:
        label = repr(value)  # A type written in C, such as a date, shows its state no other way.
    yield path, label
    if depth > 0:
        for name, part in parts.items():
            yield from _walk_state(part, path + name, depth - 1)
