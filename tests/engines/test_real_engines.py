"""The engines themselves. One that is not installed is built in a temporary folder."""

import pickle

import numpy as np
import pytest

from jupyter_dsagent import Engine
from jupyter_dsagent.cli import main
from jupyter_dsagent.runtime.engines.catalog import find_interpreter


@pytest.fixture(
    scope="module",
    params=[
        pytest.param("autogluon", marks=pytest.mark.slow),
        pytest.param("lightautoml", marks=pytest.mark.optin),
        pytest.param("fedot", marks=pytest.mark.optin),
    ],
)
def name(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        if find_interpreter(request.param) is None:
            patch.setenv("DSAGENT_ENGINES", str(tmp_path_factory.mktemp("engines")))
            main(["engines", "install", request.param])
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
