import pytest

from tests.llm.server import Server

KEY = "sk-test-0123456789abcdef"


@pytest.fixture
def server(monkeypatch):
    """A scripted server, with the environment pointing at it and at nothing else."""
    with Server() as running:
        for name in ("AZURE_OPENAI_ENDPOINT", "OLLAMA_HOST", "DSAGENT_LLM"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("OPENAI_BASE_URL", running.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        yield running
