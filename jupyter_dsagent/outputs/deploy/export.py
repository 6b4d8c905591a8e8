"""A folder that predicts and trains with the usual libraries, and without this package."""

import datetime
import inspect
import json
import pickle
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from ... import runtime
from ...record.snapshot import FittedRun, Snapshot
from ...run.ensemble import fit_ensemble
from ...run.evaluator import Evaluator
from ...run.refit import Refit
from ...runtime.engines.catalog import variable
from ...runtime.errors import DSAgentError, listed
from ...runtime.estimators import final_estimator
from ...runtime.model import Model
from ...runtime.watching.reference import Reference
from ...runtime.writing import Spared, write_files
from ...task.aims import aims_in_words
from ...task.kinds import by_kind
from ..markup.page import Page, markdown_cell
from ..spared import spared_by
from ..standings.blend_summary import decision_lines
from .data_inside import Inside, data_inside
from .export_contents import dependencies
from .export_folder import is_export, move_in
from .predict import id_columns
from .shipping import exported_reference, interface_of, mlflow_files, write_reference

FORMAT = 1
RUNTIME = Path(runtime.__file__).parent
TEMPLATES = Path(__file__).parent / "export_files"
NOT_COPIED = shutil.ignore_patterns("__pycache__", ".*")
SCRIPTS = ("predict", "train", "serve", "check", "mlflow_model")
# `dsagent run` writes these beside its export.
OF_ONE_MOMENT = ("report.html", "notebook.ipynb", "predictions.csv")


@dataclass(frozen=True)
class Exported:
    folder: Path
    size: int  # of the model, in bytes


def export(snapshot: FittedRun, folder: Path) -> Exported:
    """Write the snapshot's model. An earlier export in the folder is replaced, unless edited."""
    model = without_rows(snapshot)
    sizes = {len(snapshot.table.X), *(len(train) for train, _ in snapshot.table.split.folds)}
    inside, reference = data_inside(model, sizes), exported_reference(snapshot)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".draft-") as draft:
            copied = _write_code(model, reference, Path(draft))
            _write_texts(snapshot, model, inside, copied, Path(draft))
            move_in(Path(draft), folder, spared_by(snapshot))
    except OSError as error:
        raise DSAgentError(f"Cannot export to {folder}: {error}. Name another folder.") from error
    for message in export_cautions(snapshot, inside):
        warnings.warn(message, UserWarning, stacklevel=3)
    return Exported(folder, (folder / "model.pkl").stat().st_size)


@by_kind
def without_rows(snapshot: FittedRun) -> Model:
    """Return the model as it may leave."""
    return snapshot.model()


@by_kind
def tables_needed(snapshot: Snapshot) -> dict[str, Any]:
    """Describe the tables that predicting needs besides the rows."""
    return {}


def follow_refit(evaluator: Evaluator, done: Refit) -> None:
    if evaluator.state.folder is not None and not done.is_repeat:
        refresh_export(fit_ensemble(evaluator), evaluator.state.folder.path)


def refresh_export(snapshot: FittedRun, folder: Path) -> None:
    """Give an export in a run's work folder the run's new model, or say that it lacks it."""
    if not is_export(folder):
        return
    try:
        export(snapshot, folder)
    except DSAgentError as error:
        message = f"The export in {folder} still holds the earlier model. {error}"
    else:
        message = f"The export in {folder} now holds the new model."
    if stale := [name for name in OF_ONE_MOMENT if (folder / name).exists()]:
        message += f" {listed(stale)} came from the earlier one."
    warnings.warn(message, UserWarning, stacklevel=4)


@by_kind
def export_cautions(snapshot: Snapshot, inside: Inside) -> Iterator[str]:
    if inside.with_rows:
        yield f"The export contains training rows, because {listed(inside.with_rows)} needs them."
    for held in inside.brought:
        if held.is_large:
            yield f"The export contains {held.name!r} of {held.plan}, {held.what}, as it is now."


def _write_code(model: Model, reference: Reference | None, folder: Path) -> list[str]:
    """Return the files of the user's own modules, which are copied too."""
    (folder / "model.pkl").write_bytes(pickle.dumps(model))
    if reference is not None:
        write_reference(reference, folder)
    for cell in (cell for path in model.paths for cell in path):
        _write(folder / "plans" / f"{cell.name}.py", cell.source.rstrip() + "\n")
    shutil.copytree(RUNTIME, folder / "runtime", ignore=NOT_COPIED)
    pins, own_modules = dependencies(model, RUNTIME)
    _write(folder / "requirements.txt", "\n".join(pins) + "\n")
    for name, engine_pins in _engines(model).items():
        _write(folder / f"requirements-{name}.txt", "\n".join(engine_pins) + "\n")
    for module in own_modules:
        if module.stem in (*SCRIPTS, "runtime", "plans"):
            raise DSAgentError(
                f"The plans import your {module.name}, and an export has its own. Rename yours."
            )
        if module.is_dir():
            shutil.copytree(module, folder / module.name, ignore=NOT_COPIED)
        else:
            shutil.copy(module, folder)
    copies = (folder / module.name for module in own_modules)
    files = (file for copy in copies for file in (copy, *copy.rglob("*")) if file.is_file())
    return sorted(file.relative_to(folder).as_posix() for file in files)


def _write_texts(
    snapshot: FittedRun, model: Model, inside: Inside, copied: list[str], folder: Path
) -> None:
    schema = {"dsagent_export": FORMAT, **interface_of(snapshot), **tables_needed(snapshot)}
    _write(folder / "schema.json", json.dumps(schema, indent=2, ensure_ascii=False, default=str))
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(literal=repr, text=markdown_cell)
    facts = _facts(snapshot, model) | {"inside": inside, "copied": copied}
    facts["own"] = sorted({file.partition("/")[0] for file in copied})
    facts["can_check"] = (folder / "reference.pkl").exists()
    facts["fairness"], charts = _fairness(snapshot).markdown("card")
    write_files({folder / name: data for name, data in charts.items()}, Spared())
    for name, text in mlflow_files(schema).items():
        _write(folder / name, text)
    scripts = [f"{name}.py" for name in SCRIPTS if name != "check" or facts["can_check"]]
    for name in (*scripts, "Dockerfile", "README.md"):
        choices = [f"{snapshot.task.task_kind}/{name}.jinja", f"{name}.jinja"]
        _write(folder / name, environment.select_template(choices).render(facts))


def _fairness(snapshot: FittedRun) -> Page:
    from ..explaining.fairness import fairness_page  # matplotlib is slow to import

    return fairness_page(snapshot)


def _facts(snapshot: Snapshot, model: Model) -> dict[str, Any]:
    blend = snapshot.blend
    assert blend is not None
    names = {k: v for path in model.paths for cell in path for k, v in cell.names.items()}
    paths = [" > ".join(cell.label for cell in path) for path in model.paths]
    return {
        "python": sys.version_info[:2],
        "today": datetime.date.today(),
        "ids": id_columns(snapshot),
        "reading": snapshot.source.reading,
        "source": snapshot.source.label,
        "words": snapshot.words,
        "task": snapshot.task,
        "table": snapshot.table,
        "metric": snapshot.table.metric,
        "findings": snapshot.findings,
        "estimate": blend.estimate,
        "constant": blend.constant,
        "decisions": [*aims_in_words(snapshot.task), *decision_lines(snapshot.table, blend)],
        "members": list(zip(model.weights, paths, strict=True)),
        "engines": {name: variable(name) for name in _engines(model)},
        "fits": len(model.members_[0][0]),
        "helpers": [(name, *_described(value)) for name, value in names.items() if _is_own(value)],
    }


def _engines(model: Model) -> dict[str, list[str]]:
    """Return the pins of each engine in the model, which runs in an interpreter of its own."""
    last = (final_estimator(member[0][0].model.estimator) for member in model.members_)
    return {step.name: step.requirements_ for step in last if hasattr(step, "requirements_")}


def _is_own(value: object) -> bool:
    """Tell the notebook's own values from what it only imported."""
    if inspect.isfunction(value) or inspect.isclass(value):
        return value.__module__ == "__main__"
    return not inspect.ismodule(value)


def _described(value: Any) -> tuple[str, str]:
    try:
        return f"a {type(value).__name__}", inspect.getsource(value)
    except (OSError, TypeError):
        return f"a {type(value).__name__}", ""


def _write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")
