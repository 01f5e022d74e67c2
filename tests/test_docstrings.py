"""Every public parameter is described, and every example in a docstring runs."""

import doctest
import inspect
import re

import pytest

from tests.test_exports import is_public, public_modules


def documented():
    for module in public_modules():
        for name in module.__all__:
            value = getattr(module, name)
            if inspect.isclass(value) or inspect.isroutine(value):
                yield pytest.param(value, id=name)
            for member, method in [*vars(value).items()] if inspect.isclass(value) else ():
                if is_public(member) and inspect.isroutine(method):
                    yield pytest.param(getattr(value, member), id=f"{name}.{member}")


def docstring(value):
    # A built-in tool's own docstring is what the model reads, so its arguments are on __init__.
    parts = [value, value.__init__] if inspect.isclass(value) else [value]
    return "\n\n".join(inspect.getdoc(part) or "" for part in parts)


@pytest.mark.parametrize("value", list(documented()))
def test_every_parameter_has_an_entry_and_every_example_runs(value):
    text = docstring(value)
    function = value.__init__ if inspect.isclass(value) else value
    names = inspect.signature(function).parameters if inspect.isfunction(function) else ()
    if not getattr(value, "_is_protocol", False):
        entries = {"self", *re.findall(r"(?m)^ +\**(\w+):", text)}
        assert [name for name in names if is_public(name) and name not in entries] == []
    examples = doctest.DocTestParser().get_doctest(text, {"__name__": "__main__"}, "", None, 0)
    assert doctest.DocTestRunner().run(examples).failed == 0
