"""Costs, reasons, fairness and calibration, on loans whose structure is planted."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import binomtest
from sklearn.metrics import brier_score_loss

from jupyter_dsagent import DSAgentError, solve
from jupyter_dsagent.cli import main
from jupyter_dsagent.intake.protection import protected_in
from jupyter_dsagent.outputs.explaining import rates
from jupyter_dsagent.outputs.explaining.mistakes import Judged
from jupyter_dsagent.outputs.standings.blend_summary import beats_guessing

COSTS = "cost: fn=500, fp=50"
SLOPES = {"debt": 1.0, "income": -1.0, "late": 0.5}
TITLE = "def step(X):\n    return X.assign(title=X['name'].str[:2] == 'Mr')"
SURE = """\
from sklearn.linear_model import LogisticRegression
from skrub import tabular_pipeline

class Sure(LogisticRegression):
    def decision_function(self, X):
        return 3 * super().decision_function(X)

step = tabular_pipeline(Sure())
"""


def loans(rows=1200, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list(SLOPES))
    is_man = rng.random(rows) < 0.5
    frame["sex"], frame["income"] = np.where(is_man, "m", "f"), frame["income"] + 1.4 * is_man
    risk = expit(frame[list(SLOPES)] @ pd.Series(SLOPES) - 2)
    return frame.assign(outcome=np.where(rng.random(rows) < risk, "bad", "good"))


@pytest.fixture(scope="module")
def run(linear, tmp_path_factory):
    options = {"metric": "accuracy", "positive": "bad", "workdir": tmp_path_factory.mktemp("run")}
    return linear(loans(), "outcome", COSTS, protected="sex", **options)


@pytest.fixture(scope="module")
def snapshot(run):
    return run.snapshot()


@pytest.fixture(scope="module")
def report(run, tmp_path_factory):
    return run.report(tmp_path_factory.mktemp("report") / "r.md").read_text(encoding="utf-8")


def test_with_costs_the_report_judges_and_speaks_in_costs(snapshot, report):
    assert snapshot.blend.estimate.value < snapshot.blend.constant  # by accuracy, it is hopeless
    assert re.search(r"saves [\d,]+ per 1,000 rows, against flagging \w+ \(90% interval", report)
    assert not re.search("Do not rely|not clearly|guessing scores|wrong answers", report)
    assert re.search("It relies most on income and debt", report)
    assert "rounded" in report


def test_a_good_model_that_saves_nothing_is_not_recommended(linear):
    run = linear(loans(400), "outcome", "cost: fn=1, fp=900", positive="bad")
    snapshot = run.snapshot()
    assert run.estimate.low > 0.6 and not beats_guessing(snapshot.table, snapshot.blend)


def test_a_declined_row_gets_only_reasons_that_raised_its_risk(run):
    rows = loans(300, seed=1).drop(columns="sex")
    found = run.predict(rows, reasons=True)
    assert list(found.columns[2:5]) == ["reason_1", "reason_2", "reason_3"]
    effects = found.filter(like="_effect")
    declined = found["outcome"] == "bad"
    assert not (effects[declined] <= 0).any(axis=None) and not (effects[~declined] >= 0).any(
        axis=None
    )
    assert not (effects.abs().diff(axis=1) > 0).any(axis=None)
    pushes = (rows[list(SLOPES)] - loans()[list(SLOPES)].median()) * pd.Series(SLOPES)
    assert (found["reason_1_column"] == pushes.idxmax(axis=1))[declined].mean() > 0.85
    for label, row in found[declined].iterrows():
        assert row["reason_1_value"] == rows.loc[label, row["reason_1_column"]]
        assert row["reason_1"].startswith(f"{row['reason_1_column']} is ")


def test_an_effect_is_that_of_the_model_which_decided(run):
    row = loans(1, seed=1).assign(debt=3.0)
    typical = loans()["debt"].sort_values().iloc[[200, 600, 1000]]
    chances = run.model.predict_proba(pd.concat([row, *(row.assign(debt=v) for v in typical)]))[
        :, 0
    ]
    found = run.predict(row, reasons=True).iloc[0]
    assert found["reason_1_effect"] == pytest.approx(chances[0] - chances[1:].mean())


def test_against_names_the_outcome_that_all_reasons_lead_to(run):
    rows = loans(40, seed=1)
    for outcome, sign in (("bad", 1), ("good", -1)):
        effects = run.predict(rows, against=outcome).filter(like="_effect").stack().dropna()
        assert len(effects) > 30 and (sign * effects > 0).all()
    with pytest.raises(DSAgentError, match="Did you mean 'bad'"):
        run.predict(rows, against="Bad")


def test_a_protected_column_reaches_no_plan(run):
    assert run.task.protected == ("sex",)
    assert "sex" not in run.input("preprocess/base") and "sex" not in run.model.feature_names_in_


def test_rates_by_group_are_those_of_the_rows(run, snapshot):
    frame, text = loans(), run.explain(by="sex").text
    frame["flag"] = snapshot.blend.predictions[:, 0] > snapshot.blend.decision.thresholds[0]
    for sex, rows in frame.groupby("sex"):
        is_bad, cells = rows["outcome"] == "bad", []
        for holds in (rows["flag"], rows["flag"][is_bad], rows["flag"][~is_bad], is_bad):
            low, high = binomtest(holds.sum(), len(holds)).proportion_ci(0.9, "wilson")
            cells.append(re.escape(f"{holds.mean():.1%} ({100 * low:.1f}–{100 * high:.1f})"))
        assert re.search(rf"\n{sex} +{' +'.join(cells)}", text)
    assert re.search(r"selection rate runs from .* \(m\) to .* \(f\), a ratio of 0\.\d\d", text)
    assert re.search(r"explained\nincome +[23]\d%", text) and "\ndebt" not in text


def test_rows_that_err_together_widen_an_interval(snapshot):
    judged = Judged.of(snapshot)
    holds, everyone = judged.rows.blocks % 2, np.ones(len(judged.chosen), dtype=bool)
    alone = rates.rate(judged, holds, everyone)
    together = rates.rate(Judged(**vars(judged) | {"is_clustered": True}), holds, everyone)
    assert together.high - together.low > 4 * (alone.high - alone.low)


def test_the_report_and_the_card_hold_fairness_and_calibration(run, snapshot, report, tmp_path):
    brier = brier_score_loss(snapshot.table.truth[:, 0], snapshot.blend.predictions[:, 0])
    card = (run.export(tmp_path) / "README.md").read_text(encoding="utf-8")
    for text in (report, card):
        assert f"the chances, is {brier:.3g}." in text and "![Reliability plot" in text
        assert "false positive rate" in text and "| income |" in text
    assert all((tmp_path / link).is_file() for link in re.findall(r"!\[.*\]\((.*)\)", card))
    assert "sex is protected" in report.partition("Technical account")[0]


def test_compare_shows_threshold_cost_and_difference(run, snapshot, linear, tmp_path, capsys):
    other = linear(loans(), "outcome", metric="accuracy", positive="bad", workdir=tmp_path)
    table = run.compare(other)
    assert table["threshold"][0] == snapshot.blend.decision.thresholds[0]
    assert table["cost_per_1000"][0] == snapshot.blend.outcome.cost(snapshot.blend.spec.cost)
    gap = other.snapshot().blend.score - snapshot.blend.score
    assert table["difference"][1] == pytest.approx(gap)
    assert not main(["compare", str(snapshot.options.workdir), str(tmp_path)])
    assert re.search(r"fn=500, fp=50 .*\n.*± .* \(better\)", capsys.readouterr().out)


def test_the_command_writes_reasons_against_a_row(snapshot, tmp_path):
    loans(5, seed=1).to_csv(rows := str(tmp_path / "new.csv"), index=False)
    out = str(tmp_path / "out.csv")
    assert not main(
        ["predict", str(snapshot.options.workdir), rows, "--against", "bad", "--out", out]
    )
    assert pd.read_csv(out)["reason_1_effect"].min() > 0


def test_calibrate_says_what_it_did_and_a_plan_can_make_a_stand_in(linear):
    frame = loans(600)
    frame["name"] = frame["sex"].map({"m": "Mr ", "f": "Ms "}) + frame.index.astype(str)
    words = "Sex is protected."
    run = linear(frame, "outcome", "calibrate: yes", description=words)
    assert re.search(r"explained\nname +100%", run.explain(by="sex").text)
    assert not [finding for finding in run.findings if finding.kind == "instruction"]
    assert "left the chances as they were" in run.explain().text
    run.plan("features/title", TITLE)
    run.plan("model/sure", SURE)
    run.ensemble("preprocess/base > features/title > model/sure\ncalibrate: yes")
    text = run.explain().text
    before, after = re.search(
        r"less extreme. The Brier score goes from (\S+) to (\S+)\.", text
    ).groups()
    assert float(after) < float(before)
    assert re.search(r"title \(made by a plan\) +100%", text)


def test_related_tables_are_named_in_reasons_and_as_stand_ins():
    frame = loans(200).drop(columns="outcome").rename_axis("customer").reset_index()
    counts = np.random.default_rng(0).poisson(np.where(frame["sex"] == "m", 8, 2))
    orders = pd.DataFrame({"customer": np.repeat(frame["customer"], counts), "amount": 5.0})
    related = {"tables": {"orders": orders}, "links": ["orders.customer -> main.customer"]}
    frame["many"] = counts > 4
    run = solve(frame, "many", protected="sex", budget=0, folds=2, repeats=1, **related)
    assert run.predict(frame[:1], reasons=True)["reason_1"][0].startswith("what orders holds for")
    assert re.search(r"explained\norders_\w+ \(made by a plan\)", run.explain(by="sex").text)


@pytest.mark.parametrize(
    ("words", "protected"),
    [
        ("Sex and race are protected.", ["sex", "race"]),
        ("Protected attributes: race, age", ["race", "age"]),
        ("Treat age as a sensitive attribute, and use income", ["age"]),
        ("It must not discriminate by sex or age", ["sex", "age"]),
        ("Predict it from income and report fairness across race", ["race"]),
        ("Protect sex, but keep age", ["sex"]),
        ("Income matters, and age is legally protected", ["age"]),
        ("Age is not protected", []),
        ("The outcome is sensitive to income", []),
        ("Protect against a fall in income", []),
    ],
)
def test_plain_words_protect_columns(words, protected):
    assert protected_in(words, ["sex", "race", "age", "income"]) == protected
