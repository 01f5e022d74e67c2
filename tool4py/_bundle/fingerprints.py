"""Digests of a tool's schema and state, to compare it with its copy in another process."""

import contextlib
import functools
import hashlib
import inspect
import json
import logging
import os
import re
import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import quote

from .._params.dumping import dump
from .._skills.importer import PACKAGE
from .._tool.definition import define
from .._tool.tool import Tool
from .recipes import STORED_ATTRIBUTES, decorated_function


def fingerprint(tool: Tool[Any], roots: Sequence[Path]) -> dict[str, str]:
    """A digest of each part of a tool. The values are not sent, since they may be secrets."""
    parts = {"schema": json.dumps(dump(define(tool, tool.name).contract.schema))}
    function = decorated_function(tool)
    state = _attributes(tool) if function is None else {"function": function}
    for name in state.keys() - STORED_ATTRIBUTES:
        parts.update(islice(_walk_state(state[name], name, 6), 100_000))
    prefixes = [str(each) for root in roots for each in (root.resolve(), root)]
    # Paths from `__file__` move with the source, and the modules get other names.
    prefixes += [quote(Path(each).as_posix()) for each in prefixes]
    varying = re.compile("|".join([*map(re.escape, prefixes), r" at 0x\w+", rf"{PACKAGE}\d+\."]))
    return {
        name: hashlib.sha256(varying.sub("", text).encode(errors="replace")).hexdigest()
        for name, text in parts.items()
    }


def _attributes(value: object) -> dict[str, object]:
    """What an object has stored. No ``__getattr__`` is run, since it may fail or make state."""
    found: dict[str, object] = {}
    with contextlib.suppress(AttributeError):
        found |= object.__getattribute__(value, "__dict__")
    for base in type(value).__mro__:
        for name, member in vars(base).items() if "__slots__" in vars(base) else ():
            if inspect.ismemberdescriptor(member):
                with contextlib.suppress(AttributeError):
                    found[name] = member.__get__(value)
    return found


def _closure(function: Any) -> Iterator[tuple[str, object]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # It has no value yet.
            yield name, cell.cell_contents


def _walk_state(value: Any, path: str, depth: int) -> Iterator[tuple[str, str]]:
    """The path and a label of a value, and of each value inside it."""
    parts: dict[str, object] = {}
    label = type(value).__qualname__
    if isinstance(value, logging.Logger):
        pass  # Its name is often the module's, and its level is the host's.
    elif isinstance(value, str | bytes | int | float | os.PathLike):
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
        parts = {f".{n}": v for n, v in _closure(value)}
    elif attributes := _attributes(value):
        parts = {f".{name}": part for name, part in attributes.items()}
    elif type(value).__module__ in sys.stdlib_module_names:
        label = repr(value)  # A type written in C, such as a date, shows its state no other way.
    yield path, label
    if depth > 0:
        for name, part in parts.items():
            yield from _walk_state(part, path + name, depth - 1)
