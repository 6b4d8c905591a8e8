"""The short ways through fitted estimators give what the libraries give."""

import pickle

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    OrdinalEncoder,
    QuantileTransformer,
    RobustScaler,
    SplineTransformer,
    StandardScaler,
    TargetEncoder,
)
from threadpoolctl import threadpool_limits

from jupyter_dsagent.runtime.cells import Cell, PlanError
from jupyter_dsagent.runtime.model import Model
from jupyter_dsagent.runtime.problem import Problem
from jupyter_dsagent.runtime.quick.encoders import quick_encoder
from jupyter_dsagent.runtime.quick.inputs import Inputs
from jupyter_dsagent.runtime.quick.masks import Trees
from jupyter_dsagent.runtime.quick.trees import MANY_ROWS, quickened

NUMBERS, TEXTS = ["gappy", "whole", "tied"], ["level", "never_missing"]
FILL = SimpleImputer(strategy="median", add_indicator=True)
UNKNOWN = {"handle_unknown": "use_encoded_value", "unknown_value": np.nan}
DENSE = {"sparse_output": False, "max_categories": 4}


def rows(count, new=False):
    rng = np.random.default_rng(int(new))
    levels = [*"aaabbbccdefg", np.nan, *(["unseen"] if new else [])]
    return pd.DataFrame(
        {
            "gappy": np.where(rng.random(count) < 0.2, np.nan, rng.normal(size=count) * (1 + new)),
            "whole": rng.integers(-3, 4 + 3 * new, count),
            "tied": rng.choice([0, 0, 0, 1.5, 7, *([np.nan] if new else [])], count),
            "level": [levels[i] for i in rng.integers(len(levels), size=count)],
            "never_missing": [["x", "y", np.nan][i] for i in rng.integers(2 + new, size=count)],
            "empty": np.nan,
        }
    )


def inputs(X):
    return Inputs(X, pd.DataFrame.copy)


KNOWN_PARTS = {
    "passed": ("passthrough", NUMBERS),
    "whole": ("passthrough", ["whole"]),
    "scaled": (
        make_pipeline(FILL, StandardScaler(), RobustScaler(), FunctionTransformer(np.arcsinh)),
        NUMBERS,
    ),
    "uncentred": (StandardScaler(with_mean=False), NUMBERS),
    "by position": (StandardScaler(), [0, 1]),
    "ranked": (QuantileTransformer(n_quantiles=20), NUMBERS),
    "codes": (OrdinalEncoder(min_frequency=30, **UNKNOWN), TEXTS),
    "flags": (OneHotEncoder(handle_unknown="ignore", **DENSE), TEXTS),
    "pooled": (OneHotEncoder(handle_unknown="infrequent_if_exist", **DENSE), TEXTS),
    "means": (make_pipeline(TargetEncoder(target_type="multiclass"), StandardScaler()), TEXTS),
}
OTHER_PARTS = {
    "splines": (make_pipeline(FILL, SplineTransformer()), NUMBERS),
    "of a frame": (FunctionTransformer(lambda X: X.fillna(0).abs()), NUMBERS),
    "sparse": (OneHotEncoder(handle_unknown="ignore"), TEXTS),
    "numbers as levels": (OrdinalEncoder(**UNKNOWN), ["whole", "level"]),
    "no levels": (OrdinalEncoder(**UNKNOWN), ["empty"]),
    "by slice": (StandardScaler(), slice(0, 2)),
}


@pytest.mark.parametrize("name", KNOWN_PARTS | OTHER_PARTS)
def test_an_encoder_gives_the_same_matrix(name, monkeypatch):
    X, part = rows(300), (KNOWN_PARTS | OTHER_PARTS)[name]
    encoder = make_column_transformer(part, sparse_threshold=0).fit(X, X["whole"] % 3)
    encode = quick_encoder(encoder, inputs(X))
    new = rows(200, new=True)
    batches = [new, new[:20], new[:1], new.astype(dict.fromkeys(TEXTS, object))]
    expected = [encoder.transform(batch) for batch in batches]
    if name in KNOWN_PARTS:
        monkeypatch.delattr(Inputs, "frame")  # which the library would be given
    for batch, matrix in zip(batches, expected, strict=True):
        np.testing.assert_array_equal(encode(inputs(batch)), matrix, strict=True)


def test_an_encoder_that_refuses_new_levels_still_does():
    X = rows(100)
    encoder = make_column_transformer((OrdinalEncoder(), ["level"])).fit(X)
    with pytest.raises(ValueError, match="unknown categories"):
        quick_encoder(encoder, inputs(X))(inputs(rows(100, new=True)))


def test_an_encoder_with_weights_or_frames_is_left_to_the_library():
    X, parts = rows(50), [("scale", StandardScaler(), ["whole"])]
    weighted = ColumnTransformer(parts, transformer_weights={"scale": 3}).fit(X)
    np.testing.assert_array_equal(
        quick_encoder(weighted, inputs(X))(inputs(X)), weighted.transform(X)
    )
    framed = ColumnTransformer(parts).set_output(transform="pandas").fit(X)
    assert isinstance(quick_encoder(framed, inputs(X))(inputs(X)), pd.DataFrame)


def lightgbm(kind=LGBMRegressor, **more):
    return kind(**{"n_estimators": 12, "min_child_samples": 2, "verbose": -1, "n_jobs": 1} | more)


MASKED = {
    "8 leaves": lightgbm(num_leaves=8),
    "64 leaves, two groups": lightgbm(num_leaves=64, n_estimators=40),
    "some trees without a split": lightgbm(min_split_gain=60, colsample_bytree=0.3),
    "poisson": lightgbm(objective="poisson"),
    "binary": lightgbm(LGBMClassifier),
    "multiclass": lightgbm(LGBMClassifier, num_leaves=13),
    "wrapped": TransformedTargetRegressor(lightgbm(), func=np.log1p, inverse_func=np.expm1),
}
WALKED = {
    "100 leaves": lightgbm(num_leaves=100),
    "linear leaves": lightgbm(linear_tree=True),
    "zero as a gap": lightgbm(zero_as_missing=True),
    "square root": lightgbm(reg_sqrt=True),
    "forest": RandomForestRegressor(5),
    "multiclass forest": ExtraTreesClassifier(5),
}


@pytest.mark.parametrize("name", MASKED | WALKED)
def test_trees_give_the_same_predictions(name, monkeypatch):
    X = rows(600)[NUMBERS].to_numpy()
    y = np.abs(np.nan_to_num(X, nan=2) @ [1, 1, 0.3])
    y = y > 2 if name == "binary" else y.astype(int) % 3 if "multiclass" in name else y
    model = (MASKED | WALKED)[name].fit(X, y)
    method = "predict_proba" if hasattr(model, "predict_proba") else "predict"
    new = np.vstack([X, rows(MANY_ROWS, new=True)[NUMBERS].to_numpy()])
    batches = [new, new.astype(np.float32), new[-5:]]
    expected, quick = [getattr(model, method)(batch) for batch in batches], quickened(model)
    if name in MASKED:
        booster = getattr(model, "regressor_", model).booster_
        walk = booster.predict
        monkeypatch.setattr(booster, "predict", lambda X, **more: walk(X[:20], **more))
    assert quick is not model
    for batch, values in zip(batches, expected, strict=True):
        np.testing.assert_allclose(getattr(quick, method)(batch), values, rtol=1e-12, atol=1e-12)


def test_a_value_on_a_threshold_goes_left():
    X = rows(300)[NUMBERS].to_numpy()
    booster = lightgbm().fit(X, np.nan_to_num(X).sum(axis=1)).booster_
    trees = Trees.read(booster.model_to_string())
    edges = np.column_stack([np.resize(own, 100) for own in trees.thresholds])
    np.testing.assert_allclose(trees.sums(edges)[:, 0], booster.predict(edges), atol=1e-12)


CELL = """
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
def checked(X):
    assert not (X > 100).any(), "too large"
    return X
encode = make_column_transformer(("passthrough", ["gappy", "whole"]))
trees = LGBMRegressor(n_estimators={}, verbose=-1)
step = make_pipeline(encode, FunctionTransformer(checked), trees)
"""


@pytest.fixture(scope="module")
def model():
    paths = [
        [Cell("features/f", f"step = lambda X: X.assign(whole=X['whole'] * {i})"), cell]
        for i, cell in enumerate(Cell(f"model/m{n}", CELL.format(n)) for n in (3, 5, 7))
    ]
    X = rows(200)
    return Model(paths, [3, 2, 1], Problem(("y",), "regression")).fit(X, X["whole"] ** 2)


@pytest.mark.filterwarnings("ignore::jupyter_dsagent.runtime.errors.PredictionNote")
def test_threads_change_neither_predictions_nor_errors(model, monkeypatch):
    X = rows(MANY_ROWS).assign(gappy=lambda X: X["gappy"].mask(X.index % 7 == 0, np.inf))
    apart = [member[0][0].predict(X)[:, 0] for member in model.members_]
    with threadpool_limits(1):
        alone = model.predict(X)
    np.testing.assert_allclose(alone, np.average(apart, axis=0, weights=model.weights))
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    monkeypatch.setattr("threadpoolctl.ThreadpoolController.info", lambda pools: [])
    np.testing.assert_array_equal(model.predict(X), alone)
    with pytest.raises(PlanError, match=r"model/m5 failed on these rows .* too large"):
        model.predict(X.assign(whole=101))


def test_what_predicting_prepares_is_not_stored(model):
    X, fitted = rows(5), model.members_[0][0][0].model
    expected = model.predict(X)
    assert "_route" in vars(fitted)
    assert "_route" not in vars(pickle.loads(cloudpickle.dumps(fitted)))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), expected)
