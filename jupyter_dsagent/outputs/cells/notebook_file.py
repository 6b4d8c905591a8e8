"""A run as a notebook that gives the same model again, with no search and no work folder."""

import itertools
import os
import re
import shlex
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import cloudpickle
import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from ...plans.compiling import kernel_names
from ...plans.ensemble_cell import plans_in
from ...record.snapshot import Snapshot
from ...run.ensemble import fit_ensemble
from ...run.evaluator import Evaluator
from ...runtime.errors import DSAgentError
from ...runtime.writing import write_files
from ...settings import DEFAULTS, FLAGS, READING
from ..markup.panel import Panel
from ..spared import spared_by
from ..standings.blend_summary import blend_panel
from ..standings.ranking import ranking_panel
from ..standings.summaries import add_outcome, add_stages, task_line, understanding_panel
from .authors import with_authors
from .blocks import KEY, VERSION, Block
from .layout import choose_plans, layout

KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
# These belong to the machine that ran the search.
LOCAL = ("workdir", "cluster", "jobs", "memory", "trust", "progress")
RELATED = "related_tables"
SETUP_LINE = re.compile(r"%load_ext .*|import pandas as pd|saved = .*|\w+ = saved\[.*|")


def write_notebook(evaluator: Evaluator, file: Path) -> Path:
    """A table or helper that came from no file is saved beside the notebook, as NAME.pkl."""
    if file.suffix != ".ipynb":
        raise DSAgentError(f"A notebook's name ends in .ipynb, as in {file.stem}.ipynb.")
    snapshot = fit_ensemble(evaluator)
    (spared := spared_by(snapshot)).check(file)
    wanted, file = file, next(each for each in _numbered(file) if not _holds_work(each))
    if file != wanted:
        message = f"{wanted.name} has cells of yours, so the notebook is written to {file.name}."
        warnings.warn(message, UserWarning, stacklevel=3)
    saved = _unfiled_values(evaluator, snapshot)
    values = _values_file(file)
    cells = [
        _setup(values, saved),
        _first_cell(snapshot, file),
        *_cells(evaluator, snapshot),
    ]
    text = nbformat.writes(new_notebook(cells=cells, metadata={"kernelspec": KERNEL})) + "\n"
    files = {values: cloudpickle.dumps(saved)} if saved else {}
    write_files(files | {file: text.encode()}, spared)
    return file


def _numbered(file: Path) -> Iterator[Path]:
    yield file
    yield from (file.with_stem(f"{file.stem}-{number}") for number in itertools.count(2))


def _holds_work(file: Path) -> bool:
    """Whether a file is anything but a notebook of ours, with its cells as they were written."""
    if not file.is_file() or not file.stat().st_size:
        return False
    try:
        setup, first, *cells = nbformat.read(file, 4).cells
    except (OSError, ValueError, AttributeError, nbformat.ValidationError):
        return True
    is_ours = all(map(SETUP_LINE.fullmatch, setup.source.splitlines()))
    is_edited = any(c.source not in (c.metadata.get(KEY, {}).get("written"), "") for c in cells)
    return is_edited or not (is_ours and "--no-search" in first.source)


def _values_file(file: Path) -> Path:
    """Only a pickle that this notebook already loads is replaced. Another could be the user's."""
    earlier = file.read_text(encoding="utf-8", errors="replace") if file.is_file() else ""
    names = _numbered(file.with_suffix(".pkl"))
    return next(each for each in names if not each.exists() or _loading(each) in earlier)


def _loading(values: Path) -> str:
    return f"saved = pd.read_pickle({values.name!r})"


def _unfiled_values(evaluator: Evaluator, snapshot: Snapshot) -> dict[str, Any]:
    namespace, metric = evaluator.namespace, snapshot.task.metric
    source = snapshot.source
    values: dict[str, Any] = {} if _place(snapshot) else {"table": source.frame}
    if source.tables and not _has_its_tables(snapshot):
        values[RELATED] = source.tables
    for name in choose_plans(snapshot, plans_in(evaluator.state.ensemble_cell)):
        values |= kernel_names(snapshot.plans[name], namespace)
    if callable(metric):
        values |= {name: value for name, value in namespace.items() if value is metric}
    return values


def _has_its_tables(snapshot: Snapshot) -> bool:
    """Whether the database, folder or workbook of the main table holds all of the others."""
    source = snapshot.source
    return (
        source.tables is not None
        and not snapshot.options.tables
        and bool(source.path or source.address)
    )


def _place(snapshot: Snapshot) -> Path | str | None:
    source = snapshot.source
    if _has_its_tables(snapshot):
        return source.path or source.address
    return None if source.tables else source.path


def _setup(values: Path, saved: Mapping[str, Any]) -> nbformat.NotebookNode:
    lines = ["%load_ext jupyter_dsagent"]
    if saved:
        lines += ["import pandas as pd", "", _loading(values)]
        lines += [f"{name} = saved[{name!r}]" for name in saved if name.isidentifier()]
    return new_code_cell("\n".join(lines))


def _first_cell(snapshot: Snapshot, file: Path) -> nbformat.NotebookNode:
    place, options = _place(snapshot), vars(snapshot.options)
    data = _seen_from(file, place) if isinstance(place, Path) else place or "table"
    source = snapshot.source
    reading = source.reading.get(Path(source.label).suffix, {}) if place else {}
    options = options | dict.fromkeys(READING) | reading
    if snapshot.source.tables and not _has_its_tables(snapshot):
        related = {"tables": (RELATED,), "links": snapshot.task.links}
        options = options | related | dict.fromkeys(("table", "query", *READING))
    words = ["%%dsagent", *_flag("data", data)]
    words += [word for target in snapshot.task.target for word in _flag("target", target)]
    for name, flag in FLAGS.items():
        value = options[name]
        if name not in LOCAL and value != DEFAULTS[name] and not callable(value):
            words += [
                w for item in (value if flag.repeatable else [value]) for w in _flag(name, item)
            ]
    panel = add_stages(understanding_panel(task_line(snapshot.table), snapshot), snapshot.events)
    text = f"{' '.join(words)} --no-search\n{snapshot.words}".rstrip()
    return new_code_cell(text, outputs=[_output(add_outcome(panel, snapshot, snapshot.events))])


def _seen_from(file: Path, data: Path) -> str:
    """A relative path lets the notebook move with its data, where the two are near."""
    folder = file.resolve().parent
    is_near = data.is_relative_to(folder.parent)
    return Path(os.path.relpath(data, folder) if is_near else data).as_posix()


def _flag(name: str, value: Any) -> list[str]:
    flag = "--" + name.replace("_", "-")
    if value is True and FLAGS[name].parse is bool:
        return [flag]
    if isinstance(value, Mapping):
        value = ",".join(f"{key}={item}" for key, item in value.items())
    text = " ".join(str(value).splitlines()).removesuffix(".0" * isinstance(value, float))
    return [f"{flag}={shlex.quote(text)}"] if text.startswith("-") else [flag, shlex.quote(text)]


def _cells(evaluator: Evaluator, snapshot: Snapshot) -> list[nbformat.NotebookNode]:
    blocks = layout(snapshot, evaluator.state.task_cell, evaluator.state.ensemble_cell, "")
    blocks = with_authors(snapshot, blocks)
    *_, picker, ensemble = cells = [
        _cell(block, evaluator.state.request["key"]) for block in blocks
    ]
    assert snapshot.blend is not None
    picker.outputs = [_output(ranking_panel(snapshot, snapshot.entries))]
    ensemble.outputs = [_output(blend_panel(snapshot.table, snapshot.blend))]
    return cells


def _cell(block: Block, origin: str) -> nbformat.NotebookNode:
    metadata = {KEY: {"v": VERSION, "written": block.source, "origin": origin}}
    if block.author:
        metadata[KEY]["author"] = block.author
    if block.collapsed:
        metadata["jupyter"] = {"source_hidden": True}
    make = new_code_cell if block.type == "code" else new_markdown_cell
    return make(block.source, metadata=metadata)


def _output(panel: Panel) -> nbformat.NotebookNode:
    return new_output("display_data", {"text/plain": panel.text, "text/html": panel.html})
