"""explore, explain and report, on tables whose structure is planted."""

import base64
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from jupyter_dsagent import DSAgentError, solve
from jupyter_dsagent.cli import main
from jupyter_dsagent.outputs.deploy.reasons import row_reasons
from jupyter_dsagent.outputs.explaining.explain import Analysis
from jupyter_dsagent.outputs.markup.page import Page
from tests.clocks import solve_unhurried

PLAN = "<b>plan</b> $a$ | 计划"
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="  # noqa: E501


def customers(rows=900):
    """Bills and the plan decide who leaves, except in the north, where it is a coin toss."""
    rng = np.random.default_rng(0)
    bill, plan = rng.uniform(10, 90, rows), rng.choice(["<i>basic", "_gold"], rows)
    region = rng.choice(["north", "east", "south", "west"], rows)
    odds = ((bill - 50) / 5 + np.where(plan == "_gold", -3, 3)) * (region != "north")
    return pd.DataFrame(
        {
            "bill": [f"${value:.2f}" for value in bill],
            PLAN: plan,
            "region": region,
            "noise": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows)),
            "joined": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 900, rows), "D"),
            "status": np.where(rng.random(rows) < expit(odds), "left", "stayed"),
        },
        index=[f"c{row}" for row in range(rows)],
    )


@pytest.fixture(scope="module")
def workdir(tmp_path_factory):
    return tmp_path_factory.mktemp("run")


@pytest.fixture(scope="module")
def run(workdir):
    return solve(
        customers(), "status", positive="left", cost="fn=9,fp=5", budget=0, workdir=workdir
    )


@pytest.fixture(scope="module")
def snapshot(run):
    return run.fit()


@pytest.fixture(scope="module")
def analysis(snapshot):
    return Analysis.of(snapshot)


@pytest.fixture(scope="module")
def report(run, tmp_path_factory):
    asked = {"question": "Who leaves?", "answer": "Big <payers>.", "images": [PIXEL]}
    run.state.put_note({"kind": "answer", **asked})
    return run.report(tmp_path_factory.mktemp("report") / "new folder" / "report.html")


def test_importance_finds_the_planted_columns_and_not_the_noise(analysis):
    importance = analysis.importance["importance"]
    assert list(importance.index[:2]) == ["bill", PLAN]
    # On training rows, a booster would seem to rely on the noise that it has memorised.
    assert abs(importance.get("noise", 0)) < 0.015 < 0.1 < importance["bill"]


def test_effects_have_the_planted_shape(analysis):
    bill, plan = analysis.effects[:2]
    assert 10 < bill.x[0] < 20 and 80 < bill.x[-1] < 90
    assert bill.y[-1, 0] - bill.y[0, 0] > 0.5
    assert list(plan.x) == ["<i>basic", "_gold"]


def test_the_unpredictable_segment_is_the_worst(analysis):
    assert (analysis.segments[0].column, analysis.segments[0].level) == ("region", "north")


def test_scores_by_a_column_are_those_of_its_rows(run, snapshot):
    north = (customers()["region"] == "north").to_numpy()
    score = roc_auc_score(snapshot.table.truth[north], snapshot.blend.predictions[north])
    assert re.search(rf"north +{north.sum()} +{score:.4f}", run.explain(by="region").text)


def test_a_row_is_explained_by_its_out_of_fold_prediction(run, snapshot):
    text = run.explain(row="c7").text
    assert f"status = left is {snapshot.blend.predictions[7, 0]:.1%}" in text
    assert customers().loc["c7", "bill"] in text


def test_reasons_name_the_value_and_its_direction(snapshot):
    rows = customers(2).assign(bill=["$88.00", "$12.00"], region="east")
    rows[PLAN] = ["_gold", "<i>basic"]
    first = row_reasons(snapshot, rows)["reason_1"]
    assert first["c0"].startswith("bill is $88.00 (+")
    assert first["c1"].startswith("bill is $12.00 (-")
    assert list(row_reasons(snapshot, rows[:0])) == list(row_reasons(snapshot, rows))


def test_mistakes_are_named(run, tmp_path):
    with pytest.raises(DSAgentError, match="Did you mean 'region'"):
        run.explain(by="regoin")
    with pytest.raises(DSAgentError, match="such as c0"):
        run.explain(row=7)
    with pytest.raises(DSAgentError, match=r"\.html or \.md"):
        run.report(tmp_path / "report.pdf")
    (tmp_path / "taken.html").mkdir()
    with pytest.raises(DSAgentError, match="Cannot write"):
        Page().save(tmp_path / "taken.html")


def test_the_report_opens_with_the_costs_and_holds_the_record(run, report):
    page = report.read_text(encoding="utf-8")
    summary, account = page.split("Technical account")
    nobody = 9 * 1000 * (customers()["status"] == "left").mean()
    assert (
        summary.index("Flag nobody") < summary.index(f"{nobody:,.0f}") < summary.index("How good")
    )
    assert "Big &lt;payers&gt;." in summary and PIXEL in summary
    assert f"{run.estimate.value:.4f}" in account
    assert all(f"<h4>{name}</h4>" in account for name in run.leaderboard["path"][0].split(" > "))


def test_the_report_is_one_file_in_which_text_stays_text(report):
    page = report.read_text(encoding="utf-8")
    assert not re.search(r"<[bi]>|<script|(src|href)=\"(?!data:)", page)
    charts = re.findall(r"svg\+xml;base64,([^\"]+)", page)
    texts = {text for c in charts for text in ElementTree.XML(base64.b64decode(c)).itertext()}
    assert {PLAN, "<i>basic", "_gold", "ROC", "Calibration", "Confusion matrix (rows)"} <= texts


def test_markdown_keeps_text_as_text(tmp_path):
    odd = ["<b>a|b</b>", "*c* _d_ e_f [g](h) $i$ &amp;", "# j", "- k", "12. l", "---"]
    page = Page().table(odd, [odd]).code("'''\n```\n'''")
    for text in odd:
        page.line(text)
    markdown = page.save(tmp_path / "page.md").read_text(encoding="utf-8")
    tree = ElementTree.XML(f"<a>{MarkdownIt().enable('table').render(markdown)}</a>")
    assert [cell.text for cell in tree.iter("td")] == [p.text for p in tree.iter("p")] == odd
    assert tree.find("pre/code").text == "'''\n```\n'''\n"


def test_the_terminal_writes_markdown_with_its_charts(run, workdir, tmp_path, capsys):
    file = tmp_path / "my report.md"
    assert not main(["report", str(workdir), str(file)])
    assert str(file) in capsys.readouterr().out
    links = re.findall(r"!\[.*\]\((.*)\)", file.read_text(encoding="utf-8"))
    assert len(links) >= 5
    assert all((tmp_path / link.replace("%20", " ")).stat().st_size for link in links)


def test_a_file_is_explored_without_a_run(tmp_path):
    frame = customers(300).drop(columns="joined")
    frame.assign(refund=frame["status"] == "left").to_csv(tmp_path / "a.csv", index=False)
    out = tmp_path / "a.html"
    assert not main(["explore", str(tmp_path / "a.csv"), "--target", "status", "--out", str(out)])
    ours, _, skrubs = out.read_text(encoding="utf-8").partition("<h3>The table")
    assert ours.index(">bill<") < ours.index("Findings") < ours.index("refund")
    assert "skrub" in skrubs


@pytest.mark.parametrize(
    ("target", "options", "title"),
    [
        pytest.param(["amount"], {"time": "joined", "holdout": 0.2}, "Residuals"),
        pytest.param(["size"], {"metric": "f1_macro"}, "Confusion", marks=pytest.mark.slow),
        pytest.param(["high", "low"], {}, "Calibration", marks=pytest.mark.slow),
        pytest.param(["amount", "twice"], {"metric": "mae"}, "Residuals", marks=pytest.mark.slow),
    ],
)
def test_every_kind_of_task_is_explained(target, options, title, tmp_path):
    frame = customers(400).drop(columns="status")
    amount = frame["bill"].str[1:].astype(float) + np.random.default_rng(1).normal(0, 15, 400)
    made = {"amount": amount, "twice": 2 * amount, "high": amount > 60, "low": amount < 30}
    made["size"] = pd.qcut(amount, 3, ["S", "M", "L"])
    run = solve(frame.assign(**{name: made[name] for name in target}), target, budget=0, **options)
    assert re.search(r"standard error\nbill ", run.explain().text)
    dearest = frame.nsmallest(200, "joined")["bill"].sort_values().index[-1]
    assert re.search(r"effect\nbill ", run.explain(row=dearest).text)
    assert "It relies most on bill" in run.report(tmp_path / "r.md").read_text(encoding="utf-8")
    assert any(title in file.read_text(encoding="utf-8") for file in tmp_path.rglob("*.svg"))


@pytest.mark.slow
def test_noise_is_reported_as_no_better_than_guessing(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 160))).assign(y=rng.integers(2, size=300))
    run = solve_unhurried(frame, "y", budget=600, alternatives=2, skip="tune")
    assert run.estimate.low <= 0.5 <= run.estimate.high
    assert "Do not rely on it" in run.report(tmp_path / "r.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_tiny_weighted_table_and_a_model_that_reads_nothing(tmp_path):
    frame = pd.DataFrame({"x": range(14), "tags": [[1], [2, 3]] * 7, "w": [0, *range(1, 14)]})
    run = solve(frame.assign(y=[True, False] * 7), "y", weight="w", budget=0)
    run.plan("model/guess", "from sklearn.dummy import DummyClassifier\nstep = DummyClassifier()")
    run.ensemble("preprocess/base > model/guess")
    assert "No column changes its predictions" in run.explain().text
    assert "Why row 3" in run.explain(row=3, by="tags").text
    assert "14 rows and 4 columns" in run.explore().text
    assert "Do not rely on it" in run.report(tmp_path / "r.md").read_text(encoding="utf-8")
