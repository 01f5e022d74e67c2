"""The module that uvicorn loads reads its settings from the environment."""

import runpy

import pytest

from samples.service.stand_in_model import StandInModel
from tool4py.agent import OpenAIChat


@pytest.mark.parametrize(("key", "model"), [("", StandInModel), ("not-a-real-key", OpenAIChat)])
def test_a_key_chooses_the_model_and_the_tokens_are_private(key, model, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    monkeypatch.setenv("SERVICE_FOLDER", str(tmp_path / "data"))
    monkeypatch.delenv("SERVICE_DATABASE_URL", raising=False)
    monkeypatch.delenv("SERVICE_STORE", raising=False)
    main = runpy.run_module("samples.service.main")
    main["desk"].toolkit.close()

    assert isinstance(main["choose_model"](), model)
    tokens = list(tmp_path.glob("data/*.token"))
    assert len({file.read_text() for file in tokens}) == 4
    assert {file.stat().st_mode & 0o777 for file in tokens} == {0o600}
