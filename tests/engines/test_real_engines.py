"""The engines themselves. One that is not installed is built in a temporary folder."""

import pickle

import numpy as np
import pytest

from jupyter_dsagent import Engine, solve
from jupyter_dsagent.cli import main
from jupyter_dsagent.runtime.engines.catalog import find_interpreter
from jupyter_dsagent.workers.local import close_local_executor
from tests.engines.exported import exported_predictions

pytestmark = pytest.mark.optin


@pytest.fixture(scope="module", params=["autogluon", "lightautoml", "fedot"])
def name(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        if find_interpreter(request.param) is None:
            patch.setenv("DSAGENT_ENGINES", str(tmp_path_factory.mktemp("engines")))
            main(["engines", "install", request.param])
        close_local_executor()  # workers take their environment when they start
        yield request.param


@pytest.mark.parametrize("kind", ["binary", "multiclass", "regression"])
def test_it_learns_and_keeps_the_labels_in_order(name, kind, rows):
    X, y = rows[0], rows[1][kind]
    task = "regression" if kind == "regression" else "classification"
    engine = pickle.loads(pickle.dumps(Engine(name, task, seconds=15).fit(X[:200], y[:200])))
    numbers = engine.predict if kind == "regression" else engine.predict_proba
    if kind == "regression":
        assert np.corrcoef(engine.predict(X[200:]), y[200:])[0, 1] > 0.85
    else:
        assert engine.classes_.tolist() == sorted(set(y))
        assert (engine.predict(X[200:]) == y[200:]).mean() > 0.7
    np.testing.assert_allclose(numbers(X[-1:]), numbers(X)[-1:], atol=1e-4)
    assert np.isfinite(numbers(X[:2].assign(y=[None, "new"]))).all()


def test_it_is_measured_on_our_folds_and_exported(name, rows, tmp_path):
    X, labels = rows[0], rows[1]["multiclass"]
    options = {"budget": 0, "engine_budget": 90, "folds": 2, "repeats": 1, "progress": "off"}
    run = solve(X.assign(label=labels), "label", metric="accuracy", engine=name, **options)
    path = f"preprocess/base > model/{name}"
    entry = run.leaderboard.set_index("path").loc[path]
    assert entry["status"] == "current", entry["failure"]
    assert 0.7 < entry["score"] < 0.95  # the noise rules out more, unless a fold saw its answers
    model = run.ensemble(path)
    assert exported_predictions(run, X, tmp_path)["label"].tolist() == model.predict(X).tolist()
    assert f"\n{name}" in (tmp_path / f"requirements-{name}.txt").read_text().lower()
    assert name not in (tmp_path / "requirements.txt").read_text().lower()
