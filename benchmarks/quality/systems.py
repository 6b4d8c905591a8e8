"""Run one system on one table: `python systems.py FOLDER`, in that system's own environment.

The folder holds job.json, inputs.csv (training rows first) and targets.csv (of those rows only).
The answers are predictions.npz and details.json.
"""

import json
import sys
import tempfile
import time
import timeit
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

STAGES = ("preprocess", "features", "model", "tune")
BATCH_ROWS = 10_000  # the test rows, repeated where they are fewer


@dataclass
class Job:
    folder: Path
    scratch: Path
    X: pd.DataFrame
    y: pd.DataFrame
    test: pd.DataFrame
    kind: str
    metric: str
    budget: float
    cores: int
    ablations: bool
    details: dict[str, Any] = field(default_factory=lambda: {"seconds": 0.0})

    @contextmanager
    def clock(self) -> Iterator[None]:
        started = time.monotonic()
        yield
        self.details["seconds"] += time.monotonic() - started

    @property
    def seconds_per_target(self) -> float:
        return self.budget / self.y.shape[1]

    def of_kind(self, binary: Any, multiclass: Any, regression: Any) -> Any:
        return {"multiclass": multiclass, "regression": regression}.get(self.kind, binary)


Predictions = dict[str, np.ndarray]  # by variant; "" is the system as it comes


def dsagent(job: Job, skip: tuple[str, ...] = ()) -> Predictions:
    from jupyter_dsagent import solve
    from jupyter_dsagent.record.events import Finished

    train, target = job.X.join(job.y), list(job.y)
    with job.clock():
        run = solve(
            train,
            target if len(target) > 1 else target[0],
            metric=job.metric,
            budget=job.budget,
            jobs=job.cores,
            skip=skip,
            workdir=job.scratch,
            progress="off",
        )
    finished = [event for event in run.snapshot().events if isinstance(event, Finished)]
    job.details["fitting"] = finished[-1].fitting
    run.leaderboard.to_csv(job.folder / "leaderboard.csv", index=False)
    (job.folder / "cells.txt").write_text(_winning_cells(run), encoding="utf-8")
    predictions = {"": _predict(run.model, job)}
    job.details |= _prediction_times(run.model, job)
    if job.ablations:
        for name, cell in _ablations(run.snapshot()):
            predictions[name] = _predict(run.fit(cell).model(), job)
    return predictions


def _predict(model: Any, job: Job) -> np.ndarray:
    predict = model.predict if job.kind == "regression" else model.predict_proba
    output = np.asarray(predict(job.test)).reshape(len(job.test), -1)
    return output[:, 1:] if job.kind == "binary" else output


def _prediction_times(model: Any, job: Job) -> dict[str, float]:
    """Time one row and 10,000, against one default LightGBM on a frame with text as categories."""
    from lightgbm import LGBMClassifier, LGBMRegressor

    both, y = _with_categories(job), job.y.iloc[:, 0]
    plain = job.of_kind(LGBMClassifier, LGBMClassifier, LGBMRegressor)(verbose=-1)
    plain.fit(both[: len(y)], y)
    method, times = "predict" if job.kind == "regression" else "predict_proba", {}
    batches = {"row": np.arange(21)[:, None], "batch": np.tile(np.arange(BATCH_ROWS), (3, 1))}
    for name, positions in batches.items():
        ours, theirs = (
            _median_seconds(getattr(each, method), [rows.take(p % len(rows)) for p in positions])
            for each, rows in ((model, job.test), (plain, both[len(y) :]))
        )
        times |= {f"{name}_ms": 1000 * ours, f"{name}_ratio": ours / theirs}
    return times


def _median_seconds(predict: Callable[[pd.DataFrame], Any], frames: list[pd.DataFrame]) -> float:
    with warnings.catch_warnings(action="ignore"):
        return float(np.median([timeit.timeit(partial(predict, X), number=1) for X in frames]))


def _with_categories(job: Job) -> pd.DataFrame:
    both = pd.concat([job.X, job.test], ignore_index=True).set_axis(range(job.X.shape[1]), axis=1)
    return both.astype(dict.fromkeys(both.select_dtypes(exclude=["number", "bool"]), "category"))


def _winning_cells(run: Any) -> str:
    snapshot = run.fit()
    members = snapshot.blend.used
    lines = "".join(f"{member.weight:g} * {member.path}\n" for member in members)
    names = {name for member in members for name in member.path.names}
    plans = [plan for plan in snapshot.plans.values() if plan.name in names]
    cells = [f"%%dsagent ensemble\n{lines}", f"%%dsagent task\n{run.state.task_cell}"]
    return "\n".join([*cells, *(f"%%dsagent plan {plan.name}\n{plan.source}" for plan in plans)])


def _ablations(snapshot: Any) -> Iterator[tuple[str, str]]:
    """Yield ensemble cells for other ways to finish the same search, each with the fold models."""
    from jupyter_dsagent.ensemble.blending import suggest
    from jupyter_dsagent.plans.ensemble_cell import ensemble_to_cell

    def cell(results: Any, **finish: Any) -> str:
        options = replace(snapshot.options, **finish)
        return ensemble_to_cell(suggest(snapshot.table, results, options))

    yield "greedy weights", cell(snapshot.results)
    yield "best single path", cell(snapshot.results, finish="best")
    for top in range(2, 6):
        yield f"equal vote of the top {top}", cell(snapshot.results, finish="equal", top=top)
    for stage in STAGES:
        kept = [r for r in snapshot.results if set(r.path.of(stage)) <= {f"{stage}/base"}]
        yield f"no paths from the {stage} stage", cell(kept)


def each_target(peer: Callable[[Job, pd.Series], np.ndarray], job: Job) -> Predictions:
    """Run a peer once for each target, given as sorted class numbers or on the metric's scale."""
    columns = []
    for _, y in job.y.items():
        if job.kind != "regression":
            y = pd.Series(pd.factorize(y, sort=True)[0], name=y.name)
        is_log = job.metric == "rmsle"
        output = np.asarray(peer(job, np.log1p(y) if is_log else y)).reshape(len(job.test), -1)
        output = output if job.kind == "multiclass" else output[:, -1:]
        columns.append(np.expm1(output) if is_log else output)
    return {"": np.hstack(columns)}


def autogluon(job: Job, y: pd.Series, **settings: Any) -> np.ndarray:
    from autogluon.tabular import TabularPredictor

    with job.clock():
        predictor = TabularPredictor(
            y.name,
            problem_type=job.of_kind("binary", "multiclass", "regression"),
            eval_metric=job.metric.replace("rmsle", "rmse"),
            path=tempfile.mkdtemp(dir=job.scratch),
        ).fit(job.X.join(y), time_limit=job.seconds_per_target, num_cpus=job.cores, **settings)
    predict = predictor.predict if job.kind == "regression" else predictor.predict_proba
    return predict(job.test).to_numpy()


def lightautoml(job: Job, y: pd.Series) -> np.ndarray:
    from lightautoml.automl.presets.tabular_presets import TabularAutoML
    from lightautoml.tasks import Task

    with job.clock():
        task = Task(job.of_kind("binary", "multiclass", "reg"))
        automl = TabularAutoML(task, timeout=job.seconds_per_target, cpu_limit=job.cores)
        automl.fit_predict(job.X.join(y), roles={"target": y.name})
    return automl.predict(job.test).data


def xgboost_default(job: Job, y: pd.Series) -> np.ndarray:
    from xgboost import XGBClassifier, XGBRegressor

    both = _with_categories(job)
    build = job.of_kind(XGBClassifier, XGBClassifier, XGBRegressor)
    with job.clock():
        model = build(enable_categorical=True, n_jobs=job.cores).fit(both[: len(y)], y)
    return (model.predict if job.kind == "regression" else model.predict_proba)(both[len(y) :])


PEERS: dict[str, Callable[[Job, pd.Series], np.ndarray]] = {
    "autogluon": partial(
        autogluon,
        presets="best_quality_v150",
        dynamic_stacking=False,
        ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
    ),
    "autogluon_default": partial(autogluon, presets="medium_quality"),
    "lightautoml": lightautoml,
    "xgboost_default": xgboost_default,
}
SYSTEMS: dict[str, Callable[[Job], Predictions]] = {
    "dsagent": dsagent,
    **{f"dsagent_skip_{stage}": partial(dsagent, skip=(stage,)) for stage in STAGES},
    **{name: partial(each_target, peer) for name, peer in PEERS.items()},
}


def main(folder: Path) -> None:
    settings = json.loads((folder / "job.json").read_text(encoding="utf-8"))
    system = SYSTEMS[settings.pop("system")]
    read = partial(pd.read_csv, low_memory=False)
    inputs, y = read(folder / "inputs.csv"), read(folder / "targets.csv")
    X, test = inputs[: len(y)], inputs[len(y) :].reset_index(drop=True)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        job = Job(folder, Path(scratch), X, y, test, **settings)
        predictions: dict[str, Any] = system(job)
    np.savez(folder / "predictions.npz", **predictions)
    (folder / "details.json").write_text(json.dumps(job.details), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
