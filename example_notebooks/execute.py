"""Run the tutorials and save their outputs in place: python execute.py [NAME ...]

The cells that the agent wrote are written afresh, so that they follow the recipes. A cell's
metadata says which of them go below it: `"insert": ["task", "features", "model/linear"]`, with
`"edit": [PATTERN, REPLACEMENT]` where the tutorial changes them as its reader would.
"""

import re
import shutil
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode

from jupyter_dsagent.outputs.cells.blocks import KEY, VERSION, Head, body_of, split_sections

HERE = Path(__file__).parent
WIDGET = "application/vnd.jupyter.widget-view+json"


def copy_tutorials(parent: Path) -> Path:
    """Copy this folder, so that a tutorial starts with no work folder and leaves no files."""
    ignored = shutil.ignore_patterns(".*", "__pycache__")
    return Path(shutil.copytree(HERE, parent / HERE.name, ignore=ignored))


def execute(file: Path) -> None:
    notebook = nbformat.read(file, as_version=4)
    cells = notebook.cells = [cell for cell in notebook.cells if KEY not in cell.metadata]
    offered: list[str] = []

    def receive(execute_reply: dict, **_: object) -> None:
        for payload in execute_reply["content"].get("payload", ()):
            text = payload["text"]
            offered.extend(split_sections(body_of(text))[1] or [text])

    client = NotebookClient(notebook, record_timing=False, on_cell_executed=receive)
    with (
        tempfile.TemporaryDirectory() as scratch,
        client.setup_kernel(cwd=str(copy_tutorials(Path(scratch)))),
    ):
        for index, cell in enumerate(cells):
            client.execute_cell(cell, index, execution_count=client.code_cells_executed + 1)
            cells[index + 1 : index + 1] = inserted_below(cell, offered)
    for cell in cells:
        for output in cell.get("outputs", ()):
            # With no kernel a widget is an error message. The ranking beside it stays.
            output.get("data", {}).pop(WIDGET, None)
        if "outputs" in cell:
            cell.outputs = [output for output in cell.outputs if output.get("data") != {}]
    nbformat.write(notebook, file)


def inserted_below(cell: NotebookNode, offered: list[str]) -> list[NotebookNode]:
    """Take the cells that this one asks for out of those on offer."""
    wanted, edit = set(cell.metadata.get("insert", ())), cell.metadata.get("edit")
    taken = [source for source in offered if wanted & names_of(source)]
    offered[:] = [source for source in offered if source not in taken]
    if edit and not any(re.search(edit[0], source) for source in taken):
        raise SystemExit(f"The agent wrote no {edit[0]} in {', '.join(wanted)}. Change the edit.")
    return [
        nbformat.v4.new_code_cell(
            re.sub(*edit, source) if edit else source,
            id=re.sub(r"\W+", "-", source.partition("\n")[0]).strip("-"),
            metadata={KEY: {"v": VERSION, "written": source, "origin": None}},
        )
        for source in taken
    ]


def names_of(source: str) -> set[str]:
    head = Head.of(source)
    if head.kind == "plan":
        return {head.subject, head.subject.partition("/")[0]}
    return {head.kind}


if __name__ == "__main__":
    named = [HERE / Path(name).with_suffix(".ipynb").name for name in sys.argv[1:]]
    for file in named or sorted(HERE.glob("*.ipynb")):
        print(file.name, flush=True)
        execute(file)
