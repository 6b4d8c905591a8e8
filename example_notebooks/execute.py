"""Run the tutorials and save their outputs in place: python execute.py [NAME ...]"""

import shutil
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

HERE = Path(__file__).parent
WIDGET = "application/vnd.jupyter.widget-view+json"


def copy_tutorials(parent: Path) -> Path:
    """Copy this folder, so that a tutorial starts with no work folder and leaves no files."""
    ignored = shutil.ignore_patterns(".*", "__pycache__")
    return Path(shutil.copytree(HERE, parent / HERE.name, ignore=ignored))


def execute(file: Path) -> None:
    notebook = nbformat.read(file, as_version=4)
    with tempfile.TemporaryDirectory() as scratch:
        client = NotebookClient(notebook, record_timing=False, store_widget_state=False)
        client.execute(cwd=str(copy_tutorials(Path(scratch))))
    # With no kernel a widget is an error message. The ranking beside it stays.
    for cell in notebook.cells:
        for output in cell.get("outputs", ()):
            output.get("data", {}).pop(WIDGET, None)
    notebook.metadata.pop("widgets", None)
    nbformat.write(notebook, file)


if __name__ == "__main__":
    named = [HERE / Path(name).with_suffix(".ipynb").name for name in sys.argv[1:]]
    for file in named or sorted(HERE.glob("*.ipynb")):
        print(file.name, flush=True)
        execute(file)
