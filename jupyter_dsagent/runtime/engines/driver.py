"""The program that an engine's own interpreter runs. It imports nothing of this package.

Each line of input is a request, and names a folder that holds the rows as Parquet. The target is
the column "y", as a class index or a number, and any weights are "w". An empty request only asks
for a sign of life.
"""

import importlib.metadata
import json
import os
import pickle
import sys
import threading
import traceback
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pyarrow import parquet

IDLE_SECONDS = 120
THREADS = int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count() or 1)


class Pickled:
    """An engine whose fitted model is one pickle."""

    model: Any

    def save(self, folder: Path) -> None:
        (folder / "model.pkl").write_bytes(pickle.dumps(self.model))

    def load(self, folder: Path) -> None:
        self.model = pickle.loads((folder / "model.pkl").read_bytes())


class AutoGluon:
    def fit(self, rows: pd.DataFrame, job: dict[str, Any], folder: Path) -> None:
        from autogluon.tabular import TabularPredictor

        self.model = TabularPredictor(
            "y",
            problem_type=job["kind"],
            eval_metric=job["metric"],
            path=str(folder),
            sample_weight="w" if "w" in rows else None,
            learner_kwargs={"label_count_threshold": 2, "random_state": job["seed"]},
        )
        self.model.fit(
            rows, **{"time_limit": job["seconds"], "num_cpus": THREADS, **job["settings"]}
        )

    def save(self, folder: Path) -> None:
        self.model.delete_models(models_to_keep="best", dry_run=False)
        self.model.save_space()  # which also removes the training rows

    def load(self, folder: Path) -> None:
        from autogluon.tabular import TabularPredictor

        self.model = TabularPredictor.load(str(folder))

    def predict(self, X: pd.DataFrame, classes: int) -> Any:
        if not classes:
            return self.model.predict(X)
        return self.model.predict_proba(X).reindex(columns=range(classes), fill_value=0)


class LightAutoML(Pickled):
    def fit(self, rows: pd.DataFrame, job: dict[str, Any], folder: Path) -> None:
        from lightautoml.automl.presets.tabular_presets import TabularAutoML
        from lightautoml.tasks import Task

        task = Task("reg" if job["kind"] == "regression" else job["kind"], metric=job["metric"])
        settings = {"timeout": job["seconds"], "cpu_limit": THREADS, **job["settings"]}
        reader = {"random_state": job["seed"], "n_jobs": 1, **settings.pop("reader_params", {})}
        self.model = TabularAutoML(task, reader_params=reader, **settings)
        self.model.fit_predict(rows, {"target": "y", **({"weights": "w"} if "w" in rows else {})})

    def predict(self, X: pd.DataFrame, classes: int) -> Any:
        values = self.model.predict(X).data
        if not classes:
            return values[:, 0]
        return np.column_stack([1 - values, values]) if values.shape[1] == 1 else values


class Fedot(Pickled):
    def fit(self, rows: pd.DataFrame, job: dict[str, Any], folder: Path) -> None:
        from fedot.api.main import Fedot

        problem = "regression" if job["kind"] == "regression" else "classification"
        settings = {"timeout": job["seconds"] / 60, "n_jobs": THREADS, "seed": job["seed"]}
        settings |= {"metric": job["metric"], "show_progress": False}
        # Its caches are shared by all fits, and one fold must not meet another's.
        settings |= {"use_pipelines_cache": False, "use_preprocessing_cache": False}
        X = rows.drop(columns="y")
        levels = {name: X[name].value_counts().index for name in X.select_dtypes(object)}
        api = Fedot(problem, **settings | job["settings"])
        api.fit(self._numbers(X, levels), rows["y"].to_numpy())
        self.model = api.current_pipeline, api.data_processor, levels

    def predict(self, X: pd.DataFrame, classes: int) -> Any:
        pipeline, processor, levels = self.model
        data = processor.define_data(features=self._numbers(X, levels), is_predict=True)
        values = pipeline.predict(data, "full_probs" if classes else "default").predict
        return values if classes else np.ravel(values)

    @staticmethod
    def _numbers(X: pd.DataFrame, levels: dict[str, pd.Index]) -> np.ndarray:
        """FEDOT types each batch afresh, so it gets numbers: categories by their frequency."""
        codes = {name: known.get_indexer(X[name]) for name, known in levels.items()}
        return _without_dates(X).assign(**codes).to_numpy(float)


class Pretrained(Pickled):
    """TabICL and TabPFN, which follow scikit-learn."""

    def __init__(self, module: str, prefix: str) -> None:
        self.module, self.prefix = module, prefix

    def fit(self, rows: pd.DataFrame, job: dict[str, Any], folder: Path) -> None:
        role = "Regressor" if job["kind"] == "regression" else "Classifier"
        estimator = getattr(importlib.import_module(self.module), self.prefix + role)
        self.model = estimator(**{"random_state": job["seed"], **job["settings"]})
        self.model.fit(_without_dates(rows.drop(columns="y")), rows["y"])

    def predict(self, X: pd.DataFrame, classes: int) -> Any:
        return (self.model.predict_proba if classes else self.model.predict)(_without_dates(X))


ADAPTERS: dict[str, Any] = {
    "autogluon": AutoGluon,
    "lightautoml": LightAutoML,
    "fedot": Fedot,
    "tabicl": lambda: Pretrained("tabicl", "TabICL"),
    "tabpfn": lambda: Pretrained("tabpfn", "TabPFN"),
}


def _without_dates(X: pd.DataFrame) -> pd.DataFrame:
    dates = X.select_dtypes("datetime")
    return X.assign(**{n: (dates[n] - pd.Timestamp(0)) / pd.Timedelta(days=1) for n in dates})


def _answer(job: dict[str, Any]) -> dict[str, Any]:
    folder = Path(job["folder"])
    os.chdir(folder)  # engines leave logs and caches where they run
    table = parquet.read_table(folder / "rows.parquet")
    rows = table.to_pandas(ignore_metadata=True, coerce_temporal_nanoseconds=True).fillna(np.nan)
    adapter = ADAPTERS[job["engine"]]()
    if job["action"] == "predict":
        adapter.load(folder / "model")
        np.save(
            folder / "predictions.npy", np.asarray(adapter.predict(rows, job["classes"]), float)
        )
        return {}
    (folder / "model").mkdir()
    adapter.fit(rows, job, folder / "model")
    adapter.save(folder / "model")
    installed = {d.name: d.version.partition("+")[0] for d in importlib.metadata.distributions()}
    pins = (f"{name}=={version}" for name, version in installed.items() if "dsagent" not in name)
    return {"requirements": sorted(pins)}


def main() -> None:
    replies, home = os.fdopen(os.dup(1), "w"), Path(sys.prefix)
    os.dup2(2, 1)  # what engines print joins their log
    while True:
        idle = threading.Timer(IDLE_SECONDS, os._exit, [0])
        idle.start()
        line = sys.stdin.readline()
        idle.cancel()
        if not line:
            return
        try:
            reply = _answer(job) if (job := json.loads(line)) else {}
        except Exception as error:  # noqa: BLE001 - the engine's own error goes to the user
            reply = {"error": "".join(traceback.format_exception_only(error)).strip()}
        os.chdir(home)
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
