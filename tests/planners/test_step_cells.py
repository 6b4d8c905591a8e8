"""Each preprocess and feature recipe: its cell, run on awkward names, new rows and noise."""

import ast
import os
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent.planners.recipes.features.catalog import RECIPES as FEATURES
from jupyter_dsagent.planners.recipes.preprocess.catalog import RECIPES as PREPROCESS
from jupyter_dsagent.planners.recipes.recipe import Context
from jupyter_dsagent.planners.recipes.rendering import code_lines
from jupyter_dsagent.planners.recipes.selectors import LONGEST_LIST
from jupyter_dsagent.runtime.cells import Cell
from jupyter_dsagent.runtime.fitting import Rows, fit_step
from jupyter_dsagent.runtime.problem import Problem
from jupyter_dsagent.runtime.schema import Schema
from jupyter_dsagent.tables.profile import profile_table
from jupyter_dsagent.task.task import Task

GOLDEN = Path(__file__).with_name("golden_steps")
# The one that needs a download has a file of its own.
RECIPES = {r.name: r for r in [*PREPROCESS, *FEATURES] if r.name != "features/meaning"}
AWKWARD = '{} """ \' {{x}} \\\n é名 %s'
N = 600


def example(name):
    """Return inputs, a target that the recipe can explain, and settings of the task."""
    rng = np.random.default_rng(0)
    a, b, c = rng.uniform(1, 5, (3, N)).round(2)
    shop, effect = rng.integers(60, size=N), rng.normal(size=60)
    shops = [f"shop{chr(97 + s % 26)}{chr(97 + s // 26)}" for s in shop]
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(24_000, size=N), unit="h")
    deck, size = rng.integers(5, size=N), rng.integers(4, size=N)
    decks = np.array(list("ABCDE"))[deck]
    family = np.repeat(np.arange(200), np.tile([1, 2, 6], 67)[:200])[:N]
    family = rng.permutation(np.resize(family, N))
    words = rng.choice(["good", "bad", "very", "fit", "soft", "small", "the", "is"], (N, 8))
    amounts = rng.exponential(50, (3, N)).round() * (rng.random((3, N)) < 0.5)
    price = [f"${value * 1000:,.2f}" for value in a]
    answers = rng.choice(["Yes", "no", "YES"], N)
    cabins = [f"{d}/{n}/P" for d, n in zip(decks, (a * 100).astype(int), strict=True)]
    tickets = [f"{chr(65 + f % 26)}{chr(65 + f // 26)}" for f in family]
    pupil, exam = np.divmod(rng.permutation(N), 10)
    columns, y = {
        "base": ({"price": price, "member": answers, "day": day.strftime("%d/%m/%Y")}, a),
        "outliers": ({"area": np.r_[900.0, a[1:]], "price": price}, a),
        "missing": ({"age": np.where(b < 2, np.nan, a), "price": price}, a),
        "rare_levels": ({"shop": shops}, a),
        "parts": ({"cabin": cabins}, deck + a),
        "text": ({"review": [" ".join(row) for row in words]}, (words == "good").sum(axis=1)),
        "dates": ({"ordered": day, "shipped": day + pd.to_timedelta(deck, unit="D")}, a),
        "vectors": ({"spectrum": list(np.c_[a, b, c])}, a),
        "timeline": ({"day": day.sort_values()}, a),
        "coordinates": ({"latitude": 40 + a, "longitude": b}, np.sin(a + b)),
        "target_means": ({"shop": shops, "code": deck * 7}, effect[shop] + effect[deck]),
        "history": ({"shop": shops, "day": day}, effect[shop]),
        "series": ({"deck": decks, "depth": a}, np.sin(6 * a + 2 * deck)),
        "siblings": ({"pupil": pupil, "exam": exam}, effect[pupil] + exam / 5),
        "ratios": ({"debt": a, "income": b}, np.sin(6 * np.log(a / b))),
        "counts": ({"ticket": tickets}, np.bincount(family)[family]),
        "rows": (dict(zip(["food", "spa", "bar"], amounts, strict=True)), a),
        "neighbours": ({"a": a, "b": b, "c": c}, np.sin(2 * (a + b - c))),
        "group_means": ({"shop": shops, "price": a + 3 * effect[shop]}, a),
        "pairs": ({"deck": decks, "size": size}, effect[deck * 4 + size]),
        "cycles": ({"hour": day.hour.astype(int)}, a),
        "combinations": ({"a": a, "b": b, "c": c}, a + b + c),
        "select": ({"a": a, **{f"x{i}": rng.random(N) for i in range(30)}}, a),
    }[name.partition("/")[2]]
    return columns, y, {"time": ("day",)} if name == "features/history" else {}


def context_of(X, y, kind="regression", **settings):
    classes = (tuple(np.unique(y)),) if kind != "regression" else ()
    truth = np.asarray(y, dtype=float)[:, None]
    problem = Problem(("y",), kind, classes)
    task = Task(("y",), kind, "rmse", **settings)
    constant = np.full((len(X), problem.width), truth.mean() if problem.width == 1 else 1 / 3)
    return Context(X, profile_table(X), truth, problem, task, constant)


@cache
def written(name, spelling="{}", kind="regression"):
    columns, y, settings = example(name)
    frame = pd.DataFrame(columns).rename(columns=spelling.format)
    settings = {key: tuple(map(spelling.format, names)) for key, names in settings.items()}
    if kind == "multiclass":
        y = pd.qcut(pd.Series(y).rank(method="first"), 3, labels=False).to_numpy()
    context = context_of(Schema.of(frame).conform(frame), y, kind, **settings)
    return RECIPES[name].write(context), context


def fitted(name, source, context, y=None):
    y = context.truth[:, 0] if y is None else y
    y = y.astype(int) if context.problem.is_classification else y
    with warnings.catch_warnings(action="error"):
        return fit_step(Cell(name, source), Rows(context.frame, y), context.problem)


@pytest.mark.parametrize("name", RECIPES)
def test_cell_is_the_golden_one(name):
    """After a deliberate change, run with UPDATE_GOLDEN=1 and read the difference."""
    source, _ = written(name)
    file = GOLDEN / f"{name.replace('/', '_')}.txt"
    if os.environ.get("UPDATE_GOLDEN"):
        file.write_text(source, encoding="utf-8")
    assert source == file.read_text(encoding="utf-8")
    code = ast.unparse([n for n in ast.parse(source).body[1:] if "Import" not in type(n).__name__])
    assert len([line for line in code.splitlines() if line]) <= 25


@pytest.mark.parametrize("kind", ["regression", "multiclass"])
@pytest.mark.parametrize("name", RECIPES)
def test_no_cell_passes_thirty_lines_on_many_columns_with_long_names(name, kind):
    columns, y, settings = example(name)
    rng, frame = np.random.default_rng(0), pd.DataFrame(columns)
    # Each copy has some rows out of place, or recipes would know it for the same column.
    places = (np.where(rng.random(N) < 0.15, rng.permutation(N), np.arange(N)) for _ in range(5))
    # The baseline has to name every column that it converts, so it cannot leave any out.
    prefix = "{}_" if name == "preprocess/base" else "as_reported_in_the_{}_survey_"
    copies = [
        frame.take(rows).set_axis(frame.index).add_prefix(prefix.format(word))
        for word, rows in zip(["first", "second", "third", "fourth", "last"], places, strict=True)
    ]
    frame = pd.concat([frame, *copies], axis=1)
    if kind == "multiclass":
        y = pd.qcut(pd.Series(y).rank(method="first"), 3, labels=False).to_numpy()
    gap = {"gap": 2} if settings else {}
    source = RECIPES[name].write(
        context_of(Schema.of(frame).conform(frame), y, kind, **settings, **gap)
    )
    is_for_numbers = name.partition("/")[2] in ("history", "series", "siblings")
    assert (source is None) == (is_for_numbers and kind == "multiclass")
    assert source is None or code_lines(source) <= 30


def test_select_stays_short_with_the_longest_list_of_names():
    X = pd.DataFrame(np.random.default_rng(0).random((N, LONGEST_LIST)))
    X = X.add_prefix("patients_who_were_admitted_to_ward_")
    assert code_lines(RECIPES["features/select"].write(context_of(X, X.iloc[:, 0]))) <= 30


@pytest.mark.parametrize("kind", ["regression", "binary", "multiclass"])
def test_select_finds_the_telling_columns_of_a_very_wide_table(kind):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(N, 1100))).add_prefix("x")
    shifted = rng.random(N) < 0.5
    signal = X["x700"] + X["x900"] ** 2 + 2 * shifted
    X = X.assign(shift=pd.Series(np.where(shifted, "day", "night"), dtype="str"))
    X.loc[::7, ["x3", "shift"]] = np.nan
    X["x5"] = (np.arange(N) == 0).astype(float)
    classes = {"binary": 2, "multiclass": 3}.get(kind)
    context = context_of(X, pd.qcut(signal, classes, labels=False) if classes else signal, kind)
    source = RECIPES["features/select"].write(context)
    _, rows = fitted("features/select", source, context)
    assert {"x700", "x900", "shift"} <= set(rows.X)
    assert rows.X.shape[1] == 150
    assert code_lines(source) <= 30


@pytest.mark.parametrize("name", RECIPES)
def test_cell_treats_a_row_alike_in_any_batch_under_awkward_names(name):
    source, context = written(name, AWKWARD)
    X, schema = context.frame, Schema.of(context.frame)
    step, rows = fitted(name, source, context)
    assert not rows.X.equals(X)
    assert set(X) <= set(rows.X) or name == "features/select"

    batch = X.head(20).astype(object)
    for position in range(X.shape[1]):
        batch.iloc[position % 10 + 10, position] = None
    batch.iloc[9] = None
    together = step.transform(schema.conform(batch))
    assert list(together.columns) == list(rows.X.columns)
    for position in (0, 9, 10):
        alone = step.transform(schema.conform(batch.iloc[[position]]))
        expected = together.iloc[[position]].reset_index(drop=True)
        pd.testing.assert_frame_equal(alone, expected, check_dtype=False)
        assert list(alone.select_dtypes("number")) == list(rows.X.select_dtypes("number"))


@pytest.mark.parametrize(
    "name",
    ["text", "coordinates", "target_means", "history", "series", "siblings", "neighbours", "pairs"],
)
def test_a_training_row_does_not_see_its_own_target(name):
    source, context = written(f"features/{name}")
    y = context.truth[:, 0]
    spiked = y + 1000 * (np.arange(N) == 1)
    before, after = (fitted(f"features/{name}", source, context, t)[1].X for t in (y, spiked))
    change = (after.select_dtypes("number") - before.select_dtypes("number")).abs().max(axis=1)
    assert change[1] < change.max() / 20


@pytest.mark.parametrize("name", ["text", "coordinates", "target_means", "neighbours"])
def test_classes_each_get_a_column(name):
    source, context = written(f"features/{name}", kind="multiclass")
    step, rows = fitted(f"features/{name}", source, context)
    assert rows.X.shape[1] >= context.frame.shape[1] + 3
    assert list(step.transform(context.frame.head(1))) == list(rows.X)


def test_a_part_of_a_string_can_be_one_side_of_a_pair():
    columns, y, _ = example("features/pairs")
    cabins = [f"{deck}/{number}" for number, deck in enumerate(columns["deck"])]
    X = pd.DataFrame({"cabin": cabins, "size": columns["size"]})
    context = context_of(Schema.of(X).conform(X), y)
    _, rows = fitted("features/pairs", RECIPES["features/pairs"].write(context), context)
    assert list(rows.X) == ["cabin", "size", "size_and_cabin_part1_target"]
    assert np.corrcoef(rows.X.iloc[:, -1], y)[0, 1] > 0.95


def test_short_texts_are_also_read_in_pieces():
    rng = np.random.default_rng(0)
    stems, tails = rng.choice(["engineer", "waiter"], N), rng.choice([*"abcdefghij"], (N, 5))
    X = pd.DataFrame({"job": [f"a new {s}{''.join(t)}" for s, t in zip(stems, tails, strict=True)]})
    context = context_of(Schema.of(X).conform(X), stems == "waiter")
    _, rows = fitted("features/text", RECIPES["features/text"].write(context), context)
    assert np.corrcoef(rows.X["job_score"], rows.y)[0, 1] > 0.9


@pytest.mark.parametrize("adds_up", [True, False])
def test_repeats_are_tallied_only_where_they_add_up(adds_up):
    rng = np.random.default_rng(0)
    baskets = [np.minimum(rng.zipf(1.3, rng.integers(10, 60)), 99) for _ in range(N)]
    X = pd.DataFrame({"basket": [" ".join(f"item{item}" for item in each) for each in baskets]})
    y = [(each == 1).sum() if adds_up else 7 in each for each in baskets]
    context = context_of(Schema.of(X).conform(X), y)
    source = RECIPES["features/text"].write(context)
    assert ("tally=True" in source) == adds_up
    _, rows = fitted("features/text", source, context)
    assert np.corrcoef(rows.X["basket_score"], rows.y)[0, 1] > (0.99 if adds_up else 0.8)


def test_history_ignores_later_rows():
    source, context = written("features/history")
    is_early = context.frame["day"] < context.frame["day"].median()
    y = context.truth[:, 0]
    late = np.flatnonzero(~is_early)
    shuffled = y.copy()
    shuffled[late] = y[late[::-1]]
    before, after = (fitted("features/history", source, context, t)[1].X for t in (y, shuffled))
    pd.testing.assert_frame_equal(before[is_early], after[is_early])
    assert not before.equals(after)


def test_history_keeps_the_tasks_gap():
    day, shop = np.divmod(np.arange(N), 10)
    X = pd.DataFrame({"day": 7 * day, "shop": [f"shop {i}" for i in shop]})
    X = pd.concat([X.assign(shop=X["shop"] + suffix) for suffix in "abcd"]).sort_values("day")
    X = X.reset_index(drop=True)
    y = pd.factorize(X["shop"])[0] % 7.0
    context = context_of(Schema.of(X).conform(X), y, time=("day",), gap=3)
    source = RECIPES["features/history"].write(context)
    spiked = y + 1000 * (X["day"] == 70) * (2 * (np.arange(len(X)) % 2) - 1)
    (step, before), (_, after) = (
        fitted("features/history", source, context, np.asarray(t)) for t in (y, spiked)
    )
    moved = (after.X["shop_earlier_mean"] - before.X["shop_earlier_mean"]).abs() > 1
    assert X["day"][moved].min() == 70 + 4 * 7
    # The folds leave the gap out themselves, so later rows see all that was trained on.
    later = step.transform(context.frame.tail(1).assign(day=10_000))
    assert later["shop_earlier_count"].item() == X["day"].nunique()


@pytest.mark.parametrize(
    "spelled", [np.asarray, list, tuple, str, lambda v: ",".join(map(str, v)).join("{}")]
)
def test_vectors_give_their_numbers_however_they_are_held(spelled):
    numbers = np.random.default_rng(0).normal(size=(40, 12)).astype("float32") * 1e-5
    X = pd.DataFrame({"e": [spelled(row) for row in numbers]})
    context = context_of(Schema.of(X).conform(X), numbers[:, 0])
    _, rows = fitted("features/vectors", RECIPES["features/vectors"].write(context), context)
    np.testing.assert_allclose(rows.X.drop(columns="e"), numbers, rtol=1e-4)


def test_the_baseline_holds_back_a_date_that_orders_the_rows():
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=N), "rain": np.arange(N) % 7})
    in_order, shuffled, alone = (
        PREPROCESS[0].write(context_of(frame, np.arange(N)))
        for frame in (X, X.sample(frac=1, random_state=0), X[["day"]])
    )
    assert "day_in_years" not in in_order
    assert "day_in_years" in shuffled and "day_in_years" in alone
    timeline = RECIPES["features/timeline"]
    assert timeline.decide(context_of(X, np.arange(N)))
    assert not timeline.decide(context_of(X.assign(year=X["day"].dt.year), np.arange(N)))


def test_counts_leave_the_row_itself_out():
    source, context = written("features/counts")
    step, rows = fitted("features/counts", source, context)
    sizes = context.frame.groupby("ticket")["ticket"].transform("size")
    assert rows.X["ticket_count"].tolist() == (sizes - 1).tolist()
    assert step.transform(context.frame)["ticket_count"].tolist() == sizes.tolist()


def test_searches_rarely_find_anything_in_noise():
    searches = ["parts", "target_means", "series", "ratios", "counts", "neighbours", "pairs"]
    found = 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.normal(size=(400, 12))).add_prefix("x")
        for levels in (3, 6, 9, 50):
            X[f"c{levels}"] = [f"k-{level}" for level in rng.integers(levels, size=400)]
        context = context_of(Schema.of(X).conform(X), rng.normal(size=400))
        found += sum(RECIPES[f"features/{name}"].decide(context) is not None for name in searches)
    assert found <= 0.1 * 8 * len(searches)


def test_a_stand_in_for_the_date_is_never_a_key():
    rng = np.random.default_rng(0)
    day = np.sort(rng.integers(80, size=N))
    X = pd.DataFrame({"batch": [f"b{chr(97 + d % 26)}{chr(97 + d // 26)}" for d in day]})
    y = rng.normal(size=80)[day]
    assert RECIPES["features/target_means"].decide(context_of(X, y))
    dated = X.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(day, unit="D"))
    for frame, target in [(dated, y), (dated[::-1], y[::-1])]:
        context = context_of(frame.reset_index(drop=True), target)
        for name in ("target_means", "pairs", "counts", "group_means", "series"):
            assert RECIPES[f"features/{name}"].decide(context) is None


@pytest.mark.parametrize("rows", [3, 12, 60])
def test_a_clean_table_with_nothing_to_find_gets_only_the_baseline(rows):
    X = pd.DataFrame({"a": np.random.default_rng(0).random(rows), "same": 1.0, "empty": np.nan})
    context = context_of(X, np.arange(rows) % 2)
    assert [name for name, recipe in RECIPES.items() if recipe.decide(context) is not None] == [
        "preprocess/base"
    ]


def test_cells_for_a_wide_table_select_by_rule():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(120, 1000))).add_prefix("gene")
    context = context_of(X.mask(rng.random(X.shape) < 0.1), X["gene7"])
    sources = {name: recipe.write(context) for name, recipe in RECIPES.items()}
    assert sources["preprocess/missing"] and sources["features/select"] and sources["features/rows"]
    assert max(len(source) for source in sources.values() if source) < 2_500


def test_recipes_leave_global_state_alone():
    state, filters = np.random.get_state()[1].copy(), list(warnings.filters)
    columns, y, _ = example("features/neighbours")
    context = context_of(pd.DataFrame(columns), y)
    for recipe in RECIPES.values():
        recipe.decide(context)
    assert (np.random.get_state()[1] == state).all()
    assert warnings.filters == filters
