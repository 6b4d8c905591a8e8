"""What analysis code prints is judged by where it came from, and never by how it looks."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from jupyter_dsagent.llm.provenance.aggregates import Origin
from jupyter_dsagent.llm.provenance.watching import Watcher

RANDOM, ROWS = np.random.default_rng(0), 120
FRAME = pd.DataFrame(
    {
        "id": np.arange(ROWS),
        "sex": ["f", "m"] * (ROWS // 2),
        "town": ["Leeds"] * 60 + ["York"] * 59 + ["Ely"],
        "age": RANDOM.uniform(1, 80, ROWS).round(1),
        "size": RANDOM.integers(1, 4, ROWS),
        "y": RANDOM.integers(0, 2, ROWS),
        "day": pd.date_range("2020-01-01", periods=ROWS),
    }
)


def printed(*steps):
    watcher = Watcher(
        {"df": FRAME.copy(), "pd": pd, "np": np, "stats": stats, "display": [].append}
    )
    for step in steps:
        watcher.run(step)
    assert watcher.printed
    return watcher.printed


@pytest.mark.parametrize(
    "code",
    [
        'print(df.loc[df["age"].idxmax()])',
        "df.iloc[1]",
        "a, b = 1, df.iloc[1]\na, b = b, a\nprint(a)",
        "display(df.head())",
        "print(df.head(2).to_string(index=False))",
        'print(df.to_dict("records"))',
        'df.sort_values("age").reset_index(drop=True).T',
        'row = df.iloc[3]\nprint(f"{row.sex} aged {row.age:.0f}")',
        "for row in df.itertuples():\n    print(row.size)",
        "for _, row in df.iterrows():\n    print(row.y)",
        'for pair in df.groupby("sex"):\n    print(pair)',
        'for name, rows in df.groupby("id"):\n    print(name)',
        'df.groupby("id")["age"].mean()',
        'df.groupby("town")["age"].mean()',
        'df.groupby("sex").first()',
        'df.groupby("sex").agg(a=("age", "mean"), b=("age", "first"))',
        'df.groupby("sex")["age"].agg(list)',
        'df.groupby("sex")["age"].apply(lambda s: s.iloc[0])',
        'first = lambda s: s.iloc[0]\ndf.groupby("sex")["age"].agg(first)',
        'df.groupby("sex")["age"].transform("mean")',
        'df.groupby(["id", "sex", "y"]).size()',
        "df.value_counts()",
        'df["age"].unique()',
        "df.head(1).describe()",
        'df[df["id"] == 7]["y"].value_counts()',
        'df[["age", "y"]].sum(axis=1)',
        'np.mean(df[["age", "y"]].to_numpy(), axis=1)',
        'df["age"].rolling(1).mean()',
        'df["town"].sum()',
        "max(list(df.itertuples()))",
        'pd.crosstab(df["id"], df["y"])',
        'df.pivot_table("age", "id")',
        "found = []\nfor i in range(2):\n    print(found)\n    found.append(df.iloc[i])",
        'kept = {}\nkept["a"] = df.iloc[0]\nkept',
        'if df["y"].iloc[0]:\n    print("yes")\nelse:\n    print("no")',
        "def mean(frame):\n    return frame.iloc[0]\nprint(mean(df))",
        "def show(row):\n    print(row)\nshow(df.iloc[0])",
        "kept = []\ndef keep(row):\n    kept.append(row)\nkeep(df.iloc[0])\nprint(kept)",
        "out = []\ndef keep(into, row):\n    into.append(row)\nkeep(out, df.iloc[0])\nprint(out)",
        "row = 1\ndef late():\n    return row\nrow = df.iloc[0]\nprint(late())",
        "try:\n    raise ValueError(df.iloc[0])\nexcept ValueError as error:\n    print(error)",
    ],
)
def test_rows_are_known_in_any_layout(code):
    assert all(each.origin >= Origin.FEW for each in printed(code))


@pytest.mark.parametrize(
    "code",
    [
        'means = df.groupby("sex")["y"].mean()\nprint(means.round(2).to_dict())',
        'table = df.groupby("sex", as_index=False)["y"].sum()\ntable.iloc[0]',
        'df.groupby("sex").agg(rate=("y", "mean"), n=("y", "size")).reset_index()',
        'df.groupby("sex")["age"].agg(["mean", np.std, lambda s: (s > 30).mean()])',
        'df.groupby("sex")["y"].value_counts(normalize=True)',
        'df.set_index("day").resample("30D")["y"].mean()',
        'print(len(df), df.shape, df.dtypes, df["town"].nunique(), df.isna().sum())',
        'df["town"].value_counts(normalize=True).map(lambda share: f"{share:.0%}")',
        'df[["age", "y"]].corr()',
        'table = pd.crosstab(df["sex"], df["y"])\nprint(table, stats.chi2_contingency(table))',
        'df.pivot_table("age", index="sex", columns="y")',
        'a, b = (df["age"][df["y"] == y] for y in (0, 1))\nprint(stats.ttest_ind(a, b))',
        'for sex, rows in df.groupby("sex"):\n    print(sex, rows["age"].mean())',
        '{name: df[name].mean() for name in df.select_dtypes("number")}',
        't = df.groupby("sex")["y"]\nt = t.mean()\nt.sort_values()',
        'for label, rows in [("old", df["age"] > 40), ("young", df["age"] <= 40)]:\n'
        '    print(label, df["y"][rows].mean())',
        "from sklearn.linear_model import Ridge\n"
        'model = Ridge().fit(df[["age"]], df["y"])\n'
        'print(model.coef_, model.score(df[["age"]], df["y"]))',
    ],
)
def test_summaries_of_many_rows_are_known_under_any_name(code):
    assert {each.origin for each in printed(code)} == {Origin.SUMMARY}


def test_each_print_has_its_own_origin_and_names_keep_theirs_between_steps():
    first = 'means, oldest = df.groupby("sex")["y"].mean(), None\noldest = df.nlargest(1, "age")'
    found = printed(first, 'print(means.size)\nprint(oldest)\nprint("top", df["age"].max())')
    assert [(each.line, each.origin) for each in found] == [
        (1, Origin.SUMMARY),
        (2, Origin.ROWS),
        (3, Origin.EXTREME),
    ]
    assert found[2].text == f"top {FRAME['age'].max()}\n"


def test_a_step_that_fails_clears_no_name():
    watcher = Watcher({"df": FRAME})
    watcher.run("x = df.iloc[0]")
    with pytest.raises(ZeroDivisionError):
        watcher.run("x = 1 / 0")
    watcher.run("x")
    assert watcher.printed[0].origin == Origin.ROWS
