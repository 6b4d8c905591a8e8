"""A real Jupyter server on loopback, and a notebook page in Chromium to drive."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import nbformat
from playwright.sync_api import expect

BUILD = Path(__file__).parents[2] / "labextension" / "dist"
PATIENCE_MS = 120_000
SETTINGS = {
    # Draw every cell, so that those off screen can be found.
    "@jupyterlab/notebook-extension/tracker": {"windowingMode": "none"},
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}


@contextmanager
def jupyter_server(home, *, extension=True, settings=SETTINGS):
    """Serve JupyterLab and Notebook 7 from home/notebooks, with settings of their own."""
    root = home / "notebooks"
    root.mkdir()
    for name, values in settings.items():
        write_json(home / "settings" / f"{name}.jupyterlab-settings", values)
    page = {"disabledExtensions": {"jupyter-dsagent": not extension}, "buildCheck": False}
    write_json(home / "config" / "labconfig" / "page_config.json", page)
    # The checkout's build, which an editable install does not follow.
    shutil.copytree(BUILD, home / "data" / "labextensions" / "jupyter-dsagent")
    token = secrets.token_hex()
    environment = {
        **os.environ,
        "LOKY_MAX_CPU_COUNT": "1",  # so that each kernel starts one worker
        "JUPYTER_TOKEN": token,
        "JUPYTER_CONFIG_DIR": str(home / "config"),
        "JUPYTER_PATH": str(home / "data"),
        "JUPYTER_RUNTIME_DIR": str(home / "runtime"),
        "JUPYTERLAB_SETTINGS_DIR": str(home / "settings"),
        "JUPYTERLAB_WORKSPACES_DIR": str(home / "workspaces"),
        "IPYTHONDIR": str(home / "ipython"),
    }
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--port=0"]
    command += ["--ip=127.0.0.1", "--expose-app-in-browser", "--LabApp.extension_manager=readonly"]
    command += ["--JupyterNotebookApp.expose_app_in_browser=True", "--LabApp.news_url=None"]
    command += ["--LanguageServerManager.autodetect=False"]
    with (home / "server.log").open("w") as log:
        process = subprocess.Popen(command, cwd=root, env=environment, stdout=log, stderr=log)
    try:
        yield Server(wait_for_url(home, process), token, root)
    finally:
        process.terminate()
        process.wait()


def write_json(file, value):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(value))


def wait_for_url(home, process):
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while time.monotonic() < deadline and process.poll() is None:
        if "is running at" in (home / "server.log").read_text():
            # The server says so before it has written this file whole.
            with suppress(StopIteration, json.JSONDecodeError):
                details = next((home / "runtime").glob("jpserver-*.json"))
                return json.loads(details.read_text())["url"]
        time.sleep(0.1)
    raise RuntimeError((home / "server.log").read_text())


class Server:
    def __init__(self, url, token, root):
        self.url, self.token, self.root = url, token, Path(root)

    def open(self, page, name, sources=None, app="lab"):
        """Open a notebook, first writing it if its cells are given."""
        if sources is not None:
            kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
            cells = [nbformat.v4.new_code_cell(source) for source in sources]
            (self.root / name).parent.mkdir(exist_ok=True)
            notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
            nbformat.write(notebook, self.root / name)
        route = f"lab/tree/{name}?reset&" if app == "lab" else f"notebooks/{name}?"
        page.set_default_timeout(PATIENCE_MS)
        page.goto(f"{self.url}{route}token={self.token}")
        return NotebookPage(page, self.root / name)


class NotebookPage:
    PANEL = "window.jupyterapp.shell.currentWidget"

    def __init__(self, page, file):
        self.page, self.file = page, file
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
            "?.connectionStatus === 'connected'"
        )
        self.wait_until_idle()

    def command(self, name, **arguments):
        script = "async ([name, args]) => { await window.jupyterapp.commands.execute(name, args) }"
        self.page.evaluate(script, [name, arguments])

    def wait_until_idle(self):
        """A kernel answers in order, so this returns after all that was asked of it."""
        self.page.evaluate(
            f"async () => {{ await {self.PANEL}.sessionContext.session.kernel"
            ".requestExecute({code: '', silent: true}).done }"
        )

    @property
    def cells(self):
        return self.page.evaluate(f"{self.PANEL}.model.toJSON().cells")

    @property
    def sources(self):
        return [cell["source"] for cell in self.cells]

    def index(self, start):
        return next(i for i, source in enumerate(self.sources) if source.startswith(start))

    def source(self, start):
        return self.sources[self.index(start)]

    def cell(self, start):
        return self.page.locator(".jp-Notebook .jp-Cell").nth(self.index(start))

    def select(self, start):
        self.page.evaluate(f"{self.PANEL}.content.activeCellIndex = {self.index(start)}")

    def edit(self, start, source):
        self.select(start)
        script = f"source => {self.PANEL}.content.activeCell.model.sharedModel.setSource(source)"
        self.page.evaluate(script, source)

    def append(self, source):
        shared = f"{self.PANEL}.model.sharedModel"
        cell = "{cell_type: 'code', source, metadata: {trusted: true}}"
        self.page.evaluate(f"source => {{ {shared}.addCell({cell}) }}", source)

    def delete(self, start):
        self.select(start)
        self.command("notebook:delete-cell")

    def start(self, start):
        self.select(start)
        self.page.evaluate("void window.jupyterapp.commands.execute('notebook:run-cell')")

    def run(self, start):
        self.select(start)
        self.command("notebook:run-cell")
        self.wait_until_idle()
        return self.output(start)

    def run_last(self):
        self.select(self.sources[-1])
        self.command("notebook:run-cell")
        self.wait_until_idle()

    def output(self, start):
        outputs = self.cells[self.index(start)]["outputs"]
        texts = (
            o.get("text") or o.get("evalue") or o.get("data", {}).get("text/plain") for o in outputs
        )
        return "\n".join(filter(None, texts))

    def restart(self):
        self.page.evaluate(f"async () => {{ await {self.PANEL}.sessionContext.restartKernel() }}")
        self.wait_until_idle()

    def run_all(self):
        self.command("notebook:run-all-cells")
        self.wait_until_idle()

    def save(self):
        self.command("docmanager:save")
        return nbformat.read(self.file, as_version=4)

    def sees(self, locator, text):
        expect(locator).to_contain_text(text, timeout=PATIENCE_MS)
