from functools import partial

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics as sk

from jupyter_dsagent import DSAgentError
from jupyter_dsagent.runtime.decision import Decision
from jupyter_dsagent.runtime.problem import Problem
from jupyter_dsagent.task.metrics.difference import paired_difference
from jupyter_dsagent.task.metrics.metric import make_metric

PROBLEMS = {
    "binary": Problem(("y",), "binary", (("no", "yes"),), ("yes",)),
    "multiclass": Problem(("y",), "multiclass", (("a", "b", "c"),)),
    "multilabel": Problem(("y", "z"), "multilabel", ((0, 1), (0, 1)), (1, 1)),
    "regression": Problem(("y",), "regression"),
}
ALL, ONE = ("binary", "multiclass", "multilabel"), ("binary", "multiclass")
REFERENCES = [
    ("accuracy", ALL, sk.accuracy_score),
    ("balanced_accuracy", ONE, sk.balanced_accuracy_score),
    ("roc_auc", ALL, partial(sk.roc_auc_score, multi_class="ovr")),
    ("average_precision", ALL, sk.average_precision_score),
    ("log_loss", ONE, sk.log_loss),
    ("brier", ONE, sk.brier_score_loss),
    ("mcc", ONE, sk.matthews_corrcoef),
    ("qwk", ONE, partial(sk.cohen_kappa_score, weights="quadratic")),
    ("f1", ("binary",), sk.f1_score),
    ("f2", ("binary",), partial(sk.fbeta_score, beta=2)),
    ("precision", ("binary",), sk.precision_score),
    ("recall_macro", ALL, partial(sk.recall_score, average="macro")),
    ("f1_macro", ALL, partial(sk.f1_score, average="macro")),
    ("f1_micro", ALL, partial(sk.f1_score, average="micro")),
    ("f1_weighted", ALL, partial(sk.f1_score, average="weighted")),
    ("jaccard", ("binary",), sk.jaccard_score),
    ("rmse", ("regression",), sk.root_mean_squared_error),
    ("rmsle", ("regression",), sk.root_mean_squared_log_error),
    ("mae", ("regression",), sk.mean_absolute_error),
    ("mape", ("regression",), sk.mean_absolute_percentage_error),
    ("r2", ("regression",), sk.r2_score),
    ("neg_median_absolute_error", ("regression",), sk.median_absolute_error),
]


def sample(kind, rows=200, seed=0):
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=(rows, PROBLEMS[kind].width)).round(1)  # rounding makes ties
    noisy = signal + rng.normal(size=signal.shape)
    if kind == "regression":
        return np.exp(noisy), np.exp(signal)
    if kind == "multiclass":
        return noisy.argmax(axis=1)[:, None].astype(float), softmax(signal, axis=1)
    return (noisy > 0.3).astype(float), expit(signal)


@pytest.mark.parametrize(
    ("name", "kind", "reference"),
    [(name, kind, function) for name, kinds, function in REFERENCES for kind in kinds],
)
def test_weighted_scores_equal_scikit_learns(name, kind, reference):
    metric, (truth, predictions) = make_metric(name, PROBLEMS[kind]), sample(kind)
    weights = np.random.default_rng(1).uniform(0.1, 3, len(truth))
    output = predictions
    if metric.reads == "labels":
        output = Decision().choose(predictions, PROBLEMS[kind])
    expected = reference(truth.squeeze(), output.squeeze(), sample_weight=weights)
    assert metric.score(truth, predictions, weights) == pytest.approx(expected)


def test_a_function_gets_the_users_labels_and_its_direction_is_found():
    def missed(y_true, y_pred):
        return np.sum((y_true == "yes") & (y_pred == "no"))

    metric, (truth, chances) = make_metric(missed, PROBLEMS["binary"]), sample("binary")
    assert not metric.higher_is_better
    assert metric.score(truth, chances) == np.sum((truth == 1) & (chances <= 0.5))


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("acuracy", "Did you mean 'accuracy'"),
        ("rmse", "cannot score a binary task"),
        (lambda y_true, y_pred: 1.0, "direction is unknown"),
        (lambda y_true, y_pred: y_true.nothing, "AttributeError"),
    ],
)
def test_an_unusable_metric_is_refused(metric, message):
    with pytest.raises(DSAgentError, match=message):
        make_metric(metric, PROBLEMS["binary"])


def test_a_differences_error_matches_its_spread_over_fresh_samples():
    metric, found = make_metric("roc_auc", PROBLEMS["binary"]), []
    for seed in range(100):
        truth, chances = sample("binary", 300, seed)
        twins = chances + np.random.default_rng(1000 + seed).normal(0, 0.1, (2, *chances.shape))
        found.append(paired_difference(metric, truth, *twins))
    spread = np.std([each.value for each in found])
    assert np.mean([each.error for each in found]) == pytest.approx(spread, rel=0.2)
    assert 0.8 <= np.mean([each.is_noise for each in found]) <= 0.98
    assert not paired_difference(metric, truth, chances, chances[::-1]).is_noise
