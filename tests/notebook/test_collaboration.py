"""Two people in one notebook, under JupyterLab's real-time collaboration."""

import os
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.notebook.browser import PATIENCE_MS, NotebookPage, jupyter_server
from tests.notebook.kernel import FIRST, SETUP

# It changes how every notebook is stored, so it stays out of the other tests' environment.
PACKAGES = """jupyter-collaboration==5.0.4 jupyter-collaboration-ui==3.0.4
jupyter-docprovider==3.0.4 jupyter-server-fileid==0.10.0 jupyter-server-ydoc==3.0.4
jupyter-ydoc==4.2.1 pycrdt==0.14.13 pycrdt-store==0.1.5 pycrdt-websocket==0.16.9
sqlite-anyio==0.2.10"""
PREPROCESS = "%%dsagent plan preprocess/base"
AGELESS = f'{PREPROCESS}\ndef step(X):\n    return X.drop(columns="age")'
USES_AGE = "print((model.predict_proba(df) != model.predict_proba(df.assign(age=20))).any())"


@pytest.fixture
def server(tmp_path, monkeypatch):
    site = tmp_path / "site"
    install = [sys.executable, "-m", "uv", "pip", "install", "--python", sys.executable]
    subprocess.run([*install, "--no-deps", "--target", site, *PACKAGES.split()], check=True)
    shutil.copytree(site / "etc/jupyter", tmp_path / "config")
    shutil.copytree(site / "share/jupyter", tmp_path / "data")
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    with jupyter_server(tmp_path) as server:
        yield server


def wait_for_text(notebook, text):
    script = f"text => JSON.stringify({NotebookPage.PANEL}.model.toJSON()).includes(text)"
    notebook.page.wait_for_function(script, arg=text)


@pytest.mark.optin
def test_both_get_the_cells_once_and_the_edit_of_one_reaches_the_others_model(
    server, chromium, page
):
    mine = server.open(page, "shared.ipynb", [SETUP, FIRST, USES_AGE])
    with chromium.new_context() as context:
        theirs = server.open(context.new_page(), "shared.ipynb")
        mine.run(SETUP)
        mine.run(FIRST)
        mine.wait_until_idle()  # for the picker, which the extension runs
        wait_for_text(theirs, "Ranking: ")
        assert theirs.sources == mine.sources and len(set(mine.sources)) == len(mine.sources)

        theirs.edit(PREPROCESS, AGELESS)
        wait_for_text(mine, "return X.drop(columns=")
        mine.sees(page.locator(".dsagent-picker"), "edited")
        mine.run("%%dsagent ensemble")
        assert mine.run(USES_AGE).strip() == "False"

        ranking = theirs.cell("%dsagent pick").locator(".dsagent-ranking")
        expect(ranking).not_to_contain_text("edited", timeout=PATIENCE_MS)
        expect(ranking).to_have_count(1)
        expect(theirs.page.locator(".dsagent-progress")).to_have_count(0)
