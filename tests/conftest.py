import gc
import os
import runpy
import tempfile
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"
SITE = Path(__file__).resolve().with_name("site")


def pytest_configure(config):
    """Keep the tests away from the user's signing key, settings and language model."""
    home = tempfile.TemporaryDirectory(prefix="dsagent-tests-")
    config.add_cleanup(home.cleanup)
    os.environ["DSAGENT_KEY_FILE"] = str(Path(home.name) / "key")
    for name in [name for name in os.environ if name.startswith(("OPENAI_", "AZURE_OPENAI_"))]:
        del os.environ[name]
    os.environ.pop("DSAGENT_LLM", None)
    os.environ["OPENAI_BASE_URL"] = "http://127.0.0.1:9/v1"
    # Tests run side by side, where the libraries' idle threads would spin on each other's cores.
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    runpy.run_path(str(SITE / "sitecustomize.py"))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.getenv("PYTHONPATH"), str(SITE)]))


def pytest_collection_modifyitems(items):
    """The longest files go first, so that no process is left with one when the others are done."""
    first = ("test_browser.py", "test_tutorials.py", "test_install.py", "test_docs.py")
    long = ("notebook", "faults", "workers", "deploy", "related", "engines", "scripts", "task")
    places = {folder: place for place, folder in enumerate(long)}
    items.sort(
        key=lambda item: (item.path.name not in first, places.get(item.path.parent.name, len(long)))
    )
    gc.collect()
    gc.freeze()  # every library is loaded by now, and would slow each later collection


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data" / "suite.json").exists():
        pytest.skip("needs the folder of real tables, ../shared")
    return SHARED
