"""Objectives and constraints hold from `solve` to the model, its refit and its export."""

import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk
from sklearn.base import clone

from jupyter_dsagent import load, solve
from jupyter_dsagent.runtime.batching import Job, predict_all

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(2500, 3)).round(2), columns=["debt", "income", "age"])
X["years"] = rng.uniform(0.1, 3, len(X)).round(2)
SIGNAL = 0.7 * X["debt"] - 0.5 * X["income"] + 0.4 * np.sin(3 * X["debt"])
TRAIN, NEW = slice(0, 1000), slice(1000, None)
GRADES = ["tin", "bronze", "silver", "gold"]
FREE_MODEL = "from lightgbm import LGBMRegressor\nstep = LGBMRegressor(n_estimators=30, verbose=-1)"


def quick(y, words=None, **options):
    return solve(X.assign(y=y)[TRAIN], "y", words, budget=0, folds=3, repeats=1, **options)


def sweep(predict, column):
    rows = X[NEW].head(50)
    values = np.linspace(-5, 5, 41)
    return predict(pd.concat([rows.assign(**{column: v}) for v in values])).reshape(41, -1)


@pytest.fixture(scope="module")
def claims(tmp_path_factory):
    y = pd.Series(np.random.default_rng(1).poisson(X["years"] * np.exp(SIGNAL) / 2))
    words = "Poisson, with years as the offset. Claims must never fall as debt rises."
    folder = tmp_path_factory.mktemp("claims")
    return quick(y, words, decreasing="income", workdir=folder), y, folder


def test_counts_are_in_proportion_to_the_exposure(claims):
    run, y, folder = claims
    rows = X[NEW]
    for model in (run.model, load(folder).model, clone(run.model).fit(X[TRAIN], y[TRAIN])):
        predicted = model.predict(rows)
        np.testing.assert_allclose(predicted, run.model.predict(rows), rtol=1e-6)
        np.testing.assert_allclose(
            model.predict(rows.assign(years=2 * rows["years"])), 2 * predicted
        )
    assert predicted.sum() == pytest.approx(y[NEW].sum(), rel=0.1)
    assert sk.mean_poisson_deviance(y[NEW], predicted) == pytest.approx(run.estimate.value, rel=0.1)
    with pytest.raises(ValueError, match="'years' is empty or negative in 1 row"):
        run.model.predict(rows.head(1).assign(years=np.nan))


def test_an_exposure_in_another_unit_is_named(claims):
    with pytest.warns(UserWarning, match="'years' holds numbers such as 365"):
        claims[0].model.predict(X[NEW].assign(years=365))


def test_the_export_keeps_the_exposure(claims, tmp_path):
    run = claims[0]
    folder = run.export(tmp_path / "export")
    X[NEW].to_csv(tmp_path / "rows.csv", index=False)
    command = [sys.executable, folder / "predict.py", tmp_path / "rows.csv", tmp_path / "out.csv"]
    subprocess.run(command, check=True)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out.csv")["y"], run.model.predict(X[NEW]))


def test_no_row_moves_against_a_constraint(claims):
    model = claims[0].model
    rises, falls = (np.diff(sweep(model.predict, name), axis=0) for name in ("debt", "income"))
    assert rises.min() >= 0 >= falls.max()
    assert rises.max() > 0 > falls.min()


@pytest.mark.parametrize(
    ("name", "source", "cause"),
    [
        ("model/mine", FREE_MODEL, "breaks the constraint that the prediction never falls"),
        ("features/mine", "def step(X):\n    return X.assign(r=X['debt'] * X['age'])", "debt"),
    ],
)
def test_a_users_plan_that_breaks_a_constraint_fails(claims, name, source, cause):
    [row] = claims[0].plan(name, source).itertuples()
    assert row.status == "failed"
    assert cause in row.failure


def test_a_quantile_covers_its_share(tmp_path):
    y = SIGNAL + np.random.default_rng(1).normal(0, 0.5 + X["years"] / 3)
    run = quick(y, quantile=0.9)
    predicted = run.model.predict(X[NEW])
    assert "the 0.9 quantile of y" in run.report(tmp_path / "report.md").read_text("utf-8")
    assert 0.87 <= np.mean(y[NEW] <= predicted) <= 0.93
    assert run.estimate.low < sk.mean_pinball_loss(y[NEW], predicted, alpha=0.9) < run.estimate.high


def test_ordered_classes_get_cut_points_and_chances():
    codes = np.searchsorted([-1.5, 0, 1.5], SIGNAL + np.random.default_rng(1).normal(size=len(X)))
    y = np.array(GRADES)[codes]
    run = quick(y, order=GRADES, increasing="debt")
    model = run.model

    def kappa(labels):
        return sk.cohen_kappa_score(y[NEW], labels, labels=GRADES, weights="quadratic")

    chances = model.predict_proba(X[NEW])
    assert kappa(model.predict(X[NEW])) > kappa(model.classes_[chances.argmax(axis=1)]) + 0.02
    assert kappa(model.predict(X[NEW])) == pytest.approx(run.estimate.value, abs=0.05)
    assert sk.log_loss(y[NEW], chances) < 0.9 * sk.log_loss(y[NEW], 0 * chances + chances.mean(0))
    assert run.leaderboard["score"][0] == pytest.approx(run.fit().blend.score)
    steps = sweep(lambda rows: pd.Index(GRADES).get_indexer(model.predict(rows)), "debt")
    assert np.diff(steps, axis=0).min() == 0


def test_the_cost_of_constraints_is_measured(claims):
    [finding] = [each for each in load(claims[2]).findings if each.kind == "constraints"]
    assert "of poisson_deviance (90% interval" in finding.message
    wrong_way = quick(SIGNAL, decreasing="debt")
    assert any("check the direction" in each.message for each in wrong_way.findings)


def test_a_scorecard_is_priced_and_can_be_the_model():
    y = SIGNAL + np.random.default_rng(1).logistic(size=len(X)) / 2 > 0
    run = quick(y, increasing="debt")
    page, score = run.simple(), run.fit().blend.score
    prices = page.prices.set_index("model")
    assert list(prices.index) == ["model/sparse", "model/scorecard", "model/curves"]
    np.testing.assert_allclose(prices["lost"], score - prices["score"])
    assert ((prices["low"] < prices["lost"]) & (prices["lost"] < prices["high"])).all()
    card = page.terms[page.terms["model"] == "model/scorecard"]
    assert (card["effect"] % 1 == 0).all()
    points = card["effect"].iloc[0] + sum(
        term.effect * X[NEW][term.column].between(term.low, term.high, "right")
        for term in card.dropna().itertuples()
    )
    model = run.ensemble("preprocess/base > model/scorecard\nfit: once")
    for each in (model, clone(model).fit(X[TRAIN], y[TRAIN])):
        np.testing.assert_allclose(each.predict_proba(X[NEW])[:, 1], 1 / (1 + 2 ** (-points / 20)))


def test_simple_models_are_measured_before_an_ensemble_cell_that_names_one():
    run = quick(SIGNAL)
    run._evaluator.state.typed_ensemble = "preprocess/base > model/sparse"
    assert run.simple().prices.set_index("model").loc["model/sparse", "lost"] == 0


@pytest.fixture(scope="module")
def loans():
    """Risk steps up after a date, and amounts are written as text."""
    days = pd.Timestamp("2021-03-01") + pd.to_timedelta(X.index % 4, "D")
    frame = pd.DataFrame({"opened": days, "amount": (X["debt"] + 9).map("${:.2f}".format)})
    frame = frame.assign(sex=X["age"] > 0, bad=3 * (days > "2021-03-02") + SIGNAL > 1.5)[TRAIN]
    return solve(frame, "bad", protected="sex", budget=0, folds=2, repeats=1), frame


def test_terms_on_dates_are_written_as_dates(loans):
    terms = loans[0].simple().terms
    assert set(terms["column"].dropna()) == {"opened", "amount"}
    values = terms[terms["column"] == "opened"].groupby("model")["value"].agg(" | ".join)
    assert "up to 2021-03-02 | after 2021-03-02" in values["model/scorecard"]
    assert "per year after 2021-03-02" in values["model/sparse"]


def test_a_plan_that_asks_for_a_protected_column_is_told_why_it_is_absent(loans):
    source = "def step(X):\n    return X.assign(woman=X['sex'])"
    [row] = loans[0].plan("features/mine", source).itertuples()
    assert "No plan receives 'sex', which the task has under `protected`" in row.failure


def test_a_server_refuses_text_that_it_would_take_for_a_gap(loans):
    run, frame = loans
    amounts = ["$9.10", "lots", "€9.10", None]
    jobs = [Job(partial(frame.head(1).assign, amount=amount)) for amount in amounts]
    predict_all(run.model, jobs, may_join=True)
    assert [job.error is None for job in jobs] == [True, False, False, True]
    assert "'lots'" in str(jobs[1].error)


def test_a_mark_for_unknown_keeps_its_place_in_a_constrained_column():
    frame = X.assign(y=SIGNAL, debt=(X["debt"] + 5).mask(X.index % 20 == 0, -999))[TRAIN]
    run = solve(frame, "y", increasing="debt", budget=0, folds=2, repeats=1)
    at_mark, lowest = (run.model.predict(X[NEW].assign(debt=value)) for value in (-999, 0))
    assert (at_mark <= lowest).all()
    assert any("-999 is read as a real value" in each.message for each in run.findings)
