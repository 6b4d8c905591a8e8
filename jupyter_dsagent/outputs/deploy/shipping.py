"""What an export needs to be served, checked, logged to MLflow and built into an image."""

import json
import platform
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import cloudpickle
import pandas as pd

from ...record.snapshot import FittedRun
from ...run.checking import reference_of
from ...runtime.coercion import type_of
from ...runtime.model import Model
from ...runtime.watching.reference import Reference
from ...task.kinds import by_kind
from .predict import id_columns

PACKAGE = __name__.partition(".")[0]
# MLflow has no type for a duration or a date with a zone, which therefore pass as "any".
MLFLOW_TYPES = {
    "integer": "long",
    "number": "double",
    "boolean": "boolean",
    "datetime": "datetime",
    "text": "string",
}


def interface_of(snapshot: FittedRun) -> dict[str, Any]:
    """Name and type what goes into a model and what comes out. It holds no values but classes."""
    model = snapshot.model()
    problem = model.problem_
    return {
        "columns": model.schema_.describe(),
        "targets": problem.targets,
        "kind": problem.kind,
        "classes": problem.classes,
        "positive": problem.positive,
        "rowwise": _is_rowwise(snapshot),
        **columns_exchanged(snapshot),
    }


def _is_rowwise(snapshot: FittedRun) -> bool:
    """Whether a row's answer and notes are the same in any batch, so that a server may join them.

    A forecast and a check of links look at all the rows, and so may a plan of the user's own.
    """
    used = {member.path for member in snapshot.blend.used}
    breaches = [result.notes for result in snapshot.results if result.path in used]
    return type(snapshot.model()) is Model and not any(breaches)


@by_kind
def columns_exchanged(snapshot: FittedRun) -> dict[str, dict[str, str]]:
    """Type the `inputs` that a row needs, the `ids` that come back with it, and the `outputs`."""
    model, frame = snapshot.model(), snapshot.table.frame
    labels = dict(zip(model.problem_.targets, model.problem_.classes, strict=False))
    return {
        "inputs": model.schema_.describe(),
        "ids": {name: type_of(frame[name]) for name in id_columns(snapshot)},
        "outputs": {
            name: type_of(pd.Series(labels[name])) if name in labels else "number"
            for name in model.predict_table(frame.iloc[:0])
        },
    }


def exported_reference(snapshot: FittedRun) -> Reference | None:
    """A metric that is the user's own function stays behind, with whatever data it refers to."""
    reference = reference_of(snapshot)
    is_own = callable(snapshot.task.metric) and snapshot.table.metric.foreign is not None
    return replace(reference, expected=None) if reference and is_own else reference


def write_reference(reference: Reference, folder: Path) -> None:
    """Its code and the metric's go in by value, as the model's does into model.pkl."""
    package = sys.modules[PACKAGE]
    cloudpickle.register_pickle_by_value(package)
    try:
        (folder / "reference.pkl").write_bytes(cloudpickle.dumps(reference))
    finally:
        cloudpickle.unregister_pickle_by_value(package)


def mlflow_files(interface: Mapping[str, Any]) -> dict[str, str]:
    """Return the files by which MLflow knows a model's folder. JSON is YAML too."""
    columns, ids = interface["inputs"], interface["ids"]
    python = platform.python_version()
    flavor = {
        "loader_module": "mlflow_model",
        "code": ".",
        "python_version": python,
        "env": {"virtualenv": "python_env.yaml"},
    }
    # MLflow lets gaps into a column of integers only if it is optional. The model checks for it.
    signature = {
        "inputs": _columns(ids | columns, {name for name in columns if columns[name] != "integer"}),
        "outputs": _columns(ids | interface["outputs"], set(interface["outputs"])),
    }
    documents = {
        "MLmodel": {"flavors": {"python_function": flavor}, "signature": signature},
        "python_env.yaml": {
            "python": python,
            "build_dependencies": ["pip"],
            "dependencies": ["mlflow", "-r requirements.txt"],
        },
    }
    return {name: json.dumps(value, indent=2) + "\n" for name, value in documents.items()}


def _columns(types: Mapping[str, str], required: set[str]) -> str:
    return json.dumps(
        [
            {"type": MLFLOW_TYPES.get(kind, "any"), "name": name, "required": name in required}
            for name, kind in types.items()
        ]
    )
