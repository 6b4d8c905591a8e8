"""Ensembles of made-up predictions, whose true quality is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit, softmax
from sklearn.metrics import f1_score, roc_auc_score

from jupyter_dsagent import DSAgentError
from jupyter_dsagent.ensemble.blending import blend, preview, settings_from, suggest
from jupyter_dsagent.plans.ensemble_cell import ensemble_to_cell, parse_ensemble
from jupyter_dsagent.plans.plan import PlanPath
from jupyter_dsagent.record.result import Result
from jupyter_dsagent.settings import Options
from jupyter_dsagent.task.table import prepare
from jupyter_dsagent.task.task import Task


def table_of(y, kind, metric, columns=None, **task):
    frame = pd.DataFrame({"y": y, "x": np.arange(len(y)), **(columns or {})})
    return prepare(frame, Task(("y",), kind, metric, **task))


def results_of(table, *predictions):
    return [
        Result(str(i), PlanPath(("preprocess/base", f"model/m{i}")), "", p.reshape(len(p), -1))
        for i, p in enumerate(predictions)
    ]


def blended(table, results, settings=""):
    text = "\n".join([*(str(result.path) for result in results), settings])
    return blend(table, parse_ensemble(text), results, results)


def suggested(table, results, **options):
    metric = table.metric
    pool = sorted(results, key=lambda r: -metric.sign * metric.score(table.truth, r.predictions))
    spec, by_path = suggest(table, pool, Options(**options)), {r.path: r for r in pool}
    return blend(table, spec, [by_path[path] for path in spec.paths], pool)


def binary(rows, metric="roc_auc", shift=-1.5, seed=0):
    rng = np.random.default_rng(seed)
    chances = expit(rng.normal(shift, 1.5, rows))
    return table_of((rng.random(rows) < chances).astype(int), "binary", metric), chances


@pytest.mark.parametrize("metric", ["rmse", "mae"])
def test_weights_find_the_known_best_mix(metric):
    rng = np.random.default_rng(0)
    y = rng.normal(size=5000)
    table = table_of(y, "regression", metric)
    # Independent errors are best weighed by their inverse variances: 4 to 1.
    results = results_of(table, *(y + rng.normal(0, size, len(y)) for size in (1, 2, 100)))
    found = blended(table, results)
    assert [member.weight for member in found.members] == pytest.approx([0.8, 0.2, 0], abs=0.04)
    assert len(found.used) == 2
    assert found.score < found.best_single.score


def test_weights_minimise_log_loss():
    table, chances = binary(5000, "log_loss")
    rng = np.random.default_rng(1)
    a, b = (expit(logit(chances) + rng.normal(0, size, len(chances))) for size in (1, 1.6))
    grid = np.linspace(0, 1, 51)
    losses = [table.metric.score(table.truth, (w * a + (1 - w) * b)[:, None]) for w in grid]
    weight = blended(table, results_of(table, a, b)).members[0].weight
    assert weight == pytest.approx(grid[np.argmin(losses)], abs=0.04)


def test_the_ways_to_finish():
    table, chances = binary(1500)
    rng = np.random.default_rng(1)
    noisy = (expit(logit(chances) + rng.normal(0, 1 + i / 20, len(chances))) for i in range(30))
    results = results_of(table, *noisy)
    greedy = suggested(table, results)
    equal, best = (
        suggested(table, results, finish="equal"),
        suggested(table, results, finish="best"),
    )
    assert 3 < len(greedy.used) <= 8
    assert [member.weight for member in equal.members] == pytest.approx([1 / 3] * 3)
    assert best.score == max(roc_auc_score(table.truth, r.predictions) for r in results)
    assert greedy.score > equal.score > best.score > greedy.constant == 0.5


def test_the_cell_alone_decides_the_model():
    table, chances = binary(800, "f1")
    rng = np.random.default_rng(1)
    pool = results_of(table, *(expit(logit(chances) + rng.normal(size=800)) for _ in range(6)))
    first = blended(table, pool[:3])
    typed = replace(first.spec, weights=tuple(member.weight for member in first.members))
    again = blend(table, parse_ensemble(ensemble_to_cell(typed)), pool[:3], pool)
    np.testing.assert_allclose(again.predictions, first.predictions)
    assert again.decision == first.decision
    assert preview(table, first.spec, pool[:3]).score == first.score


@pytest.mark.parametrize("finish", ["best", "greedy"])
def test_the_luckiest_of_many_guesses_is_expected_to_score_chance(finish):
    found = []
    for seed in range(15):
        table, _ = binary(300, shift=0, seed=seed)
        guesses = np.random.default_rng(100 + seed).uniform(0.3, 0.7, (60, 300))
        found.append(suggested(table, results_of(table, *guesses), finish=finish))
    assert np.mean([each.score for each in found]) > 0.56
    assert np.mean([each.estimate.value for each in found]) == pytest.approx(0.5, abs=0.025)
    assert all(each.estimate.low <= 0.5 <= each.estimate.high for each in found)


def test_the_interval_covers_the_true_score_without_being_idle():
    large, chances = binary(200_000)
    true_score, estimates = roc_auc_score(large.truth, chances), []
    for seed in range(1, 41):
        table, chances = binary(600, seed=seed)
        estimates.append(blended(table, results_of(table, chances)).estimate)
    assert np.mean([each.low < true_score < each.high for each in estimates]) >= 0.85
    spread = np.std([each.value for each in estimates])
    assert np.mean([each.high - each.low for each in estimates]) < 1.6 * 2 * 1.645 * spread


@pytest.mark.parametrize("metric", ["rmse", "r2"])
def test_the_interval_reaches_further_to_the_good_side_when_folds_train_on_less(metric):
    rng = np.random.default_rng(0)
    y = rng.normal(0, 3, 2000)
    predictions = y + rng.normal(size=2000)

    def sides(folds):
        table = table_of(y, "regression", metric, folds=folds)
        found = blended(table, results_of(table, predictions)).estimate
        return [found.value - found.low, found.high - found.value][:: table.metric.sign]

    (bad, good), (bad_of_two, good_of_two) = sides(20), sides(2)
    assert bad_of_two == pytest.approx(bad)
    assert bad < good < 1.5 * bad < good_of_two


def test_rows_that_err_together_widen_the_interval():
    rng = np.random.default_rng(0)
    shops, y = np.repeat(np.arange(30), 50), rng.normal(0, 9, 1500)
    predictions, widths = y + rng.normal(size=30)[shops], []
    for group in (None, "shop"):
        table = table_of(y, "regression", "rmse", {"shop": shops}, group=group)
        estimate = blended(table, results_of(table, predictions)).estimate
        widths.append(estimate.high - estimate.low)
    assert widths[1] > 3 * widths[0]


def test_the_threshold_follows_the_costs():
    table, chances = binary(5000)
    found = blended(table, results_of(table, chances), "cost: fn=500, fp=50")
    [threshold] = found.decision.thresholds
    assert threshold == pytest.approx(50 / 550, abs=0.02)
    flagged, cases = chances > threshold, table.truth[:, 0] == 1
    cost = 500 * np.mean(cases & ~flagged) + 50 * np.mean(flagged & ~cases)
    assert found.outcome.cost(found.spec.cost) == pytest.approx(1000 * cost)
    assert found.outcome.lift == pytest.approx(cases[flagged].mean() / cases.mean())


@pytest.mark.parametrize("name", ["precision", "recall"])
def test_a_requirement_is_met_and_no_more(name):
    table, chances = binary(3000)
    outcome = blended(table, results_of(table, chances), f"{name}: 0.7").outcome
    assert 0.7 <= getattr(outcome, name) < 0.73


def test_a_precision_out_of_reach_is_refused():
    table, chances = binary(500)
    with pytest.raises(DSAgentError, match=r"No threshold gives a precision of 0\.9"):
        blended(table, results_of(table, (1 - chances).round(1)), "precision: 0.9")


@pytest.mark.parametrize("metric", ["f1", lambda y_true, y_pred: f1_score(y_true, y_pred)])
def test_a_tuned_threshold_gains_on_new_rows(metric):
    table, chances = binary(5000, metric, shift=-3)
    [threshold] = blended(table, results_of(table, chances)).decision.thresholds
    new, chances = binary(20_000, shift=-3, seed=1)
    assert f1_score(new.truth, chances > threshold) > f1_score(new.truth, chances > 0.5) + 0.08


def test_accuracy_keeps_one_half_when_chances_are_right():
    table, chances = binary(800, "accuracy", shift=0)
    assert blended(table, results_of(table, chances)).decision.thresholds == (0.5,)


def test_rare_classes_are_favoured_for_balanced_accuracy():
    rng = np.random.default_rng(0)
    odds = rng.normal([2, 0, -1], 1, (3000, 3))
    y = (odds + rng.gumbel(size=odds.shape)).argmax(axis=1)
    table, chances = table_of(y, "multiclass", "balanced_accuracy"), softmax(odds, axis=1)
    found = blended(table, results_of(table, chances))
    assert found.estimate.value > table.metric.score(table.truth, chances) + 0.08


def test_only_wrong_confidence_is_calibrated():
    table, chances = binary(3000, "log_loss")
    bold = results_of(table, expit(2 * logit(chances)))
    assert blended(table, bold).decision.temperatures == pytest.approx((2,), abs=0.15)
    assert blended(table, bold, "calibrate: no").decision.temperatures == ()
    assert blended(table, results_of(table, chances)).decision.temperatures == ()


def test_intervals_cover_small_and_large_new_values_alike():
    rng = np.random.default_rng(0)
    values = rng.uniform(1, 100, (2, 4000, 1))
    actual = values * rng.normal(1, 0.2, values.shape)
    table = table_of(actual[0, :, 0], "regression", "rmse")
    found = blended(table, results_of(table, values[0]), "interval: 0.8")
    low, high = found.decision.bounds(values[1])
    inside, small = (low <= actual[1]) & (actual[1] <= high), values[1] < 40
    coverages = [found.coverage, inside[small].mean(), inside[~small].mean()]
    assert coverages == pytest.approx([0.8] * 3, abs=0.04)


def test_costs_need_a_binary_task():
    table = table_of(np.arange(50.0), "regression", "rmse")
    with pytest.raises(DSAgentError, match="`cost` applies to a binary task"):
        settings_from(table, Options(cost="fn=5,fp=1"))


def oversmoothed(rows=3000, metric="rmse", **task):
    """A path that misses a fifth of the detail, and a line that misses all of it."""
    line, detail, noise = np.random.default_rng(0).normal(size=(3, rows))
    table = table_of(line + detail + 0.2 * noise, "regression", metric, **task)
    return table, results_of(table, line + 0.8 * detail, line)


def test_stacking_takes_away_a_path_that_smooths_too_much():
    table, results = oversmoothed()
    stacked, greedy = suggested(table, results), suggested(table, results, no_stack=True)
    assert ensemble_to_cell(stacked.spec).endswith("finish: stack")
    assert [member.weight for member in stacked.used] == pytest.approx([1.25, -0.25], abs=0.02)
    assert stacked.score == pytest.approx(0.2, abs=0.01)
    assert stacked.estimate.low < 0.2 < stacked.estimate.high < greedy.score


def test_stacking_is_not_suggested_where_an_average_is_as_good():
    rng = np.random.default_rng(0)
    y = rng.normal(size=3000)
    table = table_of(y, "regression", "rmse")
    results = results_of(table, *(y + rng.normal(0, size, len(y)) for size in (1, 1, 2)))
    assert suggested(table, results).spec.finish == "greedy"


@pytest.mark.parametrize("task", [{"metric": "mae"}, {"increasing": ("x",)}])
def test_stacking_is_refused_where_a_negative_weight_is_unsafe(task):
    table, results = oversmoothed(**task)
    assert suggested(table, results).spec.finish == "greedy"
    with pytest.raises(DSAgentError, match="`finish: stack` suits a regression"):
        blended(table, results, "finish: stack")
