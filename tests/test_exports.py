"""The public names, signatures and command line are those in `public_api.txt`.

Programs depend on every line of that file. A line may be added, or gain an optional argument;
any other change breaks somebody. To write it anew: python tests/test_exports.py
"""

import argparse
import builtins
import importlib
import inspect
import pkgutil
import re
import typing
from pathlib import Path

import attrs

import tool4py
from tool4py._cli import main, script
from tool4py._tool.kinds import kind_of

PINNED = Path(__file__).with_name("public_api.txt")


def is_public(name):
    return not any(part.startswith("_") for part in name.split("."))


def public_modules():
    names = [each.name for each in pkgutil.walk_packages(tool4py.__path__, "tool4py.")]
    return [tool4py, *map(importlib.import_module, filter(is_public, names))]


def signature(function):
    # How annotations print differs between versions of Python. test_typing.py covers them.
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if is_public(p.name)]
    return str(inspect.Signature(bare))


def members(label, cls):
    fields = [field.name for field in attrs.fields(cls)] if attrs.has(cls) else []
    own = [base for base in cls.__mro__ if base.__module__.startswith("tool4py")]
    if inspect.isfunction(cls.__init__) and not attrs.has(cls):
        fields = re.findall(r"self\.(\w+) = ", inspect.getsource(cls.__init__))
    for name in sorted(filter(is_public, {*fields, *(n for base in own for n in vars(base))})):
        member = getattr(cls, name, None)
        if inspect.isfunction(member):
            kind = "async " * inspect.iscoroutinefunction(member)
            yield f"{kind}{label}.{name}{signature(member)}"
        elif name in fields or isinstance(member, property) or name in ("name", "description"):
            yield f"{label}.{name}"
        else:
            yield f"{label}.{name} = {member!r}"


def built_in_tool(label, cls):
    """Its name, its settings and its fields, which hooks, presets and stored calls rely on."""
    settings = ("read_only", "idempotent", "requires_approval")
    marked = [name for name in settings if getattr(cls, name) is True]
    fields = [field.name for field in attrs.fields(kind_of(object.__new__(cls)).params_class)]
    yield " ".join([f"{label} is {cls.name}({', '.join(fields)})", *marked])


def lines_of(label, value):
    if not (inspect.isclass(value) or inspect.isroutine(value)):
        options = [getattr(each, "__name__", repr(each)) for each in typing.get_args(value)]
        yield f"{label} is {' | '.join(options) or type(value).__name__}"
        return
    if not inspect.isclass(value):
        yield f"{'async ' * inspect.iscoroutinefunction(value)}{label}{signature(value)}"
        return
    known = {*tool4py.__all__, *vars(builtins)}
    bases = [base.__name__ for base in value.__mro__[1:-1] if base.__name__ in known][:1]
    made = signature(value) if inspect.isfunction(value.__init__) else ""
    made = "" if getattr(value, "_is_protocol", False) else made
    yield " < ".join([f"class {label}{made}", *bases])
    yield from (built_in_tool if label.startswith("tool4py.tools.") else members)(label, value)


def commands(label, parser):
    options = []
    for action in parser._actions[1:]:
        if isinstance(action, argparse._SubParsersAction):
            for name, sub in action.choices.items():
                yield from commands(f"{label} {name}", sub)
        else:
            options.append("|".join(action.option_strings) or action.metavar)
    yield f"$ {label} {' '.join(options)}"


def surface():
    for module in public_modules():
        for name in module.__all__:
            yield from lines_of(f"{module.__name__}.{name}", getattr(module, name))
    failed = tool4py.Toolkit().sync.call("absent")
    yield from members("ToolResult.error", type(failed.error))
    yield f"Toolkit.sync has {', '.join(sorted(vars(tool4py.Toolkit().sync)))}"
    yield from commands("tool4py", importlib.import_module(main.__module__)._parser())
    yield from commands("call.py", script._parser())


def test_the_public_surface_is_the_pinned_one():
    assert list(surface()) == PINNED.read_text("utf-8").splitlines()


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in surface()), "utf-8")
