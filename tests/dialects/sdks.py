import pytest


def require_sdks():
    """Skip the running test unless the providers' official SDKs are installed."""
    for name in ("anthropic", "botocore", "google.genai", "mcp", "openai"):
        pytest.importorskip(name)
