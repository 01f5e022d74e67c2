"""Bundles of partials, and of tools that use pydantic."""

import json
import subprocess
import sys

import pytest

from tool4py import Toolkit, load_skill
from tool4py._extras import CORE

pytestmark = pytest.mark.extended

LIBRARY = """
def orders(shop: str, limit: int = 1) -> str:
    "List the orders."
    return shop

class Shop:
    def orders(self, shop: str) -> str:
        return shop
"""
MAIN = """
from functools import *
from tool4py import *
from library import *
{}
if __name__ == "__main__":
    bundle_skill(Skill("shop", "Orders.", [{}]), "out")
"""


@pytest.fixture
def bundle(tmp_path):
    def bundle(top, tools, library=LIBRARY):
        (tmp_path / "library.py").write_text(library)
        (tmp_path / "main.py").write_text(MAIN.format(top, tools))
        command = [sys.executable, "-B", "main.py"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr

    return bundle


@pytest.mark.parametrize(
    ("top", "tools"),
    [
        ("mine = tool(partial(orders, shop='mine'))", "mine"),
        ("mine = update_wrapper(partial(orders, 'mine'), orders)", "tool(mine)"),
        ("mine = tool(partial(Shop().orders, 'mine'))", "mine"),
        ("orders = tool(orders)\nmine = tool(partial(orders, 'mine'))", "mine"),
        ("class Mine:\n    m = tool(partialmethod(Shop.orders, 'mine'))\nmine = Mine()", "mine"),
    ],
)
def test_a_partial_at_the_top_level_is_rebuilt_with_its_arguments(bundle, tmp_path, top, tools):
    assert bundle(top, tools) == ""
    toolkit = Toolkit([load_skill(tmp_path / "out/shop", trust=True)])
    assert toolkit.sync.call("orders", {}).text == "mine"
    assert "shop" not in toolkit.describe()[0].parameters["properties"]


@pytest.mark.parametrize(
    ("top", "tools", "words"),
    [
        ("", "tool(partial(orders, 'mine'))", "never stores bound arguments"),
        ("", "tool(wraps(orders)(partial(orders, 'mine')))", "never stores bound arguments"),
        ("mine = tool(partial(orders, shop=__name__ == '__main__'))", "mine", "function.shop is"),
        (
            "def f(key: str = param(secret=True)): ...\nmine = tool(partial(f, 'sk-0123456789'))",
            "mine",
            "would hold the value of a secret",
        ),
    ],
)
def test_a_partial_that_cannot_be_rebuilt_is_refused(bundle, tmp_path, top, tools, words):
    assert words in bundle(top, tools).splitlines()[-1]
    assert not (tmp_path / "out").exists()


def test_a_bundle_carries_a_models_module_and_depends_on_pydantic(bundle, tmp_path):
    pytest.importorskip("pydantic")
    library = "import pydantic\nclass Order(pydantic.BaseModel):\n    id: int\n"
    assert bundle("@tool\ndef last() -> Order: return Order(id=1)", "last", library) == ""
    manifest = json.loads((tmp_path / "out/shop/scripts/tools.json").read_text())
    assert [r.partition(">")[0] for r in manifest["dependencies"] if r not in CORE] == ["pydantic"]
    toolkit = Toolkit([load_skill(tmp_path / "out/shop", trust=True)])
    assert toolkit.sync.call("last", {}).data == {"id": 1}


def test_a_model_with_an_email_address_depends_on_its_validator(bundle, tmp_path):
    pytest.importorskip("email_validator")
    library = "import pydantic\nclass Buyer(pydantic.BaseModel):\n    email: pydantic.EmailStr\n"
    assert bundle("@tool\ndef last() -> Buyer: ...", "last", library) == ""
    manifest = json.loads((tmp_path / "out/shop/scripts/tools.json").read_text())
    assert any(each.startswith("email") for each in manifest["dependencies"])
