import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.notebook.kernel import FIRST, FORGET_RUNS, SETUP, started_kernel
from tests.notebook.surveying import SurveyingNotebook


@pytest.fixture(scope="package", autouse=True)
def no_profile(tmp_path_factory):
    """Keep the user's IPython settings and history out of it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", str(tmp_path_factory.mktemp("ipython")))
        yield


@pytest.fixture(scope="package")
def shared_kernel(tmp_path_factory, no_profile):
    with started_kernel(tmp_path_factory.mktemp("kernel"), every_core=True) as kernel:
        yield kernel


@pytest.fixture
def kernel(shared_kernel, tmp_path):
    """A kernel with `df` and no run, in an empty folder. Its workers are warm."""
    # A reset collects garbage twice, and would search every library for it.
    shared_kernel.run("import gc\ngc.freeze()\n%reset -f")
    shared_kernel.run(f"import os\nos.chdir({str(tmp_path)!r})\n{SETUP}")
    shared_kernel.run(FORGET_RUNS)
    return shared_kernel


@pytest.fixture
def searched(kernel):
    """The reply to the first cell."""
    return kernel.run(FIRST)


@pytest.fixture
def notebook(kernel):
    notebook = SurveyingNotebook(kernel, FIRST)
    notebook.run(FIRST)
    return notebook


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        own = playwright.chromium.executable_path
        # The shell draws the same pages, without the cost of a browser's own windows.
        installed = shutil.which("chromium-headless-shell") or shutil.which("chromium")
        found = own if Path(own).exists() else installed
        if found is None:
            reason = "needs Chromium: run `playwright install chromium`"
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
        yield playwright.chromium.launch(executable_path=found, args=["--disable-gpu"])


@pytest.fixture
def page(chromium):
    with chromium.new_context(viewport={"width": 1200, "height": 1000}) as context:
        yield context.new_page()
