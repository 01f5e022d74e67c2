import pytest

from tool4py._bundle.runtime import Runtime
from tool4py._extras import CORE, EXTRAS


@pytest.mark.parametrize(
    ("name", "extra"),
    [
        ("tools.Calculate", None),
        ("tools.HttpRequest", "web"),
        ("tools.SendSlack", "web"),
        ("tools.WebFetch", "web"),
        ("tools.WebSearch", "web"),
        ("tools.QueryDatabase", "database"),
        ("tools.GenerateImage", "openai"),
        ("openapi.load_api", "openapi"),
        ("code_mode.RunCode", "code-mode"),
    ],
)
def test_a_bundle_declares_the_extra_of_what_it_uses(name, extra):
    runtime = Runtime()
    runtime.add(["tool4py", *name.split(".")])
    assert runtime.requirements() == {*CORE, *EXTRAS.get(extra, ())}
