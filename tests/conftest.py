import os
import tempfile
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


def pytest_configure(config):
    """Keep the tests away from the user's signing key, settings and language model."""
    home = tempfile.TemporaryDirectory(prefix="dsagent-tests-")
    config.add_cleanup(home.cleanup)
    os.environ["DSAGENT_KEY_FILE"] = str(Path(home.name) / "key")
    for name in [name for name in os.environ if name.startswith(("OPENAI_", "AZURE_OPENAI_"))]:
        del os.environ[name]
    os.environ.pop("DSAGENT_LLM", None)
    os.environ["OPENAI_BASE_URL"] = "http://127.0.0.1:9/v1"


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data" / "suite.json").exists():
        pytest.skip("needs the folder of real tables, ../shared")
    return SHARED
