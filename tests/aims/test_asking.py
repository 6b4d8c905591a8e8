"""Objectives and constraints as flags, words and lines of the task cell."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

from jupyter_dsagent import DSAgentError
from jupyter_dsagent.intake.aims import asked
from jupyter_dsagent.intake.understanding import understand
from jupyter_dsagent.settings import Options
from jupyter_dsagent.tables.competition import load_data
from jupyter_dsagent.task.cell import task_from_cell, task_to_cell
from jupyter_dsagent.task.order import class_order
from jupyter_dsagent.task.table import prepare

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "claims": rng.poisson(1, 120),
        "cost": rng.gamma(2, 50, 120),
        "grade": rng.choice(["tin", "silver", "gold"], 120),
        "exposure": rng.uniform(0.1, 1, 120).round(1),
        "income": rng.normal(size=120).round(1),
        "debt": rng.normal(size=120).round(1),
        "bad": rng.integers(2, size=120),
    }
)
COLUMNS = ["exposure", "years", "income", "debt", "loan_amount", "price drop", "p90"]


def understood(target, words="", frame=FRAME, **options):
    return understand(load_data(frame), (target,), words, Options(**options))


@pytest.mark.parametrize(
    ("words", "wanted"),
    [
        ("Poisson, with exposure as the offset.", {"exposure": "exposure"}),
        ("Use years as the exposure.", {"exposure": "years"}),
        ("The exposure is years.", {"exposure": "years"}),
        ("Claims per unit of years.", {"exposure": "years"}),
        ("Tweedie loss and offset years.", {"exposure": "years"}),
        ("You should drop if income is missing.", {}),
        ("Do not use years as an offset.", {}),
        ("Predict the 90th percentile of cost.", {"quantile": 0.9}),
        ("Quantile regression at 0.25.", {"quantile": 0.25}),
        ("I want the 0.95 quantile.", {"quantile": 0.95}),
        ("Clip income at the 99th percentile.", {}),
        ("Predict p90.", {}),
        ("One prediction must take under 5 ms.", {"latency": 5.0}),
        ("The classes are ordered.", {"kind": "ordinal"}),
        ("Use ordinal encoding.", {}),
        ("Increasing in debt and loan amount.", {"increasing": ("debt", "loan_amount")}),
        ("The risk must never fall as debt rises.", {"increasing": ("debt",)}),
        ("The risk must not rise when debt falls.", {"increasing": ("debt",)}),
        ("A higher income must never raise the risk.", {"decreasing": ("income",)}),
        ("It is non-increasing in income.", {"decreasing": ("income",)}),
        ("Sales must rise with price drop.", {"increasing": ("price drop",)}),
        ("Defaults rise with debt.", {}),
        (
            "Risk must increase with debt and decrease with income.",
            {"increasing": ("debt",), "decreasing": ("income",)},
        ),
        (
            "It must never fall with debt, or rise with income.",
            {"increasing": ("debt",), "decreasing": ("income",)},
        ),
    ],
)
def test_words_ask_for_options(words, wanted):
    assert asked(words, COLUMNS) == wanted


@pytest.mark.parametrize(
    ("target", "words", "options", "wanted"),
    [
        ("claims", "Poisson, with exposure as the offset.", {}, {"metric": "poisson_deviance"}),
        ("claims", "", {"exposure": "exposure"}, {"metric": "poisson_deviance"}),
        ("bad", "", {"exposure": "exposure"}, {"kind": "regression"}),
        ("cost", "Gamma.", {}, {"metric": "gamma_deviance"}),
        ("cost", "Tweedie with power 1.3.", {}, {"metric": "tweedie_deviance", "power": 1.3}),
        ("claims", "", {"metric": "neg_mean_poisson_deviance"}, {"metric": "poisson_deviance"}),
        ("cost", "", {"metric": partial(sk.mean_tweedie_deviance, power=1.2)}, {"power": 1.2}),
        (
            "cost",
            "",
            {"metric": sk.make_scorer(sk.mean_pinball_loss, alpha=0.9, greater_is_better=False)},
            {"metric": "pinball", "quantile": 0.9},
        ),
        ("claims", "", {"metric": "qwk"}, {"kind": "ordinal"}),
        ("grade", "Ordinal: tin < silver < gold.", {}, {"order": ("tin", "silver", "gold")}),
        ("grade", "", {"order": "tin,silver,gold"}, {"metric": "quadratic_kappa"}),
        ("bad", "Risk must not fall as debt grows.", {"latency": 5}, {"increasing": ("debt",)}),
    ],
)
def test_task_holds_what_was_asked_and_survives_its_cell(target, words, options, wanted):
    found = understood(target, words, **options)
    assert {name: getattr(found.task, name) for name in wanted} == wanted
    assert task_from_cell(task_to_cell(found.task)) == found.task
    assert not [each for each in found.findings if each.kind == "instruction"]


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("claims", {"metric": "gamma_deviance"}, "Use tweedie_deviance"),
        ("income", {"metric": "poisson_deviance"}, "negative in"),
        ("claims", {"exposure": "bad"}, "empty, 0 or negative"),
        ("claims", {"exposure": "grade"}, "not a number"),
        ("claims", {"exposure": "exposure", "weight": "exposure"}, "one role"),
        ("bad", {"exposure": "exposure", "metric": "roc_auc"}, "applies to a regression"),
        ("cost", {"quantile": 90}, "between 0 and 1"),
        ("cost", {"quantile": 0.9, "metric": "rmse"}, "does not score a quantile"),
        ("grade", {"kind": "ordinal"}, "no evident order"),
        ("grade", {"order": ["tin", "gold"]}, "lacks 'silver'"),
        ("grade", {"increasing": "debt"}, "several classes"),
        ("bad", {"increasing": "grade"}, "holds no numbers"),
        ("bad", {"increasing": "debt", "decreasing": "debt"}, "both increasing"),
        ("bad", {"increasing": "debt", "ignore": "debt"}, "do not receive"),
        ("bad", {"increasing": "dept"}, "Did you mean 'debt'"),
    ],
)
def test_what_cannot_be_is_refused(target, options, message):
    with pytest.raises(DSAgentError, match=message):
        understood(target, **options)


@pytest.mark.parametrize(
    ("order", "given"),
    [
        (("low", "medium", "high"), ()),
        (("2 stars", "9 stars", "10 stars"), ()),
        ((3, 2, 1), ("3", "2", "1")),
    ],
)
def test_order_of_classes(order, given):
    assert class_order(pd.Series(sorted(order)), given) == order


@pytest.mark.parametrize(
    ("options", "reference"),
    [
        ({"metric": "poisson_deviance"}, sk.mean_poisson_deviance),
        ({"metric": "gamma_deviance"}, sk.mean_gamma_deviance),
        ({"power": 1.3}, partial(sk.mean_tweedie_deviance, power=1.3)),
        ({"quantile": 0.8}, partial(sk.mean_pinball_loss, alpha=0.8)),
    ],
)
def test_metrics_agree_with_scikit_learn(options, reference):
    table = prepare(FRAME, understood("cost", **options).task)
    guess, weights = table.truth[::-1], FRAME["exposure"].to_numpy()
    wanted = reference(table.truth[:, 0], guess[:, 0], sample_weight=weights)
    assert table.metric.score(table.truth, guess, weights) == pytest.approx(wanted)
    assert np.average(table.metric.losses(table.truth, guess), weights=weights) == pytest.approx(
        wanted
    )


def test_an_offset_is_neither_a_second_target_nor_a_leak():
    frame = FRAME.assign(exposure=FRAME["cost"], claims=FRAME["cost"].round()).drop(columns="cost")
    words = "Predict claims, with log(exposure) as offset."
    found = understand(load_data(frame), (), words, Options())
    assert (found.task.target, found.task.exposure) == (("claims",), "exposure")
    assert "leak" not in {each.kind for each in found.findings}


def test_kappa_on_labels_with_no_evident_order_runs_and_names_the_order():
    understood = understand(load_data(FRAME), ["grade"], "", Options.of(metric="quadratic_kappa"))
    [said] = [finding.message for finding in understood.findings if finding.kind == "labels"]
    assert understood.task.kind == "multiclass"
    assert "'gold', 'silver'" in said and "--order" in said
