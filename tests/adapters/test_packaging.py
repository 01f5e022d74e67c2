import subprocess
import sys

import pytest

FRAMEWORKS = {
    "pydantic_ai": ("pydantic_ai", "pydantic-ai-slim"),
    "langchain": ("langchain", "langchain"),
    "openai_agents": ("agents", "openai-agents"),
    "google_adk": ("google.adk", "google-adk"),
}


@pytest.mark.parametrize("adapter", FRAMEWORKS)
def test_a_missing_extra_gives_the_install_command(adapter):
    module, distribution = FRAMEWORKS[adapter]
    code = f"import sys; sys.modules[{module!r}] = None; import tool4py.adapters.{adapter}"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert f'extra: pip install "{distribution}>=' in done.stderr


@pytest.mark.parametrize("adapter", FRAMEWORKS)
def test_each_sample_is_under_30_lines(adapter, root):
    sample = root / f"samples/frameworks/with_{adapter}.py"
    assert len(sample.read_text("utf-8").splitlines()) < 30
