"""`Model` among scikit-learn's own tools."""

import pickle
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.inspection import permutation_importance
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from jupyter_dsagent.runtime.cells import Cell
from jupyter_dsagent.runtime.model import Model
from jupyter_dsagent.runtime.problem import Problem
from jupyter_dsagent.runtime.scheme import Scheme

NUMBERS = Cell("preprocess/base", "def step(X):\n    return X.select_dtypes('number').fillna(0)")


def linear(kind, *features, scheme=None):
    name = "Ridge" if kind == "regression" else "LogisticRegression"
    cell = Cell("model/linear", f"from sklearn.linear_model import {name}\nstep = {name}()")
    return Model([[NUMBERS, *features, cell]], [1.0], Problem(("y",), kind), scheme)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks([linear("binary"), linear("multiclass"), linear("regression")])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"signal": rng.normal(size=150), "noise": rng.normal(size=150), "word": "a"})
    return X, np.where(X["signal"].abs() > 0.7, "far", "near")


@pytest.fixture(scope="module")
def fitted(data):
    source = "def step(X):\n    return X.assign(size=helper(X['signal']))"
    feature = Cell("features/size", source, {"helper": lambda column: column.abs()})
    return linear("binary", feature, scheme=Scheme(folds=3)).fit(*data)


def test_a_clone_fits_to_the_same_predictions(fitted, data):
    fresh = clone(fitted)
    assert not hasattr(fresh, "members_")
    assert (fresh.fit(*data).predict_proba(data[0]) == fitted.predict_proba(data[0])).all()


def test_it_cross_validates_and_gives_importances(fitted, data):
    assert cross_val_score(fitted, *data, cv=2, scoring="roc_auc").min() > 0.95
    importances = permutation_importance(fitted, *data, n_repeats=1, random_state=0)
    assert importances.importances_mean.argmax() == 0


@pytest.mark.parametrize("library", [pickle, joblib])
def test_a_pickle_predicts_where_this_package_cannot_be_imported(fitted, data, tmp_path, library):
    with (tmp_path / "model").open("wb") as file:
        library.dump((fitted, data[0]), file)
    program = (
        f"import sys; sys.modules['jupyter_dsagent'] = None; import {library.__name__} as library\n"
        "model, X = library.load(open('model', 'rb'))\n"
        "import pickle; model = pickle.loads(pickle.dumps(model))\n"
        "print(model.predict_proba(X)[:, 1].tolist())"
    )
    output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert output.strip() == str(fitted.predict_proba(data[0])[:, 1].tolist())
