"""The official conformance suite's client scenarios. TOOL4PY_CONFORMANCE names its executable."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.extended

SUITE = os.environ.get("TOOL4PY_CONFORMANCE")
CLIENT = shlex.join([sys.executable, str(Path(__file__).with_name("conformance_client.py"))])
LOGINS = """
    metadata-default metadata-var1 metadata-var2 metadata-var3 basic-cimd pre-registration
    scope-from-www-authenticate scope-from-scopes-supported scope-omitted-when-undefined
    scope-step-up scope-retry-limit token-endpoint-auth-basic token-endpoint-auth-post
    token-endpoint-auth-none
"""
NEWER_LOGINS = """
    resource-mismatch offline-access-scope offline-access-not-supported
    authorization-server-migration iss-supported iss-not-advertised iss-supported-missing
    iss-wrong-issuer iss-unexpected iss-normalized metadata-issuer-mismatch
"""
BOTH = ["tools_call", "json-schema-2020-12-preservation", *(f"auth/{n}" for n in LOGINS.split())]
# The two that are left out need elicitation.
SCENARIOS = {
    "2025-11-25": [*BOTH, "initialize", "sse-retry"],
    "2026-07-28": [
        *BOTH,
        *(f"auth/{name}" for name in NEWER_LOGINS.split()),
        "request-metadata",
        "http-standard-headers",
        "http-custom-headers",
        "http-invalid-tool-headers",
        "json-schema-ref-no-deref",
    ],
}


@pytest.mark.skipif(not SUITE, reason="TOOL4PY_CONFORMANCE does not name the suite")
@pytest.mark.parametrize(
    ("revision", "scenario"), [(each, name) for each in SCENARIOS for name in SCENARIOS[each]]
)
def test_the_scenario_passes(revision, scenario, tmp_path):
    options = ["--command", CLIENT, "--scenario", scenario, "--spec-version", revision]
    done = subprocess.run([SUITE, "client", *options], cwd=tmp_path, capture_output=True, text=True)
    assert "OVERALL: PASSED" in (report := done.stdout + done.stderr), report
