"""The samples and the manual of release 0.1 run unchanged, under that release's own tests."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.extended

PATHS = ["README.md", "docs", "samples", "pyproject.toml", "tests/conftest.py", "tests/servers.py"]
TESTS = ["tests/samples", "tests/test_docs.py"]


def test_the_released_examples_run(released_files):
    folder = released_files(*PATHS, *TESTS)
    # Its pages link to files that were not extracted.
    command = [sys.executable, "-m", "pytest", "-q", "-k", "not links and not listed", *TESTS]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
