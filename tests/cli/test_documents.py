"""An OpenAPI document as a TARGET."""

import json
import sys

import pytest
import yaml

from tests.openapi.documents import document, parameter
from tool4py import Toolkit
from tool4py.mcp import connect

pytestmark = pytest.mark.extended

SECURED = {"components": {"securitySchemes": {"main": {"type": "http", "scheme": "bearer"}}}}


@pytest.fixture
def api(tmp_path):
    source = document(parameter("q", description="Words"), summary="Find pets.", root=SECURED)
    (tmp_path / "api.yaml").write_text(yaml.dump(source))
    return tmp_path / "api.yaml"


def test_looking_needs_no_server(cli, api):
    assert cli("list", api).stdout == "op  Find pets.  (q?: string)\n"
    assert cli("check", api).returncode == 0


def test_call_takes_its_credential_from_the_environment(cli, api, site, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "sk-0123456789")
    site.page("/x", {"pets": 2})
    flags = ["--base-url", site.url, "--credential", "main=SHOP_TOKEN"]
    assert json.loads(cli("call", api, "op", '{"q": "cat"}', *flags).stdout) == {"pets": 2}
    assert site.seen[0].headers["authorization"] == "Bearer sk-0123456789"


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["trio"])
async def test_serve_makes_an_mcp_server(api, site):
    site.page("/x", {"pets": 2})
    command = [sys.executable, "-m", "tool4py", "serve", str(api), "--base-url", site.url]
    async with connect(command) as skill:
        assert (await Toolkit([skill]).call("op", {"q": "cat"})).data == {"pets": 2}
    assert site.seen[0].path == "/x?q=cat"


def test_diff_compares_documents_with_each_other_and_with_saved_schemas(cli, api, tmp_path):
    (tmp_path / "saved.json").write_text(cli("schema", api).stdout)
    (tmp_path / "new.json").write_text(json.dumps(document(parameter("q", required=True))))
    for old in (api, tmp_path / "saved.json"):
        done = cli("diff", old, tmp_path / "new.json")
        assert (done.returncode, "BREAK  op, q" in done.stdout) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["call", "API", "op"], "--base-url"),
        (["call", "API", "op", "--credential", "main=SHOP_TOKEN"], "--credential needs --base-url"),
        (["list", "API", "--tag", "pets"], "no tag 'pets'"),
        (["list", "samples/quickstart.py", "--tag", "pets"], "are for an OpenAPI document"),
    ],
)
def test_wrong_usage_names_its_fix(cli, api, arguments, message):
    done = cli(*(api if each == "API" else each for each in arguments))
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
