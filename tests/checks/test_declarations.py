"""What `check` finds in a tool's types, where the schema does not show it."""

import json
import sys

import pytest

from tool4py._cli import main
from tool4py._params.contract import TypedContract

APP = '''
import dataclasses, enum, pathlib
from typing import *
from typing_extensions import TypeAliasType
from tool4py import *

@dataclasses.dataclass
class User:
    id: int

class Admin(User): ...

class Role(enum.StrEnum):
    CLERK = "clerk"

class Order(ToolParam):
    buyer: Optional[User] = param(name="for")
    parts: "list[Order]"

T = TypeVar("T")
class Box(TypedDict, Generic[T]):
    item: T

Users = TypeAliasType("Users", list[User])

@tool
def act(x: {}):
    """Send the parcel to its buyer.

    Args:
        x: Who gets the parcel.
    """

@tool
def whoami(me: User = injected()):
    """Say who is signed in."""

toolkit = Toolkit([act, whoami], context={})
'''


@pytest.fixture
def check(capfd, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def check(kind, hint, context="[]"):
        (tmp_path / "app.py").write_text(APP.format(hint, context))
        code = main(["check", str(tmp_path / "app.py"), "--json"])
        found = json.loads(capfd.readouterr().out)["findings"]
        return code, [each for each in found if each["kind"] == kind]

    return check


@pytest.mark.parametrize(
    ("hint", "path"),
    [
        ("User", "x"),
        ("'User | None' = None", "x"),
        ("Annotated[Optional[User], 1]", "x"),
        ("NewType('Me', User)", "x"),
        ("Role", "x"),
        ("list[User]", "x[]"),
        ("tuple[User, User]", "x[]"),
        ("Users", "x[]"),
        ("dict[str, User]", "x.*"),
        ("Order", "x.for"),
        ("Box[User]", "x.item"),
    ],
)
def test_a_visible_field_with_a_context_type_fails(check, hint, path):
    code, found = check("context", hint, "[Role.CLERK]).fork(context=[Admin(1)]")
    assert (code, [(each["tool"], each["path"]) for each in found]) == (1, [("act", path)])
    assert "injected()" in found[0]["message"]


@pytest.mark.parametrize(
    "hint", ["str", "int", "dict[str, Any]", "Any", "pathlib.Path", "User = injected()"]
)
def test_ordinary_and_hidden_fields_pass(check, hint):
    assert check("context", hint, "[User(1), Role.CLERK, 'a', 1, {}, pathlib.Path()]") == (0, [])


def test_a_type_that_is_only_injected_elsewhere_gets_a_note(check):
    code, [found] = check("context", "User")
    assert (code, found["fails"]) == (0, False)


def test_a_declaration_that_is_not_honoured_fails(check, monkeypatch):
    sentence = "Order.size: the rule cannot be checked."
    compile_class = TypedContract.__init__

    def warn(self, cls, presets):
        compile_class(self, cls, presets)
        self.warnings = (sentence,) if cls.__qualname__ == "act" else ()

    monkeypatch.setattr(TypedContract, "__init__", warn)
    code, [found] = check("declaration", "Annotated[int, param(converter=abs)]")
    assert (code, found["tool"], found["message"]) == (1, "act", sentence)
