"""Pages on a table with long names, codes, weights and an id."""

import re

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent import DSAgentError
from jupyter_dsagent.cli import main

OFFICES = [f"Northern Regional Sales Office - {town}" for town in ("Hull", "Leeds", "York")]
FIRST, SECOND = (f"Average customer spend per visit in the {n} half" for n in ("first", "second"))
SPLIT = (
    '"""Add the sum of both halves."""\ndef step(X):\n    return X.assign(both=X.iloc[:, 1] * 2)'
)


def shops(rows=600):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"Id": np.arange(rows) + 1, FIRST: rng.normal(size=rows)})
    frame[SECOND], frame["office"] = rng.normal(size=rows), rng.choice(OFFICES, rows)
    frame["outlet"] = rng.choice(np.arange(101, 131), rows)
    frame["period"] = rng.choice(np.arange(202401, 202413), rows).astype(float)
    frame["latitude"] = rng.choice([51.5071, 51.5072, 51.5074], rows)
    frame["rent"], frame["w"] = rng.choice([3320.75, 1210.5], rows), rng.choice([1, 4], rows)
    lift = frame["office"].map(dict(zip(OFFICES, (0, 10, 20), strict=True)))
    return frame.assign(sales=lift + 4 * frame[FIRST] - 3 * frame[SECOND] + rng.normal(size=rows))


@pytest.fixture(scope="module")
def run(linear):
    return linear(shops(), "sales", weight="w", holdout=0.05)


def test_explore_finds_long_levels_and_shows_whole_numbers(run, chart_texts):
    page = run.explore()
    assert re.search(r"explained\noffice ", page.text)
    curves = chart_texts(page.html.partition("<h3>The table")[0])[1]
    assert all(word in curves for word in ("Hull", "Leeds", "York", "first", "second"))
    assert "3320.75" in page.html and "3.32e+03" not in page.html


def test_explore_takes_the_flags_that_it_advises(tmp_path, capsys):
    shops(100).to_csv(file := str(tmp_path / "a.csv"), index=False)
    assert not main(["explore", file, "--target", "sales", "--keep", "Id", "--group", "outlet"])
    assert "Models receive it" in capsys.readouterr().out


@pytest.mark.parametrize("column", ["office", "outlet", "period", "latitude"])
def test_each_value_is_a_group_with_its_own_name(run, column, chart_texts):
    page, counts = run.explain(by=column), shops()[column].value_counts()
    for value in counts.index:
        assert re.search(rf"\n{str(value).removesuffix('.0')} +\d+ ", page.text)
    assert "mean actual" in chart_texts(page.html)[0]
    assert "weighted by w" in page.text


def test_a_row_is_found_and_shown_by_its_id(run):
    text = run.explain(row="523").text
    assert "Why Id 523 (row 522)" in text and f"truth is {shops()['sales'][522]:.5g}" in text
    assert "Why Id 524 (row 523)" in run.explain(row="index=523").text
    assert "Why Id 1 (row 0)" in run.explain(row=0).text
    with pytest.raises(DSAgentError, match=r"Give its Id, such as 1\."):
        run.explain(row=9999)
    with pytest.raises(DSAgentError, match="is held out"):
        run.explain(row=run.snapshot().table.holdout["Id"].iloc[0])
    worst = re.search(r"\nId +actual.*\n(\d+) +(\S+)", run.explain().text)
    assert float(worst[2]) == pytest.approx(shops()["sales"][int(worst[1]) - 1], rel=1e-4)


def test_the_report_names_columns_in_full_and_a_small_part_as_small(run, tmp_path):
    run.plan("features/both", SPLIT)
    path = "preprocess/base > {}model/plain"
    run.ensemble(f"0.97 * {path.format('')}\n0.03 * {path.format('features/both > ')}")
    summary = run.report(tmp_path / "r.md").read_text().partition("Technical account")[0]
    assert f"relies most on office, {FIRST} and {SECOND}." in summary
    assert re.search("when office is .*York, and .* when office is .*Hull", summary)
    assert "for a part of it that has 3.0% of the weight: Add the sum" in summary
    assert "weighted by w" in summary


def test_an_id_is_found_without_its_leading_zeros(linear):
    run = linear(shops(120).assign(Id=lambda frame: frame["Id"].map("{:05}".format)), "sales")
    assert "Why Id 00023 (row 22)" in run.explain(row=23).text


def test_an_ignored_id_still_names_its_row(linear):
    run = linear(shops(120).astype({"Id": "Int64"}), "sales", ignore="Id")
    assert "Why Id 23 (row 22)" in run.explain(row=23).text
