"""The estimate where rows depend on each other, and after many tries. The truth is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from benchmarks.interval_tables import over_time
from jupyter_dsagent import load, solve
from jupyter_dsagent.ensemble.blending import blend, suggest
from jupyter_dsagent.ensemble.estimate import Tries
from jupyter_dsagent.outputs.standings.blend_summary import blend_panel
from jupyter_dsagent.plans.ensemble_cell import EnsembleSpec
from jupyter_dsagent.plans.plan import PlanPath
from jupyter_dsagent.record.result import Result
from jupyter_dsagent.settings import Options
from jupyter_dsagent.task.table import prepare
from jupyter_dsagent.task.task import Task

ROWS, PLANS = 400, 200


def noise(rng, y=None, subject=None):
    y = rng.integers(2, size=ROWS) if y is None else y
    frame = pd.DataFrame({"y": y, "x": rng.random(len(y)), "subject": subject})
    return prepare(
        frame, Task(("y",), "binary", "roc_auc", group=None if subject is None else "subject")
    )


def result(margins, name=0):
    path = PlanPath(("preprocess/base", f"model/m{name}"))
    return Result(str(name), path, "", expit(margins)[:, None])


def estimate_of(table, found, count=0, rival=None):
    return blend(table, EnsembleSpec((found.path,)), [found], [found], Tries(count, rival)).estimate


@pytest.mark.parametrize("seed", range(3))
def test_a_blend_of_the_luckiest_of_200_plans_is_expected_to_guess(seed):
    rng = np.random.default_rng(seed)
    table = noise(rng)
    pool = [result(rng.normal(size=ROWS) / 2, name) for name in range(PLANS)]
    pool.sort(key=lambda each: -table.metric.score(table.truth, each.predictions))
    spec, by_path = suggest(table, pool, Options()), {each.path: each for each in pool}
    found = blend(table, spec, [by_path[path] for path in spec.paths], pool, Tries(PLANS))
    assert found.score > 0.62
    assert found.estimate.value < 0.56
    assert found.estimate.low <= 0.5 <= found.estimate.high


def climbed(table, margins, rng):
    """Try random changes, and keep those that raise the score."""
    best = table.metric.score(table.truth, expit(margins)[:, None])
    for _ in range(PLANS):
        changed = margins + rng.normal(size=ROWS) / 20
        if (score := table.metric.score(table.truth, expit(changed)[:, None])) > best:
            margins, best = changed, score
    return result(margins)


@pytest.mark.parametrize("seed", range(5))
def test_one_plan_that_kept_each_lucky_change_of_200_may_still_be_guessing(seed):
    rng = np.random.default_rng(seed)
    table = noise(rng)
    found = climbed(table, np.zeros(ROWS), rng)
    assert estimate_of(table, found).low > 0.5
    assert estimate_of(table, found, PLANS).low <= 0.5


def test_nor_need_it_be_better_than_the_built_in_plans():
    rng = np.random.default_rng(0)
    table = noise(rng)
    margins = (2 * table.truth[:, 0] - 1 + 1.1 * rng.normal(size=ROWS)) / 3
    true_score, found = roc_auc_score(table.truth, margins), climbed(table, margins, rng)
    assert estimate_of(table, found, PLANS).low > true_score
    assert 0.8 < estimate_of(table, found, PLANS, result(margins)).low < true_score


def test_many_tries_do_not_hide_a_plain_signal():
    rng = np.random.default_rng(0)
    table = noise(rng)
    found = result(2 * table.truth[:, 0] - 1 + rng.normal(size=ROWS))
    assert estimate_of(table, found, PLANS) == estimate_of(table, found)


@pytest.mark.parametrize("luck", [-2.0, -0.6, 0.4])
def test_on_noise_in_few_groups_the_interval_includes_guessing(luck):
    rng = np.random.default_rng(0)
    subject, labels = np.repeat(np.arange(20), 20), np.arange(20) % 2
    own = rng.normal(size=20)
    own -= np.array([own[labels == label].mean() for label in (0, 1)])[labels]
    margins = (own + 2 * luck * (labels - 0.5))[subject]
    found = estimate_of(noise(rng, labels[subject], subject), result(margins))
    assert abs(roc_auc_score(labels[subject], margins) - 0.5) > 0.2
    assert found.low <= 0.5 <= found.high


@pytest.mark.parametrize("trend", [0, 10])
def test_the_estimate_allows_for_a_trend_that_trees_cannot_follow(trend):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"day": np.arange(1200), "x": rng.normal(size=1200)})
    frame["y"] = 2 * frame.x + trend * frame.day / 900 + rng.normal(size=1200)
    run = solve(frame[:900], "y", time="day", budget=0, progress="off")
    later = np.sqrt(np.mean((run.model.predict(frame[900:]) - frame.y[900:]) ** 2))
    assert run.estimate.low < later < run.estimate.high
    assert run.estimate.value == pytest.approx(later, rel=0.2)
    assert (later > 1.4 * run.leaderboard["score"].min()) == bool(trend)
    snapshot = run.snapshot()
    shown = blend_panel(snapshot.table, snapshot.blend).text
    assert ("worsens as it ages" in shown, "not clearly better" in shown) == (bool(trend), False)


def recent_level_model(rows):
    """A ridge regression that, like trees, carries the last level that it saw into the future."""
    cuts = np.quantile(rows.day, np.arange(0.1, 0.95, 0.1))

    def terms(new):
        later = new.day.to_numpy()[:, None] > cuts
        slopes = later[:, 2::3] * new[["x0"]].to_numpy()
        return np.column_stack([np.ones(len(new)), new.x0, np.sin(2 * new.x1), later, slopes])

    A = terms(rows)
    weights = np.linalg.solve(A.T @ A + 3 * np.eye(A.shape[1]), A.T @ rows.y.to_numpy())
    return lambda new: (terms(new) @ weights)[:, None]


def foreseen_and_met(case):
    table = prepare(case.train, Task(("y",), "regression", "rmse", time=("day",), folds=4))
    frame, folds = table.frame, table.split.folds
    models = [recent_level_model(frame.iloc[train]) for train, _ in folds]
    fresh = [model(frame.iloc[valid]) for model, (_, valid) in zip(models, folds, strict=True)]
    stale = models[0](frame.iloc[table.split.rows])
    found = replace(result(np.zeros(1)), predictions=np.vstack(fresh), by_first_fold=stale)
    errors = recent_level_model(frame)(case.test)[:, 0] - case.test.y
    return estimate_of(table, found), np.sqrt(np.mean(errors**2))


@pytest.mark.parametrize(
    ("drift", "widest"),
    [({}, 0.4), ({"wander": 1.5}, 1), ({"trend": 3, "growth": 2}, 2), ({"growth": -1}, 1.5)],
)
def test_the_interval_holds_on_later_rows_under_drift(drift, widest):
    runs = [foreseen_and_met(over_time(np.random.default_rng(n), **drift)) for n in range(20)]
    assert sum(found.low <= met <= found.high for found, met in runs) >= 17
    assert np.median([(found.high - found.low) / met for found, met in runs]) < widest


def test_copies_that_stay_in_one_fold_count_once():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"y": rng.integers(2, size=100), "x": rng.normal(size=100)})
    widths = []
    for rows in (frame, pd.concat([frame] * 9)):
        table = prepare(rows, Task(("y",), "binary", "roc_auc", group_duplicates=True))
        found = estimate_of(table, result((rows.x + 2 * rows.y).to_numpy()))
        widths.append(found.high - found.low)
    assert widths[1] == pytest.approx(widths[0], rel=0.3)


def test_a_run_counts_overwritten_plans_against_an_ensemble_that_holds_one(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=ROWS)})
    frame["y"] = frame.x + 1.7 * rng.normal(size=ROWS) > 0
    run = solve(frame, "y", budget=0, folds=2, progress="off", workdir=tmp_path)
    source = "from sklearn.linear_model import LogisticRegression\nstep = LogisticRegression(C={})"
    run.plan("model/mine", source.format(1))
    run.ensemble("preprocess/base > model/mine")
    assert run.estimate.low > 0.6
    for strength in range(PLANS, 0, -1):
        run.define("model/mine", source.format(strength))
    assert run.estimate.low == load(tmp_path).estimate.low == 0.5
